"""What stands out in an analysis, for the summary at the top of the report."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from hdfda.components.result import FPCA
from hdfda.data.curves import Curves
from hdfda.data.status import OK

# A mean of few subjects rests on the model, or on those who stayed. It makes no headline.
_LEAST_FOLLOWED = 0.25
_LEAST_COVERED = 0.9


def mean_changes(curves: Curves, bands: pd.DataFrame) -> pd.DataFrame:
    """The variables whose mean leaves its starting value clearly, the clearest first.

    Clearly means that its 95% `bands` at the two times, widened by Bonferroni's rule for the number
    of variables, do not overlap. The columns are the variable, the `first` mean, the `later` one
    and its `time`, and the `gap` between the bands in standard deviations of the observations.
    """
    names, rows = bands["variable"].unique(), []
    widening = NormalDist().inv_cdf(0.025 / max(len(names), 1)) / NormalDist().inv_cdf(0.025)
    numbers = bands[["time", "mean", "lower", "upper", "still_observed"]].to_numpy()
    each = zip(
        curves.variables.get_indexer(names), np.split(numbers, len(names) or 1), strict=False
    )
    for j, own in each:
        sample = curves.sample(j)
        followed = own[:, 4] >= _LEAST_FOLLOWED * own[:, 4].max()
        followed[: abs(own[:, 0] - sample.times.min()).argmin()] = False  # before its first visit
        time, mean, *edges, _ = own[followed].T
        lower, upper = mean + widening * (edges - mean)
        gaps = np.maximum(lower - upper[:1], lower[:1] - upper)
        if gaps.max(initial=0) > 0 and (spread := sample.values.std()):
            i = gaps.argmax()
            rows.append((curves.variables[j], mean[0], mean[i], time[i], gaps[i] / spread))
    table = pd.DataFrame(rows, columns=["variable", "first", "later", "time", "gap"])
    return table.sort_values("gap", ascending=False, kind="stable")


def partly_measured(pca: FPCA) -> pd.Index:
    """The variables that are not set aside, and whose times leave much of the domain uncovered."""
    fit, is_ok = pca.fit, [own.status == OK for own in pca]
    covered = np.ptp(fit.observed_range.clip(*fit.domain), axis=1) / np.ptp(fit.domain)
    return fit.variables[(covered < _LEAST_COVERED) & is_ok]


def followed_share(curves: Curves, time: float) -> float:
    """The share of subjects with an observation at `time` or later."""
    seen = curves.counts.T > 0
    ends = np.zeros(seen.shape, dtype=bool)
    ends[seen] = curves.times[curves.offsets[1:][seen.ravel()] - 1] >= time
    return float(ends.any(axis=0).mean())
