"""The joint model: each variable's own model, with correlations between their leading scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from hdfda import parallel
from hdfda.arrays import Frozen
from hdfda.components.components import Components, Seen, latent_sample
from hdfda.components.joint.correlations import estimate_correlations
from hdfda.components.joint.groups import Conditioned, Group, find_groups
from hdfda.components.joint.moments import Moments
from hdfda.components.joint.signals import Signals
from hdfda.components.linear import CurveModel, quadratic_forms
from hdfda.components.result import FPCA
from hdfda.data.sample import Sample
from hdfda.model.prediction import predicted
from hdfda.model.queries import Request
from hdfda.smoothing.binning import Binning
from hdfda.smoothing.grid import trapezoid_weights
from hdfda.smoothing.result import Smoothed
from hdfda.solvers.blocks import block_diagonal

_Added = tuple[np.ndarray, np.ndarray]  # one variable's shifts and reductions


@dataclass(frozen=True, eq=False, repr=False)
class Borrowed(Frozen):
    """One variable's curves, given all the variables of each of n subjects.

    Attributes
    ----------
    scores : ndarray of shape (n, K)
        Conditional means of the scores of its own model.
    reductions : ndarray of shape (n, d, d)
        What the other variables take off the conditional covariance of the d leading scores.
    shifts : ndarray of shape (n, K'), or None
        With a likelihood model, what they add to the latent curves' scores. The `reductions` are
        then of those.
    """

    scores: np.ndarray
    reductions: np.ndarray
    shifts: np.ndarray | None = None

    def on_grid(self, own: Components, seen: Seen) -> np.ndarray:
        """The conditional expectations of the curves, of shape (n, R)."""
        if seen.posterior is not None and self.shifts is None:
            return own.on_grid(seen)
        if own.link is None or seen.posterior is None or self.shifts is None:
            return own.mean + self.scores @ own.model.eigenfunctions
        return seen.posterior.on_grid(own.grid, self.shifts @ own.link.latent.eigenfunctions).values

    def predict(self, own: Components, seen: Seen, request: Request) -> np.ndarray:
        """Means, medians, and lower and upper limits, of shape (4, n_rows)."""
        if seen.posterior is not None and self.shifts is None:
            return own.predict(seen, request)
        model, sample = working(own, seen)
        alone = model.posterior(sample).covariance
        spread = _spread(alone, self.reductions.shape[1])
        gained = spread @ self.reductions @ spread.mT
        if seen.posterior is None or self.shifts is None:
            return own.linear_prediction(
                self.scores, model.with_uncertainty(alone) - gained, request
            )
        basis = Binning.of(request.times, model.grid).interpolate(model.eigenfunctions).T
        before, after = (
            quadratic_forms(x, request.subject, basis) for x in (alone, alone - gained)
        )
        belief = seen.posterior.at(*request[:3])
        belief = belief._replace(
            mean=belief.mean + np.vecdot(self.shifts[request.subject], basis),
            variance=belief.variance
            * np.divide(after, before, np.ones_like(after), where=before > 0),
        )
        return predicted(seen.posterior, request, belief)


def working(own: Components, seen: Seen) -> tuple[CurveModel, Sample]:
    """The linear Gaussian model and the observations by which a variable meets the others."""
    if own.link is None or seen.posterior is None or not len(own.model.eigenvalues):
        return own.model, seen.sample
    return own.link.latent, latent_sample(
        seen.posterior, (own.grid[0], own.grid[-1]), with_mean=False
    )


def fit_model(pca: FPCA) -> tuple[tuple[Group, ...], tuple[Borrowed, ...], Moments]:
    """Estimate the correlations, and condition the fitted subjects' curves on one another.

    The moments are the expected covariance of all variables' stacked scores, given the data.
    """
    seen, weights = pca.seen(), curve_weights(pca.fit)
    models, samples = _working(pca, seen)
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
        borrowed, own, spread = _borrow(
            pca.components[j], seen(j), models[j], samples[j], added.get(j)
        )
        gained = np.tensordot(
            shares[:, None, None] * spread @ borrowed.reductions, spread, ([0, 2], [0, 2])
        )
        return borrowed, np.tensordot(shares, own, 1) - gained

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


def borrow(pca: FPCA, groups: Sequence[Group], seen: Callable[[int], Seen]) -> list[Borrowed]:
    """Condition any subjects' observations under a fitted model."""
    models, samples = _working(pca, seen)
    added: dict[int, _Added] = {}
    for group in groups:
        members = [models[j] for j in group.positions]
        signals = Signals.of(members, [samples[j] for j in group.positions])
        added |= _by_variable(group, group.condition(signals))
    return parallel.run(
        lambda j: _borrow(pca.components[j], seen(j), models[j], samples[j], added.get(j))[0],
        range(len(models)),
        "Scoring",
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


def _working(pca: FPCA, seen: Callable[[int], Seen]) -> tuple[list[CurveModel], list[Sample]]:
    each = parallel.run(lambda j: working(pca.components[j], seen(j)), range(len(pca)), "Scoring")
    return [model for model, _ in each], [sample for _, sample in each]


def _to_data(own: Components) -> np.ndarray:
    """From the scores of the `working` model to those of `own`, to first order; (K, K')."""
    if own.link is None or not len(own.model.eigenvalues):
        return np.eye(len(own.model.eigenvalues))
    weights = trapezoid_weights(own.grid) * own.link.slope
    return own.model.eigenfunctions * weights @ own.link.latent.eigenfunctions.T


def _by_variable(group: Group, added: Conditioned) -> dict[int, _Added]:
    return {j: (added.shifts[:, k], added.reductions[:, k]) for k, j in enumerate(group.positions)}


def _borrow(
    own: Components, seen: Seen, model: CurveModel, sample: Sample, added: _Added | None
) -> tuple[Borrowed, np.ndarray, np.ndarray]:
    """One variable's result; its conditional covariances by itself; and their `_spread`."""
    scores, alone = model.posterior(sample)
    shifts, reductions = added or (np.zeros((len(alone), 0)), np.zeros((len(alone), 0, 0)))
    sizes = np.sqrt(model.eigenvalues[: shifts.shape[1]])
    d = len(sizes)
    spread, reductions = _spread(alone, d), reductions[:, :d, :d] * np.outer(sizes, sizes)
    shifts = (spread @ (shifts[:, :d] * sizes)[..., None])[..., 0]
    if model is own.model:
        return Borrowed(scores + shifts, reductions), alone, spread
    latent = Borrowed(scores, reductions, shifts)
    return replace(latent, scores=own.project(latent.on_grid(own, seen))), alone, spread


def _spread(covariance: np.ndarray, d: int) -> np.ndarray:
    """How a change in the d leading scores carries over to all K, of shape (n, K, d).

    The curve must still pass near its own observations, so the later scores make up for it.
    """
    return np.linalg.solve(covariance[:, :d, :d], covariance[:, :d]).mT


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
