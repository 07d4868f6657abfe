"""What the Kalman filter of `filtering` gives: a gradient, the smoother, and white columns."""

import math
from typing import Any, NamedTuple

import numpy as np

from hdfda.compiling import compiled, inner
from hdfda.compiling.lanes import WIDTH, aligned, lanes, spread, total
from hdfda.model.filtering import (
    AT_LOW,
    CURVATURE,
    EXACT,
    FOURTH,
    LOW,
    SLOPE,
    THIRD,
    VARIANCE,
    Filter,
    System,
    clear,
    dot,
    filter_block,
    move_states,
    multiply,
    new_filter,
    recall,
)
from hdfda.model.kernels import N_STATES, add_slopes, apply_move
from hdfda.model.schedule import Rows

LEAST_CURVATURE = 1e-6  # of an exact value's; a row that says less is taken to say this much

# The rows of a backward pass's workspace: two vectors of the states, and one of numbers a subject
_PUSHED, _BY_GAIN, _EACH = range(3)
_WEIGHT, _STUDENT, _FORM, _BY_LOWER, _BY_UPPER, _BY_VARIANCE = range(6)


class Slopes(NamedTuple):
    """Derivatives in a `System`'s loadings and noise, and in the logs of the kernel's scales."""

    loadings: np.ndarray
    noise: np.ndarray
    scales: np.ndarray


@inner
def student_weights(tails: float, counts: Any, distances: Any) -> Any:
    """The conditional mean of one over each subject's squared scale."""
    return (1 + tails * counts) / (1 + tails * distances)


@compiled
def gradient(
    rows: Rows,
    system: System,
    lower: np.ndarray,
    upper: np.ndarray,
    weights: np.ndarray,
    tails: float,
) -> tuple[np.ndarray, np.ndarray, Slopes]:
    """The filter, and then the chain rule backwards through it.

    A subject's log likelihood is its log normalisers, less half its squared distance q or, with
    ``tails = 1 / nu`` above zero, less ``(nu + T) log(1 + q / nu) / 2``.

    Returns
    -------
    totals : ndarray of shape (n, 2)
        Each subject's log normalisers, and q.
    by_end : ndarray of shape (2, n_rows)
        Derivatives of the weighted log likelihood in `lower` and `upper`.
    Slopes
    """
    past, (n_times, m) = new_filter(rows, system, lower, upper), system.loadings.shape
    out = Slopes(np.zeros((n_times, m)), np.zeros(n_times), np.zeros(N_STATES))
    by_end, by_scale = np.empty((2, len(lower))), np.zeros((N_STATES, WIDTH))
    adjoint, work = aligned((1, m, m + 1))[0], aligned((1, 3, m + 1))[0]
    for block in range(0, len(rows.order), WIDTH):
        n_segments = filter_block(past, block)
        clear(lanes(adjoint))
        clear(lanes(work))
        for i in range(min(WIDTH, len(rows.order) - block)):
            subject = rows.order[block + i]
            length = rows.offsets[subject + 1] - rows.offsets[subject]
            work[_EACH, _WEIGHT, i] = weights[subject]
            work[_EACH, _STUDENT, i] = student_weights(tails, length, past.totals[subject, 1])
        for segment in range(n_segments - 1, -1, -1):
            _chain(past, recall(past, block, segment), adjoint, work, by_scale, by_end, out)
    for k in range(N_STATES):
        out.scales[k] = total(lanes(by_scale)[k])
    return past.totals, by_end, out


@inner
def _chain(
    past: Filter,
    steps: int,
    adjoint: np.ndarray,
    work: np.ndarray,
    by_scale: np.ndarray,
    by_end: np.ndarray,
    out: Slopes,
) -> None:
    """Carry the `adjoint`, the derivatives in P and in a, back through one segment."""
    m, by_state = len(adjoint), lanes(adjoint)
    pushed, by_gain, each = lanes(work)[_PUSHED], lanes(work)[_BY_GAIN], lanes(work)[_EACH]
    for k in range(steps - 1, -1, -1):
        x, site, move = lanes(past.states)[k], lanes(past.site)[k], lanes(past.moves)[k]
        h, gain = lanes(past.update)[k, 0], lanes(past.update)[k, 1]
        multiply(by_state, gain, pushed)
        each[_FORM], each[_BY_UPPER] = dot(gain, pushed), spread(0.0)
        each[_BY_LOWER], each[_BY_VARIANCE] = _through_point(
            site[SLOPE],
            site[CURVATURE],
            0.0,
            0.0,
            pushed[m],
            -each[_FORM],
            each[_WEIGHT],
            each[_STUDENT],
        )
        if total(site[EXACT]) < WIDTH:
            _through_moments(past, k, work)
        by_variance, by_mean = each[_BY_VARIANCE], -(each[_BY_LOWER] + each[_BY_UPPER])
        for a in range(m):  # halved, as it enters P on both sides
            by_gain[a] = 0.5 * (site[SLOPE] * by_state[a, m] + by_variance * h[a])
            by_gain[a] -= site[CURVATURE] * pushed[a]
        by_gain[m] = by_mean
        _add_outer(by_state, by_gain, h)
        multiply(x, by_gain, pushed)
        for a in range(m):
            pushed[a] = 2 * (by_gain[a] - pushed[a]) + by_variance * gain[a] + by_mean * x[a, m]
        add_slopes(lanes(by_scale), x, by_state, move, past.system.kernel)
        move_states(by_state, move, past.system.n_static, True)

        for i in range(WIDTH):
            row = past.row[k, i]
            if row >= 0:
                time = past.rows.time[row]
                by_end[0, row], by_end[1, row] = (
                    work[_EACH, _BY_LOWER, i],
                    work[_EACH, _BY_UPPER, i],
                )
                out.noise[time] += work[_EACH, _BY_VARIANCE, i]
                for a in range(m):
                    out.loadings[time, a] += work[_PUSHED, a, i]


@inner
def _through_point(
    g: Any, w: Any, third: Any, fourth: Any, by_g: Any, by_w: Any, weight: Any, student: Any
) -> tuple[Any, Any]:
    """The derivatives in a row's equal ends and in its variance, for its slope g and curvature w.

    The row's probability obeys the heat equation in the mean and the variance.
    """
    by_variance = 0.5 * weight * (student * g * g - w) + by_g * (0.5 * third - g * w)
    by_variance -= by_w * (0.5 * fourth + g * third + w * w)
    return by_g * w + by_w * third - weight * student * g, by_variance


@inner
def _through_moments(past: Filter, k: int, work: np.ndarray) -> None:
    """The same for the counts and intervals of step `k`."""
    site, each = past.site[k], work[_EACH]
    for i in range(WIDTH):
        row = past.row[k, i]
        if row < 0 or site[EXACT, i]:
            continue
        variance, g, w = site[VARIANCE, i], site[SLOPE, i], site[CURVATURE, i]
        by_g, by_w, weight = work[_PUSHED, -1, i], -each[_FORM, i], each[_WEIGHT, i]
        if past.lower[row] == past.upper[row]:
            each[_BY_LOWER, i], each[_BY_VARIANCE, i] = _through_point(
                g, w, site[THIRD, i], site[FOURTH, i], by_g, by_w, weight, each[_STUDENT, i]
            )
            continue
        deviation = math.sqrt(variance)
        shift, square = g * deviation, 1 + (g * g - w) * variance
        by_shift, moment = (by_g + 2 * g * by_w) / deviation, 0.0
        for end in range(2):
            x, density = site[LOW + end, i], site[AT_LOW + end, i] * (1 - 2 * end)
            by_x = by_shift * (shift - x) - by_w * (square - x * x) / variance - weight
            each[_BY_LOWER + end, i] = density * by_x / deviation
            moment += x * density * by_x
        each[_BY_VARIANCE, i] = -(0.5 * (moment + by_g * g) + by_w * w) / variance


@inner
def _add_outer(x: Any, vector: Any, h: Any) -> None:
    """Add ``v h' + h v'``, for a loading `h` whose last entry is zero."""
    for a in range(len(x)):
        own, load = vector[a], h[a]
        for b in range(x.shape[1]):
            x[a, b] += own * h[b] + load * vector[b]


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
    states : ndarray of shape (n_rows, 2, m, m + 1), or empty
        The filter's M and a, then the smoother's N and r. The states have the conditional mean
        ``a + P r`` and covariance ``P - P N P``.
    """
    past, m = new_filter(rows, system, lower, upper), system.loadings.shape[1]
    moments, states = np.empty((4, len(lower))), np.empty((len(lower) * with_states, 2, m, m + 1))
    later, work = aligned((1, m, m + 1))[0], aligned((1, 3, m + 1))[0]
    for block in range(0, len(rows.order), WIDTH):
        clear(lanes(later))
        for segment in range(filter_block(past, block) - 1, -1, -1):
            _smooth(past, recall(past, block, segment), later, work, moments, states)
    return past.totals, moments, states


@inner
def _smooth(
    past: Filter,
    steps: int,
    later: np.ndarray,
    work: np.ndarray,
    moments: np.ndarray,
    states: np.ndarray,
) -> None:
    """Carry N and r, which say what the `later` rows know, back through one segment."""
    m, pushed, each = len(later), lanes(work)[_PUSHED], lanes(work)[_EACH]
    for k in range(steps - 1, -1, -1):
        h, gain, site = lanes(past.update)[k, 0], lanes(past.update)[k, 1], lanes(past.site)[k]
        multiply(lanes(later), gain, pushed)
        g, w, form, prior = site[SLOPE], site[CURVATURE], dot(gain, pushed), dot(gain, h)
        left, half = 1 - w * prior, 0.5 * w * (1 + w * form)
        each[0], each[1] = gain[m] + prior * g + left * pushed[m], left * (prior - left * form)
        for a in range(m):
            pushed[a] = half * h[a] - w * pushed[a]
        pushed[m] = g - w * pushed[m]
        _add_outer(lanes(later), pushed, h)
        for i in range(WIDTH):
            row = past.row[k, i]
            if row < 0:
                continue
            variance = past.site[k, VARIANCE, i]
            least = max(past.site[k, CURVATURE, i], LEAST_CURVATURE / variance)
            moments[0, row], moments[1, row] = work[_EACH, 0, i], max(work[_EACH, 1, i], 0.0)
            moments[2, row] = past.update[k, 1, m, i] + past.site[k, SLOPE, i] / least
            moments[3, row] = max(1 / least - variance, 0.0)
            for a in range(m if len(states) else 0):
                for b in range(m + 1):
                    states[row, 0, a, b], states[row, 1, a, b] = (
                        past.states[k, a, b, i],
                        later[a, b, i],
                    )
        move_states(lanes(later), lanes(past.moves)[k], past.system.n_static, True)


@compiled
def whiten(
    rows: Rows, system: System, lower: np.ndarray, upper: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Turn the (n_rows, K) `columns` X, in place, into W with ``W_i'W_i = X_i' inverse(V_i) X_i``.

    V_i is a subject's covariance, in which an interval has the noise of its matched moments.
    Returns the totals of `gradient`.
    """
    past, m = new_filter(rows, system, lower, upper), system.loadings.shape[1]
    means = aligned((1, m + 1, columns.shape[1]))[0]
    for block in range(0, len(rows.order), WIDTH):
        clear(lanes(means))
        for segment in range(filter_block(past, block)):
            _whiten(past, recall(past, block, segment), means, columns)
    return past.totals


@inner
def _whiten(past: Filter, steps: int, means: np.ndarray, columns: np.ndarray) -> None:
    """Filter each column as if it were the data. `means` has its states, and then its error."""
    m, size, x = len(means) - 1, columns.shape[1], lanes(means)
    for k in range(steps):
        h, gain = lanes(past.update)[k, 0], lanes(past.update)[k, 1]
        for i in range(WIDTH):
            past.site[k, CURVATURE, i] = max(past.site[k, CURVATURE, i], 0.0)
            for c in range(size if past.row[k, i] >= 0 else 0):
                means[m, c, i] = columns[past.row[k, i], c]
        apply_move(x, lanes(past.moves)[k], past.system.n_static, m, False)
        for c in range(size):
            error = x[m, c]
            for a in range(m):
                error -= h[a] * x[a, c]
            x[m, c], step = error, error * lanes(past.site)[k, CURVATURE]
            for a in range(m):
                x[a, c] += step * gain[a]
        for i in range(WIDTH):
            row, root = past.row[k, i], math.sqrt(past.site[k, CURVATURE, i])
            for c in range(size if row >= 0 else 0):
                columns[row, c] = root * means[m, c, i]
