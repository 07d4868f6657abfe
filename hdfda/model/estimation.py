"""Fit one variable, in rounds that each set the priors and then maximise the objective."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hdfda.model import start
from hdfda.model.bases import Modes
from hdfda.model.families import Family
from hdfda.model.objective import Bounded, Likelihood, Objective, with_scalars
from hdfda.model.observations import Observations
from hdfda.model.optimiser import Maximum, maximise
from hdfda.model.parameters import LEAST_NOISE, MEAN, Latent, Parameters
from hdfda.model.priors import Prior, Rule, fitted_prior
from hdfda.model.warping import Warping

# In log likelihood, for up to so many observations and in proportion beyond
TOLERANCE, ROUGH, _USUAL_SIZE = 1e-3, 0.3, 2000
ROUGH_ITERATIONS = 100
_MOST_MODES = 64  # of a factor, or of a variance's course
LEAST_FACTOR = 0.3  # effective parameters
# What the data know of a vanishing factor vanishes too, and that must not let its prior run free.
FLOOR = 0.3
KEEP = 0.7
VARIANCE, FACTOR = Rule(0, 1.5, 0.95), Rule(0, 10.0, 0.9)
DOUBTS = (0.5, 1.0, None)
DEBUG = False
KK=12
STRONG=.7
PER=25
PILOT_TAILS = True


class Round(NamedTuple):
    """An objective, the priors of its functions, and its maximum."""

    objective: Objective
    priors: list[Prior]
    maximum: Maximum


class _State(NamedTuple):
    """The estimates between two rounds, with the optimiser's `covariance` of the scalars."""

    latent: Latent
    logits: np.ndarray
    warping: Warping
    bends: np.ndarray
    covariance: np.ndarray


def estimate(seen: Observations, family: Family, max_iterations: int) -> Round:
    """The last round, which alone is run to convergence.

    The first has constant variances and no factor. The next two add the factors that the data
    call for, and every round drops those that they do not support.
    """
    problem, state = _Problem.of(seen, family)
    scale, iterations = max(1.0, len(seen.sample) / _USUAL_SIZE), 0
    last = problem.solve(state, None, True, ROUGH * scale, ROUGH_ITERATIONS)
    for number, doubt in enumerate(DOUBTS):
        iterations += last.maximum.iterations
        state = _after(last)
        if number == 0:  # room for the factors, which may do the processes' work better
            latent = replace(state.latent, processes=KEEP * state.latent.processes)
            state = state._replace(latent=latent)
        is_last = number == len(DOUBTS) - 1
        limits = (TOLERANCE * scale, max_iterations) if is_last else (ROUGH * scale, ROUGH_ITERATIONS)
        last = problem.solve(state, doubt, False, *limits)
    iterations += last.maximum.iterations
    return last._replace(maximum=last.maximum._replace(iterations=iterations))


def parameters_of(last: Round, origin: float, span: float) -> Parameters:
    """The estimates of the `last` round, and what is known of their errors."""
    from scipy.linalg import block_diag

    objective, priors, maximum = last
    seen, latent = objective.likelihood.observations, objective.latent(maximum.point)
    bends = objective.split(maximum.point)[2]
    transformation = objective.warping.transformation(bends)

    terms, factors = priors[MEAN : MEAN + latent.n_terms], priors[MEAN + latent.n_terms :]
    directions = block_diag(*(own.directions for own in terms))
    information = seen.information(latent, transformation, latent.n_terms)
    information = directions @ information @ directions.T
    precision = information + np.diag(1 - np.concatenate([own.shares for own in terms]))
    root = np.linalg.inv(np.linalg.cholesky(precision))
    shares, axes = np.linalg.eigh(root @ information @ root.T)
    return Parameters(
        origin,
        span,
        seen.basis,
        transformation,
        latent,
        mean_root=(axes.T @ root @ directions).T,
        mean_shares=np.clip(shares, 0, 1),
        factor_root=np.vstack([np.empty((0, seen.basis.size)), *(f.directions for f in factors)]).T,
        factor_freedom=float(sum(own.shares.sum() for own in factors)),
        n_subjects=int(np.count_nonzero(seen.sample.counts)),
        n_observations=len(seen.sample),
        is_separable=start.is_separable(seen.sample),
        follow_up=float(np.quantile(np.diff(seen.sample.extents, axis=0)[0, seen.sample.counts > 0], 0.95)),
        dependence=objective.likelihood.dependence(latent, objective.warping.at(bends).latent),
        objective=maximum.value,
        iterations=maximum.iterations,
        converged=maximum.converged,
    )


@dataclass(frozen=True, eq=False)
class _Problem:
    """What is the same in every round. `pointwise` are the modes of independent observations."""

    likelihood: Likelihood
    bounded: Bounded
    pointwise: Modes
    has_scale: bool

    @classmethod
    def of(cls, seen: Observations, family: Family) -> tuple["_Problem", _State]:
        """The problem, and a start that shares a latent variance near 1 among the parts."""
        warping, bends = Warping.of(family, seen.sample.values)
        time, weights = seen.schedule.rows.time, seen.weights[seen.sample.subject]
        pointwise = seen.pointwise_modes(weights)
        crude = warping.transformation(bends).to_latent(seen.sample.values)
        crude = np.where(np.isinf(crude), crude[::-1], crude).mean(axis=0)
        totals = np.bincount(time, weights * crude) @ seen.design
        trend = seen.design @ (pointwise.directions @ totals @ pointwise.directions)
        # A scale for each subject has no closed form with intervals.
        bounded = start.bounded_priors(seen, seen.is_exact and family.is_flexible)
        bounded = start.with_rhythm(bounded, seen.sample, crude - trend[time])

        n_levels, n_terms = 1 if seen.sample.replicate is None else 2, seen.terms.shape[1]
        logs = np.log([0.5, *[0.6] * n_levels, 0.3, 0.3, 0.3])
        functions = np.zeros((MEAN + n_terms, seen.basis.size))
        least = max(LEAST_NOISE, _rounding_variance(crude) if seen.is_exact else 0.0)
        latent = with_scalars(functions, n_terms, 0, least, logs, bounded.at(bounded.centres))
        n, size = np.count_nonzero(seen.sample.counts), len(seen.sample)
        curvatures = [size, *[n] * n_levels, *[size / 20] * 3, *[size / 80] * 5, n / 100]
        covariance = np.diag(1 / (1 + np.array(curvatures)))
        covariance[0, 0] *= family.has_scale  # the optimiser never moves a point of no variance
        problem = cls(Likelihood(seen, warping.nodes), bounded, pointwise, family.has_scale)
        return problem, _State(latent, bounded.centres, warping, bends, covariance)

    def solve(
        self, state: _State, doubt: float | None, is_first: bool, tolerance: float, iterations: int
    ) -> Round:
        """One round. With a `doubt`, as for `start.with_factors`, it looks for new factors."""
        latent, logits, warping, bends, of_scalars = state
        seen, transformation = self.likelihood.observations, warping.transformation(bends)
        bounded = self.bounded
        if is_first and not PILOT_TAILS:
            bounded = bounded._replace(bounds=bounded.bounds * [1, 1, 1, 1, 1, 0])
        information = seen.information(latent, transformation)
        modes = seen.basis.modes(information)
        latent, bare = _turned(latent, modes), None
        n = np.count_nonzero(seen.sample.counts)
        is_weak = np.sum((latent.factors @ modes.analysis) ** 2, axis=1) < STRONG * n
        if not is_weak.all():
            weak = np.append(np.ones(MEAN + latent.n_terms), is_weak)[:, None] * latent.functions
            bare = seen.basis.modes(seen.information(replace(latent, functions=weak), transformation))
            latent = _turned(latent, bare)
        at_nodes = warping.at(bends).latent
        slopes = self.likelihood.by_row(latent, at_nodes)
        if doubt is not None:
            latent = start.with_factors(latent, seen, modes, slopes[MEAN], doubt)
        if len(latent.functions) > len(slopes):
            information = seen.information(latent, transformation)
            modes = seen.basis.modes(information)
            slopes = self.likelihood.by_row(latent, at_nodes)

        priors, curvatures = self._priors(latent, modes, bare or modes, information, slopes, is_first)
        first_factor = MEAN + latent.n_terms
        is_kept = [own.shares.sum() > LEAST_FACTOR for own in priors[first_factor:]]
        priors[first_factor:] = [f for f, kept in zip(priors[first_factor:], is_kept, strict=True) if kept]
        curvatures[first_factor:] = [f for f, kept in zip(curvatures[first_factor:], is_kept, strict=True) if kept]
        like = replace(latent, n_between=sum(is_kept[: latent.n_between]))
        objective = Objective(self.likelihood, warping, bounded, like, priors)

        logs = np.log([latent.noise, *latent.levels, *latent.processes])
        present, aimed = (
            np.concatenate([logs, logits, bends, *each])
            for each in zip(*((own.present, own.start) for own in priors), strict=True)
        )
        with np.errstate(all="ignore"):
            point = aimed if objective(aimed)[0] > objective(present)[0] else present
        covariance, reach = np.eye(len(point)), np.full(len(point), np.inf)
        scalars, own = slice(len(of_scalars)), slice(len(of_scalars), len(of_scalars) + len(bends))
        covariance[scalars, scalars] = of_scalars
        covariance[own, own] = np.linalg.inv(2 * warping.information() + np.eye(len(bends)))
        from scipy.linalg import block_diag
        covariance[own.stop:, own.stop:] = block_diag(*[np.linalg.inv(c) for c in curvatures])
        reach[scalars], reach[own] = 1.5, 0.3
        with np.errstate(all="ignore"):  # a step that overflows is shortened like any other
            maximum = maximise(objective, point, covariance, reach, tolerance, iterations)
        if DEBUG:
            l = objective.latent(maximum.point)
            print(maximum.iterations, round(maximum.value, 2), [round(float(o.shares.sum()), 1) for o in priors], round(l.noise, 3), l.levels.round(2), l.processes.round(2), np.round([l.kernel.rate, *l.kernel.speeds, *l.kernel.angles, l.tails], 2), warping.transformation(bends).name)
        return Round(objective, priors, maximum)

    def _priors(
        self, latent: Latent, modes: Modes, bare, matrix, slopes: np.ndarray, is_first: bool
    ) -> list[Prior]:
        """The prior of every function, from the (q, N) derivatives in their values."""
        seen, priors, curvatures = self.likelihood.observations, [], []
        courses = self.pointwise.part(slice(1, 1 if is_first else min(_MOST_MODES, 1 + len(seen.sample) // PER)))
        for row, function in enumerate(latent.functions):
            scores = seen.sums(slopes[row])
            if row < MEAN:
                own = courses if row or self.has_scale else courses.part(slice(0))
                rule, information = VARIANCE, _empirical_information(scores, own) + 1e-9
            elif row < MEAN + latent.n_terms:
                own, rule = modes, Rule(modes.n_free, 100.0, 0.01)
                information = np.ones(len(modes.directions))
            else:
                own, rule = bare.part(slice(_MOST_MODES)), FACTOR
                share = max(np.mean(_empirical_information(scores, modes.part(slice(KK)))), FLOOR)
                information = np.full(len(own.directions), share)
            priors.append(prior := fitted_prior(rule, own, function, scores.sum(axis=0), information))
            curvatures.append(np.eye(len(prior.shares)))
            if row >= MEAN + latent.n_terms:
                curvatures[-1] = share * prior.directions @ matrix @ prior.directions.T + np.diag(1 - prior.shares + 1e-12)
        return priors, curvatures


def _after(last: Round) -> _State:
    """Where a round ended, with a simpler transformation if that does as well."""
    objective, _, maximum = last
    logs, logits, bends, _ = objective.split(maximum.point)
    scalars = slice(len(logs) + len(logits))
    warping, bends = objective.warping.simplest(bends)
    covariance = maximum.covariance[scalars, scalars]
    return _State(objective.latent(maximum.point), logits, warping, bends, covariance)


def _turned(latent: Latent, modes: Modes) -> Latent:
    """The same covariance, from factors that are orthogonal in the data's information."""
    turned = [latent.functions[: MEAN + latent.n_terms]]
    for factors in np.split(latent.factors, [latent.n_between]):
        coordinates = factors @ modes.analysis
        turned.append(np.linalg.eigh(coordinates @ coordinates.T)[1][:, ::-1].T @ factors)
    return replace(latent, functions=np.vstack(turned))


def _empirical_information(scores: np.ndarray, modes: Modes) -> np.ndarray:
    """The subjects' (n, K) `scores`, squared and summed in each mode, and averaged with the next.

    Unlike Fisher's information, this holds when a few subjects make most of a function.
    """
    squares = np.sum((scores @ modes.directions.T) ** 2, axis=0)
    return np.maximum(squares, squares.sum() / max(len(squares), 1))


def _rounding_variance(latent: np.ndarray) -> float:
    """That of rounding to the usual step between repeated values. No error can be smaller."""
    values, counts = np.unique(latent, return_counts=True)
    if len(values) == len(latent) or len(values) < 3:
        return 0.0
    return float(np.median(np.repeat(np.gradient(values), counts)) ** 2 / 12 * np.mean(counts > 1))
