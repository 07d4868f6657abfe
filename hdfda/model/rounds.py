"""One round of a fit: set the functions' priors from the present estimates, and maximise."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hdfda.model import start
from hdfda.model.bases import Modes
from hdfda.model.likelihood import Likelihood, score
from hdfda.model.objective import Bounded, Objective, solve, split
from hdfda.model.observations import Observations
from hdfda.model.optimiser import Maximum
from hdfda.model.parameters import LINE, LOG_NOISE, MEAN, Estimates
from hdfda.model.priors import Priors, Rule, fitted_prior
from hdfda.model.warping import Warping

_VARIANCE, _FACTOR = Rule(0, 1.5, 0.5), Rule(0, 10.0, 0.0)
_LINE = Rule(0, 1.0, -np.inf)
_WIDEST_TERM = 100.0
_MOST_MODES, _ROWS_A_MODE = 64, 25  # of a factor, and of a variance's course
_LEAST_FACTOR = 0.3  # effective parameters
# What the data know of a vanishing factor vanishes too, and that must not let its prior run free.
_LEAST_WEIGHT = 0.3
_TELLING_MODES = 12
_SCALAR_REACH, _BEND_REACH = 1.5, 0.3


class State(NamedTuple):
    """The estimates between two rounds, with the optimiser's `covariance` of the scalars."""

    estimates: Estimates
    logits: np.ndarray
    warping: Warping
    bends: np.ndarray
    covariance: np.ndarray

    def with_deviations(self, deviations: np.ndarray) -> "State":
        """With other standard deviations."""
        return self._replace(estimates=self.estimates._replace(deviations=deviations))


class Round(NamedTuple):
    """An objective over the transformations of a `warping`, its maximum, and the model there."""

    seen: Observations
    objective: Objective
    warping: Warping
    maximum: Maximum
    estimates: Estimates

    @property
    def bends(self) -> np.ndarray:
        """The transformation's coefficients."""
        return split(self.objective, self.maximum.point)[2]

    def state(self) -> State:
        """Where it ended, with a simpler transformation if that does as well."""
        logs, logits, bends, _ = split(self.objective, self.maximum.point)
        scalars = slice(len(logs) + len(logits))
        covariance = self.maximum.covariance[scalars, scalars]
        return State(self.estimates, logits, *self.warping.simplest(bends), covariance)


class Plan(NamedTuple):
    """A start, the functions' priors, and a guess of their coordinates' posterior covariance."""

    state: State
    priors: Priors
    covariance: np.ndarray

    def keeping(self, marks: np.ndarray) -> "Plan":
        """With only some of the factors."""
        if marks.all():
            return self
        estimates = self.state.estimates
        is_kept = np.append(np.ones(estimates.first_factor, bool), marks)
        n_between = int(marks[: estimates.n_between].sum())
        estimates = estimates._replace(functions=estimates.functions[is_kept], n_between=n_between)
        stays = is_kept[self.priors.owners]
        priors = self.priors.where(stays)
        priors = priors._replace(owners=np.cumsum(is_kept)[priors.owners] - 1)
        state = self.state._replace(estimates=estimates)
        return Plan(state, priors, self.covariance[stays][:, stays])

    def solve(self, problem: "Problem", tolerance: float, iterations: int) -> Round:
        """Maximise the objective that has these priors."""
        (estimates, logits, warping, bends, of_scalars), priors = self.state, self.priors
        data = problem.seen.likelihood(problem.nodes)
        objective = Objective(data, warping.warp, problem.bounded, estimates, priors)
        a, b = len(of_scalars), len(of_scalars) + len(bends)
        size = b + len(priors.shares)
        starts, covariance, reach = np.empty((2, size)), np.zeros((size, size)), np.empty(size)
        starts[:, :b] = np.concatenate([np.log(estimates.deviations), logits, bends])
        starts[0, b:], starts[1, b:] = priors.present, priors.start
        covariance[:a, :a], reach[:a] = of_scalars, _SCALAR_REACH
        covariance[a:b, a:b], reach[a:b] = warping.covariance, _BEND_REACH
        covariance[b:, b:], reach[b:] = self.covariance, np.inf
        found = solve(objective, starts, covariance, reach, tolerance, iterations)
        return Round(problem.seen, objective, warping, *found)


@dataclass(frozen=True, eq=False)
class Problem:
    """What is the same in every round.

    Attributes
    ----------
    seen : Observations
    nodes : ndarray
        Those of the transformations.
    bounded : Bounded
    has_course : bool
        Whether the error's variance may change with time.
    """

    seen: Observations
    nodes: np.ndarray
    bounded: Bounded
    has_course: bool

    def plan(self, state: State, margin: float | None, may_vary: bool = True) -> Plan:
        """The priors that suit `state`. With a `margin`, as for `start.with_factors`, add factors.

        Unless they `may_vary`, the variances stay the same over time.
        """
        seen, estimates, at_nodes = self.seen, state.estimates, state.warping.at(state.bends)

        def informed(estimates: Estimates) -> tuple[np.ndarray, Modes]:
            information = seen.information(self.nodes, at_nodes, estimates)
            return information, seen.basis.modes(information)

        # A factor is judged in the modes of the model without factors. In those of the full model,
        # even a factor that explains nearly all the variance is worth under one unit a subject.
        first = estimates.first_factor
        plain = estimates._replace(functions=estimates.functions[:first], n_between=0)
        information, bare = informed(plain)
        modes, count = bare, len(estimates.functions)
        if count > first:
            estimates = _turned(estimates, bare)
            information, modes = informed(estimates)
        slopes = score(self._by_row, estimates, at_nodes).values
        if margin is not None:
            estimates = start.with_factors(estimates, seen, modes, slopes[:, MEAN], margin)
        if len(estimates.functions) > count:
            information, modes = informed(estimates)
            slopes = score(self._by_row, estimates, at_nodes).values

        priors, weights = self._priors(estimates, slopes, modes, bare, may_vary)
        covariance, is_needed = np.eye(len(priors.shares)), np.empty(len(weights), bool)
        for k, weight in enumerate(weights):
            place = slice(*np.searchsorted(priors.owners, [first + k, first + k + 1]))
            directions, shares = priors.directions[place], priors.shares[place]
            precision = weight * directions @ information @ directions.T
            covariance[place, place] = np.linalg.inv(precision + np.diag(1 + 1e-12 - shares))
            is_needed[k] = shares.sum() > _LEAST_FACTOR
        return Plan(state._replace(estimates=estimates), priors, covariance).keeping(is_needed)

    def _priors(
        self, estimates: Estimates, slopes: np.ndarray, modes: Modes, bare: Modes, may_vary: bool
    ) -> tuple[Priors, list[float]]:
        """Each function's, from its column of `slopes`; and each factor's information in a mode."""
        seen, each, weights = self.seen, [], []
        n_courses = min(_MOST_MODES, seen.n_varied // _ROWS_A_MODE) * may_vary
        # A mean that could pass through most observations would leave no error.
        n_mean_modes = max(len(seen.sample) // 3, modes.n_free)
        for row, function in enumerate(estimates.functions):
            if row < LINE and not (n_courses and (row != LOG_NOISE or self.has_course)):
                continue
            scores = seen.sums(slopes[:, row])
            if row == LINE:
                own, rule = modes, _LINE
                known = np.maximum(_squares(scores, own, min(modes.n_free, 2)), _LEAST_WEIGHT)
            elif row < MEAN:
                own, rule = seen.plain_modes.part(slice(1, None)), _VARIANCE
                squares = _squares(scores, own, n_courses)
                # These modes have like information, so one that seems to have less does by chance.
                known = np.maximum(squares, squares.sum() / max(len(squares), 1)) + 1e-9
            elif row < estimates.first_factor:
                most = 1 if row - MEAN in seen.constant else n_mean_modes
                own, rule = modes, Rule(min(modes.n_free, most), _WIDEST_TERM, -np.inf)
                known = np.ones(min(most, len(modes.directions)))
            else:
                own, rule = bare, _FACTOR
                weights.append(max(_squares(scores, modes, _TELLING_MODES).mean(), _LEAST_WEIGHT))
                known = np.full(min(_MOST_MODES, len(bare.directions)), weights[-1])
            each.append(fitted_prior(row, rule, own, function, scores.sum(axis=0), known))
        return Priors(*map(np.concatenate, zip(*each, strict=True))), weights

    @cached_property
    def _by_row(self) -> Likelihood:
        """The observations, with a time of its own for each row, so that derivatives are by row."""
        data, time = self.seen.likelihood(self.nodes), self.seen.schedule.rows.time
        rows = data.rows._replace(time=np.arange(len(time)))
        return data._replace(rows=rows, entries=data.entries[time], columns=data.columns[time])


def _turned(estimates: Estimates, modes: Modes) -> Estimates:
    """The same covariance, from factors that are orthogonal in the data's information."""
    turned = [estimates.functions[: estimates.first_factor]]
    for factors in estimates.factors_by_kind:
        coordinates = factors @ modes.analysis.T
        turned.append(np.linalg.eigh(coordinates @ coordinates.T)[1][:, ::-1].T @ factors)
    return estimates._replace(functions=np.vstack(turned))


def _squares(scores: np.ndarray, modes: Modes, count: int) -> np.ndarray:
    """The subjects' (n, K) `scores`, squared and summed in `count` modes: empirical information.

    Unlike Fisher's, it holds when a few subjects make most of a function.
    """
    each = modes.directions[:count] @ scores.T
    return np.vecdot(each, each)
