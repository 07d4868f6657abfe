"""The joint model: each variable's own model, with correlations between their leading scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hdfda import parallel
from hdfda.arrays import Frozen
from hdfda.components.joint.correlations import estimate_correlations
from hdfda.components.joint.groups import Conditioned, Group, find_groups
from hdfda.components.joint.moments import Moments
from hdfda.components.joint.signals import Signals
from hdfda.components.model import CurveModel, quadratic_forms
from hdfda.components.queries import samples_for
from hdfda.components.result import FPCA
from hdfda.data.sample import Sample
from hdfda.smoothing.binning import Binning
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
        What the other variables take off the conditional covariance of the d leading ones.
    """

    scores: np.ndarray
    reductions: np.ndarray

    def error(
        self, model: CurveModel, sample: Sample, subject: np.ndarray, times: np.ndarray
    ) -> np.ndarray:
        """Mean squared errors of the fitted values, for each `subject` position and time."""
        own = model.posterior(sample).covariance
        spread = _spread(own, self.reductions.shape[1])
        covariance = model.with_uncertainty(own) - spread @ self.reductions @ spread.mT
        basis = Binning.of(times, model.grid).interpolate(model.eigenfunctions).T
        return quadratic_forms(covariance, subject, basis)


def fit_model(pca: FPCA) -> tuple[tuple[Group, ...], tuple[Borrowed, ...], Moments]:
    """Estimate the correlations, and condition the fitted subjects' curves on one another.

    The moments are the expected covariance of all variables' stacked scores, given the data.
    """
    models, samples = [own.model for own in pca], samples_for(pca.fit, None)
    weights = curve_weights(pca.fit)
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
        borrowed, own, spread = _borrow(models[j], samples[j], added.get(j))
        gained = np.tensordot(
            shares[:, None, None] * spread @ borrowed.reductions, spread, ([0, 2], [0, 2])
        )
        return borrowed, np.tensordot(shares, own, 1) - gained

    borrowed, within = zip(*parallel.run(finish, range(len(models)), "Scoring"), strict=True)
    stacked = np.hstack(list(map(_plausible, borrowed, models, samples)))
    rows = (stacked - shares @ stacked) * np.sqrt(shares)[:, None]
    parts = [block_diagonal(within).tocoo(), *between]
    values, places = (
        np.concatenate([own.data for own in parts]),
        np.hstack([own.coords for own in parts]),
    )
    unseen = sparse.csr_array((values, tuple(places)), shape=parts[0].shape)
    return tuple(groups), borrowed, Moments(rows, unseen)


def borrow(
    models: Sequence[CurveModel], groups: Sequence[Group], samples: Sequence[Sample]
) -> list[Borrowed]:
    """Condition any subjects' `samples`, one a variable, under a fitted model."""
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


def _plausible(borrowed: Borrowed, model: CurveModel, sample: Sample) -> np.ndarray:
    """The scores, with those of curves that hold absurd values cut to the largest other's length.

    The variable's own model, and so its weight, was fitted without such values. Left as they are,
    one subject's would make a leading component.
    """
    if model.spike_limits is None:
        return borrowed.scores
    absurd = sample.subject[model.spike_limits.is_absurd(model.capped(sample).values)]
    lengths = np.linalg.norm(borrowed.scores, axis=1, keepdims=True)
    longest = np.delete(lengths, absurd).max(initial=np.sqrt(model.eigenvalues.sum()))
    return borrowed.scores * np.divide(
        longest, lengths, np.ones_like(lengths), where=lengths > longest
    )


def _by_variable(group: Group, added: Conditioned) -> dict[int, _Added]:
    return {j: (added.shifts[:, k], added.reductions[:, k]) for k, j in enumerate(group.positions)}


def _borrow(
    model: CurveModel, sample: Sample, added: _Added | None
) -> tuple[Borrowed, np.ndarray, np.ndarray]:
    """One variable's result; its conditional covariances by itself; and their `_spread`."""
    scores, own = model.posterior(sample)
    shifts, reductions = added or (np.zeros((len(own), 0)), np.zeros((len(own), 0, 0)))
    sizes = np.sqrt(model.eigenvalues[: shifts.shape[1]])
    d = len(sizes)
    spread = _spread(own, d)
    scores = scores + (spread @ (shifts[:, :d] * sizes)[..., None])[..., 0]
    return Borrowed(scores, reductions[:, :d, :d] * np.outer(sizes, sizes)), own, spread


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
