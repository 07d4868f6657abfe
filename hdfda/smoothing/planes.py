"""Local planes: from the nine moments of the raw products to a surface."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

# Powers of the two time offsets: S_mq sums the weights, and V_mq the weighted products.
DESIGN_ORDERS = ((0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2))
RESPONSE_ORDERS = DESIGN_ORDERS[:3]
MASS, SIGNAL = 0, 1  # the two kinds of load: weights, and weighted residuals
ORDERS = {MASS: DESIGN_ORDERS, SIGNAL: RESPONSE_ORDERS}

PLANE_NEEDS = "a local plane needs products at 3 pairs of times that are not in line"

# Ridges of the automatic path, in units of one product at the centre of a window.
_INTERCEPT_RIDGE = 1e-3
_SLOPE_RIDGE = 0.5


class Plane(NamedTuple):
    """All that a surface needs from the design: the fit is ``cofactors . V / determinant``.

    Attributes
    ----------
    cofactors : three ndarrays of shape (..., R, R)
        Multipliers of V_00, V_10 and V_01.
    determinant : ndarray of shape (..., R, R)
        Infinite where the plane is not determined, so that the fit there is zero.
    """

    cofactors: tuple[np.ndarray, np.ndarray, np.ndarray]
    determinant: np.ndarray

    def fit(self, response: Sequence[np.ndarray]) -> np.ndarray:
        """The surface, from the three moments V, which this overwrites."""
        for moment, cofactor in zip(response, self.cofactors, strict=True):
            moment *= cofactor
        surface = response[0]
        surface += response[1]
        surface += response[2]
        surface /= self.determinant
        return surface

    @property
    def undetermined(self) -> np.ndarray:
        """Where the window holds too little data, of shape (..., R, R)."""
        return np.isinf(self.determinant)


def symmetric_moments(left: Any, right: Any, kind: int) -> list[np.ndarray]:
    """``left[m]' right[q]`` for each order, where swapping m and q only transposes it."""
    products: dict[tuple[int, int], np.ndarray] = {}
    for m, q in ORDERS[kind]:
        products[m, q] = products[q, m].mT.copy() if m < q else left[m].mT @ right[q]
    return list(products.values())


def exact_plane(design: Sequence[np.ndarray], gross: np.ndarray) -> Plane:
    """The least-squares plane, from the six moments S.

    `gross` is S_00 before any products were subtracted from it. Rounding errors are in
    proportion to it, and a window that held nothing else is left with only those.
    """
    plane = _solve(*design)
    fullest = max(gross.max(), design[3].max(), design[5].max())
    # Usually even the least determinant clears the bar that the fullest window would set.
    if plane.determinant.min() > 1e-10 * abs(fullest) ** 3:
        return plane
    s20, s02 = abs(design[3]), abs(design[5])
    scale = 1e-14 * abs(gross)
    determined = (np.minimum(s20, s02) > scale) & (abs(plane.determinant) > 1e4 * scale * s20 * s02)
    plane.determinant[~determined] = np.inf
    return plane


def stable_plane(design: Sequence[np.ndarray], spread: float) -> Plane:
    """A plane that flattens where products are few, and fades to zero where there are none."""
    s00, s10, s01, s20, s11, s02 = design
    ridge = _SLOPE_RIDGE * spread**2
    return _solve(s00 + _INTERCEPT_RIDGE, s10, s01, s20 + ridge, s11, s02 + ridge)


def _solve(*design: np.ndarray) -> Plane:
    s00, s10, s01, s20, s11, s02 = design
    c0 = s20 * s02
    scratch = s11 * s11  # reused, since fresh arrays would push the tile out of the cache
    c0 -= scratch
    c1 = s01 * s11
    c1 -= np.multiply(s10, s02, out=scratch)
    c2 = s10 * s11
    c2 -= np.multiply(s01, s20, out=scratch)
    determinant = c0 * s00
    determinant += np.multiply(c1, s10, out=scratch)
    determinant += np.multiply(c2, s01, out=scratch)
    return Plane((c0, c1, c2), determinant)
