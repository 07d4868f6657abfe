"""Settings that make hdfda and fdapace estimate the same thing."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hdfda import Curves
from hdfda.errors import BandwidthError, HdfdaError, check_type
from hdfda.interop.r_export import FDAPACE_KERNELS
from hdfda.smoothing.kernels import get_kernel

# fdapace's defaults, as shares of a variable's range of times.
MEAN_SHARE = 0.05
COVARIANCE_SHARE = 0.10
FDAPACE_POINTS = 51
# The middle half, over which the noise variance is averaged, then starts and ends on the grid.
MATCHED_POINTS = 53


def fdapace_defaults(curves: Curves) -> dict[str, Any]:
    """Arguments for `hdfda.smooth` that are fdapace's defaults on sparse data.

    Follow with ``hdfda.fpca(fit, refine=False)``. fdapace gives each variable a grid over its own
    range of times, so pass one variable at a time if the ranges differ.

    Parameters
    ----------
    curves : Curves

    Returns
    -------
    dict
        The bandwidths, kernel, weights, rule for shared visits and grid.

    Examples
    --------
    >>> import hdfda, r_compat
    >>> curves = hdfda.simulate(n=50, p=2, T=6, seed=0).curves
    >>> hdfda.smooth(curves, **r_compat.fdapace_defaults(curves)).mean.shape
    (2, 51)
    """
    check_type("curves", curves, Curves, "hdfda.read or Curves.from_long")
    return {**Settings().for_hdfda(curves), "grid": FDAPACE_POINTS}


@dataclass(frozen=True)
class Settings:
    """What both sides smooth with. A bandwidth of None is fdapace's share of the time range."""

    mean_bandwidth: float | None = None
    covariance_bandwidth: float | None = None
    kernel: str = "gaussian"
    fdapace_options: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if get_kernel(self.kernel).name == "gausvar":
            raise HdfdaError(
                "The 'gausvar' kernel cannot be compared: for surfaces, fdapace's is not the "
                "product of its one-dimensional kernels, and hdfda's is. Use another."
            )
        if "nRegGrid" in (self.fdapace_options or {}):
            raise HdfdaError("Both sides need one grid to be compared. Leave nRegGrid out.")
        for name in ("mean_bandwidth", "covariance_bandwidth"):
            value = getattr(self, name)
            is_positive = isinstance(value, numbers.Real) and 0 < float(value) < np.inf
            if not (value is None or is_positive):
                raise BandwidthError(
                    f"{name} must be a positive number in the data's time unit, or None for "
                    f"fdapace's default; not {value!r}."
                )

    def for_hdfda(self, curves: Curves, rescaled: bool = False) -> dict[str, Any]:
        """Arguments for `hdfda.smooth`, of `curves` or if `rescaled` of their `rescale_time`."""
        times = [curves.sample(j).times for j in range(len(curves.variables))]
        # A variable seen at one time, or never, has a level mean whatever its bandwidth.
        spans = np.array([np.ptp(own) if len(own) else 0.0 for own in times])
        spans[spans == 0] = 1.0
        units = spans if rescaled else np.ones(len(spans))
        return {
            "mean_bandwidth": (self.mean_bandwidth or MEAN_SHARE * spans) / units,
            "covariance_bandwidth": (self.covariance_bandwidth or COVARIANCE_SHARE * spans) / units,
            "kernel": self.kernel,
            "weights": "observation",
            "same_visit": "keep",
        }

    def for_fdapace(self, curves: Curves, j: int) -> dict[str, Any]:
        """The ``optns`` of fdapace's ``FPCA``, for the variable at position `j`."""
        ours = self.for_hdfda(curves)
        return {
            "userBwMu": float(ours["mean_bandwidth"][j]),
            "userBwCov": float(ours["covariance_bandwidth"][j]),
            "kernel": FDAPACE_KERNELS[get_kernel(self.kernel).name],
            "nRegGrid": MATCHED_POINTS,
            "dataType": "Sparse",
            "useBinnedData": "OFF",
            "methodXi": "CE",
            # Its scores condition on components that it drops by default; this reports them all.
            "FVEthreshold": 1.0,
            "maxK": min(MATCHED_POINTS - 2, int(np.count_nonzero(curves.counts[:, j]))),
            **(self.fdapace_options or {}),
        }
