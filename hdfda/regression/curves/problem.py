"""Check what a regression of curves is asked for, and find the predictors that it keeps."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hdfda import parallel
from hdfda.arrays import check_size
from hdfda.errors import DataError, HdfdaError, TooLargeError, check_type
from hdfda.joint.neighbourhoods import Neighbourhood
from hdfda.model.cohort import Cohort
from hdfda.model.queries import is_inside
from hdfda.model.result import Model
from hdfda.regression.curves.estimation import Block, Estimation, design_blocks, error_block
from hdfda.regression.curves.predictors import Predictor, conditional_curves
from hdfda.regression.curves.response import Response
from hdfda.regression.curves.selection import (
    LEVEL,
    MOST_SELECTED,
    Candidate,
    Tests,
    screened,
    tests,
)
from hdfda.regression.curves.terms import Term
from hdfda.results.labels import listing
from hdfda.results.wording import counted, time_range

FEWEST_SUBJECTS = 8
_UNSELECTED = 8  # so many predictors are all kept, unless selection is asked for


class Form(NamedTuple):
    """One kind of regression.

    Attributes
    ----------
    term : callable
        Of a predictor and the response's times; how it enters.
    reach : callable
        Of k predictors' (k, 2) first and last times; the response's times that each can explain.
    blocks : callable
        Of the response and a term; what is fitted for it. The first is the term's own.
    is_needed_throughout : bool
        Whether the fit is only of the times that all the predictors reach.
    remedy : str
        For a predictor that reaches none.
    """

    term: Callable[[Predictor, np.ndarray], Term]
    reach: Callable[[np.ndarray], np.ndarray]
    blocks: Callable[[Response, Term], list[Block]]
    is_needed_throughout: bool
    remedy: str


class Fit(NamedTuple):
    """The regression on the m predictors at the places `kept` among those that were offered.

    The `estimation`'s blocks are those of the design, then each term's in turn, then the errors'.
    """

    kept: np.ndarray
    neighbourhood: Neighbourhood | None
    sources: np.ndarray
    terms: list[Term]
    estimation: Estimation


@dataclass(frozen=True, eq=False)
class Problem:
    """The variable at the position `response` of a `model`, and those of k `predictors`."""

    model: Model
    response: int
    predictors: np.ndarray
    form: Form

    @classmethod
    def of(cls, model: Model, response: Hashable, predictors: Any, form: Form) -> "Problem":
        """Check a user's labels. No `predictors` are all the other variables that can serve."""
        check_type("model", model, Model, "hdfda.fit(curves)")
        check_type("response", response, Hashable, "the model's variables, and give one")
        (j,), positions = model.fitted_positions([response]), model.fitted_positions(predictors)
        if predictors is not None and j in positions:
            raise HdfdaError(
                f"The response {listing([response])} is among its own predictors. It would explain "
                "itself. Take it out of them."
            )
        if not np.ptp(model.time_ranges([j])):
            raise DataError(
                f"The response {listing([response])} was measured at one time only, so it has no "
                "curve. Predict its values with hdfda.regress."
            )
        whole = cls(model, int(j), positions[positions != j], form)
        refusals = [whole._refusal(k) for k in whole.predictors]
        if any(refusals) and (predictors is not None or all(refusals)):
            raise DataError(next(filter(None, refusals)))
        if not refusals:
            raise HdfdaError("There is no predictor. Name at least one other fitted variable.")
        return cls(model, int(j), whole.predictors[[not own for own in refusals]], form)

    def solved(self, select: Any) -> tuple[Fit, Tests]:
        """The fit, and each predictor's test beside the others that it has.

        Selection screens the predictors by their own curves. It then takes out the least
        significant one, until all that are left pass Bonferroni's rule.
        """
        if select not in ("auto", True, False):
            raise HdfdaError(f"select must be True, False or 'auto', not {select!r}.")
        count = len(self.predictors)
        select = count > _UNSELECTED if select == "auto" else select
        if not select and count > MOST_SELECTED:
            raise TooLargeError(
                f"There are {count:,} predictors, and a fit can hold {MOST_SELECTED}. Name fewer, "
                "or let it select among them."
            )
        kept, found = self._screened() if select else (range(count), Tests(*np.ones((2, count))))
        fit = self._fit(np.array(kept, int))
        while len(fit.kept):
            response, sizes = fit.estimation.response, fit.estimation.sizes
            each = [
                Candidate.of(response, own, np.ones(len(response.sample)), sizes)
                for own in fit.terms
            ]
            for place, k in enumerate(fit.kept):
                others = each[:place] + each[place + 1 :]
                (found.p_values[k],), (found.sizes[k],) = tests(
                    response, sizes, others, [each[place]]
                )
                found.sizes[k] *= response.unit / fit.terms[place].predictor.unit
            weakest = found.p_values[fit.kept].argmax()
            if not select or found.p_values[fit.kept[weakest]] <= LEVEL / count:
                break
            fit = self._fit(np.delete(fit.kept, weakest))
        return fit, found

    @cached_property
    def _cohort(self) -> Cohort:
        return self.model.cohort()

    def _reach(self, positions: Any) -> np.ndarray:
        """The (k, 2) first and last time of the response that each of k predictors can explain."""
        reach = self.form.reach(self.model.time_ranges(positions))
        first, last = self.model.time_ranges([self.response])[0]
        return np.column_stack([np.maximum(reach[:, 0], first), np.minimum(reach[:, 1], last)])

    def _refusal(self, j: int) -> str:
        """Why the variable at this position cannot be a predictor; empty if it can."""
        names = [listing([self.model.variables[k]]) for k in (self.response, j)]
        own, other = self.model.time_ranges([self.response, j])
        if not np.ptp(other):
            return (
                f"The predictor {names[1]} was measured at one time only, so it has no curve. Make "
                "it a covariate of the model's formula."
            )
        if np.diff(reach := self._reach([j])[0]) <= 1e-9 * np.ptp(own):
            return (
                f"The response {names[0]} was measured at times {time_range(*own)} and the "
                f"predictor {names[1]} at {time_range(*other)}, so they never overlap in the way "
                f"that is needed. {self.form.remedy}"
            )
        sample = self._cohort.sample(self.response)
        subjects = np.unique(sample.subject[is_inside(sample.times, *reach)])
        if (count := np.count_nonzero(self._cohort.sample(j).counts[subjects])) < FEWEST_SUBJECTS:
            return (
                f"The response {names[0]} and the predictor {names[1]} were both measured in "
                f"{counted(count, 'subject')}, and a regression needs {FEWEST_SUBJECTS}. Leave "
                "that predictor out."
            )
        return ""

    def _response(self, positions: np.ndarray, ends: np.ndarray) -> Response:
        """Its rows within `ends`, of the subjects who have any of these predictors."""
        posterior = self._cohort.posterior(self.response)
        sample, counts = posterior.sample, [self._cohort.sample(j).counts for j in positions]
        is_used = is_inside(sample.times, *ends) & (posterior.seen.weights > 0)[sample.subject]
        if counts:
            is_used &= np.any(counts, axis=0)[sample.subject]
        if ends[0] >= ends[1] or len(np.unique(sample.subject[is_used])) < FEWEST_SUBJECTS:
            raise DataError(
                f"The predictors {listing(self.model.variables[positions])} never overlap in time "
                f"all at once, for {FEWEST_SUBJECTS} subjects. Name fewer of them."
            )
        return Response.of(posterior, is_used, self.model.grid_between(*ends))

    def _terms(
        self, positions: np.ndarray, neighbourhood: Neighbourhood | None, grid: np.ndarray
    ) -> tuple[np.ndarray, list[Term]]:
        """The times that these predictors are read at, and their terms."""
        model, cohort, ranges = self.model, self._cohort, self.model.time_ranges(positions)
        sources = np.unique([t for own in ranges for t in model.grid_between(*own)])
        curves = conditional_curves(cohort, positions, neighbourhood, sources)
        each = zip(positions, ranges, curves, strict=True)
        predictors = [Predictor(cohort.posterior(j), ends, sources, *own) for j, ends, own in each]
        return sources, [self.form.term(own, grid) for own in predictors]

    def _screened(self) -> tuple[list[int], Tests]:
        response = self._response(self.predictors, self.model.time_ranges([self.response])[0])
        shape = len(response.sample), len(self.predictors), 10
        check_size("The screen of predictors", shape, "Name fewer of them.")

        def of_predictor(j: int) -> tuple[Candidate, float]:
            _, (term,) = self._terms(np.array([j]), None, response.grid)
            is_known = is_inside(response.sample.times, *self._reach([j])[0])
            return Candidate.of(response, term, is_known, response.own_sizes), term.predictor.unit

        each = parallel.run(of_predictor, self.predictors.tolist(), "Predictors", 1)
        candidates, units = zip(*each, strict=True)
        kept, found = screened(response, candidates)
        return kept, found._replace(sizes=found.sizes * response.unit / np.array(units))

    def _fit(self, kept: np.ndarray) -> Fit:
        positions, cohort, neighbourhood = self.predictors[kept], self._cohort, None
        ends = self.model.time_ranges([self.response])[0]
        if self.form.is_needed_throughout and len(kept):
            reach = self._reach(positions)
            ends = np.array([reach[:, 0].max(), reach[:, 1].min()])
        response = self._response(positions, ends)
        if len(kept) > 1:
            neighbourhood = Neighbourhood.of(cohort, positions, len(kept)).refined(cohort)
        sources, terms = self._terms(positions, neighbourhood, response.grid)
        blocks = design_blocks(response) + [
            x for own in terms for x in self.form.blocks(response, own)
        ]
        blocks += [error_block(response, own) for own in terms]
        return Fit(kept, neighbourhood, sources, terms, Estimation.of(response, blocks))
