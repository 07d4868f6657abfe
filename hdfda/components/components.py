"""The principal components of one variable."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hdfda import plotting
from hdfda.components.model import CurveModel, quadratic_forms
from hdfda.components.scores import check_each_integrable, scores_by
from hdfda.data.result import Result, counted
from hdfda.data.sample import Sample
from hdfda.smoothing.binning import Binning
from hdfda.smoothing.status import OK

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
        With all K >= d components. PACE conditions on them all, and reports the first d.
    score_method : str
        "pace" or "trapezoid".
    noise_method : str
        How the noise variance was estimated.
    status : str
        "ok", or why there is no component.
    """

    variable: Hashable
    subjects: pd.Index
    scores: np.ndarray
    observed: np.ndarray
    model: CurveModel
    score_method: str
    noise_method: str
    status: str

    @property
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

    def score(self, sample: Sample, subjects: pd.Index) -> np.ndarray:
        """Scores of other curves of this variable, of shape (n, d)."""
        if self.score_method == "trapezoid" and self.n_components:
            check_each_integrable(sample, self.variable, subjects)
        return scores_by(self.score_method, self.model, sample)[:, : self.n_components]

    def predict(
        self, sample: Sample, subjects: pd.Index, subject: np.ndarray, times: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fitted values and their mean squared errors, for each `subject` position and time."""
        binning = Binning.of(times, self.grid)
        basis = binning.interpolate(self.model.eigenfunctions).T
        best, covariance = self.model.posterior(sample)
        d = self.n_components
        reported = best[:, :d] if self.score_method == "pace" else self.score(sample, subjects)
        deviation = np.einsum("ik,ik->i", reported[subject], basis[:, :d])
        bias = np.einsum("ik,ik->i", best[subject], basis) - deviation
        error = quadratic_forms(self.model.with_uncertainty(covariance), subject, basis) + bias**2
        if self.status != OK:  # what is taken for noise may all belong to the curve
            error += self.noise_variance
        return binning.interpolate(self.mean) + deviation, error

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the leading eigenfunctions, with their shares of the variance."""
        ax = self._panel(ax, self.variable, "eigenfunction")
        if not self.n_components:
            return plotting.note(ax, self.status)
        return plotting.component_lines(ax, self.grid, self.eigenfunctions, self.explained)

    def _overview(self) -> pd.DataFrame:
        columns = {"eigenvalue": self.eigenvalues, "explained": self.explained}
        return pd.DataFrame(columns, self.names)

    def __repr__(self) -> str:
        shares = ", ".join(f"{share:.1%}" for share in self.explained)
        body = f"{counted(self.n_components, 'component')} ({shares})" if shares else self.status
        return f"Components of {self.variable}: {body}; noise variance {self.noise_variance:.4g}"
