"""One variable's log likelihood on the latent scale, and its gradient, compiled."""

import math
from typing import NamedTuple

import numpy as np

from hdfda.compiling import compiled, inner
from hdfda.compiling.lanes import WIDTH, lanes, spread
from hdfda.model.filtering import System
from hdfda.model.kalman import Slopes, gradient
from hdfda.model.kernels import N_STATES, PAIRS, SEEN_STATES
from hdfda.model.parameters import (
    LINE,
    LOG_NOISE,
    LOG_SCALE,
    MEAN,
    Estimates,
    factor_state,
    system_at,
)
from hdfda.model.schedule import Rows


class Likelihood(NamedTuple):
    """The N observations, as compiled code reads them.

    Attributes
    ----------
    rows : Rows
    entries, columns : ndarray of shape (n_times, k)
        The basis functions that are not zero at each distinct time, and which they are.
    terms : ndarray of shape (N, n_terms)
    weights : ndarray of shape (n,)
    cells, shares : ndarray of shape (2, N), or (1, N) if all values are exact
        The cell of the transformation that each end of an interval is in, and how far along it.
    """

    rows: Rows
    entries: np.ndarray
    columns: np.ndarray
    terms: np.ndarray
    weights: np.ndarray
    cells: np.ndarray
    shares: np.ndarray


class Score(NamedTuple):
    """The log likelihood, and its derivatives in the parts of a model."""

    value: float
    values: np.ndarray  # (n_times, q or more): each function's at each time
    scalars: np.ndarray  # the logs of the `deviations` and of the `bounded` parameters
    nodes: np.ndarray  # the latent values of the transformation's nodes


@compiled(is_brief=True)
def filter_input(
    data: Likelihood, estimates: Estimates, at_nodes: np.ndarray
) -> tuple[System, np.ndarray]:
    """The system, and the latent intervals less their means, shaped like `Likelihood.cells`."""
    (q, size), n_times = estimates.functions.shape, len(data.entries)
    coefficients, values = _in_lanes(size, q), _in_lanes(n_times, q)
    for j in range(q):
        for c in range(size):
            coefficients[c, j // WIDTH, j % WIDTH] = estimates.functions[j, c]
    _evaluate(data, lanes(coefficients), lanes(values))
    table, ends = values.reshape((n_times, values.shape[1] * WIDTH)), np.empty(data.cells.shape)
    for row in range(len(data.terms)):
        mean = 0.0
        for term in range(estimates.n_terms):
            mean += table[data.rows.time[row], MEAN + term] * data.terms[row, term]
        for end in range(len(ends)):
            cell, share = data.cells[end, row], data.shares[end, row]
            rise = 1.0 if math.isinf(share) else at_nodes[cell + 1] - at_nodes[cell]
            ends[end, row] = at_nodes[cell] + share * rise - mean
    return system_at(table, estimates), ends


@compiled
def score(data: Likelihood, estimates: Estimates, at_nodes: np.ndarray) -> Score:
    """Evaluate it, for the transformation that takes the nodes to `at_nodes`."""
    system, ends = filter_input(data, estimates, at_nodes)
    tails, n_times = estimates.bounded[-1], len(data.entries)
    totals, by_end, by = gradient(data.rows, system, ends[0], ends[-1], data.weights, tails)
    by_value = _in_lanes(n_times, len(estimates.functions))
    scalars = np.zeros(len(estimates.deviations) + len(estimates.bounded))
    value, scalars[-1] = _density(data, totals, tails)
    out = Score(
        value,
        by_value.reshape((n_times, by_value.shape[1] * WIDTH)),
        scalars,
        np.zeros(len(at_nodes)),
    )
    _through_system(estimates, system, by, out)
    _through_ends(data, estimates.n_terms, by_end, out)
    return out


@inner(allocates=True)
def by_coefficient(data: Likelihood, by_value: np.ndarray, size: int) -> np.ndarray:
    """A `Score`'s values, as the (K, q or more) derivatives in the functions' coefficients."""
    sums = _in_lanes(size, by_value.shape[1])
    source, target = lanes(by_value.reshape((len(by_value), sums.shape[1], WIDTH))), lanes(sums)
    for time in range(len(source)):
        for k in range(data.entries.shape[1]):
            for j in range(target.shape[1]):
                target[data.columns[time, k], j] += data.entries[time, k] * source[time, j]
    return sums.reshape((size, by_value.shape[1]))


@inner(allocates=True)
def _in_lanes(count: int, q: int) -> np.ndarray:
    """Zeros, with a lane for each of `q` functions."""
    return np.zeros((count, (q - 1) // WIDTH + 1, WIDTH))


@inner
def _evaluate(data: Likelihood, coefficients: np.ndarray, values: np.ndarray) -> None:
    for time in range(len(values)):
        for j in range(values.shape[1]):
            value = spread(0.0)
            for k in range(data.entries.shape[1]):
                value += data.entries[time, k] * coefficients[data.columns[time, k], j]
            values[time, j] = value


@inner
def _through_system(estimates: Estimates, system: System, by: Slopes, out: Score) -> None:
    """The chain rule through `system_at`."""
    n_levels = len(estimates.deviations) - 2 - PAIRS
    first_factor, first_process = MEAN + estimates.n_terms, system.loadings.shape[1] - N_STATES
    for time in range(len(out.values)):
        loading, by_loading, by_value = system.loadings[time], by.loadings[time], out.values[time]
        by_value[LOG_NOISE] = 2 * by.noise[time] * (system.noise[time] - estimates.least_noise)
        out.scalars[0] += by_value[LOG_NOISE]
        for level in range(n_levels):
            state = level * system.n_static
            out.scalars[1 + level] += by_loading[state] * loading[state]
        by_value[LINE] = by_loading[1]
        for k in range(len(estimates.functions) - first_factor):
            by_value[first_factor + k] = by_loading[factor_state(k, estimates.n_between)]
        for k in range(1 + PAIRS):
            state = first_process + SEEN_STATES[k]
            by_value[LOG_SCALE] += by_loading[state] * loading[state]
            out.scalars[1 + n_levels + k] += by_loading[state] * loading[state]
    for k in range(len(by.scales)):
        out.scalars[len(estimates.deviations) + k] = by.scales[k]


@inner
def _through_ends(data: Likelihood, n_terms: int, by_end: np.ndarray, out: Score) -> None:
    """The chain rule through the means and the transformation."""
    for row in range(len(data.terms)):
        by_mean = -by_end[0, row] - by_end[1, row]
        for term in range(n_terms):
            out.values[data.rows.time[row], MEAN + term] += by_mean * data.terms[row, term]
        for end in range(len(data.cells)):
            cell, share = data.cells[end, row], data.shares[end, row]
            if not math.isinf(share):
                out.nodes[cell] += (1 - share) * by_end[end, row]
                out.nodes[cell + 1] += share * by_end[end, row]


@inner
def _density(data: Likelihood, totals: np.ndarray, tails: float) -> tuple[float, float]:
    """The weighted log density, normal or multivariate t, and its derivative in the log `tails`."""
    value = by_tails = constant = by_constant = count = 0.0
    for i in data.rows.order:
        weight, distance = data.weights[i], totals[i, 1]
        if not tails:
            value += weight * (totals[i, 0] - 0.5 * distance)
            continue
        half, length = 0.5 / tails, 0.5 * (data.rows.offsets[i + 1] - data.rows.offsets[i])
        if length != count:  # subjects of one length stand together
            constant = math.lgamma(half + length) - math.lgamma(half) - length * math.log(half)
            by_constant, count = length - half * (_digamma(half + length) - _digamma(half)), length
        growth = math.log1p(tails * distance)
        value += weight * (totals[i, 0] + constant - (half + length) * growth)
        by_growth = (half + length) * tails * distance / (1 + tails * distance)
        by_tails += weight * (by_constant + half * growth - by_growth)
    return value, by_tails


@inner
def _digamma(x: float) -> float:
    """By its recurrence and its asymptotic series, as Numba cannot keep a call of SciPy's."""
    value = 0.0
    while 0 < x < 20:
        value, x = value - 1 / x, x + 1
    square = 1 / (x * x)
    return value + math.log(x) - 0.5 / x - square * (1 / 12 - square * (1 / 120 - square / 252))
