"""The spline basis that the refined model lives in, and the priors on its coefficients."""

from typing import NamedTuple

import numpy as np

from hdfda.data.sample import Sample

_LEAST_SIZE, _MOST_SIZE = 20, 48
_DEGREE = 3

# Correlation lengths, as shares of the observed range, and frequencies, in cycles over it.
_ROUGH_LENGTHS = (1.0, 0.25, 0.06)
_SMOOTH_LENGTHS = (0.5, 0.15)
_FREQUENCIES = 0.6 * 1.45 ** np.arange(6)
_SHAPE_LENGTHS = (0.6, 0.25, 0.12, 0.06)


class Kernels(NamedTuple):
    """Stationary covariances, to be mixed with positive weights.

    Attributes
    ----------
    process : ndarray of shape (M', K, K)
        For the process that every curve has: the level first, then rough, smooth and wavy.
    shape : ndarray of shape (M, K, K)
        For the priors of the mean and of each factor.
    """

    process: np.ndarray
    shape: np.ndarray


class Basis(NamedTuple):
    """Local functions that sum to one, so that a coefficient is close to a value of the curve.

    Attributes
    ----------
    functions : ndarray of shape (K, R)
        Level beyond the observed times.
    places : ndarray of shape (K,)
        The time that each coefficient stands for.
    """

    functions: np.ndarray
    places: np.ndarray

    def kernels(self, gap: float) -> Kernels:
        """The covariances between the coefficients that the model mixes.

        A process that forgets itself within `gap`, a short time between visits, cannot be told
        from noise. It is left out, so that the noise gets that variance.
        """
        span = np.ptp(self.places)
        lag = abs(self.places[:, None] - self.places) / span
        shapes = [np.ones_like(lag), *(_bell(lag / length) for length in _SHAPE_LENGTHS)]
        lasting = _process_correlations(np.linspace(0, gap / span, 9)).min(axis=1) > 0.5
        return Kernels(_process_correlations(lag)[lasting], np.array([*shapes, np.exp(-2 * lag)]))


def choose_basis(sample: Sample, grid: np.ndarray, resolution: float) -> Basis:
    """A basis for these observations. `resolution` is the spread of the surface's kernel."""
    from scipy.interpolate import BSpline

    times = np.sort(sample.times)
    visits = times[np.append(True, times[1:] > times[:-1])]
    typical = np.median(sample.visit_counts[sample.counts > 0])
    size = int(
        np.clip(min(0.8 * np.ptp(visits) / resolution, typical) + 0.01, _LEAST_SIZE, _MOST_SIZE)
    )
    gaps = np.diff(visits)
    if len(visits) <= size and gaps.max() > 2.01 * gaps.min():
        # Few uneven visits say nothing of what lies between them: join them by lines.
        return Basis(
            np.array([np.interp(grid, visits, hat) for hat in np.eye(len(visits))]), visits
        )

    # Knots halfway between even steps and quantiles: finer where data abound, with no bare stretch.
    even = np.linspace(0, 1, 26)
    edges = visits[0] + np.ptp(visits) * even
    below = np.searchsorted(times, edges + 1e-7 * np.ptp(visits))
    blend = (even + (below - below[0]) / (below[-1] - below[0])) / 2
    inner = np.interp(np.linspace(0, 1, size - _DEGREE + 1), blend, edges)
    inner = visits if len(visits) <= size else inner
    knots = np.pad(inner, _DEGREE, mode="edge")
    functions = BSpline.design_matrix(np.clip(grid, inner[0], inner[-1]), knots, _DEGREE)
    places = np.convolve(knots[1:-1], np.ones(_DEGREE) / _DEGREE, mode="valid")
    return Basis(functions.toarray().T, places)


def _process_correlations(lag: np.ndarray) -> np.ndarray:
    rough = [np.exp(-lag / length) for length in _ROUGH_LENGTHS]
    smooth = [_bell(lag / length) for length in _SMOOTH_LENGTHS]
    wavy = [_bell(lag * cycles) * np.cos(2 * np.pi * lag * cycles) for cycles in _FREQUENCIES]
    return np.array([np.ones_like(lag), *rough, *smooth, *wavy])


def _bell(x: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * x**2)
