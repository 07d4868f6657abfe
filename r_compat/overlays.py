"""The two sides' estimates, each as it reports them, drawn one over the other."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from hdfda import Curves
from hdfda.arrays import Frozen
from hdfda.plotting.layout import COLOURS
from r_compat.checks import VariableChecks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CROSS = "cross surface"
DRAWN = ("mean", "marginal surface", CROSS, "eigenfunctions", "PACE scores", "fitted curves")

_MOST_LINES = 3
_ALPHA = 0.55
_BROAD_CONTOURS: Any = {"colors": COLOURS[0], "alpha": _ALPHA, "linewidths": 3, "linestyles": "-"}
_THIN_CONTOURS: Any = {"colors": "k", "linewidths": 0.8, "linestyles": "--"}


@dataclass(frozen=True, eq=False, repr=False)
class Overlay(Frozen):
    """One quantity from both sides.

    Attributes
    ----------
    variables : tuple of labels
        One, or the two of a cross surface.
    quantity : str
    times : ndarray of shape (len(variables), R)
    hdfda, fdapace : ndarray
        A surface, of shape (R, R); a few functions, (K, R); or scores, (K, n). fdapace has
        two means: its smoother, and the spline of it that ``FPCA`` reports.
    """

    variables: tuple[Hashable, ...]
    quantity: str
    times: np.ndarray
    hdfda: np.ndarray
    fdapace: np.ndarray

    def draw(self, ax: "Axes") -> None:
        """Draw hdfda in broad colour under fdapace's black dashes; scores against each other."""
        if self.quantity == "PACE scores":
            return self._draw_scores(ax)
        if self.quantity.endswith("surface"):
            axes = self.times[-1], self.times[0]
            # Quantiles keep the contours where the surface is, even if a corner shoots off.
            levels = np.unique(np.quantile(self.fdapace, np.linspace(0.05, 0.95, 7)))
            for surface, style in [(self.hdfda, _BROAD_CONTOURS), (self.fdapace, _THIN_CONTOURS)]:
                ax.contour(*axes, surface, levels, **style)
            ax.set_ylabel(ax.get_xlabel(), parse_math=False)
        else:
            for ours, colour in zip(self.hdfda, cycle(COLOURS), strict=False):
                ax.plot(self.times[0], ours, color=colour, lw=3, alpha=_ALPHA)
            ax.plot(self.times[0], self.fdapace[: len(self.hdfda)].T, "k--", lw=0.8)
            ax.set_ylabel(self.quantity)
        ax.plot([], color=COLOURS[0], lw=3, alpha=_ALPHA, label="hdfda")
        ax.plot([], "k--", lw=0.8, label="fdapace")
        if self.quantity == "mean":
            ax.plot(self.times[0], self.fdapace[1], ":", color="0.5", lw=1, label="its spline, mu")
        ax.legend(fontsize="x-small", framealpha=0.7)
        return None

    def _draw_scores(self, ax: "Axes") -> None:
        for k, (ours, theirs) in enumerate(zip(self.hdfda, self.fdapace, strict=True)):
            ax.plot(theirs, ours, ".", color=COLOURS[k], ms=4, label=f"score {k + 1}")
        ax.axline((0, 0), slope=1, color="k", lw=0.8, ls="--")
        ax.set_xlabel("fdapace")
        ax.set_ylabel("hdfda")
        ax.legend(fontsize="x-small", framealpha=0.7)


def variable_overlays(checks: VariableChecks) -> list[Overlay]:
    """The overlays of one variable."""
    ours, theirs, few = checks.ours, checks.theirs, slice(min(checks.count, _MOST_LINES))
    counts = checks.pca.fit.curves.counts[ours.observed, 0]
    best_seen = np.argsort(-counts, kind="stable")[:_MOST_LINES]
    fitted = ours.mean + ours.scores[ours.observed][best_seen] @ ours.eigenfunctions
    sides = {
        "mean": (ours.mean[None], np.array([checks.answers["mean"]["on_grid"], theirs["mu"]])),
        "marginal surface": (checks.surface, theirs["smoothedCov"]),
        "eigenfunctions": (
            ours.eigenfunctions[few] * checks.signs[few, None],
            theirs["phi"].T[few],
        ),
        "PACE scores": (checks.reported_scores.T[few], theirs["xiEst"].T[few]),
        "fitted curves": (fitted, theirs["fitted"][best_seen]),
    }
    return [
        Overlay((ours.variable,), quantity, ours.grid[None], *both)
        for quantity, both in sides.items()
    ]


def cross_overlay(pair: Curves, ours: np.ndarray, theirs: np.ndarray) -> Overlay:
    """The overlay of a cross surface, each of whose axes spans its variable's own times."""
    times = [pair.sample(j).times for j in range(2)]
    grids = np.array([np.linspace(own.min(), own.max(), len(ours)) for own in times])
    return Overlay(tuple(pair.variables), CROSS, grids, ours, theirs)
