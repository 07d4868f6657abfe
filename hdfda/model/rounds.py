"""One round of a fit: set the functions' priors from the present estimates, and maximise."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hdfda.model import start
from hdfda.model.bases import Modes
from hdfda.model.objective import Bounded, Likelihood, Objective
from hdfda.model.optimiser import Maximum, maximise
from hdfda.model.parameters import LINE, LOG_NOISE, MEAN, Latent
from hdfda.model.priors import Prior, Rule, fitted_prior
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

    latent: Latent
    logits: np.ndarray
    warping: Warping
    bends: np.ndarray
    covariance: np.ndarray

    def with_processes(self, processes: np.ndarray) -> "State":
        """With other standard deviations of the processes."""
        return self._replace(latent=replace(self.latent, processes=processes))


class Round(NamedTuple):
    """An objective, and its maximum."""

    objective: Objective
    maximum: Maximum

    def state(self) -> State:
        """Where it ended, with a simpler transformation if that does as well."""
        objective, maximum = self
        logs, logits, bends, _ = objective.split(maximum.point)
        scalars = slice(len(logs) + len(logits))
        warping, bends = objective.warping.simplest(bends)
        covariance = maximum.covariance[scalars, scalars]
        return State(objective.latent(maximum.point), logits, warping, bends, covariance)


class Plan(NamedTuple):
    """A start, each function's prior, and a guess of its coordinates' posterior precision."""

    state: State
    priors: list[Prior]
    precisions: list[np.ndarray]

    def keeping(self, marks: np.ndarray) -> "Plan":
        """With only some of the factors."""
        latent = self.state.latent
        rows = np.flatnonzero(np.append(np.ones(MEAN + latent.n_terms), marks))
        n_between = int(marks[: latent.n_between].sum())
        latent = replace(latent, functions=latent.functions[rows], n_between=n_between)
        each = [self.priors[k] for k in rows], [self.precisions[k] for k in rows]
        return Plan(self.state._replace(latent=latent), *each)


@dataclass(frozen=True, eq=False)
class Problem:
    """What is the same in every round.

    Attributes
    ----------
    likelihood : Likelihood
    bounded : Bounded
    pointwise : Modes
        Those of independent observations, in which variances change over time.
    has_course : bool
        Whether the error's variance may change with time.
    """

    likelihood: Likelihood
    bounded: Bounded
    pointwise: Modes
    has_course: bool

    def plan(self, state: State, doubt: float | None, may_vary: bool = True) -> Plan:
        """The priors that suit `state`. With a `doubt`, as for `start.with_factors`, add factors.

        Unless they `may_vary`, the variances stay the same over time.
        """
        seen, latent, warping = self.likelihood.observations, state.latent, state.warping
        transformation, at_nodes = (
            warping.transformation(state.bends),
            warping.at(state.bends).latent,
        )
        # A factor is judged in the modes of the model without factors. In those of the full model,
        # even a factor that explains nearly all the variance is worth under one unit a subject.
        plain = replace(latent, functions=latent.functions[: MEAN + latent.n_terms], n_between=0)
        information = seen.information(plain, transformation)
        modes = bare = seen.basis.modes(information)
        if len(latent.factors):
            latent = _turned(latent, bare)
            information = seen.information(latent, transformation)
            modes = seen.basis.modes(information)
        slopes = self.likelihood.by_row(latent, at_nodes)
        if doubt is not None:
            latent = start.with_factors(latent, seen, modes, slopes[MEAN], doubt)
        if len(latent.functions) > len(slopes):
            information = seen.information(latent, transformation)
            modes, slopes = seen.basis.modes(information), self.likelihood.by_row(latent, at_nodes)

        count = min(_MOST_MODES, seen.n_varied // _ROWS_A_MODE) * may_vary
        priors, precisions = [], []
        for row, function in enumerate(latent.functions):
            scores, weight = seen.sums(slopes[row]), 0.0
            if row == LINE:
                own, rule = modes.part(slice(min(modes.n_free, 2))), _LINE
                known = np.maximum(_squares(scores, own), _LEAST_WEIGHT)
            elif row < MEAN:
                own = self.pointwise.part(
                    slice(1, 1 + count * (row != LOG_NOISE or self.has_course))
                )
                rule, squares = _VARIANCE, _squares(scores, own)
                # These modes have like information, so one that seems to have less does by chance.
                known = np.maximum(squares, squares.sum() / max(len(squares), 1)) + 1e-9
            elif row < MEAN + latent.n_terms:
                # A mean that could pass through most observations would leave no error.
                own = modes.part(slice(max(len(seen.sample) // 3, modes.n_free)))
                own = own.part(slice(1)) if row - MEAN in seen.constant else own
                rule = Rule(own.n_free, _WIDEST_TERM, -np.inf)
                known = np.ones(len(own.directions))
            else:
                own, rule = bare.part(slice(_MOST_MODES)), _FACTOR
                weight = max(
                    _squares(scores, modes.part(slice(_TELLING_MODES))).mean(), _LEAST_WEIGHT
                )
                known = np.full(len(own.directions), weight)
            prior = fitted_prior(rule, own, function, scores.sum(axis=0), known)
            precision = np.eye(len(prior.shares))
            if weight:
                precision *= 1 + 1e-12 - prior.shares
                precision += weight * prior.directions @ information @ prior.directions.T
            priors.append(prior)
            precisions.append(precision)
        sizes = np.array([own.shares.sum() for own in priors[MEAN + latent.n_terms :]])
        return Plan(state._replace(latent=latent), priors, precisions).keeping(
            sizes > _LEAST_FACTOR
        )

    def solve(self, plan: Plan, tolerance: float, iterations: int) -> Round:
        """Maximise the objective with the priors of a `plan`."""
        from scipy.linalg import block_diag

        latent, logits, warping, bends, of_scalars = plan.state
        objective = Objective(self.likelihood, warping, self.bounded, latent, plan.priors)
        scalars = np.log([latent.noise, *latent.levels, *latent.processes]), logits, bends
        present = np.concatenate([*scalars, *(own.present for own in plan.priors)])
        aimed = np.concatenate([*scalars, *(own.start for own in plan.priors)])
        precisions = [warping.precision(), *plan.precisions]
        covariance = block_diag(of_scalars, *map(np.linalg.inv, precisions))
        sizes = len(of_scalars), len(bends), len(present) - len(of_scalars) - len(bends)
        reach = np.repeat([_SCALAR_REACH, _BEND_REACH, np.inf], sizes)
        with np.errstate(all="ignore"):  # a step that overflows is shortened like any other
            maximum = maximise(
                objective, [present, aimed], covariance, reach, tolerance, iterations
            )
        return Round(objective, maximum)


def _turned(latent: Latent, modes: Modes) -> Latent:
    """The same covariance, from factors that are orthogonal in the data's information."""
    turned = [latent.functions[: MEAN + latent.n_terms]]
    for factors in np.split(latent.factors, [latent.n_between]):
        coordinates = factors @ modes.analysis
        turned.append(np.linalg.eigh(coordinates @ coordinates.T)[1][:, ::-1].T @ factors)
    return replace(latent, functions=np.vstack(turned))


def _squares(scores: np.ndarray, modes: Modes) -> np.ndarray:
    """The subjects' (n, K) `scores`, squared and summed in each mode: the empirical information.

    Unlike Fisher's, it holds when a few subjects make most of a function.
    """
    return np.sum((scores @ modes.directions.T) ** 2, axis=0)
