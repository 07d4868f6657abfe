"""Sampling frequencies and bandwidths as section 3 of the paper has them.

The theory gives orders, not constants. The constants here are calibrated on the paper's simulation
design; docs/regimes.md says how.
"""

from dataclasses import dataclass

import numpy as np

from hdfda.smoothing.crossvalidation import widest_bandwidth
from hdfda.smoothing.kernels import KERNELS, Kernel

_PAPERS_KERNEL = KERNELS["epanechnikov"]


def log_dimension(p: int) -> float:
    """The theory's log p, but at least 1: one or two variables get the rates of a fixed p."""
    return max(float(np.log(p)), 1.0)


@dataclass(frozen=True)
class Target:
    """What is smoothed: a mean, or a variable's own surface.

    In the methods, `counts` holds the observations of each curve, with shape (n, p), and the
    result has shape (p,).

    Attributes
    ----------
    name : str
    axes : int
        The number of time axes.
    size_name : str
        The paper's letter for the effective sample size.
    constant : float
        What the order of the bandwidth is multiplied by.
    """

    name: str
    axes: int
    size_name: str
    constant: float

    def frequency(self, counts: np.ndarray) -> np.ndarray:
        """The average sampling frequency a subject, of Theorems 2 and 3."""
        terms = counts if self.axes == 1 else counts * (counts - 1.0)
        return terms.mean(axis=0) ** (1 / self.axes)

    def share(self, counts: np.ndarray) -> np.ndarray:
        """The paper's h: half the width of an Epanechnikov window, as a share of the time span.

        The semi-dense order of Remark 8 serves throughout. It is the sparse order while T is
        bounded, and it meets the conditions of the ultra-dense case beyond that transition.
        """
        n, p = counts.shape
        terms = np.maximum(n * self.frequency(counts) ** self.axes, 1)
        return self.constant * (log_dimension(p) / terms) ** (1 / (4 + self.axes))

    def bandwidth(self, counts: np.ndarray, kernel: Kernel, span: float) -> np.ndarray:
        """The "theory" bandwidth in time units, at which `kernel` has the spread of `share`."""
        wanted = self.share(counts) * span * _PAPERS_KERNEL.spread / kernel.spread
        return np.minimum(wanted, widest_bandwidth(kernel, span))


MEAN = Target("mean", 1, "gamma", 0.21)
COVARIANCE = Target("covariance", 2, "nu", 0.55)
