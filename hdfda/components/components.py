"""The principal components of one variable."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hdfda import plotting
from hdfda.components.decomposition import Link
from hdfda.components.linear import CurveModel, quadratic_forms
from hdfda.components.scores import check_each_integrable
from hdfda.components.seen import Seen
from hdfda.data.status import OK
from hdfda.errors import whole
from hdfda.model.prediction import predicted
from hdfda.model.queries import Request
from hdfda.plotting.populations import modes_of_variation, scree
from hdfda.results.base import Result
from hdfda.results.wording import counted
from hdfda.smoothing.binning import Binning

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

    def score(self, seen: Seen) -> np.ndarray:
        """Scores of other curves of this variable, of shape (n, d)."""
        if not self.n_components:
            return np.empty((len(seen.subjects), 0))
        if self.score_method == "trapezoid":
            check_each_integrable(sample := seen.sample(), self.variable, seen.subjects)
            scores = self.model.trapezoid_scores(sample)
        elif self.link and seen.posterior:
            curves = seen.posterior.on_grid(self.grid).values - seen.covariate_effects(self.grid)
            scores = self.link.project(curves, self.model) * seen.observed[:, None]
        else:
            scores = self.model.pace(seen.recorded)
        return scores[:, : self.n_components]

    def on_grid(self, seen: Seen, scores: np.ndarray | None = None) -> np.ndarray:
        """The (n, R) fitted curves, of subjects whose `scores` may be known."""
        if seen.posterior is not None and not self.truncated:
            return seen.posterior.on_grid(self.grid).values
        scores = self.score(seen) if scores is None else scores
        return seen.within_family(
            self.mean + seen.covariate_effects(self.grid) + scores @ self.eigenfunctions
        )

    def predict(self, seen: Seen, request: Request, scores: np.ndarray | None = None) -> np.ndarray:
        """Fitted values, medians, and lower and upper limits, of shape (4, n_rows)."""
        if seen.posterior is None:
            means, covariance = self.model.posterior(seen.recorded)
            best = self.linear_prediction(means, self.model.with_uncertainty(covariance), request)
        else:
            best = predicted(seen.posterior, request)
        if not self.truncated:
            return best
        return self.recentred(best, self.on_grid(seen, scores), seen, request)

    def recentred(
        self, best: np.ndarray, curves: np.ndarray, seen: Seen, request: Request
    ) -> np.ndarray:
        """The `best` predictions, moved onto truncated (n, R) `curves` and widened by the move."""
        fitted = Binning.of(request.times, self.grid).along(curves, request.subject)
        if seen.posterior is not None:
            fitted = fitted * seen.posterior.depth(*request[:3])
        bias = NormalDist().inv_cdf(0.5 + request.level / 2) * (best[0] - fitted)
        limits = fitted + np.array([[-1], [1]]) * np.hypot(best[2:] - best[0], bias)
        return seen.within_family(np.vstack([fitted, fitted, limits]))

    def linear_prediction(
        self, scores: np.ndarray, covariance: np.ndarray, request: Request
    ) -> np.ndarray:
        """As `predict`, from all the K `scores` of `model` and their conditional `covariance`."""
        binning = Binning.of(request.times, self.grid)
        basis = binning.interpolate(self.model.eigenfunctions).T
        fitted = binning.interpolate(self.mean) + np.vecdot(scores[request.subject], basis)
        # With no component, what is taken for noise may all belong to the curve.
        noise = (request.with_noise + (self.status != OK)) * self.noise_variance
        variance = quadratic_forms(covariance, request.subject, basis) + noise + request.unseen
        reach = NormalDist().inv_cdf(0.5 + request.level / 2) * np.sqrt(variance)
        return np.array([fitted, fitted, fitted - reach, fitted + reach])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the leading eigenfunctions, with their shares of the variance."""
        ax = self._panel(ax, self.variable, "eigenfunction")
        if not self.n_components:
            return plotting.note(ax, self.status)
        return plotting.component_lines(ax, self.grid, self.eigenfunctions, self.explained)

    def plot_scree(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each component's share of the variance, and their running sum."""
        ax = plotting.panel(ax, self._title(self.variable), "component", "% of the variance")
        return scree(ax, self.explained) if self.n_components else plotting.note(ax, self.status)

    def plot_modes(
        self,
        component: int = 1,
        bounds: tuple[float, float] = (-np.inf, np.inf),
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw the mean, moved by 1 and 2 standard deviations of a `component`, within `bounds`."""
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
