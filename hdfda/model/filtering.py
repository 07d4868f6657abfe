"""The forward pass of the Kalman filter, compiled. The cost is linear in the data.

A latent value is ``z = h's + error``. The m states s have unit variance, and move by a transition
matrix F between rows: ``s <- F s + innovation``. The first `n_static` states never move, the last
ones are the kernel's, and the others last for one replicate. A row says ``lower <= z <= upper``.
Equal ends are an exact value. A wider interval is absorbed by matching the first two moments, and
an infinite one says nothing, which is how a time is asked about. Where rows have counts, one with
equal ends says that its count is Poisson with the log rate ``z - lower``, and is absorbed likewise.

A block of eight subjects of similar length is filtered side by side, one in each lane. An array of
shape (m, m + 1) holds the fall M of the states' covariance ``P = I - M``, and then their mean a.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hdfda.compiling import inner
from hdfda.compiling.lanes import WIDTH, Lanes, aligned, lanes, spread
from hdfda.model.kernels import GAP, LASTS, MOVE_SIZE, apply_move, complete_move
from hdfda.model.schedule import Rows
from hdfda.model.sites import interval, poisson

# Of a long curve, only this many steps are kept at once, so that they stay in the cache. The others
# are filtered again from a checkpoint.
_SEGMENT = 128
_FACTORS_A_LOG = 16  # so many variances can be multiplied without overflow

# What is kept of each row. First the error's variance, 1 if the row is exact, and its value if so.
# Then the predictive variance, the first derivative of the row's log likelihood in the predictive
# mean, and minus the second. For an interval, also its standardised ends, and the densities there
# over its probability. For a count, the third and fourth derivatives.
_NOISE, EXACT, _VALUE, VARIANCE, SLOPE, CURVATURE, LOW, HIGH, AT_LOW, AT_HIGH = range(10)
THIRD, FOURTH = LOW, HIGH
_SITE_SIZE = AT_HIGH + 1


class System(NamedTuple):
    """The state-space model at the distinct times.

    Attributes
    ----------
    loadings : ndarray of shape (n_times, m)
    noise : ndarray of shape (n_times,)
        The error's variance.
    kernel : ndarray
        As from `kernel_table`.
    n_static : int
    """

    loadings: np.ndarray
    noise: np.ndarray
    kernel: np.ndarray
    n_static: int


class Filter(NamedTuple):
    """What is filtered, and one segment of one block at every step. The last axes are lanes."""

    rows: Rows
    system: System
    lower: np.ndarray
    upper: np.ndarray
    totals: np.ndarray  # (n, 2): each subject's log normalisers, and its squared distance
    row: np.ndarray  # -1 where a lane has none
    states: np.ndarray  # before the row is absorbed
    update: np.ndarray  # h; then P h, with the predictive mean after it
    moves: np.ndarray
    site: np.ndarray
    checkpoints: np.ndarray
    sums: np.ndarray


@inner(allocates=True)
def new_filter(rows: Rows, system: System, lower: np.ndarray, upper: np.ndarray) -> Filter:
    """With room for any block of these `rows`."""
    m, longest = system.loadings.shape[1], _length(rows, 0)
    steps = min(longest, _SEGMENT)
    return Filter(
        rows,
        system,
        lower,
        upper,
        np.zeros((len(rows.offsets) - 1, 2)),
        np.empty((steps, WIDTH), np.int64),
        aligned((steps + 1, m, m + 1)),
        aligned((steps, 2, m + 1)),
        aligned((1, steps, MOVE_SIZE))[0],
        aligned((1, steps, _SITE_SIZE))[0],
        aligned((longest // _SEGMENT + 1, m, m + 1)),
        np.empty((3, WIDTH)),
    )


@inner
def filter_block(past: Filter, block: int) -> int:
    """Filter the subjects from place `block` of the order on, and count their segments."""
    n_segments = (_length(past.rows, block) - 1) // _SEGMENT + 1
    checkpoints = lanes(past.checkpoints)
    clear(checkpoints[0])
    for segment in range(n_segments):
        if segment:
            _copy(lanes(past.states)[_SEGMENT], checkpoints[segment])
        _filter(past, block, segment)
        for i in range(min(WIDTH, len(past.rows.order) - block)):
            past.totals[past.rows.order[block + i], 0] += past.sums[0, i]
            past.totals[past.rows.order[block + i], 1] += past.sums[1, i]
    return n_segments


@inner
def recall(past: Filter, block: int, segment: int) -> int:
    """Have the steps of one `segment` of a filtered block at hand, and count them."""
    if past.row[0, 0] != past.rows.offsets[past.rows.order[block]] + segment * _SEGMENT:
        _filter(past, block, segment)
    return _steps(past.rows, block, segment)


@inner
def multiply(x: Any, vector: Any, out: Any) -> None:
    """``out = x'v``, so ``M v`` and then ``a'v``, for the first m entries v of `vector`."""
    for b in range(x.shape[1]):
        product = spread(0.0)
        for a in range(len(x)):
            product += x[a, b] * vector[a]
        out[b] = product


@inner
def dot(left: Any, right: Any) -> Lanes:
    """Of all but the last entries."""
    product = spread(0.0)
    for a in range(len(left) - 1):
        product += left[a] * right[a]
    return product


@inner
def move_states(x: Any, move: Any, n_static: int, transposed: bool) -> None:
    """Replace a by F a and M by F M F', or do so with the transpose of F."""
    apply_move(x, move, n_static, len(x), transposed)
    apply_move(x.T, move, n_static, len(x), transposed)


@inner
def clear(x: Any) -> None:
    """Set a matrix of lanes to zero."""
    for a in range(len(x)):
        for b in range(x.shape[1]):
            x[a, b] = spread(0.0)


@inner
def _copy(source: Any, target: Any) -> None:
    for a in range(len(source)):
        for b in range(source.shape[1]):
            target[a, b] = source[a, b]


@inner
def _length(rows: Rows, place: int) -> int:
    if place >= len(rows.order):
        return 0
    return rows.offsets[rows.order[place] + 1] - rows.offsets[rows.order[place]]


@inner
def _steps(rows: Rows, block: int, segment: int) -> int:
    return min(_length(rows, block) - segment * _SEGMENT, _SEGMENT)


@inner
def _filter(past: Filter, block: int, segment: int) -> None:
    """Filter one segment from its checkpoint. `sums` gets what it adds to the totals."""
    steps, m = _steps(past.rows, block, segment), past.system.loadings.shape[1]
    is_exact = _gather(past, block, segment * _SEGMENT, steps)
    states, moves, sums = lanes(past.states), lanes(past.moves), lanes(past.sums)
    _copy(lanes(past.checkpoints)[segment], states[0])
    sums[0], sums[1], sums[2] = spread(0.0), spread(0.0), spread(1.0)
    for k in range(steps):
        complete_move(moves[k], past.system.kernel)
    for k in range(steps):
        x, site = states[k], lanes(past.site)[k]
        h, gain = lanes(past.update)[k, 0], lanes(past.update)[k, 1]
        move_states(x, moves[k], past.system.n_static, False)
        multiply(x, h, gain)
        for a in range(m):
            gain[a] = h[a] - gain[a]

        variance, error = dot(h, gain) + site[_NOISE], site[_VALUE] - gain[m]
        site[VARIANCE], site[CURVATURE] = variance, site[EXACT] / variance
        site[SLOPE] = error * site[CURVATURE]
        sums[1] += error * site[SLOPE]
        sums[2] *= site[EXACT] * (2 * math.pi * variance) + (1 - site[EXACT])
        if (steps - 1 - k) % _FACTORS_A_LOG == 0:
            for i in range(WIDTH):
                past.sums[0, i] -= 0.5 * math.log(past.sums[2, i])
            sums[2] = spread(1.0)
        if not is_exact:
            _match_moments(past, k)

        after = states[k + 1]
        for a in range(m):
            scaled = site[CURVATURE] * gain[a]
            for b in range(m):
                after[a, b] = x[a, b] + scaled * gain[b]
            after[a, m] = x[a, m] + site[SLOPE] * gain[a]


@inner
def _gather(past: Filter, block: int, first: int, steps: int) -> bool:
    """Put the rows in their lanes, and say whether all are exact. An empty lane sees nothing."""
    rows, system, are_exact = past.rows, past.system, True
    m, site, moves = system.loadings.shape[1], past.site, past.moves
    for i in range(WIDTH):
        count = min(max(_length(rows, block + i) - first, 0), steps)
        start = rows.offsets[rows.order[block + i]] + first if count else 0
        for k in range(steps):
            is_there = k < count
            row = start + k if is_there else 0
            time, gap, lower = rows.time[row], rows.gap[row], past.lower[row]
            is_exact = is_there and lower == past.upper[row] and not len(rows.counts)
            are_exact &= is_exact == is_there
            past.row[k, i], site[k, _NOISE, i] = row if is_there else -1, system.noise[time]
            site[k, EXACT, i], site[k, _VALUE, i] = is_exact, lower if is_exact else 0.0
            moves[k, GAP, i], moves[k, LASTS, i] = max(gap, 0.0), gap >= 0
            for a in range(m):
                past.update[k, 0, a, i] = system.loadings[time, a] if is_there else 0.0
            past.update[k, 0, m, i] = 0.0
    return are_exact


@inner
def _match_moments(past: Filter, k: int) -> None:
    """Fill in the sites of step `k` for its counts and intervals."""
    site = past.site[k]
    for i in range(WIDTH):
        row = past.row[k, i]
        if row < 0 or site[EXACT, i]:
            continue
        mean, variance = past.update[k, 1, -1, i], site[VARIANCE, i]
        lower, upper = past.lower[row], past.upper[row]
        if lower == upper:
            log_chance, slope, second, site[THIRD, i], site[FOURTH, i] = poisson(
                past.rows.counts[row], mean - lower, variance
            )
            site[SLOPE, i], site[CURVATURE, i] = slope, -second
        elif lower > -np.inf or upper < np.inf:
            deviation = math.sqrt(variance)
            low, high = (lower - mean) / deviation, (upper - mean) / deviation
            log_chance, at_low, at_high = interval(low, high)
            low, high = low if at_low else 0.0, high if at_high else 0.0
            site[SLOPE, i] = slope = (at_low - at_high) / deviation
            site[CURVATURE, i] = slope * slope - (low * at_low - high * at_high) / variance
            site[LOW, i], site[HIGH, i], site[AT_LOW, i], site[AT_HIGH, i] = (
                low,
                high,
                at_low,
                at_high,
            )
        else:
            log_chance = site[LOW, i] = site[HIGH, i] = site[AT_LOW, i] = site[AT_HIGH, i] = 0.0
        past.sums[0, i] += log_chance
