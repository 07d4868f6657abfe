"""What a study simulates, checked before any long work starts."""

import numbers
from dataclasses import dataclass

import numpy as np

from hdfda.arrays import check_size
from hdfda.errors import HdfdaError, TooLargeError, whole
from hdfda.simulation.design import check_rho

# No narrower window spans enough of the nodes that the study bins on.
NARROWEST = 0.019
_MOST_T = 5000  # the moments of a surface must stay within single precision
_LISTS = {"n": 10, "p": 2, "T": 2, "extra_T": 2}  # each with its least entry


@dataclass(frozen=True, eq=False)
class StudySettings:
    """The designs of a study. The defaults are the paper's, where it states them.

    Attributes
    ----------
    n, p, T : tuple of int
        Subjects, variables and observations a curve. Every combination is simulated.
    extra_T : tuple of int
        Further values of T, simulated at `reference_n` only.
    reference_n : int
        The n at which errors are drawn against T.
    replications : int
    rho : float
        Variables j and k have correlation ``rho ** abs(j - k)``.
    cap : float
        The widest candidate bandwidth, on the domain [0, 1].
    seed : int

    Examples
    --------
    >>> import hdfda
    >>> hdfda.StudySettings(T=(20, 5), extra_T=(10,), replications=10).all_T
    [5, 10, 20]
    """

    n: tuple[int, ...] = (50, 100, 150, 200, 250)
    p: tuple[int, ...] = (50, 100, 150)
    T: tuple[int, ...] = (3, 5, 10, 20, 40, 60, 100, 140)
    extra_T: tuple[int, ...] = (80, 120, 160, 180)
    reference_n: int = 100
    replications: int = 100
    rho: float = 0.5
    cap: float = 0.5
    seed: int = 0

    def __post_init__(self) -> None:
        for name, least in _LISTS.items():
            sizes = {whole(name, size, least) for size in np.ravel(getattr(self, name)).tolist()}
            object.__setattr__(self, name, tuple(sorted(sizes)))
        for name, least in {"reference_n": 10, "replications": 2, "seed": 0}.items():
            object.__setattr__(self, name, whole(name, getattr(self, name), least))
        if len(self.n) < 2 or not self.p or not self.T:
            raise HdfdaError("A study needs a p, a T, and two different values of n for a slope.")
        if self.reference_n not in self.n:
            raise HdfdaError(
                f"reference_n is {self.reference_n}, which is not among n = {self.n}. Use one of "
                "those."
            )
        check_rho(self.rho)
        if not isinstance(self.cap, numbers.Real) or not 0.2 <= self.cap <= 2:
            raise HdfdaError(
                f"cap is the widest bandwidth on [0, 1], and must be from 0.2 to 2, not "
                f"{self.cap!r}. Sparse designs leave narrower windows empty."
            )
        if self.all_T[-1] > _MOST_T:
            raise TooLargeError(
                f"T = {self.all_T[-1]:,} is over the limit of {_MOST_T:,}. Lower it."
            )
        n, p = self.n[-1], self.p[-1]
        # Drawing holds about a dozen arrays of the data's size at once.
        for shape in [(12, n, p, self.all_T[-1]), (12, n, p, 50), (p, p, 16)]:
            check_size("The work space of one draw", shape, "Lower n, p or T.")

    @property
    def all_T(self) -> list[int]:
        """Every T that is simulated, in order."""
        return sorted({*self.T, *self.extra_T})

    def n_at(self, T: int) -> tuple[int, ...]:
        """The numbers of subjects that are simulated at one T.

        Parameters
        ----------
        T : int
            One of `all_T`.

        Returns
        -------
        tuple of int

        Examples
        --------
        >>> import hdfda
        >>> hdfda.StudySettings().n_at(80)
        (100,)
        """
        return self.n if T in self.T else (self.reference_n,)

    def candidates(self, steps_an_octave: int) -> np.ndarray:
        """The bandwidths that are tried, from `cap` down to 0.019.

        Parameters
        ----------
        steps_an_octave : int
            How many there are to each halving.

        Returns
        -------
        ndarray

        Examples
        --------
        >>> import hdfda
        >>> hdfda.StudySettings().candidates(1).tolist()
        [0.5, 0.25, 0.125, 0.0625, 0.03125]
        """
        octaves = np.arange(0, np.log2(self.cap / NARROWEST), 1 / steps_an_octave)
        return self.cap * 2.0**-octaves


QUICK = StudySettings(
    n=(50, 100, 200), p=(10, 25, 50), T=(3, 5, 10, 20, 40, 100), extra_T=(), replications=6
)
