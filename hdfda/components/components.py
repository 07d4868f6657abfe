"""The principal components of one variable."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hdfda import plotting
from hdfda.components.decomposition import Link
from hdfda.components.linear import CurveModel
from hdfda.errors import whole
from hdfda.plotting.populations import modes_of_variation, scree
from hdfda.results.base import Result
from hdfda.results.wording import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Components(Result):
    """The d principal components that are reported for one variable.

    Attributes
    ----------
    variable : label
    subjects : Index
    scores : ndarray of shape (n, d)
        Zero, the population's mean, for a subject whose curve is absent.
    observed : ndarray of shape (n,)
        Whether each subject's curve has an observation.
    model : CurveModel
        With all K >= d components.
    score_method : str
        "pace" or "trapezoid".
    noise_method : str
        How the noise variance was estimated.
    status : str
        "ok", or why there is no component.
    link : Link or None
        To the likelihood model, if they come from one. Otherwise `model` is all there is.
    truncated : bool
        Whether fitted curves are cut to the d components, or are conditional expectations.
    """

    variable: Hashable
    subjects: pd.Index
    scores: np.ndarray
    observed: np.ndarray
    model: CurveModel
    score_method: str
    noise_method: str
    status: str
    link: Link | None = None
    truncated: bool = True

    @cached_property
    def n_components(self) -> int:
        """The number d."""
        return self.scores.shape[1]

    @property
    def grid(self) -> np.ndarray:
        """The times that functions are given at, of shape (R,)."""
        return self.model.grid

    @property
    def mean(self) -> np.ndarray:
        """The mean that the components vary around, of shape (R,)."""
        return self.model.mean

    @property
    def eigenvalues(self) -> np.ndarray:
        """Variances of the scores, largest first, of shape (d,)."""
        return self.model.eigenvalues[: self.n_components]

    @property
    def eigenfunctions(self) -> np.ndarray:
        """Orthonormal under the trapezoid rule on `grid`, of shape (d, R)."""
        return self.model.eigenfunctions[: self.n_components]

    @property
    def noise_variance(self) -> float:
        """Variance of the measurement error."""
        return self.model.noise_variance

    @property
    def explained(self) -> np.ndarray:
        """Each component's share of the variance of all K, of shape (d,)."""
        return self.eigenvalues / self.model.eigenvalues.sum()

    @property
    def names(self) -> list[str]:
        """Column names of the scores."""
        return [f"{self.variable}_pc{k + 1}" for k in range(self.n_components)]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the leading eigenfunctions, with their shares of the variance.

        Parameters
        ----------
        ax : Axes, optional
            By default a new figure's.

        Returns
        -------
        Axes

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 1, 6, seed=0).curves)
        >>> pca = hdfda.fpca(model, n_components=2)
        >>> ax = pca[0].plot()
        """
        ax = self._panel(ax, self.variable, "eigenfunction")
        if not self.n_components:
            return plotting.note(ax, self.status)
        return plotting.component_lines(ax, self.grid, self.eigenfunctions, self.explained)

    def plot_scree(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each component's share of the variance, and their running sum.

        Parameters
        ----------
        ax : Axes, optional
            By default a new figure's.

        Returns
        -------
        Axes

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 1, 6, seed=0).curves)
        >>> pca = hdfda.fpca(model, n_components=2)
        >>> ax = pca[0].plot_scree()
        """
        ax = plotting.panel(ax, self._title(self.variable), "component", "% of the variance")
        return scree(ax, self.explained) if self.n_components else plotting.note(ax, self.status)

    def plot_modes(
        self,
        component: int = 1,
        bounds: tuple[float, float] = (-np.inf, np.inf),
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw the mean, moved by 1 and 2 standard deviations of a component.

        Parameters
        ----------
        component : int
            Its number, from 1.
        bounds : (float, float)
            What the curves are held to.
        ax : Axes, optional
            By default a new figure's.

        Returns
        -------
        Axes

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 1, 6, seed=0).curves)
        >>> pca = hdfda.fpca(model, n_components=2)
        >>> ax = pca[0].plot_modes(2)
        """
        k, ax = whole("component", component) - 1, self._panel(ax, self.variable)
        if k >= self.n_components:
            count = counted(self.n_components, "component")
            return plotting.note(ax, f"only {count}" if self.n_components else self.status)
        steps = np.outer(np.arange(-2, 3), np.sqrt(self.eigenvalues[k]) * self.eigenfunctions[k])
        ax.title.set_text(f"{ax.get_title()}: PC{k + 1}, {self.explained[k]:.0%}")
        return modes_of_variation(ax, self.grid, np.clip(self.mean + steps, *bounds))

    def _overview(self) -> pd.DataFrame:
        columns = {"eigenvalue": self.eigenvalues, "explained": self.explained}
        return pd.DataFrame(columns, self.names)

    def __repr__(self) -> str:
        shares = ", ".join(f"{share:.1%}" for share in self.explained)
        body = f"{counted(self.n_components, 'component')} ({shares})" if shares else self.status
        return f"Components of {self.variable}: {body}; noise variance {self.noise_variance:.4g}"
