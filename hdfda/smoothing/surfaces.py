"""What every collection of covariance surfaces can draw."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from hdfda import plotting
from hdfda.data.status import OK
from hdfda.plotting.layout import shortened
from hdfda.results.base import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Surfaces(Result):
    """A result with `variables` and a `grid`, whose ``[j, k]`` is a surface of shape (R, R)."""

    _marked_by = None

    def marked_like(self, covariance: Any) -> Self:
        """Label and mark these surfaces as the smoothed ones that they were derived from.

        Parameters
        ----------
        covariance : Covariance
            Gives the labels, and the pairs that plots show as not estimable.

        Returns
        -------
        Self

        Examples
        --------
        >>> import hdfda
        >>> smoothed = hdfda.smooth(hdfda.simulate(30, 2, 5, seed=0).curves).covariance
        >>> smoothed.marked_like(smoothed) is smoothed
        True
        """
        vars(self)["_marked_by"] = covariance
        return self.labelled_like(covariance)

    def plot(
        self: Any, j: Hashable | None = None, k: Hashable | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw one surface.

        Parameters
        ----------
        j, k : label, optional
            The variables up and across. By default `j` is the first, and `k` is `j`.
        ax : Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        Axes

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.simulate(n=40, p=3, T=6, seed=0).curves
        >>> covariance = hdfda.smooth(curves, grid=11).covariance
        >>> ax = covariance.plot(0, 1)
        """
        j = self.variables[0] if j is None else j
        k = j if k is None else k
        surface, up, across, time = self[j, k], self._title(j), self._title(k), self.time_label
        if j == k:
            ax = plotting.panel(ax, up, time, time)
        else:
            up, across = shortened(up), shortened(across)
            ax = plotting.panel(ax, f"{up} and {across}", f"{across}: {time}", f"{up}: {time}")
        if (reason := self._reason(j, k, surface)) != OK:
            return plotting.note(ax, reason)
        return plotting.surface(ax, self.grid, surface)

    def plot_marginals(
        self, variables: Hashable | Sequence[Hashable] | None = None, ax: "Axes | None" = None
    ) -> "Figure":
        """Draw each variable's own surface.

        Parameters
        ----------
        variables : label or labels, optional
            By default the first few.
        ax : Axes, optional
            Where to draw a single panel; by default a new figure has them all.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.simulate(n=40, p=3, T=6, seed=0).curves
        >>> covariance = hdfda.smooth(curves, grid=11).covariance
        >>> figure = covariance.plot_marginals(variables=[0, 2])
        """
        return self._each(lambda name, ax: self.plot(name, ax=ax), variables, ax)

    def _reason(self, j: Hashable, k: Hashable, surface: np.ndarray) -> str:
        """Why there is nothing to draw, or `OK`."""
        status = OK if self._marked_by is None else self._marked_by.status(j, k)
        return status if status != OK or surface.any() else "zero"
