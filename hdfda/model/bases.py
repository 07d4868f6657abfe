"""The splines that every function of time is written in, and the clock that places their knots."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hdfda.arrays import Frozen, remembered
from hdfda.compiling import compiled
from hdfda.data.sample import Sample
from hdfda.model.schedule import continues

_DEGREE = 3
_FEWEST_PIECES, _MOST_PIECES, _PIECES_A_TIME = 12, 160, 4
_UNSEEN = 1e-9  # of the largest information, below which a direction is not in the data


class Modes(NamedTuple):
    """Functions that the data estimate independently, each coefficient with unit variance.

    This is the basis of Demmler and Reinsch: the unpenalised columns, and then splines from the
    smoothest to the roughest.

    Attributes
    ----------
    directions : ndarray of shape (k, K)
        Their coefficients in the `Basis`.
    analysis : ndarray of shape (k, K)
        Takes those of any function to these coordinates.
    information : ndarray of shape (k,)
        One over their mean squares.
    frequencies : ndarray of shape (k,)
        In half cycles over the visit clock.
    n_free : int
    """

    directions: np.ndarray
    analysis: np.ndarray
    information: np.ndarray
    frequencies: np.ndarray
    n_free: int

    def part(self, kept: slice) -> "Modes":
        """Some of the modes."""
        arrays = self.directions[kept], self.analysis[kept], self.information[kept]
        return Modes(*arrays, self.frequencies[kept], len(range(self.n_free)[kept]))


@dataclass(frozen=True, eq=False, repr=False)
class Basis(Frozen):
    """A constant, a line, a jump and a bend at each break, and cubic B-splines; K in all.

    Time runs from 0 to 1 here, and every function is level beyond that.

    Attributes
    ----------
    knots, breaks : ndarray
    tension : float
        The weight of squared slopes beside squared curvatures, in steps of one knot.
    """

    knots: np.ndarray
    breaks: np.ndarray
    tension: float

    @classmethod
    def of(cls, sample: Sample, breaks: np.ndarray) -> "Basis":
        """Knots at even steps of the visit clock, several to a visit."""
        return _basis(sample.times, continues(sample), breaks)

    @property
    def has_range(self) -> bool:
        """Whether it was made for more than one time."""
        return len(self.knots) > _PIECES_A_TIME + 1

    @property
    def n_free(self) -> int:
        """The columns that are not splines."""
        return 2 + 2 * len(self.breaks)

    @property
    def size(self) -> int:
        """The number K."""
        return self.n_free + len(self.knots) + _DEGREE - 1

    def design(self, times: np.ndarray) -> Any:
        """The functions at `times`, as a sparse array of shape (n_times, K)."""
        return _design(self._padded, self.breaks, np.asarray(times))

    def entries(self, design: Any) -> tuple[np.ndarray, np.ndarray]:
        """The entries of a `design` that are not zero, and their columns, with a row a time."""
        shape = -1, self.n_free + _DEGREE + 1
        return design.data.reshape(shape), design.indices.reshape(shape)

    def slopes(self, times: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """The derivatives, (n_times, q), of the functions with these (q, K) `coefficients`."""
        from scipy.interpolate import BSpline

        spline = BSpline(self._padded, coefficients[:, self.n_free :].T, _DEGREE)
        bends = coefficients[:, 2 + len(self.breaks) : self.n_free]
        slopes = spline(times, nu=1) + coefficients[:, 1] + (times[:, None] > self.breaks) @ bends.T
        return slopes * ((times >= 0) & (times <= 1))[:, None]

    def modes(self, information: np.ndarray) -> Modes:
        """The modes under the (K, K) `information` that the data have on the coefficients."""
        free, least = np.eye(self.n_free, self.size), _UNSEEN * information[0, 0]
        for k, own in enumerate(free):  # Gram and Schmidt's, leaving zero what the data do not see
            own -= free[:k] @ information[k] @ free[:k]
            square = own @ information[k]
            own *= square**-0.5 if square > least else 0.0
        free = free[free.any(axis=1)]
        rough = self._rough - self._rough @ (information @ free.T) @ free
        values, vectors = np.linalg.eigh(rough @ information @ rough.T)
        seen = slice(values.searchsorted(1e-3 * max(_UNSEEN * values[-1], least), "right"), None)
        directions = np.concatenate([free, (vectors[:, seen] / np.sqrt(values[seen])).T @ rough])

        curves = directions @ self._at_probes.T
        rises, count = curves[:, 1:] - curves[:, :-1], curves.shape[1]
        squares = np.vecdot(curves, curves) / count
        frequencies = np.sqrt(np.vecdot(rises, rises) / squares * ((count - 1) / np.pi**2))
        frequencies[: len(free)] = -1.0
        order = frequencies.argsort(kind="stable")
        directions, frequencies = directions[order], frequencies[order]
        frequencies[0], frequencies[1 : len(free)] = 0.0, 1.0
        return Modes(
            directions, directions @ information, 1 / squares[order], frequencies, len(free)
        )

    @cached_property
    def _padded(self) -> np.ndarray:
        return np.concatenate([[0.0] * _DEGREE, self.knots, [1.0] * _DEGREE])

    @cached_property
    def _at_probes(self) -> np.ndarray:
        """The functions at the knots and halfway between them."""
        steps = np.arange(2 * len(self.knots) - 1) / 2
        return self.design(np.interp(steps, np.arange(len(self.knots)), self.knots)).toarray()

    @cached_property
    def _rough(self) -> np.ndarray:
        """Splines whose roughness matrix is the identity, of shape (K - n_free - 1, K)."""
        index = np.arange(1 - _DEGREE, len(self.knots) + _DEGREE - 1).clip(0, len(self.knots) - 1)
        steps = (index[_DEGREE:] - index[:-_DEGREE]) / _DEGREE  # between Greville's abscissae
        bends = np.diff(np.diag(1 / steps), axis=0)  # of the coefficients' increments
        roughness = bends.T @ bends + np.diag(self.tension / steps)
        splines = np.zeros((len(steps), self.size))
        splines[:, self.n_free + 1 :] = np.linalg.inv(np.linalg.cholesky(roughness)).cumsum(axis=1)
        return splines


@remembered
def _basis(times: np.ndarray, is_continued: np.ndarray, breaks: np.ndarray) -> Basis:
    distinct, clock = _visit_clock(times, is_continued)
    length = clock[-1]
    wanted = max(min(2 * length, 40), length, min(np.sqrt(len(times)), 48), _FEWEST_PIECES)
    wanted = min(wanted, _PIECES_A_TIME * len(distinct), _MOST_PIECES)
    visits = max(int(length + 0.499), 1)
    pieces = visits * int(wanted / visits + 0.499) or _MOST_PIECES
    knots = np.interp(np.linspace(0, length, pieces + 1), clock, distinct)
    # Where the pace of visits changes a lot, a curve that is smooth on that clock would swing
    # between them. Tension draws it towards straight lines.
    unevenness = np.ptp(np.log(np.diff(knots)))
    tension = (1 + (unevenness**2 * length / 2) ** 2) / pieces**2
    return Basis(knots, breaks[(breaks >= 0) & (breaks < 1)], float(tension))


@remembered
def _design(knots: np.ndarray, breaks: np.ndarray, times: np.ndarray) -> Any:
    values, columns = _entries(np.array(knots), np.array(breaks), np.array(times, float))
    starts = np.arange(len(times) + 1, dtype=np.int32) * values.shape[1]
    shape = len(times), values.shape[1] + len(knots) - 2 * (_DEGREE + 1)
    return sparse.csr_array((values.ravel(), columns.ravel(), starts), shape)


@compiled(is_brief=True)
def _entries(
    knots: np.ndarray, breaks: np.ndarray, times: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`Basis.entries`, by de Boor's recursion. SciPy's takes longer to import than a fit takes."""
    n_free = 2 + 2 * len(breaks)
    values = np.zeros((len(times), n_free + _DEGREE + 1))
    columns = np.empty(values.shape, np.int32)
    for row in range(len(times)):
        time, own = min(max(times[row], 0.0), 1.0), values[row]
        own[0], own[1], own[n_free] = 1.0, time, 1.0
        for k in range(len(breaks)):
            if times[row] > breaks[k]:
                own[2 + k], own[2 + len(breaks) + k] = 1.0, time - breaks[k]
        piece, beyond = _DEGREE, len(knots) - _DEGREE - 1
        while beyond - piece > 1:
            middle = (piece + beyond) // 2
            piece, beyond = (middle, beyond) if knots[middle] <= time else (piece, middle)
        for degree in range(1, _DEGREE + 1):
            carried = 0.0
            for k in range(degree):
                left, right = knots[piece + k + 1 - degree], knots[piece + k + 1]
                share = own[n_free + k] / (right - left)
                own[n_free + k], carried = carried + share * (right - time), share * (time - left)
            own[n_free + degree] = carried
        for k in range(len(own)):
            columns[row, k] = k if k < n_free else k + piece - _DEGREE
    return values, columns


def _visit_clock(observed: np.ndarray, is_continued: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct times, and the visits that a subject who is followed has had by each.

    Its rate is the average of one over the gaps between visits that span a time. So days 0, 1, 7,
    30 and 365 are a step apart each, however the visits scatter around those days.
    """
    times, place = np.unique(observed, return_inverse=True)
    if len(times) == 1:
        return np.array([0.0, 1.0]), np.array([0.0, 1.0])
    spans = is_continued & (np.diff(place) > 0)
    starts, stops = place[:-1][spans], place[1:][spans]
    if not len(starts):  # nobody is seen twice, so the deciles stand for one who is
        deciles = np.unique(np.sort(place)[np.linspace(0, len(place) - 1, 11).astype(int)])
        starts, stops = deciles[:-1], deciles[1:]
    gaps = times[stops] - times[starts]

    def spanning(weights: np.ndarray) -> np.ndarray:
        changes = np.bincount(starts, weights, len(times)) - np.bincount(stops, weights, len(times))
        return np.maximum(np.cumsum(changes)[:-1], 0.0)

    # One more subject, at the average pace, keeps the clock going where few are followed.
    rates = (spanning(1 / gaps) + 1 / gaps.mean()) / (spanning(np.ones(len(gaps))) + 1)
    return times, np.append(0.0, np.cumsum(rates * np.diff(times)))
