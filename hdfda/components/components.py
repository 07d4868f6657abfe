"""The principal components of one variable."""

from collections.abc import Hashable
from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from hdfda import plotting
from hdfda.components.decomposition import Link
from hdfda.components.linear import CurveModel, quadratic_forms
from hdfda.components.scores import check_each_integrable, scores_by
from hdfda.data.curves import Curves
from hdfda.data.result import Result, counted
from hdfda.data.sample import Sample
from hdfda.data.status import OK
from hdfda.model.posterior import Posterior
from hdfda.model.prediction import predicted
from hdfda.model.queries import Request, is_inside, sample_of
from hdfda.smoothing.binning import Binning
from hdfda.smoothing.grid import trapezoid_weights

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Seen(NamedTuple):
    """One variable of some subjects: its `sample` within the grid, and any `posterior` of it."""

    subjects: pd.Index
    sample: Sample
    posterior: Posterior | None

    @classmethod
    def of(
        cls,
        curves: Curves,
        variable: Hashable,
        domain: tuple[float, float],
        posterior: Posterior | None,
    ) -> "Seen":
        """Of `curves`. On the latent scale, values are the latent ones' conditional means."""
        sample = sample_of(curves, variable, domain)
        if posterior is not None and posterior.is_latent:
            sample = latent_sample(posterior, domain, with_mean=True)
        return cls(curves.subjects, sample, posterior)


def latent_sample(posterior: Posterior, domain: tuple[float, float], with_mean: bool) -> Sample:
    """The conditional means of the latent values within `domain`, in order of time."""
    (signal, errors), rows = posterior.at_observations(), posterior.sample
    values = signal.deviation + errors + with_mean * signal.mean
    order = np.argsort(rows.subject + 1j * rows.times, kind="stable")
    sample = Sample(rows.n_subjects, rows.subject[order], rows.times[order], values[order])
    return sample.where(is_inside(sample.times, *domain))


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

    def score(self, seen: Seen) -> np.ndarray:
        """Scores of other curves of this variable, of shape (n, d)."""
        if self.score_method == "trapezoid" and self.n_components:
            check_each_integrable(seen.sample, self.variable, seen.subjects)
        elif seen.posterior is not None:
            scores = self.project(seen.posterior.on_grid(self.grid).values)
            return scores[:, : self.n_components] * (seen.posterior.sample.counts > 0)[:, None]
        return scores_by(self.score_method, self.model, seen.sample)[:, : self.n_components]

    def project(self, curves: np.ndarray) -> np.ndarray:
        """The (n, K) scores of the likelihood model's (n, R) fitted `curves`."""
        assert self.link is not None
        weighted = self.model.eigenfunctions * trapezoid_weights(self.grid)
        return (curves - self.link.centre) @ weighted.T

    def on_grid(self, seen: Seen, scores: np.ndarray | None = None) -> np.ndarray:
        """The (n, R) fitted curves, of subjects whose `scores` may be known."""
        if seen.posterior is not None and not self.truncated:
            return seen.posterior.on_grid(self.grid).values
        scores = self.score(seen) if scores is None else scores
        return within_family(self.mean + scores @ self.eigenfunctions, seen)

    def predict(self, seen: Seen, request: Request) -> np.ndarray:
        """Fitted values, medians, and lower and upper limits, of shape (4, n_rows)."""
        if seen.posterior is None:
            scores, covariance = self.model.posterior(seen.sample)
            best = self.linear_prediction(scores, self.model.with_uncertainty(covariance), request)
        else:
            best = predicted(seen.posterior, request)
        if not self.truncated:
            return best
        fitted = Binning.of(request.times, self.grid).along(self.on_grid(seen), request.subject)
        return recentred(best, fitted, seen, request)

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

    def _overview(self) -> pd.DataFrame:
        columns = {"eigenvalue": self.eigenvalues, "explained": self.explained}
        return pd.DataFrame(columns, self.names)

    def __repr__(self) -> str:
        shares = ", ".join(f"{share:.1%}" for share in self.explained)
        body = f"{counted(self.n_components, 'component')} ({shares})" if shares else self.status
        return f"Components of {self.variable}: {body}; noise variance {self.noise_variance:.4g}"


def within_family(values: np.ndarray, seen: Seen) -> np.ndarray:
    """The `values`, held to what the likelihood model says that the variable can be."""
    if seen.posterior is None:
        return values
    family = seen.posterior.output.family
    return np.clip(values, family.least, family.most)


def recentred(best: np.ndarray, fitted: np.ndarray, seen: Seen, request: Request) -> np.ndarray:
    """Predictions around the `fitted` values of a few components, wider by what those leave out."""
    if seen.posterior is not None:
        fitted = fitted * seen.posterior.depth(*request[:3])
    bias = NormalDist().inv_cdf(0.5 + request.level / 2) * (best[0] - fitted)
    limits = fitted + np.array([[-1], [1]]) * np.hypot(best[2:] - best[0], bias)
    return np.vstack([fitted, fitted, within_family(limits, seen)])
