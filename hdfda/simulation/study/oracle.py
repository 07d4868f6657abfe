"""The paper's estimators at the bandwidth that is best for each variable and each pair.

Observations are binned once, as in the paper's Remark 1, so that a further candidate costs nothing
in T. A candidate that leaves a window with too little data is passed over, since `smooth` would
refuse it. The widest always counts, with an estimate of zero in any such window.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from hdfda.arrays import chunks
from hdfda.data.sample import Sample
from hdfda.simulation.design import EIGENVALUES, true_basis, true_mean
from hdfda.smoothing import binned
from hdfda.smoothing.binning import Binning
from hdfda.smoothing.grid import trapezoid_weights
from hdfda.smoothing.kernels import KERNELS, Windows
from hdfda.smoothing.lines import intercept, is_determined
from hdfda.smoothing.planes import MASS, ORDERS, SIGNAL, exact_plane

KERNEL = KERNELS["epanechnikov"]
NODES = np.linspace(0, 1, 101)  # also where means are compared with the truth
GRID = NODES[::2]  # where marginal surfaces are
# Cross surfaces are nearly all the work. Gauss-Legendre points crowd at the edges, where errors
# are largest, so 16 of them integrate to about 1%.
_ROOTS, _ROOT_WEIGHTS = np.polynomial.legendre.leggauss(16)
PAIR_POINTS, PAIR_WEIGHTS = (_ROOTS + 1) / 2, _ROOT_WEIGHTS / 2

_TILE = 10  # variables along the side of a tile that fits in the cache
_HOPELESS = 1.5  # a search ends once every error is this many times its best so far

# The integral and the maximum of a squared error, and whether a window is empty.
_Errors = tuple[np.ndarray, np.ndarray, np.ndarray | np.bool]


class Best(NamedTuple):
    """Errors at the candidate with the least integrated squared error; arrays of one shape.

    Attributes
    ----------
    ise, sup : ndarray
        The integrated squared error, and the largest absolute one.
    step : ndarray of int
        The candidate's position, from the widest.
    """

    ise: np.ndarray
    sup: np.ndarray
    step: np.ndarray


def true_surface(points: np.ndarray) -> np.ndarray:
    """A variable's own covariance surface, of shape (R, R)."""
    basis = true_basis(points)
    return (basis.T * EIGENVALUES) @ basis


def node_sums(sample: Sample) -> np.ndarray:
    """Each subject's binned count and sum of values, of shape (2, n, n_nodes)."""
    binning = Binning.of(sample.times, NODES)
    loads = np.ones(len(sample)), sample.values
    return np.array([binning.sums(load, sample.subject, sample.n_subjects) for load in loads])


def best_means(totals: np.ndarray, candidates: np.ndarray) -> tuple[Best, np.ndarray]:
    """Errors, (p,), and means, (p, n_nodes), from `node_sums` over subjects, (2, p, n_nodes)."""
    means = []

    def errors(step: int) -> _Errors:
        table = _table(tuple(NODES), candidates[step], float)
        mass = totals[MASS] @ table
        means.append(intercept(mass, totals[SIGNAL] @ table[:2]))
        squares = (means[step] - true_mean(NODES)) ** 2
        empty = ~is_determined(mass).all(axis=1)
        return squares @ trapezoid_weights(NODES), squares.max(axis=1), empty

    best = _search(errors, len(candidates))
    return best, np.array([means[step][j] for j, step in enumerate(best.step)])


def best_marginals(residuals: Sequence[Sample], candidates: np.ndarray) -> tuple[Best, np.ndarray]:
    """Errors, (p,), and each variable's own surface, (p, R, R)."""
    parts = [_marginals(residuals[part], candidates) for part in chunks(len(residuals), _TILE)]
    best = Best(*map(np.concatenate, zip(*(best for best, _ in parts), strict=True)))
    return best, np.concatenate([surfaces for _, surfaces in parts])


def best_cross_surfaces(sums: np.ndarray, dependence: np.ndarray, candidates: np.ndarray) -> Best:
    """Errors, (p, p), from the residuals' `node_sums`, (2, p, n, n_nodes). The diagonal is void."""
    p, n = sums.shape[1:3]
    parts = list(chunks(p, _TILE))
    sums = sums.astype(np.float32)  # twice as fast, and rounding is far below the errors measured
    weights, shape = PAIR_WEIGHTS.astype(np.float32), true_surface(PAIR_POINTS)

    @cache
    def factors(side: int, step: int) -> list[np.ndarray]:
        table = _table(tuple(PAIR_POINTS), candidates[step], np.float32)
        own = sums[:, parts[side]].swapaxes(1, 2).reshape(2, -1, len(NODES))
        return [(own[kind] @ table[: 3 - kind]).reshape(3 - kind, n, -1) for kind in ORDERS]

    def errors(a: int, b: int, truth: np.ndarray, step: int) -> _Errors:
        left, right = factors(a, step), factors(b, step)
        design, response = (
            [left[kind][m].T @ right[kind][q] for m, q in orders] for kind, orders in ORDERS.items()
        )
        plane = exact_plane(design, gross=design[0])
        squares = np.square(plane.fit(response) - truth)
        ise = _by_pair(squares, lambda x: weights @ x)
        sup, empty = (_by_pair(x, partial(np.max, axis=1)) for x in (squares, plane.undetermined))
        return ise, sup, empty

    whole = Best(np.empty((p, p)), np.empty((p, p)), np.empty((p, p), dtype=int))
    for a, b in combinations_with_replacement(range(len(parts)), 2):
        truth = np.kron(dependence[parts[a], parts[b]], shape).astype(np.float32)
        tile = _search(partial(errors, a, b, truth), len(candidates))
        for full, part in zip(whole, tile, strict=True):
            full[parts[b], parts[a]] = part.T
            full[parts[a], parts[b]] = part
    return whole


def _marginals(residuals: Sequence[Sample], candidates: np.ndarray) -> tuple[Best, np.ndarray]:
    ones = np.ones(residuals[0].n_subjects)
    each = [binned.own_products(sample, ones, NODES) for sample in residuals]
    squares = np.concatenate(each, axis=1, dtype=np.float32)
    truth, weights = (x(GRID).astype(np.float32) for x in (true_surface, trapezoid_weights))
    surfaces = []

    def errors(step: int) -> _Errors:
        table = _table(tuple(GRID), candidates[step], np.float32)
        design, response = (
            binned.smoothed_moments(squares[kind], table, table, kind) for kind in ORDERS
        )
        # Each observation's product with itself, of weight 1, has been subtracted already.
        plane = exact_plane(design, gross=design[0] + 1)
        surfaces.append(plane.fit(response))
        squared = np.square(surfaces[step] - truth)
        return squared @ weights @ weights, squared.max((1, 2)), plane.undetermined.any((1, 2))

    best = _search(errors, len(candidates))
    return best, np.array([surfaces[step][j] for j, step in enumerate(best.step)], dtype=float)


def _search(errors: Callable[[int], _Errors], n_candidates: int) -> Best:
    """Walk down the candidates, from the widest."""
    least, peak, _ = errors(0)
    chosen = np.zeros(least.shape, dtype=int)
    for step in range(1, n_candidates):
        ise, sup, empty = errors(step)
        ise[empty] = np.inf
        better = ise < least
        least[better], peak[better], chosen[better] = ise[better], sup[better], step
        if (ise > _HOPELESS * least).all():
            break
    return Best(least.astype(float), np.sqrt(peak, dtype=float), chosen)


def _by_pair(tile: np.ndarray, reduce: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """From (b R, b' R) to (b, b'), with a function that removes the middle of three axes."""
    size = len(PAIR_POINTS)
    by_row = reduce(tile.reshape(-1, size, tile.shape[1]))
    return reduce(by_row.reshape(len(by_row), -1, size).mT)


@cache
def _table(points: tuple[float, ...], bandwidth: float, precision: type) -> np.ndarray:
    return Windows.fixed(KERNEL, np.array(points), bandwidth).powers(NODES).astype(precision)
