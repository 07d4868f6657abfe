"""The transformations that a fit chooses among, by a few coefficients of the cells' log slopes."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hdfda.arrays import quantiles, remembered
from hdfda.compiling import compiled, inner
from hdfda.model.counts import LogRate
from hdfda.model.families import Family, Ordinal, Poisson
from hdfda.model.transformation import Transformation

_POWERS = np.array([1.0, 0.5, 0.0, -0.5])  # one of which starts the fit
_BELOW = np.array([0.02, 0.1, 0.3, 0.6])  # nodes that carry a power law on towards zero
_START_POINTS = np.linspace(0, 1, 200)
_DEGREE = 5
_POWER_DEVIATION, _BEND_DEVIATION = 3.0, 1.5  # of the coefficients' priors
_MOST_BEND = 2.0  # of a log slope; at a heap of equal values the density would have no bound
_HEADROOM = np.log(10)  # of an expected rate, over the largest that was seen
_OVERHANG = 0.4  # on the latent scale
_EVIDENCE = 2.0  # times log N: what the log slopes' sum of squares must pass to be believed


class Warp(NamedTuple):
    """A `Warping` for compiled code. Beyond the first `n_unbounded`, its shapes' sum is bounded."""

    widths: np.ndarray
    shapes: np.ndarray
    n_unbounded: int
    weights: np.ndarray
    exact: np.ndarray
    centre: float
    spread: float


class Warped(NamedTuple):
    """The latent values of the nodes, and the log Jacobian."""

    latent: np.ndarray
    log_jacobian: float
    bent: np.ndarray  # (n_cells,): the bounded part of each log slope, as a share of its bound


@compiled(is_brief=True)
def warped(warp: Warp, coefficients: np.ndarray) -> Warped:
    """The transformation with these (q,) `coefficients`."""
    n_cells = len(warp.widths)
    latent, bent = np.zeros(n_cells + 1), np.zeros(n_cells)
    log_jacobian = mean = square = whole = count = 0.0
    for cell in range(n_cells):
        whole, count = whole + warp.widths[cell], count + warp.exact[cell]
    for cell in range(n_cells):
        log_slope = 0.0
        for k in range(warp.n_unbounded):
            log_slope += warp.shapes[cell, k] * coefficients[k]
        for k in range(warp.n_unbounded, len(coefficients)):
            bent[cell] += warp.shapes[cell, k] * coefficients[k]
        bent[cell] = math.tanh(bent[cell] / _MOST_BEND)
        log_slope += _MOST_BEND * bent[cell]
        latent[cell + 1] = latent[cell] + math.exp(log_slope) * warp.widths[cell] / whole
        log_jacobian += warp.exact[cell] * log_slope
        mean += warp.weights[cell + 1] * latent[cell + 1]
    for node in range(n_cells + 1):
        square += warp.weights[node] * (latent[node] - mean) ** 2
    scale = warp.spread / math.sqrt(square)
    for node in range(n_cells + 1):
        latent[node] = warp.centre + scale * (latent[node] - mean)
    return Warped(latent, log_jacobian + count * math.log(scale / whole), bent)


@inner(allocates=True)
def by_bends(warp: Warp, mapped: Warped, by_node: np.ndarray) -> np.ndarray:
    """The derivatives in the coefficients of the log Jacobian plus a function of the nodes.

    That function has the derivatives `by_node` at the transformation `mapped`.
    """
    slopes, latent = np.zeros(warp.shapes.shape[1]), mapped.latent
    by_shift = by_stretch = by_rise = 0.0
    for node in range(len(latent)):
        by_shift += by_node[node]
        by_stretch += by_node[node] * (latent[node] - warp.centre)
        by_stretch += warp.exact[node - 1] if node else 0.0
    for cell in range(len(warp.widths) - 1, -1, -1):
        # A rise lifts all the nodes above it, and then the centre and the spread are restored.
        excess = (latent[cell + 1] - warp.centre) / warp.spread**2
        by_rise += by_node[cell + 1] - warp.weights[cell + 1] * (by_shift + excess * by_stretch)
        by_log_slope = by_rise * (latent[cell + 1] - latent[cell]) + warp.exact[cell]
        for k in range(len(slopes)):
            room = 1.0 if k < warp.n_unbounded else 1 - mapped.bent[cell] ** 2
            slopes[k] += by_log_slope * room * warp.shapes[cell, k]
    return slopes


@dataclass(frozen=True, eq=False)
class Warping:
    """The transformations of one variable, all with the same latent centre and spread.

    Attributes
    ----------
    family : Family
    nodes : ndarray of shape (n_cells + 1,)
    shapes : ndarray of shape (n_cells, q)
        Each coefficient's effect on the log slopes, at its prior's standard deviation.
    n_powers : int
        1 if the first of them makes Box-Cox powers, else 0.
    weights : ndarray of shape (n_cells + 1,)
        Of the nodes, in the centre and the spread.
    counts, exact : ndarray of shape (n_cells,)
        The values in each cell that have two finite ends, and those that are exact.
    centre, spread : float
    """

    family: Family
    nodes: np.ndarray
    shapes: np.ndarray
    n_powers: int
    weights: np.ndarray
    counts: np.ndarray
    exact: np.ndarray
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def of(cls, family: Family, ends: np.ndarray) -> tuple["Warping", np.ndarray]:
        """For data with these (2, N) `ends`; and coefficients that make them roughly standard."""
        from scipy.special import ndtri

        if isinstance(family, Poisson):  # whose ends are latent already
            nodes, nothing = np.array([-1.0, 1.0]), np.zeros(1)
            parts = nodes, np.empty((1, 0)), 0, np.full(2, 0.5), nothing, nothing
            # Rounded up, since the largest count is one subject's
            highest = float(np.ceil(8 * np.max(np.log1p(ends[2]) + ends[0])) / 8)
            return _LogLink(family, *parts, highest=highest), np.empty(0)
        finite = np.sort(ends[np.isfinite(ends)])
        nodes = family.nodes(finite)
        places = np.linspace(-1, 1, len(nodes) - 1)
        if family.least == 0 and 0 < nodes[0] < quantiles(finite, 0.5) / 2 and family.is_continuous:
            nodes, places = np.append(nodes[0] * _BELOW, nodes), np.append([-1] * 4, places)
        shapes, n_powers = _shapes(family, nodes, places, finite)
        counts = _cell_counts(nodes, ends)
        weights = np.convolve(counts[0], [1, 1])
        weights = weights / weights.sum() if weights.any() else np.full(len(nodes), 1 / len(nodes))
        warping = cls(family, nodes, shapes, n_powers, weights, *counts)

        # The start is the line through a normal quantile plot, after the best of a few powers.
        points = finite[(_START_POINTS * (len(finite) - 1)).round().astype(int)]
        points = nodes if isinstance(family, Ordinal) else points
        lower, upper = np.sort(ends)
        below = np.searchsorted(lower, points) + np.searchsorted(upper, points, side="right")
        scores = ndtri((below + 1) / (2 * len(lower) + 2))
        starts = np.zeros((len(_POWERS) if n_powers else 1, shapes.shape[1]))
        starts[:, :n_powers] = (_POWERS[: len(starts), None] - 1) / _POWER_DEVIATION
        if isinstance(family, Ordinal):
            starts[0] = np.log(np.maximum(np.diff(scores), 1e-3) / np.diff(nodes / np.ptp(nodes)))
            starts = (starts - starts.mean()) / _BEND_DEVIATION
        mapped = np.array([np.interp(points, nodes, warping.at(own)) for own in starts])
        centred = mapped - mapped.mean(axis=1, keepdims=True)
        squares, products = np.vecdot(centred, centred) + 1e-12, centred @ scores
        best = int(np.argmax(products / np.sqrt(squares) - 1e-9 * np.arange(len(starts))))
        spread = max(products[best] / squares[best], 0.05)
        centre = scores.mean() - spread * mapped[best].mean()
        return replace(warping, centre=float(centre), spread=float(spread)), starts[best]

    @cached_property
    def warp(self) -> Warp:
        """The same, for compiled code."""
        n_unbounded = self.shapes.shape[1] if isinstance(self.family, Ordinal) else self.n_powers
        arrays = self.nodes[1:] - self.nodes[:-1], self.shapes.copy()
        return Warp(*arrays, n_unbounded, self.weights, self.exact, self.centre, self.spread)

    def at(self, coefficients: np.ndarray) -> np.ndarray:
        """The latent values of the nodes, for these (q,) `coefficients`."""
        return warped(self.warp, coefficients).latent

    @cached_property
    def information(self) -> np.ndarray:
        """Roughly the curvature of the log likelihood in the coefficients, of shape (q, q)."""
        centred = self.shapes - self.counts @ self.shapes / max(self.counts.sum(), 1)
        return centred.T * self.counts @ centred

    @cached_property
    def covariance(self) -> np.ndarray:
        """Roughly that of their posterior."""
        return np.linalg.inv(2 * self.information + np.eye(self.shapes.shape[1]))

    def simplest(self, coefficients: np.ndarray) -> tuple["Warping", np.ndarray]:
        """The identity or a power in place of the rest, if the data cannot tell them apart."""
        if isinstance(self.family, Ordinal):
            return self, coefficients
        information, bar = self.information, _EVIDENCE * np.log(self.counts.sum() + 2)
        for kept in range(not self.family.is_continuous, min(self.n_powers + 1, len(coefficients))):
            own = information[:kept, :kept] + np.eye(kept)
            nearest = np.linalg.solve(own, information[:kept] @ coefficients)
            lost = coefficients.copy()
            lost[:kept] -= nearest
            if lost @ information @ lost < bar:
                return replace(self, shapes=self.shapes[:, :kept], n_powers=kept), nearest
        return self, coefficients

    def transformation(self, coefficients: np.ndarray) -> Transformation:
        """The map with these `coefficients`, and its name."""
        nodes, latent, name = self.nodes, self.at(coefficients), "spline"
        latent += 1e-12 * np.arange(len(nodes))  # rounding must not make a cell level
        if isinstance(self.family, Ordinal):
            name = "thresholds"
        elif not len(coefficients):
            nodes, latent, name = nodes[[0, -1]], latent[[0, -1]], "identity"
        elif len(coefficients) == self.n_powers:
            name = f"power {round(1 + _POWER_DEVIATION * coefficients[0], 2) + 0.0:.2f}"
        if len(coefficients) and not isinstance(self.family, Ordinal):
            nodes, latent = _with_tame_ends(nodes, latent, self.weights)
        return Transformation(self.family, nodes, latent, name)

    def counting(self, ends: np.ndarray) -> "Warping":
        """The same transformations, for other data with these (2, N) `ends`."""
        counts, exact = _cell_counts(self.nodes, ends)
        return replace(self, counts=counts, exact=exact)


@dataclass(frozen=True, eq=False)
class _LogLink(Warping):
    """The log link of Poisson counts, whose `highest` observed log rate is known."""

    highest: float = 0.0

    def counting(self, ends: np.ndarray) -> Warping:
        return self

    def transformation(self, coefficients: np.ndarray) -> Transformation:
        return LogRate(self.family, self.nodes, self.nodes, "Poisson log", self.highest + _HEADROOM)


def _cell_counts(nodes: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    is_bounded, size = np.isfinite(ends[1] - ends[0]), len(nodes) - 1
    lower, upper = ends[0, is_bounded], ends[1, is_bounded]
    cells = np.searchsorted(nodes[1:-1], (lower + upper) / 2)
    return np.bincount(cells, minlength=size), 1.0 * np.bincount(cells, lower == upper, size)


def _with_tame_ends(
    nodes: np.ndarray, latent: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Go on far beyond the data no more steeply than from their centre to their end.

    The last cell's own slope rests on a value or two, and would rule an uncertain curve's mean. It
    lasts for about an error's reach, so that the most extreme subject is not pulled in, but
    never takes a value more than twice as far out.
    """
    centre, ends, inner, sides = weights @ latent, [0, -1], [1, -2], np.array([-1, 1])
    reaches = nodes[ends] - np.interp(centre, latent, nodes)
    chords = reaches / (latent[ends] - centre)
    slopes = (nodes[ends] - nodes[inner]) / (latent[ends] - latent[inner])
    nodes, latent = nodes.copy(), latent.copy()
    nodes[ends] += sides * np.minimum(_OVERHANG * slopes, abs(reaches))
    latent[ends] += sides * _OVERHANG
    first, last = nodes[ends] + sides * np.minimum(chords, slopes)
    return np.hstack([first, nodes, last]), np.hstack([latent[0] - 1, latent, latent[-1] + 1])


def _shapes(
    family: Family, nodes: np.ndarray, places: np.ndarray, finite: np.ndarray
) -> tuple[np.ndarray, int]:
    """A free slope for each grade. Otherwise powers, and polynomials in the cells' `places`."""
    if isinstance(family, Ordinal):
        return _BEND_DEVIATION * np.eye(len(places)), 0
    if not family.is_flexible:
        return np.empty((len(places), 0)), 0
    bends = _polynomials(places)
    if nodes[0] < 0:
        return bends, 0
    shift = 0.0 if nodes[0] > 0 else quantiles(finite[finite > 0], 0.1)
    # One over the logarithm's own slope across each cell, so that the power 0 is exact at the nodes
    logs = np.log(np.diff(nodes) / np.diff(np.log(nodes + shift)))
    return np.column_stack([_POWER_DEVIATION * (logs - logs.mean()), bends]), 1


@remembered
def _polynomials(places: np.ndarray) -> np.ndarray:
    return _BEND_DEVIATION * np.polynomial.legendre.legvander(places, _DEGREE)[:, 1:]
