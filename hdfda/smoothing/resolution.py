"""How finely observations are binned: by the size of the data, or as the user asks."""

import math
import numbers
from typing import Any

import numpy as np

from hdfda.data.curves import Curves
from hdfda.data.sample import Sample
from hdfda.errors import BandwidthError, HdfdaError
from hdfda.smoothing.bandwidths import Request
from hdfda.smoothing.binning import choose_nodes
from hdfda.smoothing.kernels import Kernel

MOST_BINS = 1001
USUAL_BINS = 101


def mean_bins(sample: Sample) -> int:
    """Bins for an automatic mean. More observations can support a narrower window, so get more."""
    return USUAL_BINS if len(sample) < 5_000 else 201 if len(sample) < 50_000 else 401


def surface_nodes(curves: Curves, bins: int | None) -> np.ndarray:
    """Nodes that all automatic surfaces share. Dense curves can support narrower windows."""
    counts = curves.counts
    # Binning's squared error falls with the fourth power of the size. Past some millions of
    # products, the size must grow to keep that a few percent of the sampling error.
    products = np.square(counts, dtype=float).sum(axis=0).max()
    size = min(int(51 * (products / 2e6) ** (1 / 7)), 201)
    least = 101 if np.median(counts[counts > 0]) > 50 else 51
    return choose_nodes(curves.times, bins or max(size, least))


def parse_bins(bins: Any, span: tuple[float, float]) -> np.ndarray | None:
    """The even times over `span` that the option `bins` asks for, if any."""
    if bins is None:
        return None
    if not isinstance(bins, numbers.Integral) or not 2 <= int(bins) <= MOST_BINS:
        raise HdfdaError(
            f"bins must be a whole number from 2 to {MOST_BINS:,}, such as 201, or None; "
            f"not {bins!r}."
        )
    return np.linspace(*span, int(bins))


def check_bins(bins: np.ndarray | None, request: Request, kernel: Kernel, option: str) -> None:
    """Refuse bins so coarse that they, not a given bandwidth, would set the smoothness."""
    if bins is None or request.values is None:
        return
    narrowest = request.values.min()
    needed = math.ceil(np.ptp(bins) / (kernel.spread * narrowest) - 1e-6) + 1
    if len(bins) < needed:
        remedy = f"Use bins={needed} or more, or" if needed <= MOST_BINS else "Instead,"
        raise BandwidthError(
            f"bins={len(bins)} is too coarse for {option}={narrowest:.10g}: a step would be longer "
            f"than the kernel's standard deviation. {remedy} leave bins out."
        )
