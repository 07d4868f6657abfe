"""Check a cross-validated mean against the averages of the visits that subjects share.

Cross-validation over subjects weighs a narrow peak by its short duration, and with few subjects it
cannot see past their differences. But smoothing can only remove the errors of single measurements.
A mean that is further from a visit's average than those explain has smoothed away something real.
"""

import numpy as np

from hdfda.smoothing.mean import NodeSmoother
from hdfda.smoothing.visits import FEW_VISITS, FULL_VISIT

# A visit's own average costs little precision, so slight evidence against smoothing is enough.
_SIGNIFICANCE = 0.2
_LONE_VISIT = 2.0  # standard errors, for a visit among unscheduled times
_ATTENDED = 0.25  # the share of the subjects that such a visit needs, to speak for the mean
# A kernel's standard deviation, in gaps between visits, that smooths little, and nothing.
_BARELY_SMOOTHED, NARROWEST = 0.6, 0.25


def mend_misfit(
    smoother: NodeSmoother, deviations: np.ndarray, bandwidth: float
) -> tuple[float, tuple[float, ...]]:
    """The bandwidth to use, and the times of the visits that keep their own averages.

    `deviations`, of shape (n_observations,), are the values less their average.
    """
    from scipy.special import chdtri

    nodes, attendance = smoother.visits.nodes, smoother.visits.attendance(smoother.sample)
    is_visit = attendance > 0
    if not is_visit.any():
        return bandwidth, ()
    sums = smoother.sums(deviations[None])
    averages = sums[0] / np.where(smoother.totals > 0, smoother.totals, 1.0)
    variances = _error_variances(smoother, deviations, averages, attendance)[is_visit]

    def squared_scores(bandwidth: float) -> np.ndarray:
        return (averages - smoother.at_nodes(sums, bandwidth, ())[0])[is_visit] ** 2 / variances

    times = nodes[is_visit]
    if not smoother.visits.is_schedule:
        is_off = (squared_scores(bandwidth) > _LONE_VISIT**2) & (attendance[is_visit] >= _ATTENDED)
        is_own = is_off | (attendance[is_visit] >= FULL_VISIT)
        return bandwidth, tuple(times[is_own].tolist())
    most, total = chdtri(1, _SIGNIFICANCE / len(times)), chdtri(len(times), _SIGNIFICANCE)
    narrowest = min(NARROWEST * np.diff(nodes).min() / smoother.kernel.spread, bandwidth)
    if bandwidth * smoother.kernel.spread < _BARELY_SMOOTHED * np.median(np.diff(nodes)):
        return narrowest, tuple(times.tolist())
    while (scores := squared_scores(bandwidth)).max() > most or scores.sum() > total:
        bandwidth /= np.sqrt(2)
        if len(times) <= FEW_VISITS or bandwidth < narrowest:
            return narrowest, tuple(times.tolist())
    return bandwidth, ()


def _error_variances(
    smoother: NodeSmoother, deviations: np.ndarray, averages: np.ndarray, attendance: np.ndarray
) -> np.ndarray:
    """The part of each node average's variance that smoothing could remove; shape (n_nodes,).

    That is the errors of single measurements, and the levels of the subjects who are absent.
    """
    residuals = deviations - smoother.binning.interpolate(averages)
    steps = np.diff(residuals)[smoother.sample.follows]
    variance = np.mean(residuals**2)
    noise = np.mean(steps**2) / 2 if len(steps) else variance
    of_one = noise + max(variance - noise, 0.0) * (1 - attendance) + 1e-12 * np.mean(deviations**2)
    squares = smoother.binning.totals(smoother.mass**2)
    return of_one * squares / np.where(smoother.totals > 0, smoother.totals, 1.0) ** 2
