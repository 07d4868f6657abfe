"""The joint model: each variable's own model, with correlations between their leading scores."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from hdfda import parallel
from hdfda.components.components import Components
from hdfda.components.joint.borrowed import Borrowed, spread_of, working_model, working_sample
from hdfda.components.joint.correlations import estimate_correlations
from hdfda.components.joint.groups import Conditioned, Group, find_groups
from hdfda.components.joint.moments import Moments
from hdfda.components.joint.signals import Signals
from hdfda.components.linear import CurveModel
from hdfda.components.result import FPCA
from hdfda.components.seen import Scored
from hdfda.data.sample import Sample
from hdfda.smoothing.grid import trapezoid_weights
from hdfda.smoothing.result import Smoothed
from hdfda.solvers.blocks import block_diagonal

_Added = tuple[np.ndarray, np.ndarray]  # one variable's shifts and reductions


def fit_model(pca: FPCA) -> tuple[tuple[Group, ...], tuple[Borrowed, ...], Moments]:
    """Estimate the correlations, and condition the fitted subjects' curves on one another.

    The moments are the expected covariance of all variables' stacked scores, given the data.
    """
    scored, weights = pca.scored(), curve_weights(pca.fit)
    models, samples = working(pca, scored)
    shares = weights.sum(axis=1) / weights.sum()
    starts = np.cumsum([0, *(len(model.eigenvalues) for model in models)])
    groups, between = [], []
    added: dict[int, _Added] = {}
    for positions in find_groups(pca.components):
        members = [models[j] for j in positions]
        signals = Signals.of(members, [samples[j] for j in positions])
        with parallel.blas_for(signals.whitened[0].size):
            group = Group(
                positions, *estimate_correlations(members, signals, weights[:, positions])
            )
        conditioned = group.condition(signals, shares)
        groups.append(group)
        added |= _by_variable(group, conditioned)
        between.append(_between(group, conditioned.recovered, members, starts))

    def finish(j: int) -> tuple[Borrowed, np.ndarray]:
        borrowed, alone = _borrow(models[j], samples[j], added.get(j))
        within = np.tensordot(shares, borrowed.covariance(alone), 1)
        return borrowed.projected(pca.components[j], scored[j], alone), within

    borrowed, within = zip(*parallel.run(finish, range(len(models)), "Scoring"), strict=True)
    stacked = np.hstack([own.scores for own in borrowed])
    rows = (stacked - shares @ stacked) * np.sqrt(shares)[:, None]
    parts = [block_diagonal(within).tocoo(), *between]
    values, places = (
        np.concatenate([own.data for own in parts]),
        np.hstack([own.coords for own in parts]),
    )
    unseen = sparse.csr_array((values, tuple(places)), shape=parts[0].shape)
    unseen = Moments(np.empty((0, starts[-1])), unseen).mapped(list(map(_to_data, pca))).rest
    return tuple(groups), borrowed, Moments(rows, unseen)


def working(pca: FPCA, scored: Scored) -> tuple[list[CurveModel], list[Sample]]:
    """The variables' linear Gaussian models, and some subjects' observations under them."""
    each = pca.components
    samples = parallel.run(lambda j: working_sample(each[j], scored[j]), range(len(pca)), "Scoring")
    return list(map(working_model, each)), samples


def borrow(
    models: Sequence[CurveModel], groups: Sequence[Group], samples: Sequence[Sample]
) -> list[Borrowed]:
    """Condition any subjects' `samples` under the fitted `working` models and `groups`."""
    added: dict[int, _Added] = {}
    for group in groups:
        members = [models[j] for j in group.positions]
        signals = Signals.of(members, [samples[j] for j in group.positions])
        added |= _by_variable(group, group.condition(signals))
    return parallel.run(
        lambda j: _borrow(models[j], samples[j], added.get(j))[0], range(len(models)), "Scoring"
    )


def curve_weights(fit: Smoothed) -> np.ndarray:
    """The user's weights of the curves, (n, p), with a mean of 1 over those that count.

    The built-in schemes make up for correlation within a curve, which the model does by itself.
    """
    if fit.weights != "user":
        return np.ones(fit.curves.counts.shape)
    weights = fit.covariance.source.weights.T
    totals = weights.sum(axis=0)
    return weights * np.count_nonzero(weights, axis=0) / np.where(totals > 0, totals, 1)


def _to_data(own: Components) -> np.ndarray:
    """From the scores of the working model to those of `own`, to first order; (K, K')."""
    if own.link is None or not len(own.model.eigenvalues):
        return np.eye(len(own.model.eigenvalues))
    weights = trapezoid_weights(own.grid) * own.link.slope
    return own.model.eigenfunctions * weights @ own.link.latent.eigenfunctions.T


def _by_variable(group: Group, added: Conditioned) -> dict[int, _Added]:
    return {j: (added.shifts[:, k], added.reductions[:, k]) for k, j in enumerate(group.positions)}


def _borrow(model: CurveModel, sample: Sample, added: _Added | None) -> tuple[Borrowed, np.ndarray]:
    """One variable's result, and its (n, K, K) conditional covariances by itself."""
    scores, alone = model.posterior(sample)
    shifts, reductions = added or (np.zeros((len(alone), 0)), np.zeros((len(alone), 0, 0)))
    sizes = np.sqrt(model.eigenvalues[: shifts.shape[1]])
    d = len(sizes)
    shifts = (spread_of(alone, d) @ (shifts[:, :d] * sizes)[..., None])[..., 0]
    return Borrowed(scores + shifts, reductions[:, :d, :d] * np.outer(sizes, sizes), shifts), alone


def _between(
    group: Group, recovered: np.ndarray, models: Sequence[CurveModel], starts: np.ndarray
) -> sparse.coo_array:
    """Average conditional covariances between a group's variables, among all stacked scores."""
    d = len(recovered) // len(models)
    counts = np.array([len(model.eigenvalues) for model in models])
    variable, component = np.nonzero(np.arange(d) < counts[:, None])
    real = np.ix_(*[variable * d + component] * 2)
    sizes = np.sqrt(np.concatenate([model.eigenvalues[:d] for model in models]))
    values = (group.score_correlation - recovered)[real] * np.outer(sizes, sizes)
    rows, columns = np.nonzero(variable[:, None] != variable)
    places = starts[group.positions[variable]] + component
    shape = starts[-1], starts[-1]
    return sparse.coo_array((values[rows, columns], (places[rows], places[columns])), shape=shape)
