"""Where a design stands among the paper's phases: sparse, semi-dense or ultra-dense."""

from typing import Any

import numpy as np
import pandas as pd

from hdfda.data.curves import Curves
from hdfda.data.status import NEVER_TWICE, OK, status_of
from hdfda.errors import check_type
from hdfda.smoothing.kernels import get_kernel
from hdfda.smoothing.theory import COVARIANCE, MEAN, Target, log_dimension

REGIMES = ("sparse", "semi-dense", "ultra-dense")
# The ratios T / (n / log p)^(1/4) at which, in the study, the worst error comes within about
# 50% and 10% of that of fully observed curves.
CUTOFFS = (3.0, 15.0)
CALIBRATION = (
    f"The theory gives orders only: the cut-offs on the ratio ({CUTOFFS[0]:g} and {CUTOFFS[1]:g}) "
    "and the\nconstants of the bandwidths are calibrated on the paper's simulations."
)

# Remark 8: the orders of the best bandwidth and of the error, in each regime.
_ORDERS = {
    MEAN: [
        ("(log p / n)^(1/5)", "(log p / n)^(2/5)"),
        ("(log p / (n T))^(1/5)", "(log p / (n T))^(2/5)"),
        ("(log p / n)^(1/4) or less", "(log p / n)^(1/2)"),
    ],
    COVARIANCE: [
        ("(log p / n)^(1/6)", "(log p / n)^(1/3)"),
        ("(log p / (n T^2))^(1/6)", "(log p / (n T^2))^(1/3)"),
        ("(log p / n)^(1/4) or less", "(log p / n)^(1/2)"),
    ],
}


class _Table(pd.DataFrame):
    """A table that prints its main columns, where pandas would show only the first and last."""

    def __repr__(self) -> str:
        main = self.filter(regex="_(regime|ratio)$")
        text = main.to_string(max_rows=20, float_format="{:.3g}".format)
        more = (
            f"[{self.shape[1] - main.shape[1]} more columns; see all of a row with .loc[variable]]"
        )
        return f"{text}\n{more}\n{CALIBRATION}"


def regime(curves: Curves, kernel: str = "gaussian") -> pd.DataFrame:
    """Say whether each variable's design is sparse, semi-dense or ultra-dense.

    This applies section 3 of Guo, Li, Qiao and Wang. The theory gives orders only: the cut-offs
    between regimes and the bandwidths' constants are calibrated on that paper's simulation design,
    as the last column says. Throughout, log p is taken as at least 1.

    Parameters
    ----------
    curves : Curves
    kernel : str
        The kernel that the ``bandwidth`` columns are for.

    Returns
    -------
    DataFrame
        One row a variable. Each of these columns comes twice, with the prefix ``mean_`` and,
        for the variable's own surface, ``covariance_``:

        regime
            "sparse", "semi-dense" or "ultra-dense"; or why there is nothing to estimate.
        frequency, ratio
            The average sampling frequency T, and T / (n / log p)^(1/4).
        bandwidth, h
            What `smooth` uses for "theory", in time units; and as the paper's h, on [0, 1].
        gamma or nu
            The effective sample size: n min(1, T h) for a mean, and n min(1, T h)^2 for a surface.
        l2_rate, uniform_rate
            The bounds of Theorems 6 and 7 at h, without their unknown constants. They compare
            designs, and are not errors in the data's unit. With nothing to go on they are infinite.
        bandwidth_order, rate_order
            The formulas of Remark 8 for the regime.

    References
    ----------
    Guo, Li, Qiao and Wang (2025). From sparse to dense functional data in high dimensions:
    revisiting phase transitions from a non-asymptotic perspective. JMLR 26, section 3.

    Examples
    --------
    >>> import hdfda
    >>> hdfda.regime(hdfda.simulate(n=100, p=2, T=4, seed=0).curves)["mean_regime"].tolist()
    ['sparse', 'sparse']
    """
    check_type("curves", curves, Curves, "hdfda.read or Curves.from_long")
    shape, counts = get_kernel(kernel), curves.counts
    status = np.array([status_of(curves.sample(j)) for j in range(len(curves.variables))])
    # A mean needs no subject to be seen twice.
    usable = {MEAN: np.isin(status, [OK, NEVER_TWICE]), COVARIANCE: status == OK}
    columns: dict[str, Any] = {"mean_regime": None, "covariance_regime": None}  # shown first
    for target in (MEAN, COVARIANCE):
        bandwidth = target.bandwidth(counts, shape, np.ptp(curves.domain))
        for name, values in _diagnosis(target, counts, bandwidth).items():
            if values.dtype.kind == "U":
                values = np.where(usable[target], values, status)
            columns[f"{target.name}_{name}"] = values
    columns["cutoffs_and_constants"] = "calibrated by simulation"
    return _Table(columns, index=curves.variables)


def _diagnosis(target: Target, counts: np.ndarray, bandwidth: np.ndarray) -> dict[str, np.ndarray]:
    n, p = counts.shape
    frequency, h = target.frequency(counts), target.share(counts)
    ratio = frequency / (n / log_dimension(p)) ** 0.25
    phase = np.searchsorted(CUTOFFS, ratio, side="right")
    size = n * np.minimum(1, frequency * h) ** target.axes
    with np.errstate(divide="ignore"):
        l2, uniform = (np.sqrt(log_dimension(count) / size) + h**2 for count in (p, max(p, n)))
    bandwidth_order, rate_order = np.array(_ORDERS[target])[phase].T
    return {
        "regime": np.array(REGIMES)[phase],
        "frequency": frequency,
        "ratio": ratio,
        "bandwidth": bandwidth,
        "h": h,
        target.size_name: size,
        "l2_rate": l2,
        "uniform_rate": uniform,
        "bandwidth_order": bandwidth_order,
        "rate_order": rate_order,
    }
