"""Windows for automatic bandwidths, which widen where observations thin out and bridge gaps."""

from dataclasses import dataclass

import numpy as np

from hdfda.data.sample import Sample
from hdfda.smoothing.binning import LEAST_LOAD, Binning
from hdfda.smoothing.kernels import Kernel, Windows

# Observations that every window must have near its centre. A surface spreads them over two axes.
_MEAN_SUPPORT = 10
_SURFACE_SUPPORT = 20
_CROWDED_WINDOWS = 25


@dataclass(frozen=True, eq=False)
class BridgingWindows(Windows):
    """Windows whose weights are blended from those of `anchors`, which sit on the data.

    A window in a gap between visits thus holds both its ends, and the local line interpolates.
    A plain window would extend the trend of the nearer end into the gap.
    """

    anchors: Windows

    def weights(self, times: np.ndarray, x: np.ndarray) -> np.ndarray:
        """See `Windows.weights`."""
        if np.array_equal(self.centres, self.anchors.centres):
            return self.kernel(x)
        at_anchors = self.kernel(self.anchors.offsets(times))
        if len(self.anchors) == 1:
            return at_anchors
        return Binning.of(self.centres, self.anchors.centres).interpolate(at_anchors)


@dataclass(frozen=True, eq=False)
class Widening:
    """The narrowest sound windows for one variable, at the nodes that hold its observations."""

    least: Windows

    def windows(self, bandwidth: float, points: np.ndarray) -> Windows:
        """Windows at `points`, of this bandwidth or wider where they must be."""
        kernel, places = self.least.kernel, self.least.centres
        anchors = Windows(kernel, places, np.maximum(self.least.widths, bandwidth))
        centres = np.clip(points, places[0], places[-1])  # estimates stay level beyond the data
        return BridgingWindows(kernel, centres, np.interp(centres, places, anchors.widths), anchors)


def mean_widening(kernel: Kernel, sample: Sample, nodes: np.ndarray, is_crowded: bool) -> Widening:
    """Windows for a mean that is binned on `nodes`.

    Where times crowd into a short stretch, the bandwidth suits that stretch. The other windows must
    then hold a share of the observations.
    """
    support = max(_MEAN_SUPPORT, len(sample) // _CROWDED_WINDOWS if is_crowded else 0)
    return _widening(kernel, sample, nodes, support, 0.0)


def surface_widening(kernel: Kernel, sample: Sample, nodes: np.ndarray) -> Widening:
    """Windows for an axis of a surface that is binned on `nodes`.

    No product lies closer to the diagonal than the shortest gap between two visits, so
    cross-validation cannot see the diagonal. The windows must bridge that gap all the same.
    """
    return _widening(kernel, sample, nodes, _SURFACE_SUPPORT, _kth(sample.gaps, _SURFACE_SUPPORT))


def _widening(
    kernel: Kernel, sample: Sample, nodes: np.ndarray, support: int, gap: float
) -> Widening:
    times = np.sort(sample.times)
    distinct = times[np.append(True, times[1:] > times[:-1])]
    occupied = Binning.of(times, nodes).totals(np.ones(len(times))) > LEAST_LOAD
    centres = np.unique(np.clip(nodes[occupied], times[0], times[-1]))
    reach = np.maximum(
        _distance_to_kth(distinct, centres, 2),  # a line needs two times
        2.0 * _distance_to_kth(times, centres, min(support, len(times) // 2 + 1)),
    )
    return Widening(Windows(kernel.stabilised(), centres, np.maximum(reach, gap) / kernel.grasp))


def _kth(values: np.ndarray, k: int) -> float:
    """The k-th smallest value, or the median of fewer than 2k."""
    k = min(k, len(values) // 2)
    return float(np.partition(values, k)[k]) if len(values) else 0.0


def _distance_to_kth(times: np.ndarray, points: np.ndarray, k: int) -> np.ndarray:
    """Half the width of the smallest window around each point that holds k sorted `times`."""
    k = min(k, len(times))
    first, last = times[: len(times) - k + 1], times[k - 1 :]
    run = np.searchsorted((first + last) / 2, points)
    runs = np.clip([run - 1, run], 0, len(first) - 1)
    return np.maximum(points - first[runs], last[runs] - points).min(axis=0)
