"""The shapes of effect over time that a test looks for, with their prior probabilities."""

import numpy as np

from hdfda.model.covariance import curve_covariance
from hdfda.model.observations import Observations
from hdfda.model.parameters import Latent
from hdfda.model.schedule import series_of

_ONSETS = np.arange(8) / 8
# Each standard deviation of a bump, on the visit clock, with its part of the probability
_WIDTHS = {0.2: 0.06, 0.1: 0.08, 0.05: 0.09, 0.025: 0.04, 0.0125: 0.02}
_NARROWEST, _FEWEST_ROWS = 0.3, 4  # in gaps between distinct times, and in observations
_PLAIN_WIDTH = 0.05


def shapes_at(seen: Observations, latent: Latent) -> tuple[np.ndarray, np.ndarray]:
    """The shapes at the distinct times, (n_times, S), and their (S,) probabilities.

    They are a constant, three lines, steps, those that give plain local averages, and bumps. Every
    variable has the same list, and a bump that is too narrow for its visits has no probability.
    """
    times, knots = seen.schedule.times, seen.basis.knots
    clock = np.interp(times, knots, np.linspace(0, 1, len(knots)))[:, None]

    def bumps(width: float) -> np.ndarray:
        return np.exp(-0.5 * ((clock - np.linspace(0, 1, round(1 / width) + 1)) / width) ** 2)

    kinds = [
        (np.ones_like(clock), 0.27),
        (times[:, None], 0.2),
        (np.column_stack([1 - times, times - 0.5]), 0.06),
        (np.clip((clock - _ONSETS) / _ONSETS[1], 0, 1), 0.1),
        (_times_covariance(bumps(_PLAIN_WIDTH), seen, latent), 0.08),
    ]
    for width, chance in _WIDTHS.items():
        is_seen = width * len(times) >= _NARROWEST and width * len(seen.sample) >= _FEWEST_ROWS
        kinds.append((bumps(width), chance * is_seen))
    chances = [np.full(own.shape[1], chance / own.shape[1]) for own, chance in kinds]
    return np.hstack([own for own, _ in kinds]), np.concatenate(chances)


def _times_covariance(weights: np.ndarray, seen: Observations, latent: Latent) -> np.ndarray:
    """A usual subject's covariance V times the (n_times, k) `weights`, with mean squares of 1.

    The score of such a shape is the plain weighted average, as V cancels. A fit without the term
    takes a large effect for variation between subjects, and would discount it in any other shape.
    """
    times, knots, sample = seen.schedule.times, seen.basis.knots, seen.sample
    at_knots = latent.loadings(seen.basis.design(knots) @ latent.functions.T)
    both = [at_knots, at_knots], [knots, knots]
    between = curve_covariance(latent, *both)
    within = curve_covariance(latent, *both, of_replicate=True) - between
    usual = between / np.count_nonzero(sample.counts) + within / (series_of(sample)[-1] + 1)
    place = np.interp(times, knots, np.arange(len(knots)))
    totals = np.zeros((len(knots), weights.shape[1]))
    np.add.at(
        totals, place.round().astype(int), weights * np.bincount(seen.schedule.rows.time)[:, None]
    )
    shapes = np.transpose([np.interp(times, knots, own) for own in (usual @ totals).T])
    shapes += latent.error_variances(seen.design @ latent.functions.T)[:, None] * weights
    return shapes / np.sqrt(np.mean(shapes**2, axis=0) + 1e-200)
