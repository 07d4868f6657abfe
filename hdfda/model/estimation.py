"""Fit one variable, in rounds that each set the priors and then maximise the objective."""

from dataclasses import replace

import numpy as np

from hdfda.model import start
from hdfda.model.families import Family
from hdfda.model.objective import Likelihood, with_scalars
from hdfda.model.observations import Observations
from hdfda.model.parameters import LEAST_NOISE, MEAN, Parameters
from hdfda.model.rounds import Problem, Round, State
from hdfda.model.warping import Warping

# In log likelihood, for up to so many observations and in proportion beyond
TOLERANCE, ROUGH, _USUAL_SIZE = 1e-3, 0.3, 2000
ROUGH_ITERATIONS = 100
KEEP = 0.7  # of the processes, while factors are sought that may do their work better
DOUBTS = (0.5, 1.0)
FACTOR_COST = 4.0  # in log likelihood, for having picked its prior among many


def estimate(seen: Observations, family: Family, max_iterations: int) -> Round:
    """The last round, which alone is run to convergence.

    The first has constant variances and no factor. Each of the next two seeks more factors, and
    keeps them if they raise the marginal likelihood.
    """
    problem, state = _problem(seen, family)
    scale = max(1.0, len(seen.sample) / _USUAL_SIZE)
    rough = ROUGH * scale, ROUGH_ITERATIONS
    rounds = [problem.solve(problem.plan(state, None, may_vary=False), *rough)]
    state = rounds[-1].state()
    for number, doubt in enumerate(DOUBTS):
        latent = state.latent
        thinned = replace(latent, processes=latent.processes * (1 if number else KEEP))
        plan = problem.plan(state._replace(latent=thinned), doubt)
        best, found = None, plan.state.latent
        if len(found.factors) > len(latent.factors):
            rounds.append(best := problem.solve(plan, *rough))
            ranks = np.arange(len(found.factors))
            is_between = ranks < found.n_between
            is_old = np.where(
                is_between,
                ranks < latent.n_between,
                ranks - found.n_between < len(latent.factors) - latent.n_between,
            )
            plan = plan.keeping(is_old)
        plan = plan._replace(
            state=plan.state._replace(latent=replace(plan.state.latent, processes=latent.processes))
        )
        rounds.append(problem.solve(plan, *rough))
        state = max(filter(None, [rounds[-1], best]), key=_evidence).state()
    last = problem.solve(problem.plan(state, None), TOLERANCE * scale, max_iterations)
    iterations = sum(own.maximum.iterations for own in [*rounds, last])
    return last._replace(maximum=last.maximum._replace(iterations=iterations))


def _evidence(fitted: Round) -> float:
    """Laplace's approximation of the log likelihood with the factors integrated out."""
    factors = fitted.objective.priors[MEAN + fitted.objective.like.n_terms :]
    costs = (FACTOR_COST - 0.5 * np.log1p(1e-15 - own.shares).sum() for own in factors)
    return fitted.maximum.value - sum(costs)


def parameters_of(last: Round, origin: float, span: float) -> Parameters:
    """The estimates of the `last` round, and what is known of their errors."""
    from scipy.linalg import block_diag

    (objective, maximum), priors = last, last.objective.priors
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
        follow_up=float(
            np.quantile(np.diff(seen.sample.extents, axis=0)[0, seen.sample.counts > 0], 0.95)
        ),
        dependence=objective.likelihood.dependence(latent, objective.warping.at(bends).latent),
        objective=maximum.value,
        iterations=maximum.iterations,
        converged=maximum.converged,
    )


def _problem(seen: Observations, family: Family) -> tuple[Problem, State]:
    """The problem, and a start that shares a latent variance near 1 among the parts."""
    warping, bends = Warping.of(family, seen.sample.values)
    time, weights = seen.schedule.rows.time, seen.weights[seen.sample.subject]
    pointwise = seen.pointwise_modes(weights)
    crude = warping.transformation(bends).to_latent(seen.sample.values)
    is_finite = np.isfinite(crude)
    crude = crude.sum(axis=0, where=is_finite) / np.maximum(is_finite.sum(axis=0), 1)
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
    problem = Problem(Likelihood(seen, warping.nodes), bounded, pointwise, family.has_scale)
    return problem, State(latent, bounded.centres, warping, bends, covariance)


def _rounding_variance(latent: np.ndarray) -> float:
    """That of rounding to the usual step between repeated values. No error can be smaller."""
    values, counts = np.unique(latent, return_counts=True)
    if len(values) == len(latent) or len(values) < 3:
        return 0.0
    return float(np.median(np.repeat(np.gradient(values), counts)) ** 2 / 12 * np.mean(counts > 1))
