"""The fitted likelihood model of all the variables."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hdfda import parallel, plotting
from hdfda.data.curves import Curves
from hdfda.data.screening import Screening
from hdfda.data.status import CONSTANT, OK, set_aside_lines
from hdfda.errors import HdfdaError, check_choice, check_level
from hdfda.model.cohort import Cohort
from hdfda.model.depths import TOTAL, sample_depths
from hdfda.model.design import Design
from hdfda.model.dynamics import Dynamics
from hdfda.model.mean import PopulationMean, mean_slopes
from hdfda.model.parameters import Parameters
from hdfda.model.plots import CurvePlots
from hdfda.model.prediction import predicted, predicted_slopes
from hdfda.model.queries import Query, Request, kept_of_new, output_times
from hdfda.model.questions import SCALES, Questions
from hdfda.results.labels import listing, locate, natural_order, position
from hdfda.results.wording import counted, time_range

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_EVEN_TIMES, _MOST_VISITS = 51, 256
_SHARED_BY = 3  # subjects, for a time to be the study's and not a person's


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

    screening: Screening
    parameters: tuple[Parameters | None, ...]
    statuses: tuple[str, ...]
    design: Design | None
    weights: np.ndarray | None
    depth: Hashable
    usual_depth: float

    _origin = "curves"

    @property
    def curves(self) -> Curves:
        """All the observations that were given."""
        return self.screening.given

    @property
    def domain(self) -> tuple[float, float]:
        """The first and the last time that the fit used."""
        return self.screening.domain

    @property
    def status(self) -> pd.Series:
        """For each variable, "ok" or why it has no parameters."""
        return pd.Series(self.statuses, self.variables, name="status")

    @cached_property
    def grid(self) -> np.ndarray:
        """The usual times of output: even ones, and those of a schedule. No estimate needs them."""
        curves, even = self.screening.curves, np.linspace(*self.domain, _EVEN_TIMES)
        visits = _shared_times(curves)
        if not len(visits) and any(self.parameters):
            fullest = max(filter(None, self.parameters), key=lambda own: own.n_observations)
            visits = fullest.origin + fullest.span * fullest.basis.knots[1:-1]
        visits = np.union1d(visits[(visits > even[0]) & (visits < even[-1])], self.domain)
        nearest = np.interp(even, visits, np.arange(len(visits))).round().astype(int)
        return np.union1d(visits, even[abs(even - visits[nearest]) > 0.31 * (even[1] - even[0])])

    @cached_property
    def constants(self) -> dict[int, float]:
        """The value of each constant variable, by its position."""
        positions = (j for j, status in enumerate(self.statuses) if status == CONSTANT)
        return {j: float(self.screening.curves.sample(j).values[0]) for j in positions}

    def summary(self) -> pd.DataFrame:
        """One row a variable: its family and transformation, and how its fit ended.

        ``factors`` counts the functions beside the stationary processes. ``freedom`` is the
        degrees of freedom of the subjects' scales: small if some vary far more than others.
        """
        columns = [
            "family",
            "transformation",
            "factors",
            "freedom",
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
        """
        return self.screening.table()

    def mean_bands(
        self,
        variables: Any = None,
        level: float = 0.95,
        simultaneous: bool = False,
        by: Hashable = None,
        *,
        times: Any = None,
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

        bands = np.hstack([np.empty((4, 0)), *parallel.run(of_variable, chosen.tolist(), "Bands")])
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

    def plot(self, variables: Any = None, ax: "Axes | None" = None) -> "Figure":
        """Draw means with 95% pointwise bands over the observations, for some variables.

        By default they are the first few. The numbers along the bottom are the subjects still
        observed.
        """
        return self._each(partial(self._plot_mean, self.cohort()), variables, ax)

    def refusals(self) -> pd.Series:
        """For each variable, why nothing can be predicted of it; empty text if it can."""
        return self.status.where(~self.status.isin([OK, CONSTANT]), "")

    def cohort(
        self,
        curves: Curves | None = None,
        covariates: pd.DataFrame | None = None,
        outside: str = "error",
        scale: str = "data",
        domain: tuple[float, float] | None = None,
    ) -> Cohort:
        """The fitted subjects or those of `curves`, ready to condition on; see `predict`.

        The times within `domain` count as fitted ones.
        """
        ends = [*self.domain, *(domain or ())]
        domain = min(ends), max(ends)
        if curves is None:
            weights, kept = self.weights, self.screening.curves
        else:
            limits, weights = self.screening.limits, None
            kept = kept_of_new(curves, self.curves, limits, domain, outside)
        terms, changes = np.ones((len(kept.subjects), 1)), None
        if self.design is not None:
            is_fitted = curves is None and covariates is None
            terms, changes = self.design.rows(covariates, None if is_fitted else kept)
        depths = None
        if self.depth is not None:
            if self.depth == TOTAL and len(kept.variables) < len(self.variables):
                lacking = listing(self.variables.difference(kept.variables), 3)
                raise HdfdaError(
                    "The model scales counts by each sample's total, so new curves need all its "
                    f"variables. These lack {lacking}."
                )
            depths = sample_depths(kept, self.depth)
            depths = depths._replace(relative=depths.relative / self.usual_depth)
        constant = self.design.constant if self.design else ()
        settings = domain, terms, depths, weights, scale == "latent"
        return Cohort(kept, self.variables, self.parameters, *settings, constant, changes)

    def query(
        self,
        at: pd.DataFrame,
        curves: Curves | None,
        interval: str,
        level: float,
        covariates: pd.DataFrame | None,
        outside: str,
        scale: str,
    ) -> tuple[Cohort, Query]:
        """Check the arguments of `predict`, and give the subjects and the rows asked for."""
        check_choice("scale", scale, SCALES)
        cohort = self.cohort(curves, covariates, outside, scale)
        settings = self.refusals(), self.domain, interval, level, outside
        return cohort, Query.of(at, cohort.curves, *settings)

    def _groups(self, by: Hashable) -> dict[Hashable, np.ndarray]:
        """Each value of the covariate `by`, with the marks of its subjects."""
        if by is None:
            return {None: np.ones(len(self.subjects), bool)}
        if self.design is None or by not in self.design.levels:
            raise HdfdaError(
                f"by={by!r} must be a covariate of the model's formula, which lets the groups "
                f"differ. Fit with hdfda.fit(curves, {str(by)!r}, covariates)."
            )
        column = self.design.covariates[by]
        if column.groupby(level=0).nunique().max() > 1:
            raise HdfdaError(
                f"{by!r} changes within a subject, so it has no subjects of its own. Use "
                f"adjusted_means({by!r})."
            )
        codes, values = pd.factorize(column[~column.index.duplicated()])
        return {values[k]: codes == k for k in natural_order(pd.Index(values))}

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
        plotting.mean_over_points(ax, self.grid, band[0], band[1:], sample.times, values)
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


def _shared_times(curves: Curves) -> np.ndarray:
    """The times at which several subjects were seen, if those are a schedule; otherwise none."""
    place, times = pd.factorize(curves.times, sort=True)
    if len(times) > _MOST_VISITS:
        return np.empty(0)
    subject = np.repeat(np.arange(curves.counts.size) % len(curves), np.diff(curves.offsets))
    seen = np.zeros((len(times), len(curves)), bool)
    seen[place, subject] = True
    is_shared = seen.sum(axis=1) >= _SHARED_BY
    return times[is_shared] if is_shared.mean() >= 0.5 else np.empty(0)
