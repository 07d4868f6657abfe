"""The transformations that a fit chooses among, by a few coefficients of the cells' log slopes."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hdfda.model.counts import LogRate
from hdfda.model.families import Family, Ordinal, Poisson
from hdfda.model.transformation import Transformation

_POWERS = np.array([1.0, 0.5, 0.0, -0.5])  # one of which starts the fit
_BELOW = np.array([0.02, 0.1, 0.3, 0.6])  # nodes that carry a power law on towards zero
_DEGREE = 5
_POWER_DEVIATION, _BEND_DEVIATION = 3.0, 1.5  # of the coefficients' priors
_MOST_BEND = 2.0  # of a log slope; at a heap of equal values the density would have no bound
_HEADROOM = np.log(10)  # of an expected rate, over the largest that was seen
_OVERHANG = 0.4  # on the latent scale
_EVIDENCE = 2.0  # times log N: what the log slopes' sum of squares must pass to be believed


class Warped(NamedTuple):
    """The latent values of the nodes, the log Jacobian, and the derivatives of both."""

    latent: np.ndarray
    log_jacobian: float
    latent_slopes: np.ndarray  # (n_nodes, q)
    jacobian_slopes: np.ndarray  # (q,)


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
        if family.least == 0 and 0 < nodes[0] < np.median(finite) / 2 and family.is_continuous:
            nodes, places = np.append(nodes[0] * _BELOW, nodes), np.append([-1] * 4, places)
        shapes, n_powers = _shapes(family, nodes, places, finite)
        weights = np.convolve(_cell_counts(nodes, ends)[0], [1, 1])
        weights = weights / weights.sum() if weights.any() else np.full(len(nodes), 1 / len(nodes))
        warping = cls(family, nodes, shapes, n_powers, weights, *_cell_counts(nodes, ends))

        # The start is the line through a normal quantile plot, after the best of a few powers.
        points = finite[np.linspace(0, len(finite) - 1, 200).round().astype(int)]
        points = nodes if isinstance(family, Ordinal) else points
        lower, upper = np.sort(ends)
        below = np.searchsorted(lower, points) + np.searchsorted(upper, points, side="right")
        scores = ndtri((below + 1) / (2 * len(lower) + 2))
        starts = np.zeros((len(_POWERS) if n_powers else 1, shapes.shape[1]))
        starts[:, :n_powers] = (_POWERS[: len(starts), None] - 1) / _POWER_DEVIATION
        if isinstance(family, Ordinal):
            starts[0] = np.log(np.maximum(np.diff(scores), 1e-3) / np.diff(nodes / np.ptp(nodes)))
            starts = (starts - starts.mean()) / _BEND_DEVIATION
        mapped = np.array([np.interp(points, nodes, warping.at(own).latent) for own in starts])
        centred = mapped - mapped.mean(axis=1, keepdims=True)
        squares, products = np.vecdot(centred, centred) + 1e-12, centred @ scores
        best = int(np.argmax(products / np.sqrt(squares) - 1e-9 * np.arange(len(starts))))
        spread = max(products[best] / squares[best], 0.05)
        centre = scores.mean() - spread * mapped[best].mean()
        return replace(warping, centre=float(centre), spread=float(spread)), starts[best]

    def at(self, coefficients: np.ndarray) -> Warped:
        """The transformation with these (q,) `coefficients`."""
        widths = self.nodes[1:] - self.nodes[:-1]
        first = len(coefficients) if isinstance(self.family, Ordinal) else self.n_powers
        bent = np.tanh(self.shapes[:, first:] @ coefficients[first:] / _MOST_BEND)
        log_slopes = self.shapes[:, :first] @ coefficients[:first] + _MOST_BEND * bent
        shapes = self.shapes.copy()
        shapes[:, first:] *= (1 - bent**2)[:, None]
        rises = np.exp(log_slopes) * widths / widths.sum()
        both = np.zeros((len(self.nodes), 1 + len(coefficients)))
        both[1:, 0], both[1:, 1:] = rises, rises[:, None] * shapes
        both = both.cumsum(axis=0)
        both -= self.weights @ both
        moments = self.weights * both[:, 0] @ both
        scale, drift = self.spread / np.sqrt(moments[0]), moments[1:] / moments[0]
        total = self.exact.sum()
        return Warped(
            self.centre + scale * both[:, 0],
            float(self.exact @ log_slopes + total * np.log(scale / widths.sum())),
            scale * (both[:, 1:] - both[:, :1] * drift),
            self.exact @ shapes - total * drift,
        )

    def information(self) -> np.ndarray:
        """Roughly the curvature of the log likelihood in the coefficients, of shape (q, q)."""
        centred = self.shapes - self.counts @ self.shapes / max(self.counts.sum(), 1)
        return centred.T * self.counts @ centred

    def precision(self) -> np.ndarray:
        """Roughly that of their posterior."""
        return 2 * self.information() + np.eye(self.shapes.shape[1])

    def simplest(self, coefficients: np.ndarray) -> tuple["Warping", np.ndarray]:
        """The identity or a power in place of the rest, if the data cannot tell them apart."""
        if isinstance(self.family, Ordinal):
            return self, coefficients
        information, bar = self.information(), _EVIDENCE * np.log(self.counts.sum() + 2)
        for kept in range(not self.family.is_continuous, min(self.n_powers + 1, len(coefficients))):
            own = information[:kept, :kept] + np.eye(kept)
            nearest = np.linalg.solve(own, information[:kept] @ coefficients)
            lost = coefficients - np.pad(nearest, (0, len(coefficients) - kept))
            if lost @ information @ lost < bar:
                return replace(self, shapes=self.shapes[:, :kept], n_powers=kept), nearest
        return self, coefficients

    def transformation(self, coefficients: np.ndarray) -> Transformation:
        """The map with these `coefficients`, and its name."""
        nodes, latent, name = self.nodes, self.at(coefficients).latent, "spline"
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
    bounded = ends[:, np.isfinite(ends).all(axis=0)]
    cells, size = np.searchsorted(nodes[1:-1], bounded.mean(axis=0)), len(nodes) - 1
    return np.bincount(cells, minlength=size), np.bincount(cells, bounded[0] == bounded[1], size)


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
    bends = _BEND_DEVIATION * np.polynomial.legendre.legvander(places, _DEGREE)[:, 1:]
    if nodes[0] < 0:
        return bends, 0
    shift = 0.0 if nodes[0] > 0 else np.quantile(finite[finite > 0], 0.1)
    # One over the logarithm's own slope across each cell, so that the power 0 is exact at the nodes
    logs = np.log(np.diff(nodes) / np.diff(np.log(nodes + shift)))
    return np.column_stack([_POWER_DEVIATION * (logs - logs.mean()), bends]), 1
