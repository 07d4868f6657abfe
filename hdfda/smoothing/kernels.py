"""Kernels, and the windows that they place on the time axis."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hdfda.errors import check_choice
from hdfda.smoothing.binning import Binning

# A point on the edge of a window is inside it, whatever rounding the time's unit brought.
EDGE = 1 + 1e-9
# Over one bandwidth, a Gaussian or a product of two equals its interpolant at this many points.
GAUSSIAN_POINTS = 18


@dataclass(frozen=True)
class Kernel:
    """A polynomial in x**2, times either a Gaussian or the indicator of [-1, 1].

    Local regression ignores a kernel's scale, so each is 1 at zero.

    Attributes
    ----------
    name : str
    polynomial : tuple of float
        Coefficients of 1, x**2, x**4, ...
    compact : bool
    spread : float
        Standard deviation at bandwidth 1, which makes bandwidths comparable between kernels.
    nonnegative : bool
        Whether negative weights are cut off.
    """

    name: str
    polynomial: tuple[float, ...]
    compact: bool
    spread: float
    nonnegative: bool = False

    @property
    def grasp(self) -> float:
        """The distance, in bandwidths, up to which a point has enough weight to fix a slope."""
        return 0.8 if self.compact else 3 * self.spread

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Weights at the distances `x`, in bandwidths."""
        square = x * x
        if self.compact and len(self.polynomial) == 1:
            return (square <= EDGE**2).astype(float)
        if self.compact:  # the polynomial is zero on the edge, and so beyond it
            return self._polynomial_of(np.minimum(square, 1.0, out=square))
        # The cap spares exp, and the products after it, the slow subnormal numbers.
        weight = np.minimum(square, 600.0)
        weight *= -0.5
        np.exp(weight, out=weight)
        if len(self.polynomial) > 1:
            factor = self._polynomial_of(square)
            weight *= np.maximum(factor, 0.0) if self.nonnegative else factor
        return weight

    def _polynomial_of(self, square: np.ndarray) -> np.ndarray:
        value = self.polynomial[-1] * square
        for coefficient in self.polynomial[-2:0:-1]:
            value = (value + coefficient) * square
        value += self.polynomial[0]
        return value

    def stabilised(self) -> "Kernel":
        """The kernel without negative weights, which could empty any window by cancelling."""
        return self if self.compact else replace(self, nonnegative=True)


KERNELS = {
    kernel.name: kernel
    for kernel in [
        Kernel("gaussian", (1.0,), compact=False, spread=1.0),
        Kernel("epanechnikov", (1.0, -1.0), compact=True, spread=5**-0.5),
        Kernel("quartic", (1.0, -2.0, 1.0), compact=True, spread=7**-0.5),
        Kernel("rectangular", (1.0,), compact=True, spread=3**-0.5),
        Kernel("gausvar", (1.0, -0.2), compact=False, spread=2**-0.5),
    ]
}
_FDAPACE_NAMES = {
    "gauss": "gaussian",
    "epan": "epanechnikov",
    "quar": "quartic",
    "rect": "rectangular",
}


def get_kernel(name: str) -> Kernel:
    """The kernel called `name`, by us or by fdapace."""
    check_choice("kernel", name, [*KERNELS, *_FDAPACE_NAMES])
    return KERNELS[_FDAPACE_NAMES.get(name, name)]


@dataclass(frozen=True, eq=False)
class Windows:
    """A kernel placed at each of some times.

    Attributes
    ----------
    kernel : Kernel
    centres, widths : ndarray of shape (n_windows,)
        Where each window is, and its bandwidth.
    """

    kernel: Kernel
    centres: np.ndarray
    widths: np.ndarray

    @classmethod
    def fixed(
        cls, kernel: Kernel, centres: np.ndarray, bandwidth: float, bins: np.ndarray | None = None
    ) -> "Windows":
        """Windows that all have one bandwidth, for times that are binned on `bins` if given."""
        widths = np.full(len(centres), bandwidth)
        return (
            cls(kernel, centres, widths)
            if bins is None
            else BinnedWindows(kernel, centres, widths, bins)
        )

    def __len__(self) -> int:
        return len(self.centres)

    def __getitem__(self, part: slice) -> Self:
        return replace(self, centres=self.centres[part], widths=self.widths[part])

    def of_width(self, bandwidth: float) -> Self:
        """The same windows with another bandwidth."""
        return replace(self, widths=np.full(len(self), bandwidth))

    def moved(self, shift: float) -> Self:
        """The same windows on a clock that reads `shift` more."""
        return replace(self, centres=self.centres + shift)

    def offsets(self, times: np.ndarray) -> np.ndarray:
        """The distances x from the centres, in bandwidths, of shape (n_times, n_windows)."""
        x = times[:, None] - self.centres
        x *= 1 / self.widths
        return x

    def weights(self, times: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The weights K(x) of `times`, whose offsets are `x`."""
        return self.kernel(x)

    def powers(self, times: np.ndarray) -> np.ndarray:
        """``K(x) x**m`` for m = 0, 1, 2, of shape (3, n_times, n_windows)."""
        x = self.offsets(times)
        table = np.empty((3, *x.shape))
        table[0] = self.weights(times, x)
        np.multiply(table[0], x, out=table[1])
        np.multiply(table[1], x, out=table[2])
        return table

    def reaching(self, first: float, last: float) -> slice:
        """The windows that may give weight to a time from `first` to `last`."""
        if not self.kernel.compact:
            return slice(None)
        reach = self.widths.max() * EDGE**2
        return slice(*np.searchsorted(self.centres, [first - reach, last + reach]))

    @property
    def is_piecewise(self) -> bool:
        """Whether the weights are polynomials between the `edges` exactly, even far away."""
        return self.kernel.compact

    def edges(self, first: float, last: float) -> np.ndarray:
        """Times that cut the stretch from `first` to `last` into pieces of polynomial weights."""
        if not self.kernel.compact:
            return np.linspace(first, last, int((last - first) / self.widths.min() + 1.99))
        # A time on the edge must get what the kernel gives it, which is 1 or exactly 0.
        reach = self.widths * (EDGE if len(self.kernel.polynomial) == 1 else 1 - 1e-12)
        return np.concatenate([self.centres - reach, self.centres + reach])

    def n_points(self, n_factors: int) -> int:
        """Points that fix the moments on a piece, for a product of so many such windows."""
        if not self.kernel.compact:
            return GAUSSIAN_POINTS
        return 2 * n_factors * (len(self.kernel.polynomial) - 1) + 3


@dataclass(frozen=True, eq=False)
class BinnedWindows(Windows):
    """Windows for times that are binned linearly on `bins`.

    Sharing an observation between two bins is the same as making every weight linear between them.
    """

    bins: np.ndarray

    def moved(self, shift: float) -> Self:
        """See `Windows.moved`."""
        return replace(self, centres=self.centres + shift, bins=self.bins + shift)

    def powers(self, times: np.ndarray) -> np.ndarray:
        """See `Windows.powers`."""
        return Binning.of(times, self.bins).interpolate_rows(self._at_bins)

    @cached_property
    def _at_bins(self) -> np.ndarray:
        return Windows.powers(self, self.bins)

    def reaching(self, first: float, last: float) -> slice:
        """See `Windows.reaching`."""
        step = self.bins[1] - self.bins[0]
        return super().reaching(first - step, last + step)

    @property
    def is_piecewise(self) -> bool:
        """See `Windows.is_piecewise`."""
        return True

    def edges(self, first: float, last: float) -> np.ndarray:
        """See `Windows.edges`."""
        return self.bins

    def n_points(self, n_factors: int) -> int:
        """See `Windows.n_points`."""
        return n_factors + 1
