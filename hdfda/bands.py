"""Confidence bands for any mean whose error is a sum of independent terms, one a subject."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hdfda.arrays import read_only, rounded_outwards

_DRAWS = 4000
# A sample's skewness is too small, most of all in a small sample that missed the long tail. These
# factors were set on simulated lognormal, Poisson and mostly-zero values.
_LONG_TAIL, _SHORT_TAIL = 1.3, 0.6
_FEW_SUBJECTS = 5.0
_NEAR_A_BOUND = 3.0  # standard deviations of one subject
_ON_A_BOUND = 0.02  # the share of values that must equal an extreme for it to be a bound


class ValueRange(NamedTuple):
    """What a variable can be.

    Attributes
    ----------
    least, greatest : float
        Its bounds, which may be infinite.
    event : float
        The usual distance from a bound of the values that leave it, times the share that do not.
        It is near 1 for a rare yes, and zero unless many values sit on a bound.
    seen : (float, float)
        Its least and greatest observed value, rounded outwards, since a band can end there.
    """

    least: float = -np.inf
    greatest: float = np.inf
    event: float = 0.0
    seen: tuple[float, float] = (-np.inf, np.inf)

    @classmethod
    def of(cls, values: np.ndarray) -> "ValueRange":
        """An extreme that many `values` sit on is a bound, and so is zero if none crosses it."""
        ends = float(values.min()), float(values.max())
        shares = [np.mean(values == end) for end in ends]
        is_bound = [share >= max(_ON_A_BOUND, 4.5 / len(values)) for share in shares]
        if not any(is_bound) or ends[0] == ends[1]:
            event = 0.0
        else:
            distances = abs(values - ends[int(shares[1] > shares[0])])
            event = float(distances[distances > 0].mean()) * max(shares)
        least = ends[0] if is_bound[0] else 0.0 if ends[0] >= 0 else -np.inf
        greatest = ends[1] if is_bound[1] else 0.0 if ends[1] <= 0 else np.inf
        low, high = rounded_outwards(np.unique(values)) if ends[0] < ends[1] else ends
        return cls(least, greatest, event, (float(low), float(high)))


def band_limits(
    estimate: np.ndarray,
    influence: np.ndarray,
    freedom: np.ndarray | float,
    level: float,
    simultaneous: bool,
    possible: ValueRange | None = None,
    unseen: np.ndarray | float = 0.0,
) -> np.ndarray:
    """The lower and upper limits of a band around an estimate without bias.

    The variance of a mean of skewed values grows towards the long tail, at a slope that is the
    third cumulant over the second. Each limit is as many standard errors away as the level asks,
    with the standard error taken at that limit. For a proportion this is Wilson's interval. Towards
    a long tail with no bound, the standard error grows as it would on a log scale.

    Parameters
    ----------
    estimate : ndarray of shape (R,)
    influence : ndarray of shape (n, R)
        Each subject's term in the error. The sum of their squares is the variance.
    freedom : float or ndarray of shape (R,)
        Degrees of freedom of that variance: the effective number of subjects, less one.
    level : float
    simultaneous : bool
        Whether the band must hold the mean at all R times at once.
    possible : ValueRange, optional
        The limits stay within it. Where every subject sits on a bound, they allow for one who
        does not.
    unseen : float or ndarray of shape (R,)
        A further variance, which is known and not estimated.

    Returns
    -------
    ndarray of shape (2, R)
    """
    from scipy.special import exprel, ndtr, ndtri, stdtrit

    possible = possible or ValueRange()
    size = np.asarray(freedom) + 1  # the effective number of subjects
    event = possible.event / size
    unit = max(abs(influence).max(), event.max()) or 1.0  # cubes of the data's unit may overflow
    terms, event = influence / unit, event / unit
    squares = terms * terms
    variance, third = squares.sum(axis=0), np.einsum("ir,ir->r", squares, terms)
    varies = variance > 1e-24
    gaussian = ndtri(0.5 + level / 2)
    if simultaneous and varies.any():
        standardised = terms[:, varies] / np.sqrt(variance[varies])
        gaussian = max(gaussian, largest_deviation(standardised, level))
    critical = stdtrit(freedom, ndtr(gaussian))

    sides = np.array([[-1.0], [1.0]])
    skewness = np.divide(third, variance**1.5, out=np.zeros_like(third), where=varies)
    usual = skewness.sum() / max(varies.sum(), 1)
    # Near a bound skewness is to be expected. Elsewhere it must stand out from that of chance.
    to_bound = np.minimum(estimate - possible.least, possible.greatest - estimate)
    is_skewed = to_bound < _NEAR_A_BOUND * unit * np.sqrt(variance * size)
    is_skewed |= np.maximum(abs(usual) / 2.5, abs(skewness) / 3.5) > np.sqrt(6) / size
    skewness, usual = sides * skewness * is_skewed, sides * usual * is_skewed
    third = np.maximum(skewness, usual) * variance**1.5
    third = np.where(third > 0, third, _SHORT_TAIL * third) + event**3
    shift = gaussian**2 * third / (variance + event**2 + 1e-24) / 2
    reach = unit * (shift + np.sqrt(shift**2 + critical**2 * variance))

    growth = _LONG_TAIL * gaussian * np.maximum(skewness, usual * (1 + _FEW_SUBJECTS / freedom))
    stretched = unit * critical * np.sqrt(variance) * exprel(np.minimum(growth, 50))
    room = sides * (np.reshape(possible.seen, (2, 1)) - estimate)
    is_open = np.isinf([[possible.least], [possible.greatest]]) & (growth > 0)
    reach = np.maximum(reach, np.where(is_open, np.minimum(stretched, room), 0.0))
    limits = estimate + sides * np.hypot(reach, gaussian * np.sqrt(unseen))
    return np.clip(limits, possible.least, possible.greatest)


def largest_deviation(standardised: np.ndarray, level: float) -> float:
    """The `level` quantile of the largest of Gaussians that are correlated as the columns are."""
    values, vectors = np.linalg.eigh(standardised.T @ standardised)
    root = vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T
    return float(np.quantile(abs(root @ _normal_draws(len(root))).max(axis=0), level))


@lru_cache(maxsize=2)
def _normal_draws(size: int) -> np.ndarray:
    """The same draws at every call, so that a band does not change; shape (size, n_draws)."""
    return read_only(np.random.default_rng(0).standard_normal((size, _DRAWS)))
