"""Fit one variable, in rounds that each set the priors and then maximise the objective."""

from dataclasses import replace

import numpy as np

from hdfda.arrays import quantiles
from hdfda.model import start
from hdfda.model.families import Family
from hdfda.model.kernels import PAIRS
from hdfda.model.likelihood import score
from hdfda.model.observations import Observations
from hdfda.model.parameters import LEAST_NOISE, LINE, MEAN, Estimates, Parameters
from hdfda.model.rounds import Plan, Problem, Round, State
from hdfda.model.schedule import Rows
from hdfda.model.warping import Warping

MAX_ITERATIONS = 1000

# In log likelihood, for up to so many observations and in proportion beyond
_TOLERANCE, _ROUGH_TOLERANCE, _USUAL_SIZE = 2e-4, 0.3, 2000
_ROUGH_ITERATIONS = 100
_ENOUGH_ROWS, _ENOUGH_SUBJECTS = 8000, 200
# Each search for factors has a margin, as for `start.with_factors`, and a share of the processes
# that stays meanwhile. The first leaves room for factors that do the processes' work better.
_SEARCHES = ((0.5, 0.7), (1.0, 1.0))
_FACTOR_COST = 4.0  # in log likelihood, for having picked its prior among many


def estimate(versions: list[tuple[Observations, Family]], max_iterations: int) -> Round:
    """The last round, which alone has all the subjects and is run to convergence.

    The first has constant variances and no factor, and picks the likeliest of the family's
    `versions`. Each of the next seeks more factors, and keeps them if they raise the evidence.
    """
    wholes = [_problem(*own) for own in versions]
    parts = [_thinned(*own) for own in wholes]
    rounds = [_solve_roughly(own, own.plan(state, None, may_vary=False)) for own, state in parts]
    chosen = _likeliest(rounds)
    whole, problem, state = wholes[chosen][0], parts[chosen][0], rounds[chosen].state()

    for margin, share in _SEARCHES:
        known = state.estimates
        deviations = known.deviations.copy()
        deviations[-1 - PAIRS :] *= share
        grown = problem.plan(state.with_deviations(deviations), margin)
        ranks = _ranks_of_new(grown.state.estimates, known)
        plain = grown.keeping(ranks < 0)
        plans = [plain._replace(state=plain.state.with_deviations(known.deviations))]
        # The strongest new factor is tried alone too, lest those that chance offers outweigh it.
        plans += [
            grown.keeping(ranks <= last)
            for last in sorted({0, ranks.max(initial=0)})
            if last in ranks
        ]
        rounds += (rivals := [_solve_roughly(problem, own) for own in plans])
        state = rivals[_likeliest(rivals)].state()
        functions = state.estimates.functions
        if len(functions) == known.first_factor and not functions[:LINE].any():
            break  # the next search would start from the same model

    plan = whole.plan(_moved(state, problem, whole), None)
    last = plan.solve(whole, _TOLERANCE * _scale(whole), max_iterations)
    iterations = sum(own.maximum.iterations for own in [*rounds, last])
    return last._replace(maximum=last.maximum._replace(iterations=iterations))


def _scale(problem: Problem) -> float:
    return max(1.0, len(problem.seen.sample) / _USUAL_SIZE)


def _solve_roughly(problem: Problem, plan: Plan) -> Round:
    return plan.solve(problem, _ROUGH_TOLERANCE * _scale(problem), _ROUGH_ITERATIONS)


def _thinned(whole: Problem, state: State) -> tuple[Problem, State]:
    """The problem of every k-th subject by length, if so few are enough to choose the model."""
    seen = whole.seen
    order = seen.schedule.rows.order
    stride = min(len(seen.sample) // _ENOUGH_ROWS, len(order) // _ENOUGH_SUBJECTS)
    if stride < 2:
        return whole, state
    part = replace(whole, seen=seen.only(order[stride // 2 :: stride]))
    return part, _moved(state, whole, part)


def _moved(state: State, source: Problem, target: Problem) -> State:
    """A `state` of one problem as a start for the same with more subjects, or fewer."""
    before, after = source.seen, target.seen
    covariance = state.covariance * len(before.sample) / len(after.sample)
    return state._replace(warping=state.warping.counting(after.ends), covariance=covariance)


def _ranks_of_new(grown: Estimates, known: Estimates) -> np.ndarray:
    """Each factor's rank among the new ones of its kind; negative for as many as were `known`."""
    kinds = zip(grown.factors_by_kind, known.factors_by_kind, strict=True)
    return np.concatenate([np.arange(len(now)) - len(before) for now, before in kinds])


def _likeliest(rounds: list[Round]) -> int:
    return int(np.argmax([_evidence(own) for own in rounds])) if len(rounds) > 1 else 0


def _evidence(fitted: Round) -> float:
    """Laplace's approximation, with the factors and the transformation integrated out."""
    priors, estimates = fitted.objective.priors, fitted.estimates
    shares = priors.shares[priors.owners >= estimates.first_factor]
    cost = _FACTOR_COST * (len(estimates.functions) - estimates.first_factor)
    volume = np.log1p(1e-15 - shares).sum() + np.linalg.slogdet(fitted.warping.covariance)[1]
    return fitted.maximum.value + 0.5 * volume - cost


def parameters_of(last: Round, origin: float, span: float) -> Parameters:
    """The estimates of the `last` round, and what is known of their errors."""
    seen, objective, _, maximum, estimates = last
    priors = objective.priors
    transformation, at_nodes = last.warping.transformation(last.bends), last.warping.at(last.bends)
    terms = priors.where((priors.owners >= MEAN) & (priors.owners < estimates.first_factor))
    factors = priors.where((priors.owners == LINE) | (priors.owners >= estimates.first_factor))
    blocks = np.zeros((len(terms.owners), estimates.n_terms, seen.basis.size))
    blocks[np.arange(len(blocks)), terms.owners - MEAN] = terms.directions
    directions = blocks.reshape(len(blocks), -1)
    information = seen.information(last.warping.nodes, at_nodes, estimates, estimates.n_terms)
    information = directions @ information @ directions.T
    prior = np.diag(1 + 1e-12 - terms.shares)
    values, vectors = np.linalg.eigh(information + prior)
    root = (vectors / np.sqrt(np.maximum(values, 1e-14 * values[-1]))).T
    shares, axes = np.linalg.eigh(root @ information @ root.T)
    starts, ends = seen.sample.extents
    return Parameters(
        origin,
        span,
        seen.basis,
        transformation,
        estimates.latent(),
        mean_root=(axes.T @ root @ directions).T,
        mean_shares=np.clip(shares, 0, 1),
        factor_root=factors.directions.T,
        factor_freedom=float(factors.shares.sum()),
        n_subjects=int(np.count_nonzero(seen.sample.counts)),
        n_observations=len(seen.sample),
        is_separable=start.is_separable(seen.sample),
        follow_up=float(quantiles(np.sort((ends - starts)[seen.sample.counts > 0]), 0.95)),
        dependence=_dependence(last, at_nodes),
        objective=maximum.value,
        iterations=maximum.iterations,
        converged=maximum.converged,
    )


def _dependence(last: Round, at_nodes: np.ndarray) -> float:
    """The log likelihood, less what it would be if each row had a subject of its own."""
    data, size = last.objective.likelihood, len(last.seen.sample)
    rows = Rows.of(np.ones(size, np.intp), data.rows.time, np.full(size, -1.0))
    weights = data.weights[last.seen.sample.subject]
    apart = data._replace(rows=rows._replace(counts=data.rows.counts), weights=weights)
    together, alone = (score(own, last.estimates, at_nodes).value for own in (data, apart))
    return together - alone


def _problem(seen: Observations, family: Family) -> tuple[Problem, State]:
    """The problem, and a start that shares a latent variance near 1 among the parts."""
    warping, bends = Warping.of(family, seen.sample.values)
    time, weights = seen.schedule.rows.time, seen.weights[seen.sample.subject]
    crude = warping.transformation(bends).to_latent(seen.ends)
    is_finite = np.isfinite(crude)
    crude = crude.sum(axis=0, where=is_finite) / np.maximum(is_finite.sum(axis=0), 1)
    if len(counts := seen.schedule.rows.counts):
        crude += np.log(counts + 0.5)
    totals = seen.sums(weights * crude).sum(axis=0)
    trend = seen.design @ (seen.plain_modes.directions @ totals @ seen.plain_modes.directions)
    # A scale for each subject has no closed form with intervals.
    has_tails = seen.is_exact and family.is_flexible
    bounded = start.bounded_priors(seen, has_tails)
    bounded = start.with_rhythm(bounded, seen.sample, crude - trend[time])

    n_levels, n_terms = 1 if seen.sample.replicate is None else 2, seen.terms.shape[1]
    deviations = np.array([0.5, *[0.6] * n_levels, 0.3, 0.3, 0.3])
    functions = np.zeros((MEAN + n_terms, seen.basis.size))
    functions[LINE, :2] = -0.25, 0.7
    functions[MEAN, 0] = crude.mean()
    least = max(LEAST_NOISE, _rounding_variance(crude) if has_tails else 0.0)
    medians = bounded.bounds / (1 + np.exp(-bounded.centres))
    estimates = Estimates(functions, deviations, medians, n_terms, 0, least)
    n, size = np.count_nonzero(seen.sample.counts), len(seen.sample)
    curvatures = [size, *[n] * n_levels, *[size / 20] * 3, *[size / 80] * 5, n / 100]
    covariance = np.diag(1 / (1 + np.array(curvatures)))
    covariance[0, 0] *= family.has_scale  # the optimiser never moves a point of no variance
    problem = Problem(seen, warping.nodes, bounded, family.has_course)
    return problem, State(estimates, bounded.centres, warping, bends, covariance)


def _rounding_variance(latent: np.ndarray) -> float:
    """That of rounding to the usual step between repeated values. No error can be smaller."""
    values, counts = np.unique(latent, return_counts=True)
    if len(values) == len(latent) or len(values) < 3:
        return 0.0
    step = quantiles(np.sort(np.repeat(np.gradient(values), counts)), 0.5)
    return float(step**2 / 12 * np.mean(counts > 1))
