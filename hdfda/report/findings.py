"""What stands out in an analysis, for the summary at the top of the report."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from hdfda.components.result import FPCA
from hdfda.data.curves import Curves
from hdfda.data.sample import Sample
from hdfda.data.status import OK

# A late mean describes few subjects, and those who stayed. It makes no headline.
_LEAST_FOLLOWED = 0.25
# How many times as long as the lower tail the upper one must be.
_SKEWED = 3.0
# A spike with this share of the squared deviations moves a mean by a standard error or more.
_DISTORTING = 0.5
_LEAST_COVERED = 0.9


def mean_changes(curves: Curves, bands: pd.DataFrame) -> pd.DataFrame:
    """The variables whose mean leaves its starting value clearly, the clearest first.

    Clearly means that its 95% `bands` at the two times, widened by Bonferroni's rule for the number
    of variables, do not overlap. The columns are the variable, the `first` mean, the `later` one
    and its `time`, and the `gap` between the bands in interquartile ranges of the observations.
    """
    names, rows = bands["variable"].unique(), []
    widening = NormalDist().inv_cdf(0.025 / len(names)) / NormalDist().inv_cdf(0.025)
    numbers = bands[["time", "mean", "lower", "upper", "still_observed"]].to_numpy()
    each = zip(curves.variables.get_indexer(names), np.split(numbers, len(names)), strict=True)
    for j, own in each:
        sample = curves.sample(j)
        followed = own[:, 4] >= _LEAST_FOLLOWED * np.count_nonzero(sample.counts)
        followed[: abs(own[:, 0] - sample.times.min()).argmin()] = False  # before its first visit
        time, mean, *edges, _ = own[followed].T
        lower, upper = mean + widening * (edges - mean)
        gaps = np.maximum(lower - upper[:1], lower[:1] - upper)
        spread = np.ptp(np.quantile(sample.values, [0.25, 0.75]))
        if spread and gaps.max(initial=0) > 0:
            i = gaps.argmax()
            rows.append((curves.variables[j], mean[0], mean[i], time[i], gaps[i] / spread))
    table = pd.DataFrame(rows, columns=["variable", "first", "later", "time", "gap"])
    return table.sort_values("gap", ascending=False, kind="stable")


def distorted(curves: Curves) -> pd.Index:
    """The variables whose spikes are large enough to bend a smoothed mean."""

    def is_bent(sample: Sample) -> bool:
        if (limits := SpikeLimits.of(sample)) is None:
            return False
        is_spike = (limits.cap(sample).values != sample.values) | limits.is_absurd(sample.values)
        squares = (sample.values - limits.centre) ** 2
        return bool(squares[is_spike].sum() > _DISTORTING * squares.sum())

    return curves.variables[[is_bent(curves.sample(j)) for j in range(len(curves.variables))]]


def partly_measured(pca: FPCA) -> pd.Index:
    """The variables that are not set aside, and whose times leave much of the domain uncovered."""
    fit, is_ok = pca.fit, [own.status == OK for own in pca]
    covered = np.ptp(fit.observed_range.clip(*fit.domain), axis=1) / np.ptp(fit.domain)
    return fit.variables[(covered < _LEAST_COVERED) & is_ok]


def followed_share(curves: Curves, progress: float) -> float:
    """The share of subjects still observed at this share of the way through the domain."""
    time = np.interp(progress, (0, 1), curves.domain)
    seen = curves.counts.T > 0
    ends = np.zeros(seen.shape, dtype=bool)
    ends[seen] = curves.times[curves.offsets[1:][seen.ravel()] - 1] >= time
    return float(ends.any(axis=0).mean())


def skewed(curves: Curves) -> pd.Index:
    """The positive variables with a long upper tail, which a logarithm would at least halve."""

    def would_gain(values: np.ndarray) -> bool:
        if not len(values) or values.min() <= 0:
            return False
        # Quantiles, since a few entry errors would rule any moment.
        quantiles = np.quantile(values, [0.05, 0.5, 0.95])
        (below, above), (log_below, log_above) = np.diff([quantiles, np.log(quantiles)])
        return bool(above > _SKEWED * below > 0 and log_above / log_below < above / below / 2)

    marks = [would_gain(curves.sample(j).values) for j in range(len(curves.variables))]
    return curves.variables[marks & ~curves.variables.isin(curves.history.logged)]
