"""What a fitted model holds, and how its questions and the layers above it read that."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd

from hdfda.data.curves import Curves
from hdfda.data.screening import Screening
from hdfda.data.status import CONSTANT, OK
from hdfda.errors import HdfdaError, check_choice
from hdfda.model.cohort import Cohort
from hdfda.model.depths import TOTAL, sample_depths
from hdfda.model.design import Design
from hdfda.model.parameters import Parameters
from hdfda.model.queries import Query, kept_of_new
from hdfda.results.base import Derived
from hdfda.results.labels import Labels, listing, locate, natural_order

SCALES = ("data", "latent")
_FEWEST_TIMES, _EVEN_TIMES, _MOST_VISITS = 26, 51, 256
_SHARED_BY = 3  # subjects, for a time to be the study's and not a person's


@dataclass(frozen=True, eq=False, repr=False)
class ModelBase(Derived):
    """The fields of `Model`, which documents them."""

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

    def refusals(self) -> pd.Series:
        """For each variable, why nothing can be predicted of it; empty text if it can.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.datasets.pbcseq().select(variables="albumin"))
        >>> model.refusals().tolist()
        ['']
        """
        return self.status.where(~self.status.isin([OK, CONSTANT]), "")

    def cohort(
        self,
        curves: Curves | None = None,
        covariates: pd.DataFrame | None = None,
        outside: str = "error",
        scale: str = "data",
        domain: tuple[float, float] | None = None,
    ) -> Cohort:
        """The fitted subjects or those of `curves`, ready for other methods to condition on.

        Parameters
        ----------
        curves, covariates, outside, scale
            As for `predict`.
        domain : (float, float), optional
            Times within it count as fitted ones.

        Returns
        -------
        Cohort

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.datasets.pbcseq().select(variables="albumin"))
        >>> model.cohort().posterior(0).sample.n_subjects
        312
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
        """Check the arguments of a prediction, for other methods that make one.

        Parameters
        ----------
        at, curves, interval, level, covariates, outside, scale
            As for `predict`.

        Returns
        -------
        Cohort
            The subjects.
        Query
            The rows that are asked for.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.datasets.pbcseq().select(variables="albumin"))
        >>> import pandas as pd
        >>> at = pd.DataFrame({"subject": 2, "variable": "albumin", "time": [0, 3000]})
        >>> cohort, query = model.query(at, None, "curve", 0.95, None, "error", "data")
        >>> list(query.by_variable) == [0]
        True
        """
        check_choice("scale", scale, SCALES)
        cohort = self.cohort(curves, covariates, outside, scale)
        settings = self.refusals(), self.domain, interval, level, outside
        return cohort, Query.of(at, cohort.curves, *settings)

    def _parameters_at(self, positions: Sequence[int] | np.ndarray) -> list[Parameters]:
        """Those of fitted variables."""
        return [cast(Parameters, self.parameters[j]) for j in positions]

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

    def fitted_positions(self, variables: Labels = None) -> np.ndarray:
        """Where some variables stand among the `variables`.

        Parameters
        ----------
        variables : labels, optional
            They must have parameters. By default all that have.

        Returns
        -------
        ndarray of shape (k,)

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.datasets.pbcseq().select(variables="albumin"))
        >>> model.fitted_positions("albumin").tolist()
        [0]
        """
        is_fitted = np.array([own is not None for own in self.parameters])
        if variables is None:
            return np.flatnonzero(is_fitted)
        positions = pd.unique(locate(self.variables, variables, "variable"))
        if len(unfitted := positions[~is_fitted[positions]]):
            raise HdfdaError(
                f"Variable {listing(self.variables[unfitted[:1]])} has no curves that vary: its "
                f"status is {self.statuses[unfitted[0]]!r}. Leave it out."
            )
        return positions

    def time_ranges(self, positions: Sequence[int] | np.ndarray) -> np.ndarray:
        """The first and the last time of some fitted variables.

        Parameters
        ----------
        positions : array of shape (k,)
            As from `fitted_positions`.

        Returns
        -------
        ndarray of shape (k, 2)

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.datasets.pbcseq().select(variables="albumin"))
        >>> model.time_ranges([0]).tolist()
        [[0.0, 5152.0]]
        """
        members = self._parameters_at(positions)
        ends = [(own.origin, own.origin + own.span * own.basis.has_range) for own in members]
        return np.reshape(ends, (-1, 2)).clip(*self.domain)

    def grid_between(self, first: float, last: float) -> np.ndarray:
        """The times of `grid` within a window, and more if that has few there.

        Parameters
        ----------
        first, last : float
            The ends of the window, which are among the times.

        Returns
        -------
        ndarray of shape (R,)

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.datasets.pbcseq().select(variables="albumin"))
        >>> model.grid_between(0, 365)[[0, -1]].tolist()
        [0.0, 365.0]
        """
        slack = 1e-6 * (last - first)
        times = self.grid[(self.grid > first + slack) & (self.grid < last - slack)]
        times = np.concatenate([[first], times, [last]])
        pieces = -(-(_FEWEST_TIMES - 1) // (len(times) - 1))
        steps = np.arange(pieces * (len(times) - 1) + 1) / pieces
        return np.interp(steps, np.arange(len(times)), times)


def _shared_times(curves: Curves) -> np.ndarray:
    """The times at which several subjects were seen, if those are a schedule; otherwise none."""
    place, times = pd.factorize(curves.times, sort=True)
    if len(times) > _MOST_VISITS:
        return np.empty(0)
    subject = curves.observation_subjects
    seen = np.zeros((len(times), len(curves)), bool)
    seen[place, subject] = True
    is_shared = seen.sum(axis=1) >= _SHARED_BY
    return times[is_shared] if is_shared.mean() >= 0.5 else np.empty(0)
