"""The results of regressing one curve on others."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hdfda import plotting
from hdfda.arrays import Frozen
from hdfda.data.curves import Curves
from hdfda.errors import check_type
from hdfda.joint.neighbourhoods import Neighbourhood
from hdfda.model.cohort import Cohort
from hdfda.model.queries import Query, Request
from hdfda.model.result import Model
from hdfda.plotting.bands import banded_lines
from hdfda.plotting.layout import on_sheet, shortened
from hdfda.plotting.surfaces import colour_bar, colour_mesh
from hdfda.regression.curves.functions import Functions, band_table
from hdfda.regression.curves.predictors import conditional_curves, until
from hdfda.regression.curves.selection import LEVEL
from hdfda.results.base import Derived
from hdfda.results.labels import Labels, listing, locate, position
from hdfda.results.wording import counted, time_range
from hdfda.smoothing.binning import Binning

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def doubt_of(variances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """How much of what matters is unknown of n subjects' predictors, at each time; (n, R).

    It is the variance of the (m, S, R) `weights` times the curves, if each curve's errors, which
    have the (m, n, S) `variances`, all went the same way.
    """
    return np.sum((np.sqrt(variances) @ abs(weights)) ** 2, axis=0)


@dataclass(frozen=True, eq=False, repr=False)
class OnCurves(Derived, Frozen, ABC):
    """What `Concurrent` and `CurveRegression` share: the response as a sum over other curves.

    Attributes
    ----------
    model : Model
    response : label
    predictors : Index of k labels
    p_values : ndarray of shape (k,)
    kept : ndarray of shape (m,)
        The places among the `predictors` of those that the fit holds.
    neighbourhood : Neighbourhood or None
        Their joint distribution, if there are several.
    sources, grid : ndarray of shape (S,) and (R,)
        The times of their curves, and of the response's.
    weights : ndarray of shape (m, S, R)
        What each value of their curves is multiplied by.
    design : Functions
        The intercept, and the coefficient of each of the formula's standardised terms.
    variances : ndarray of shape (5, R)
        What the predictors explain of the response's curves and what they leave; `doubt_of` the
        fitted subjects on average, and of one who was never seen; and the noise.
    n_used : int
        The subjects that it rests on.
    coefficients : Functions
    """

    model: Model
    response: Hashable
    predictors: pd.Index
    p_values: np.ndarray
    kept: np.ndarray
    neighbourhood: Neighbourhood | None
    sources: np.ndarray
    grid: np.ndarray
    weights: np.ndarray
    design: Functions
    variances: np.ndarray
    n_used: int
    coefficients: Functions

    _origin = "model"

    @property
    @abstractmethod
    def how(self) -> str:
        """Which times of the predictors enter, in words."""

    @property
    def selected(self) -> pd.Index:
        """The predictors in the fit whose p-value is within 5% over the number of all."""
        passes = self.p_values[self.kept] <= LEVEL / len(self.predictors)
        return self.predictors[self.kept[passes]]

    @property
    def intercept(self) -> pd.Series:
        """The response over time where every predictor is zero, at the average covariates."""
        return pd.Series(
            self.design.estimates[0], pd.Index(self.grid, name="time"), name="intercept"
        )

    @property
    def explained(self) -> pd.Series:
        """The share of the variance of the response's curves that the predictors explain.

        It is of what the formula leaves, and from the predictors as they were observed.
        """
        shares = self.variances[0] / self.variances[:2].sum(axis=0)
        return pd.Series(shares, pd.Index(self.grid, name="time"), name="explained")

    def summary(self) -> pd.DataFrame:
        """One row a predictor, the most significant first: in_fit, p_value and selected.

        The p-value tests that the response does not depend on it, given the others in the fit.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(range(1, 101), ["albumin", "bili"])
        >>> found = hdfda.concurrent(hdfda.fit(curves), "albumin", "bili")
        >>> found.summary()["selected"].to_dict()
        {'bili': True}
        """
        columns = {
            "in_fit": np.isin(np.arange(len(self.predictors)), self.kept),
            "p_value": self.p_values,
            "selected": self.predictors.isin(self.selected),
        }
        return pd.DataFrame(columns, self.predictors).sort_values("p_value", kind="stable")

    def covariate_table(self, level: float = 0.95, simultaneous: bool = False) -> pd.DataFrame:
        """The coefficient functions for one unit of each of the formula's terms, with bands.

        Parameters
        ----------
        level : float
            The coverage, between 0 and 1.
        simultaneous : bool
            Whether a band holds a function at all the times at once.

        Returns
        -------
        DataFrame
            With the columns term, time, estimate, lower and upper.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(range(1, 101), ["albumin", "bili"])
        >>> model = hdfda.fit(curves, "age", hdfda.datasets.subjects("pbcseq"))
        >>> set(hdfda.concurrent(model, "albumin", "bili").covariate_table()["term"])
        {'age'}
        """
        design = self.model.design
        names, spreads = (design.names[1:], design.spreads) if design else ([], np.empty(0))
        bands = self.design.bands(level, simultaneous)[:, 1:] / spreads[:, None]
        return band_table(pd.DataFrame({"term": names}, dtype=object), self.grid, bands)

    def predict(
        self,
        at: pd.DataFrame | Curves | None = None,
        curves: Curves | None = None,
        interval: str = "curve",
        *,
        level: float = 0.95,
        covariates: pd.DataFrame | None = None,
        outside: str = "error",
    ) -> pd.DataFrame:
        """The response's curve from the predictors alone. No observation of it is used.

        Parameters
        ----------
        at : DataFrame, optional
            With the columns subject and time. By default every subject at the times of `grid`.
        curves : Curves, optional
            Other subjects than the fitted ones. Without `at`, they may come first.
        interval, level, covariates, outside
            As for `Model.predict`. The times must be within `grid`.

        Returns
        -------
        DataFrame
            `at`, with the columns variable, fitted, lower, upper and after_last_visit.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(range(1, 101), ["albumin", "bili"])
        >>> found = hdfda.concurrent(hdfda.fit(curves), "albumin", "bili")
        >>> import pandas as pd
        >>> at = pd.DataFrame({"subject": [1, 7], "time": 100})
        >>> found.predict(at)["fitted"].between(2, 4.5).tolist()
        [True, True]
        """
        if isinstance(at, Curves) and curves is None:
            at, curves = None, at
        cohort = self.model.cohort(curves, covariates, outside)
        if at is None:
            axes = [cohort.curves.subjects, pd.Index(self.grid, name="time")]
            at = pd.MultiIndex.from_product(axes).to_frame(index=False)
        check_type("at", at, pd.DataFrame, "pandas, with the columns subject and time")
        assert isinstance(at, pd.DataFrame)
        names = self.variables[[position(self.variables, self.response)]]
        if "variable" not in at:
            at = at.assign(variable=names.repeat(len(at)))
        settings = pd.Series("", names), (self.grid[0], self.grid[-1]), interval, level, outside
        query = Query.of(at, cohort.curves, *settings)
        table = query.answer(lambda _, request: self._predicted(cohort, request))
        return table.drop(columns="median")

    def _predicted(self, cohort: Cohort, request: Request) -> np.ndarray:
        """The four rows of `Query.answer`."""
        fitted, variance = self._moments(cohort, request.subject, request.times)
        variance += request.with_noise * np.interp(request.times, self.grid, self.variances[4])
        reach = NormalDist().inv_cdf(0.5 + request.level / 2) * np.sqrt(variance)
        posterior = cohort.posterior(position(self.variables, self.response))
        values = (fitted + np.outer([0, 0, -1, 1], reach)) * posterior.depth(*request[:3])
        return values.clip(posterior.output.family.least, posterior.output.family.most)

    def _moments(self, cohort: Cohort, subject: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The mean and the variance of the response's curve at some rows, of shape (2, n_rows).

        The variance runs from the usual subject's to the whole population's, as less is known of a
        subject's predictors.
        """
        positions = locate(self.variables, self.predictors[self.kept], "variable")
        each = conditional_curves(cohort, positions, self.neighbourhood, self.sources)
        fitted = cohort.terms @ self.design.estimates + np.sum(each[:, 0] @ self.weights, axis=0)
        explained, left, usual, unseen, _ = self.variances
        doubt = doubt_of(each[:, 1], self.weights)
        lost = np.minimum((doubt - usual) / np.maximum(unseen - usual, 1e-300), 1.0)
        least = left * np.minimum(doubt / np.maximum(usual, 1e-300), 1.0)
        variance = np.maximum(left + explained * lost, least)
        binning = Binning.of(times, self.grid)
        return np.array([binning.along(own, subject) for own in (fitted, variance)])

    def _panels(self, draw: Any, variables: Any, ax: "Axes | None") -> "Figure":
        """One for each of some predictors; by default those in the fit, most significant first."""
        known = self.summary().sort_values("in_fit", ascending=False, kind="stable").index
        wanted = None if variables is None else known[locate(known, variables, "predictor")]
        return plotting.each(draw, known[: max(len(self.kept), 1)], wanted, ax)

    def __repr__(self) -> str:
        kept, offered = len(self.kept), counted(len(self.predictors), "predictor")
        lines = [
            f"{type(self).__name__}: {self.label(self.response)} on {offered}, {self.how}",
            f"  {counted(self.n_used, 'subject')}, at times {time_range(*self.grid[[0, -1]])}",
            f"  selected: {listing(self.selected) or 'none'}"
            + (f"; the fit holds {kept:,}" if kept < len(self.predictors) else ""),
            f"  explains {self.explained.mean():.0%} of the variance of the curves",
        ]
        if self.model.design is not None:
            lines.append(f"  covariates: {', '.join(self.model.design.names[1:])}")
        return "\n".join(lines)


@dataclass(frozen=True, eq=False, repr=False)
class Concurrent(OnCurves):
    """A curve as a sum of other curves at one time, each with a coefficient function.

    Attributes
    ----------
    response : label
    predictors : Index
    grid : ndarray of shape (R,)
        The response's times at which all the predictors in the fit are known.
    lag : float
    """

    lag: float

    def coefficient_table(self, level: float = 0.95, simultaneous: bool = False) -> pd.DataFrame:
        """Each predictor's coefficient over the response's time, with a band.

        Parameters
        ----------
        level : float
            The coverage, between 0 and 1.
        simultaneous : bool
            Whether a band holds a function at all the times at once.

        Returns
        -------
        DataFrame
            With the columns variable, time, estimate, lower and upper. A predictor that selection
            left out has the estimate zero, within limits for a constant coefficient.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(range(1, 101), ["albumin", "bili"])
        >>> found = hdfda.concurrent(hdfda.fit(curves), "albumin", "bili")
        >>> bool(found.coefficient_table(simultaneous=True)["estimate"].mean() < 0)
        True
        """
        labels = pd.DataFrame({"variable": self.predictors})
        return band_table(labels, self.grid, self.coefficients.bands(level, simultaneous))

    def plot(self, variables: Labels | None = None, ax: "Axes | None" = None) -> "Figure":
        """Draw the coefficients of some predictors, with 95% pointwise bands.

        Parameters
        ----------
        variables : labels, optional
            By default the predictors in the fit, the most significant first.
        ax : Axes, optional
            Where to draw one panel. By default a new figure holds them all.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(range(1, 101), ["albumin", "bili"])
        >>> found = hdfda.concurrent(hdfda.fit(curves), "albumin", "bili")
        >>> figure = found.plot()
        """
        bands = self.coefficients.bands(0.95, False)

        def draw(name: Hashable, ax: "Axes") -> object:
            ax = self._panel(ax, name, f"coefficient for {shortened(self.label(self.response))}")
            own = np.vstack([self.grid, bands[:, position(self.predictors, name)]])
            return banded_lines(ax, [own], at_zero=True)

        return self._panels(draw, variables, ax)

    @property
    def how(self) -> str:
        """Which times of the predictors enter, in words."""
        return f"at a lag of {self.lag:g}" if self.lag else "at the same time"


@dataclass(frozen=True, eq=False, repr=False)
class CurveRegression(OnCurves):
    """A curve as a sum of integrals over other curves, each with a coefficient surface.

    Attributes
    ----------
    response : label
    predictors : Index
    sources, grid : ndarray of shape (S,) and (R,)
        The times of the predictors, and of the response.
    past_only : bool
    """

    past_only: bool

    def coefficient_table(self, level: float = 0.95) -> pd.DataFrame:
        """The surface of each predictor in the fit, with pointwise limits.

        Parameters
        ----------
        level : float
            The coverage, between 0 and 1.

        Returns
        -------
        DataFrame
            With the columns variable, predictor_time, time, estimate, lower and upper. With
            `past_only`, no predictor_time is after its time.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(range(1, 101), ["albumin", "bili"])
        >>> found = hdfda.regress_curve(hdfda.fit(curves), "albumin", "bili")
        >>> found.coefficient_table().columns.tolist()
        ['variable', 'predictor_time', 'time', 'estimate', 'lower', 'upper']
        """
        axes = [self.predictors[self.kept], self.sources]
        labels = pd.MultiIndex.from_product(axes, names=["variable", "predictor_time"])
        bands = self.coefficients.bands(level, False)
        table = band_table(labels.to_frame(index=False), self.grid, bands)
        return table[self.coefficients.roots.ravel() > 0].reset_index(drop=True)

    def plot(self, variables: Labels | None = None, ax: "Axes | None" = None) -> "Figure":
        """Draw the surfaces of some predictors. Dots mark where the 95% limits exclude zero.

        Parameters
        ----------
        variables : labels, optional
            By default the predictors in the fit, the most significant first.
        ax : Axes, optional
            Where to draw one panel. By default a new figure holds them all.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(range(1, 101), ["albumin", "bili"])
        >>> found = hdfda.regress_curve(hdfda.fit(curves), "albumin", "bili")
        >>> figure = found.plot()
        """
        estimates, lower, upper = self.coefficients.bands(0.95, False).reshape(
            3, *self.weights.shape
        )

        def draw(name: Hashable, ax: "Axes") -> object:
            ax = self._panel(ax, name, "time of the predictor")
            if name not in self.predictors[self.kept]:
                return plotting.note(ax, "not selected")
            k = position(self.predictors[self.kept], name)
            mesh = colour_mesh(ax, self.grid, self.sources, estimates[k])
            # The past of the first times is short, so its weights are far larger than the others.
            limit = np.quantile(abs(estimates[k][upper[k] > lower[k]]), 0.95) or 1.0
            mesh.set_clim(-limit, limit)
            rows, columns = np.nonzero(((lower[k] > 0) | (upper[k] < 0))[::2, ::2])
            ax.plot(self.grid[::2][columns], self.sources[::2][rows], ".", color="0.1", ms=1)
            ax.set_ylim(self.sources[0], self.sources[-1])
            colour_bar(ax, mesh, "" if on_sheet(ax) else "coefficient", extend="both")
            return ax

        return self._panels(draw, variables, ax)

    def _moments(self, cohort: Cohort, subject: np.ndarray, times: np.ndarray) -> np.ndarray:
        """With `past_only`, condition once for each number of visits that precede a row."""
        if not self.past_only or not len(self.kept):
            return super()._moments(cohort, subject, times)
        positions = locate(self.variables, self.predictors[self.kept], "variable")
        samples = [cohort.sample(j) for j in positions]
        visits = np.unique(np.concatenate([own.subject + 1j * own.times for own in samples]))
        starts = visits.real.searchsorted(subject)
        counts = visits.searchsorted(subject + 1j * times, "right") - starts
        found = np.empty((2, len(times)))
        for rows in pd.Series(counts).groupby(counts).indices.values():
            limits = np.full(len(cohort.terms), -np.inf)
            limits[subject[rows]] = times[rows]
            found[:, rows] = super()._moments(until(cohort, limits), subject[rows], times[rows])
        return found

    @property
    def how(self) -> str:
        """Which times of the predictors enter, in words."""
        return "over their past" if self.past_only else "over their whole course"
