"""Questions about one term of the formula, for all the variables."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from hdfda import parallel
from hdfda.data.status import OK
from hdfda.errors import HdfdaError
from hdfda.model.cohort import Cohort
from hdfda.model.contrasts import Setting, contrasts_of, directions_of, groups_of
from hdfda.model.design import Design
from hdfda.model.effects import SHAPES, Effects
from hdfda.model.estimation import MAX_ITERATIONS, estimate
from hdfda.model.linear import Linear, usual_modes
from hdfda.model.score_tests import Scores, scores_of, tested
from hdfda.results.labels import listing

UNTESTED = "not tested: its observations cannot show this effect"


@dataclass(frozen=True, eq=False)
class Term:
    """The covariates `names` of a `design`, or their interaction, in a fitted `cohort`."""

    cohort: Cohort
    design: Design
    names: list[str]

    @classmethod
    def of(cls, cohort: Cohort, design: Design | None, term: str) -> "Term":
        """Check a user's `term`."""
        if design is None:
            raise HdfdaError(
                f"The model has no formula, so {term!r} is not in it. Fit with "
                f"hdfda.fit(curves, {str(term)!r}, covariates)."
            )
        names = design.covariates_of(term)
        design.check_testable(names)
        return cls(cohort, design, names)

    @cached_property
    def columns(self) -> np.ndarray:
        """Those of the design matrix that belong to the term, or to an interaction with it."""
        return self.design.columns_with(self.names)

    @property
    def is_constant(self) -> bool:
        """Whether the model holds its effect constant over time."""
        return bool(np.isin(self.columns, self.cohort.constant).all())

    def test(self, status: pd.Series, change: bool) -> pd.DataFrame:
        """See `Model.test`. `status` is the model's."""
        from statsmodels.stats.multitest import multipletests

        if change and self.is_constant:
            raise HdfdaError(
                f"The model holds {listing(self.names)} constant over time, so it cannot change. "
                "Fit without constant= for it."
            )
        directions = directions_of(self.design, self.columns)
        fitted = np.flatnonzero(status == OK).tolist()

        def family(j: int) -> Hashable:
            own = self.cohort.parameters[j]
            return type(own.transformation.family).__name__ if own else None

        found = self.cohort.for_each(
            lambda j: self._scores(j, directions, change), fitted, "Testing", family
        )
        usable = {j: own for j, own in zip(fitted, found, strict=True) if own is not None}
        table = pd.DataFrame({"statistic": 0.0, "p_value": 1.0, "q_value": 1.0}, status.index)
        if usable:
            rows = list(usable)
            table.iloc[rows, :2] = tested(list(usable.values()))
            table.iloc[rows, 2] = multipletests(table.iloc[rows, 1], method="fdr_bh")[1]
        table["status"] = status
        table.iloc[[j for j in fitted if j not in usable], 3] = UNTESTED
        table.attrs["p_value"] = float(table["q_value"].min())  # which is Simes's
        return table

    def effect(
        self,
        chosen: np.ndarray,
        times: np.ndarray,
        level: float,
        simultaneous: bool,
        is_ratio: bool = False,
        shape: str = "curve",
        derivative: int = 0,
        reference: Hashable = None,
    ) -> pd.DataFrame:
        """See `Model.effect`, for the variables at the positions `chosen`."""
        contrasts = contrasts_of(self.design, self.names, reference)
        if is_ratio and (signed := [j for j in chosen if self.cohort.sample(j).values.min() < 0]):
            raise HdfdaError(
                f"A ratio of means needs values of 0 or more, and "
                f"{listing(self.cohort.variables[signed])} has negative ones. Use "
                "kind='difference', or leave it out with variables=."
            )

        def band(effects: Effects, settings: list[Setting]) -> np.ndarray:
            return effects.band(settings, level, simultaneous, is_ratio, derivative)

        table = self._bands(chosen, times, contrasts, "contrast", band, SHAPES[shape])
        return table.rename(columns={"mean": "estimate"})

    def means(
        self, chosen: np.ndarray, times: np.ndarray, level: float, simultaneous: bool
    ) -> pd.DataFrame:
        """See `Model.adjusted_means`."""
        if len(self.names) > 1:
            raise HdfdaError(f"Means are by one covariate, not by {listing(self.names)}.")

        def band(effects: Effects, settings: list[Setting]) -> np.ndarray:
            values, family = effects.band(settings, level, simultaneous), effects.posterior.output
            values[:3] = values[:3].clip(family.family.least, family.family.most)
            return values

        return self._bands(chosen, times, groups_of(self.design, self.names[0]), "group", band)

    def _bands(
        self,
        chosen: np.ndarray,
        times: np.ndarray,
        settings: Mapping,
        label: str,
        band: Callable[[Effects, list[Setting]], np.ndarray],
        n_modes: int | None = None,
    ) -> pd.DataFrame:
        limited = dict.fromkeys(self.columns.tolist(), n_modes) if n_modes else {}
        limited |= dict.fromkeys(self.cohort.constant, 1)

        def of_variable(j: int) -> np.ndarray:
            effects = Effects(self.cohort.posterior(j), self.design.units, times, limited)
            return np.hstack([band(effects, own) for own in settings.values()])

        bands = np.hstack(
            [
                np.empty((4, 0)),
                *parallel.run(of_variable, chosen.tolist(), "Bands", self.cohort.threads),
            ]
        )
        axes = self.cohort.variables[chosen], pd.Index(list(settings), name=label)
        table = pd.MultiIndex.from_product([*axes, pd.Index(times, name="time")]).to_frame(False)
        columns = ["mean", "lower", "upper", "standard_error"]
        return table.assign(**dict(zip(columns, bands, strict=True)))

    def _scores(self, j: int, directions: np.ndarray, change: bool) -> Scores | None:
        """Fit variable `j` again under the null hypothesis, so that no choice sees the effect."""
        posterior = self.cohort.posterior(j)
        seen = posterior.seen
        rows = seen.rows_of_design
        if change:
            seen = replace(seen, constant=tuple({*seen.constant, *self.columns.tolist()}))
        else:
            seen = seen.with_terms(np.setdiff1d(np.arange(seen.terms.shape[1]), self.columns))
        family = posterior.parameters.transformation.family
        last = estimate([(seen, family)], MAX_ITERATIONS)
        model = last.estimates.latent(), last.warping.transformation(last.bends), usual_modes(seen)
        null = Linear(seen, *model, self.design.units, dict.fromkeys(seen.constant, 1))
        return scores_of(null, directions[rows], self.is_constant)
