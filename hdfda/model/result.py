"""The fitted likelihood model of all the variables."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hdfda import parallel, plotting
from hdfda.data.curves import Curves
from hdfda.data.status import CONSTANT, OK, set_aside_lines
from hdfda.errors import HdfdaError, check_choice, check_level
from hdfda.model.base import SCALES
from hdfda.model.cohort import Cohort
from hdfda.model.depths import TOTAL
from hdfda.model.dynamics import Dynamics
from hdfda.model.mean import PopulationMean, mean_slopes
from hdfda.model.plots import CurvePlots
from hdfda.model.prediction import predicted, predicted_slopes
from hdfda.model.queries import Request, output_times
from hdfda.model.questions import Questions
from hdfda.plotting.bands import banded_lines
from hdfda.results.labels import Labels, listing, locate, position
from hdfda.results.wording import counted, time_range

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Model(Questions, Dynamics, CurvePlots):
    """A model of each variable's curves, with the subjects that it was fitted to.

    Attributes
    ----------
    screening : Screening
        The observations, and which of them are doubted.
    parameters : tuple of Parameters or None
        One a variable; None if it is constant or could not be fitted. They hold no subject.
    statuses : tuple of str
    design : Design or None
    weights : ndarray of shape (p, n), or None
        A user's weights of the curves.
    depth : "total", a variable's label, or None
        What scales each sample's counts.
    usual_depth : float
        Its average, which is what means and curves refer to.
    """

    def summary(self) -> pd.DataFrame:
        """One row a variable: its family and transformation, and how its fit ended.

        ``factors`` counts the functions beside the stationary processes. ``tail_df`` is the
        degrees of freedom of the subjects' scales: small if some vary far more than others.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.datasets.pbcseq().select(variables="albumin"))
        >>> model.summary()[["family", "converged"]].to_numpy().tolist()
        [['continuous', True]]
        """
        columns = [
            "family",
            "transformation",
            "factors",
            "tail_df",
            "objective",
            "iterations",
            "converged",
        ]
        rows = [
            (
                own.transformation.family.name,
                own.transformation.name,
                len(own.latent.factors),
                1 / own.latent.tails if own.latent.tails else np.inf,
                own.objective,
                own.iterations,
                own.converged,
            )
            if own
            else ("none", "none", 0, np.inf, 0.0, 0, status == CONSTANT)
            for own, status in zip(self.parameters, self.statuses, strict=True)
        ]
        table = pd.DataFrame(rows, self.variables, columns)
        return self.status.to_frame().join(self.screening.totals).join(table)

    def outliers(self) -> pd.DataFrame:
        """The observations that were left out: subject, variable, time, value and reason.

        They are doubted values and whole curves, visits at stray times, and copied rows.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.datasets.pbcseq().select(variables="albumin"))
        >>> model.outliers()["value"].max().item()
        8.01
        """
        return self.screening.table()

    def mean_bands(
        self,
        variables: Labels = None,
        level: float = 0.95,
        simultaneous: bool = False,
        by: Hashable = None,
        *,
        times: ArrayLike | None = None,
        scale: str = "data",
        derivative: int = 0,
    ) -> pd.DataFrame:
        """The mean over all who entered the study, with confidence bands.

        It allows for dropout that earlier values foretell, and counts a frequent visitor once.

        Parameters
        ----------
        variables : labels, optional
            By default all that are fitted or constant.
        level : float
        simultaneous : bool
            Whether a band holds the mean at all the times at once.
        by : label, optional
            A covariate of the formula. Each of its values gets the mean of its own subjects.
        times : array of shape (R,), optional
            By default `grid`.
        scale : {"data", "latent"}
        derivative : {0, 1}
            With 1, the mean's rate of change.

        Returns
        -------
        DataFrame
            With the columns variable, `by` if given, time, mean, lower, upper and still_observed.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.datasets.pbcseq().select(variables="albumin"))
        >>> model.mean_bands(times=[0, 3650])["mean"].is_monotonic_decreasing
        True
        """
        check_level(level)
        check_choice("scale", scale, SCALES)
        if derivative not in (0, 1):
            raise HdfdaError(f"derivative must be 0 or 1, not {derivative!r}.")
        grid = self.grid if times is None else output_times(times)
        wanted = self.variables if variables is None else variables
        chosen = locate(self.variables, wanted, "variable")
        chosen = chosen[np.isin(np.array(self.statuses)[chosen], [OK, CONSTANT])]
        cohort, groups = self.cohort(scale=scale), self._groups(by)

        def of_variable(j: int) -> np.ndarray:
            sample, rows = cohort.sample(j), []
            for members in groups.values():
                own = sample.where(members[sample.subject])
                band = self._band(cohort, j, members, grid, level, simultaneous, derivative)
                rows.append(np.vstack([band, own.followed(grid)]))
            return np.hstack(rows)

        bands = np.hstack(
            [np.empty((4, 0)), *parallel.run(of_variable, chosen.tolist(), "Bands", cohort.threads)]
        )
        axes = [self.variables[chosen], *[pd.Index(list(groups), name=by)] * (by is not None)]
        table = pd.MultiIndex.from_product([*axes, pd.Index(grid, name="time")]).to_frame(False)
        mean, lower, upper, followed = bands
        return table.assign(
            mean=mean, lower=lower, upper=upper, still_observed=followed.astype(int)
        )

    def predict(
        self,
        at: pd.DataFrame,
        curves: Curves | None = None,
        interval: str = "curve",
        derivative: int = 0,
        *,
        level: float = 0.95,
        covariates: pd.DataFrame | None = None,
        outside: str = "error",
        scale: str = "data",
    ) -> pd.DataFrame:
        """Subjects' curves at any times, each from its own variable's observations.

        Parameters
        ----------
        at : DataFrame
            With the columns subject, variable and time. If the curves have replicates, a column
            replicate asks for one of them, and not for the subject's own course.
        curves : Curves, optional
            Other subjects than the fitted ones.
        interval : {"curve", "observation"}
            Whether the median and the limits are the curve's, or a new measurement's.
        derivative : {0, 1}
            With 1, the curve's rate of change.
        level : float
        covariates : DataFrame, optional
            Those of the subjects of `curves`, if the model has a formula.
        outside : {"error", "clip", "drop"}
            What to do with a time beyond the fitted domain.
        scale : {"data", "latent"}

        Returns
        -------
        DataFrame
            `at`, with the conditional mean as fitted; and median, lower, upper and
            after_last_visit.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.datasets.pbcseq().select(variables="albumin"))
        >>> import pandas as pd
        >>> at = pd.DataFrame({"subject": 2, "variable": "albumin", "time": [0, 3000]})
        >>> model.predict(at)["fitted"].round().tolist()
        [4.0, 3.0]
        """
        if derivative not in (0, 1) or (derivative and interval == "observation"):
            raise HdfdaError(
                f"derivative={derivative!r} with interval={interval!r} does not exist. A curve has "
                "derivative=1, and a measurement has none."
            )
        cohort, query = self.query(at, curves, interval, level, covariates, outside, scale)
        if derivative:
            self._warn_if_rough(list(query.by_variable))

        def predict(j: int, request: Request) -> np.ndarray:
            if self.parameters[j] is None:
                return np.full((4, 1), 0.0 if derivative else self.constants[j])
            return (predicted_slopes if derivative else predicted)(cohort.posterior(j), request)

        return query.answer(predict)

    def plot(self, variables: Labels = None, ax: "Axes | None" = None) -> "Figure":
        """Draw means with 95% pointwise bands over the observations, for some variables.

        By default they are the first few. The numbers along the bottom are the subjects still
        observed.

        Parameters
        ----------
        variables : labels, optional
            By default the first few.
        ax : Axes, optional
            For one variable.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.datasets.pbcseq().select(variables="albumin"))
        >>> figure = model.plot()
        """
        return self._each(partial(self._plot_mean, self.cohort()), variables, ax)

    def plot_slopes(self, variables: Labels = None, ax: "Axes | None" = None) -> "Figure":
        """Draw the rate of change of some variables' means, with 95% pointwise bands.

        Parameters
        ----------
        variables : labels, optional
            By default the first few.
        ax : Axes, optional
            For one variable.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.datasets.pbcseq().select(variables="albumin"))
        >>> figure = model.plot_slopes()
        """

        def draw(name: Hashable, ax: "Axes") -> object:
            j, ax = position(self.variables, name), self._panel(ax, name, "slope of the mean")
            if self.parameters[j] is None or not np.ptp(ends := self.time_ranges([j])[0]):
                return plotting.note(ax, "no change to show")
            band = self.mean_bands([name], times=self.grid_between(*ends), derivative=1)
            columns = band[["time", "mean", "lower", "upper"]].to_numpy().T
            return banded_lines(ax, [columns], at_zero=True)

        return self._each(draw, variables, ax)

    def _band(
        self,
        cohort: Cohort,
        j: int,
        members: np.ndarray,
        grid: np.ndarray,
        level: float = 0.95,
        simultaneous: bool = False,
        derivative: int = 0,
    ) -> np.ndarray:
        """The mean of some subjects and its limits, of shape (3, R)."""
        if self.parameters[j] is None:
            return np.full((3, len(grid)), 0.0 if derivative else self.constants[j])
        posterior = cohort.posterior(j)
        if not posterior.sample.counts[members].any():
            raise HdfdaError(
                f"One of the groups has no observation of {listing([self.variables[j]])}. Leave "
                "that variable out, with variables=."
            )
        if derivative:
            return mean_slopes(posterior, grid, members, level, simultaneous)
        mean = PopulationMean(posterior, grid, members)
        return np.vstack([mean.estimate, mean.band(level, simultaneous)])

    def _plot_mean(self, cohort: Cohort, name: Hashable, ax: "Axes") -> "Axes":
        j, ax = position(self.variables, name), self._panel(ax, name)
        if self.statuses[j] not in (OK, CONSTANT):
            return plotting.note(ax, self.statuses[j].partition(":")[0])
        sample, band = cohort.sample(j), self._band(cohort, j, self._groups(None)[None], self.grid)
        values = cohort.at_usual_depth(j).values
        plotting.mean_over_points(
            ax, self.grid, band[0], band[1:], sample.times, values, sample.subject
        )
        return plotting.follow_up(ax, sample.times.min(), self.grid, sample.followed)

    def __repr__(self) -> str:
        fitted = [own for own in self.parameters if own]
        families = pd.Series([own.transformation.family.name for own in fitted], dtype=object)
        lines = [f"Model: {self._sizes}, at times {time_range(*self.domain)}"]
        if self.design is not None:
            lines.append(f"  terms: {', '.join(self.design.names[1:])}")
        if fitted:
            counts = ", ".join(f"{n:,} {name}" for name, n in families.value_counts().items())
            short = sum(not own.converged for own in fitted)
            ended = f"{counted(short, 'fit')} did not converge" if short else "all converged"
            lines.append(f"  families: {counts}; {ended}")
        if self.depth is not None:
            source = "total" if self.depth == TOTAL else listing([self.depth])
            lines.append(
                f"  counts allow for each sample's {source}, {self.usual_depth:,.0f} on average"
            )
        lines += self.screening.lines() + set_aside_lines(self.variables, self.statuses)
        return "\n".join(lines)
