"""The Kalman filter, its gradient and its smoother, compiled. The cost is linear in the data.

A latent value is ``z = h's + error``. The m states s have unit variance, and move by a transition
matrix F between rows: ``s <- F s + innovation``. The first `n_static` states never move, the last
ones turn in pairs, and each of the others decays by itself. A row says ``lower <= z <= upper``.
Equal ends are an exact value. A wider interval is absorbed by matching the first two moments, and
an infinite one says nothing, which is how a time is asked about. Where rows have counts, one with
equal ends says that its count is Poisson with the log rate ``z - lower``, and is absorbed likewise.

Subjects of similar length are filtered side by side, in lanes, so that every inner loop is a vector
operation. One packed symmetric array holds the states' mean a (in its column 0) and the fall M of
their covariance ``P = I - M`` (in columns 1 to m).
"""

import math
from typing import NamedTuple

import numpy as np

from hdfda.model.compiling import compiled
from hdfda.model.sites import LOG_ROOT_2PI, interval, poisson

PAIRS = 2
_LANES = 64
LEAST_CURVATURE = 1e-6  # of an exact value's; a row that says less is taken to say this much
_BLOCK_ROWS = 4096  # so that a block's history stays in the cache

# What the filter keeps of each row: the predictive variance, the first derivative of the row's log
# likelihood in the predictive mean, and minus the second. For an interval, also its standardised
# ends, and the densities there over its probability. For a count, the third and fourth derivatives.
_VARIANCE, _SLOPE, _CURVATURE, _LOW, _HIGH, _AT_LOW, _AT_HIGH = range(7)
_THIRD, _FOURTH = _LOW, _HIGH


class Rows(NamedTuple):
    """The rows of n subjects, each subject's together and in order.

    Attributes
    ----------
    offsets : ndarray of shape (n + 1,)
    order : ndarray of shape (n_present,)
        The subjects that have rows, longest first.
    time, gap : ndarray of shape (n_rows,)
        Each row's place in the tables by time, and in the table of transitions.
    counts : ndarray of shape (n_rows,), or empty
    """

    offsets: np.ndarray
    order: np.ndarray
    time: np.ndarray
    gap: np.ndarray
    counts: np.ndarray


class System(NamedTuple):
    """The state-space model at the distinct times, and over the distinct gaps.

    Attributes
    ----------
    loadings : ndarray of shape (n_times, m)
    noise : ndarray of shape (n_times,)
        The error's variance.
    transitions : ndarray of shape (n_gaps, m - n_static + 2 * PAIRS)
        The entry of F for each state that decays, and then each pair's block, row by row.
    """

    loadings: np.ndarray
    noise: np.ndarray
    transitions: np.ndarray


@compiled
def _at(a: int, b: int) -> int:
    return a * (a + 1) // 2 + b if a >= b else b * (b + 1) // 2 + a


@compiled
def _blocks(rows: Rows) -> np.ndarray:
    """The lanes and steps of each block, of shape (n_blocks, 2)."""
    shapes = np.zeros((len(rows.order), 2), np.int64)
    count = 0
    for i in rows.order:
        length = rows.offsets[i + 1] - rows.offsets[i]
        lanes, steps = shapes[count - 1, 0], shapes[count - 1, 1]
        is_full = lanes == _LANES or (lanes * steps > _BLOCK_ROWS and 2 * length < steps)
        if count == 0 or is_full or lanes * steps > 16 * _BLOCK_ROWS:
            shapes[count, 1] = length
            count += 1
        shapes[count - 1, 0] += 1
    return shapes[:count]


@compiled
def _moved(m: int, n_moves: int, move: int) -> tuple[int, int]:
    """The row and the column of F, from 1, that an entry of the transitions stands for."""
    paired, first = move - (n_moves - 4 * PAIRS), m + 1 - 2 * PAIRS
    if paired < 0:
        return first + paired, first + paired
    return first + paired // 2, first + paired // 4 * 2 + paired % 2


@compiled
def _move(packed: np.ndarray, moves: np.ndarray, m: int, width: int, transposed: bool) -> None:
    """Replace a by F a and M by F M F', or do so with the transpose of F."""
    n_single = len(moves) - 4 * PAIRS
    for move in range(n_single):
        a = _moved(m, len(moves), move)[0]
        for b in range(m + 2):  # the diagonal entry comes twice
            ab = _at(a, b if b <= m else a)
            for i in range(width):
                packed[ab, i] *= moves[move, i]
    for p in range(n_single, len(moves), 4):
        a, s = _moved(m, len(moves), p)[0], p + 3
        q, r = (p + 2, p + 1) if transposed else (p + 1, p + 2)
        for b in range(m + 1):
            if b != a and b != a + 1:
                x, y = _at(a, b), _at(a + 1, b)
                for i in range(width):
                    u, v = packed[x, i], packed[y, i]
                    packed[x, i] = moves[p, i] * u + moves[q, i] * v
                    packed[y, i] = moves[r, i] * u + moves[s, i] * v
        xx, xy, yy = _at(a, a), _at(a + 1, a), _at(a + 1, a + 1)
        for i in range(width):
            u = moves[p, i] * packed[xx, i] + moves[q, i] * packed[xy, i]
            v = moves[p, i] * packed[xy, i] + moves[q, i] * packed[yy, i]
            w = moves[r, i] * packed[xx, i] + moves[s, i] * packed[xy, i]
            z = moves[r, i] * packed[xy, i] + moves[s, i] * packed[yy, i]
            packed[xx, i] = u * moves[p, i] + v * moves[q, i]
            packed[xy, i] = u * moves[r, i] + v * moves[s, i]
            packed[yy, i] = w * moves[r, i] + z * moves[s, i]


@compiled
def _multiply(packed: np.ndarray, vector: np.ndarray, out: np.ndarray, width: int) -> None:
    """``out[0] = a'v`` and ``out[1:] = M v``, for the vector v in ``vector[1:]``."""
    m = len(vector) - 1
    for a in range(m + 1):
        own = _at(a, m)
        for i in range(width):
            out[a, i] = packed[own, i] * vector[m, i] if m % 2 else 0.0
        for b in range(1, m, 2):  # two terms at once, as most of a short loop's cost is its start
            one, two = _at(a, b), _at(a, b + 1)
            for i in range(width):
                out[a, i] += packed[one, i] * vector[b, i] + packed[two, i] * vector[b + 1, i]


@compiled
def _inner(left: np.ndarray, right: np.ndarray, out: np.ndarray, width: int) -> None:
    for i in range(width):
        out[i] = 0.0
    for a in range(1, len(left)):
        for i in range(width):
            out[i] += left[a, i] * right[a, i]


@compiled
def _add_outer(packed: np.ndarray, left: np.ndarray, right: np.ndarray, width: int) -> None:
    """Add ``left right' + right left'``."""
    for a in range(1, len(left)):
        for b in range(a + 1):
            ab = _at(a, b)
            for i in range(width):
                packed[ab, i] += left[a, i] * right[b, i] + right[a, i] * left[b, i]


class _History(NamedTuple):
    """One block's filter at every step; the last axis runs over the lanes."""

    widths: np.ndarray  # the lanes that have a row
    starts: np.ndarray
    packed: np.ndarray  # before the row is absorbed
    loading: np.ndarray
    gain: np.ndarray  # P h
    moves: np.ndarray
    site: np.ndarray


@compiled
def _filter(
    rows: Rows,
    subjects: np.ndarray,
    system: System,
    lower: np.ndarray,
    upper: np.ndarray,
    totals: np.ndarray,
) -> _History:
    """Filter one block. `totals` gains each subject's log normalisers and squared distance."""
    lanes, m, n_moves = len(subjects), system.loadings.shape[1], system.transitions.shape[1]
    starts, lengths = np.empty(lanes, np.int64), np.empty(lanes, np.int64)
    for i in range(lanes):
        starts[i] = rows.offsets[subjects[i]]
        lengths[i] = rows.offsets[subjects[i] + 1] - starts[i]
    steps = lengths[0]
    past = _History(
        np.empty(steps, np.int64),
        starts,
        np.empty((steps + 1, _at(m, m) + 1, lanes)),
        np.empty((steps, m + 1, lanes)),
        np.empty((steps, m + 1, lanes)),
        np.empty((steps, n_moves, lanes)),
        np.empty((steps, 7, lanes)),
    )
    past.packed[0] = 0.0
    width, scaled = lanes, np.empty(lanes)
    for k in range(steps):
        while lengths[width - 1] <= k:
            width -= 1
        past.widths[k] = width
        packed, h, gain, site = past.packed[k], past.loading[k], past.gain[k], past.site[k]
        moves = past.moves[k]
        for i in range(width):
            time, gap = rows.time[starts[i] + k], rows.gap[starts[i] + k]
            h[0, i] = 0.0
            for a in range(m):
                h[a + 1, i] = system.loadings[time, a]
            for a in range(n_moves):
                moves[a, i] = system.transitions[gap, a]
        if k:
            _move(packed, moves, m, width, False)
        _multiply(packed, h, gain, width)
        for a in range(1, m + 1):
            for i in range(width):
                gain[a, i] = h[a, i] - gain[a, i]
        _inner(h, gain, site[_VARIANCE], width)

        for i in range(width):
            row, mean = starts[i] + k, gain[0, i]
            variance = site[_VARIANCE, i] + system.noise[rows.time[row]]
            slope = curvature = 0.0
            if lower[row] == upper[row] and len(rows.counts):
                log_chance, slope, second, site[_THIRD, i], site[_FOURTH, i] = poisson(
                    rows.counts[row], mean - lower[row], variance
                )
                totals[subjects[i], 0] += log_chance
                curvature = -second
            elif lower[row] == upper[row]:
                curvature = 1 / variance
                slope = (lower[row] - mean) * curvature
                totals[subjects[i], 0] -= 0.5 * math.log(variance) + LOG_ROOT_2PI
                totals[subjects[i], 1] += slope * slope * variance
            elif lower[row] > -np.inf or upper[row] < np.inf:
                deviation = math.sqrt(variance)
                low, high = (lower[row] - mean) / deviation, (upper[row] - mean) / deviation
                log_chance, at_low, at_high = interval(low, high)
                low, high = low if at_low else 0.0, high if at_high else 0.0
                slope = (at_low - at_high) / deviation
                curvature = slope**2 - (low * at_low - high * at_high) / variance
                totals[subjects[i], 0] += log_chance
                site[_LOW, i], site[_HIGH, i] = low, high
                site[_AT_LOW, i], site[_AT_HIGH, i] = at_low, at_high
            else:
                site[_LOW, i] = site[_HIGH, i] = site[_AT_LOW, i] = site[_AT_HIGH, i] = 0.0
            site[_VARIANCE, i], site[_SLOPE, i], site[_CURVATURE, i] = variance, slope, curvature

        after = past.packed[k + 1]
        for a in range(1, m + 1):
            ab = _at(a, 0)
            for i in range(width):
                after[ab, i] = packed[ab, i] + site[_SLOPE, i] * gain[a, i]
                scaled[i] = site[_CURVATURE, i] * gain[a, i]
            for b in range(1, a + 1):
                for i in range(width):
                    after[ab + b, i] = packed[ab + b, i] + scaled[i] * gain[b, i]
    return past


@compiled
def gradient(
    rows: Rows,
    system: System,
    lower: np.ndarray,
    upper: np.ndarray,
    weights: np.ndarray,
    tails: float,
) -> tuple[np.ndarray, np.ndarray, System]:
    """The filter, and then the chain rule backwards through it.

    A subject's log likelihood is its log normalisers, less half its squared distance q or, with
    ``tails = 1 / nu`` above zero, less ``(nu + T) log(1 + q / nu) / 2``.

    Returns
    -------
    totals : ndarray of shape (n, 2)
        Each subject's log normalisers, and q.
    by_end : ndarray of shape (2, n_rows)
        Derivatives of the weighted log likelihood in `lower` and `upper`.
    System
        Those in the loadings and the noise; and in E, where each transition becomes ``(I + E) F``.
    """
    m, n_moves = system.loadings.shape[1], system.transitions.shape[1]
    totals, by_end = np.zeros((len(weights), 2)), np.zeros((2, len(lower)))
    out = System(
        np.zeros(system.loadings.shape),
        np.zeros(system.noise.shape),
        np.zeros(system.transitions.shape),
    )
    done, blocks = 0, _blocks(rows)
    for block in range(len(blocks)):
        lanes, steps = blocks[block, 0], blocks[block, 1]
        subjects = rows.order[done : done + lanes]
        done += lanes
        past = _filter(rows, subjects, system, lower, upper, totals)
        adjoint = np.zeros((_at(m, m) + 1, lanes))  # in the states' mean, and in P
        by_gain, pushed = np.empty((m + 1, lanes)), np.empty((m + 1, lanes))
        by_move, by_variance, form = np.empty((n_moves, lanes)), np.empty(lanes), np.empty(lanes)
        student = np.empty(lanes)
        for i in range(lanes):
            length = rows.offsets[subjects[i] + 1] - past.starts[i]
            student[i] = (1 + tails * length) / (1 + tails * totals[subjects[i], 1])
        for k in range(steps - 1, -1, -1):
            packed, h, gain, site = past.packed[k], past.loading[k], past.gain[k], past.site[k]
            width = past.widths[k]
            _multiply(adjoint, gain, pushed, width)
            _inner(gain, pushed, form, width)
            for i in range(width):
                row, weight = past.starts[i] + k, weights[subjects[i]]
                variance, g, w = site[_VARIANCE, i], site[_SLOPE, i], site[_CURVATURE, i]
                by_g, by_w = pushed[0, i], -form[i]
                if lower[row] == upper[row]:
                    # The probability obeys the heat equation in the mean and the variance.
                    third = site[_THIRD, i] if len(rows.counts) else 0.0
                    fourth = site[_FOURTH, i] if len(rows.counts) else 0.0
                    by_end[0, row] = by_g * w + by_w * third - weight * student[i] * g
                    by_variance[i] = (
                        0.5 * weight * (student[i] * g * g - w)
                        + by_g * (0.5 * third - g * w)
                        - by_w * (0.5 * fourth + g * third + w * w)
                    )
                else:
                    deviation = math.sqrt(variance)
                    shift, spread = g * deviation, 1 + (g * g - w) * variance
                    by_shift, moment = (by_g + 2 * g * by_w) / deviation, 0.0
                    for end in range(2):
                        x, density = site[_LOW + end, i], site[_AT_LOW + end, i] * (1 - 2 * end)
                        by_x = by_shift * (shift - x) - by_w * (spread - x * x) / variance - weight
                        by_end[end, row] = density * by_x / deviation
                        moment += x * density * by_x
                    by_variance[i] = -(0.5 * (moment + by_g * g) + by_w * w) / variance
                by_gain[0, i] = -(by_end[0, row] + by_end[1, row])  # in the predictive mean
                out.noise[rows.time[row]] += by_variance[i]
            for a in range(1, m + 1):
                mean = _at(a, 0)
                for i in range(width):
                    by_gain[a, i] = 0.5 * (
                        site[_SLOPE, i] * adjoint[mean, i]
                        - 2 * site[_CURVATURE, i] * pushed[a, i]
                        + by_variance[i] * h[a, i]
                    )  # halved, as it enters P on both sides
            _add_outer(adjoint, by_gain, h, width)
            _multiply(packed, by_gain, pushed, width)
            for a in range(1, m + 1):
                mean = _at(a, 0)
                for i in range(width):
                    pushed[a, i] = (
                        2 * (by_gain[a, i] - pushed[a, i])
                        + by_variance[i] * gain[a, i]
                        + by_gain[0, i] * packed[mean, i]
                    )
            for move in range(n_moves):
                a, b = _moved(m, n_moves, move)
                left, right = _at(a, 0), _at(b, 0)
                for i in range(width):
                    by_move[move, i] = adjoint[left, i] * packed[right, i]
                for c in range(1, m + 1):
                    left, right = _at(a, c), _at(b, c)
                    for i in range(width):
                        by_move[move, i] -= 2 * adjoint[left, i] * packed[right, i]
            for i in range(width):
                time, gap = rows.time[past.starts[i] + k], rows.gap[past.starts[i] + k]
                for a in range(m):
                    out.loadings[time, a] += pushed[a + 1, i]
                for a in range(n_moves):
                    out.transitions[gap, a] += by_move[a, i]
            _move(adjoint, past.moves[k], m, width, True)
    return totals, by_end, out


@compiled
def smooth(
    rows: Rows, system: System, lower: np.ndarray, upper: np.ndarray, with_states: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Condition each row's signal ``h's`` on all its subject's rows.

    Returns
    -------
    totals : ndarray of shape (n, 2)
        As for `gradient`.
    moments : ndarray of shape (4, n_rows)
        The conditional means and variances. Then the exact value, and the further error variance,
        with which each row would have had the same effect on the filter.
    states : ndarray of shape (n_rows, 2, m + 1, m + 1), or empty
        The filter's a and M, then the smoother's r and N, as they are packed. The states have
        the conditional mean ``a + P r`` and covariance ``P - P N P``.
    """
    m = system.loadings.shape[1]
    totals, moments = np.zeros((len(rows.offsets) - 1, 2)), np.empty((4, len(lower)))
    states = np.zeros((len(lower) * with_states, 2, m + 1, m + 1))
    done, blocks = 0, _blocks(rows)
    for block in range(len(blocks)):
        lanes, steps = blocks[block, 0], blocks[block, 1]
        past = _filter(rows, rows.order[done : done + lanes], system, lower, upper, totals)
        done += lanes
        later, pushed = np.zeros((_at(m, m) + 1, lanes)), np.empty((m + 1, lanes))
        form, prior, half = np.empty(lanes), np.empty(lanes), np.empty(lanes)
        for k in range(steps - 1, -1, -1):
            h, gain, site, width = past.loading[k], past.gain[k], past.site[k], past.widths[k]
            _multiply(later, gain, pushed, width)
            _inner(gain, pushed, form, width)
            _inner(gain, h, prior, width)
            for i in range(width):
                row, g, w = past.starts[i] + k, site[_SLOPE, i], site[_CURVATURE, i]
                left = 1 - w * prior[i]
                moments[0, row] = gain[0, i] + prior[i] * g + left * pushed[0, i]
                moments[1, row] = max(left * (prior[i] - left * form[i]), 0.0)
                least = max(w, LEAST_CURVATURE / site[_VARIANCE, i])
                moments[2, row] = gain[0, i] + g / least
                moments[3, row] = max(1 / least - site[_VARIANCE, i], 0.0)
                pushed[0, i], half[i] = g - w * pushed[0, i], 0.5 * w * (1 + w * form[i])
            for a in range(1, m + 1):
                for i in range(width):
                    pushed[a, i] = half[i] * h[a, i] - site[_CURVATURE, i] * pushed[a, i]
            _add_outer(later, pushed, h, width)
            for i in range(width * with_states):
                for a in range(1, m + 1):
                    for b in range(m + 1):
                        states[past.starts[i] + k, 0, a, b] = past.packed[k, _at(a, b), i]
                        states[past.starts[i] + k, 1, a, b] = later[_at(a, b), i]
            _move(later, past.moves[k], m, width, True)
    return totals, moments, states


@compiled
def whiten(
    rows: Rows, system: System, lower: np.ndarray, upper: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Turn the (n_rows, K) `columns` X, in place, into W with ``W_i'W_i = X_i' inverse(V_i) X_i``.

    V_i is a subject's covariance, in which an interval has the noise of its matched moments.
    Returns the totals of `gradient`.
    """
    m, size, n_moves = system.loadings.shape[1], columns.shape[1], system.transitions.shape[1]
    totals, state = np.zeros((len(rows.offsets) - 1, 2)), np.empty((m + 1, size))
    done, blocks = 0, _blocks(rows)
    for block in range(len(blocks)):
        lanes = blocks[block, 0]
        subjects = rows.order[done : done + lanes]
        done += lanes
        past = _filter(rows, subjects, system, lower, upper, totals)
        for i in range(lanes):
            state[:] = 0.0
            for k in range(rows.offsets[subjects[i] + 1] - past.starts[i]):
                row, w = past.starts[i] + k, max(past.site[k, _CURVATURE, i], 0.0)
                for move in range(n_moves - 4 * PAIRS):
                    a, decay = _moved(m, n_moves, move)[0], past.moves[k, move, i]
                    for c in range(size):
                        state[a, c] *= decay
                for move in range(n_moves - 4 * PAIRS, n_moves, 4):
                    a = _moved(m, n_moves, move)[0]
                    p, q = past.moves[k, move, i], past.moves[k, move + 1, i]
                    r, s = past.moves[k, move + 2, i], past.moves[k, move + 3, i]
                    for c in range(size):
                        u, v = state[a, c], state[a + 1, c]
                        state[a, c], state[a + 1, c] = p * u + q * v, r * u + s * v
                for a in range(1, m + 1):
                    load = past.loading[k, a, i]
                    for c in range(size):
                        columns[row, c] -= load * state[a, c]
                for a in range(1, m + 1):
                    step = w * past.gain[k, a, i]
                    for c in range(size):
                        state[a, c] += step * columns[row, c]
                root = math.sqrt(w)
                for c in range(size):
                    columns[row, c] *= root
    return totals
