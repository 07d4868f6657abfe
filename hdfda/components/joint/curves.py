"""Subjects' curves under the joint model, as scores on each variable's own components."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from hdfda.components.decomposition import unknown_covariance
from hdfda.components.joint.moments import Moments
from hdfda.components.result import FPCA
from hdfda.joint.conditioning import Conditioner
from hdfda.joint.prediction import fitted_curves
from hdfda.joint.result import JointModel
from hdfda.model.cohort import Cohort
from hdfda.model.posterior import Fitted
from hdfda.smoothing.grid import trapezoid_weights
from hdfda.solvers.blocks import block_diagonal

_COUPLED = 6  # the leading scores of a variable whose errors may depend on other variables'
# They are most of the cost of joint components, and the same under any weights and selection.
_MOMENTS: WeakKeyDictionary[FPCA, tuple[list[np.ndarray], Moments]] = WeakKeyDictionary()


def own_scores(pca: FPCA, joint: JointModel, cohort: Cohort) -> list[np.ndarray]:
    """Each variable's (n, K) scores on all its components, given all the subjects' variables."""
    scores = [np.empty((len(cohort.terms), 0))] * len(pca)
    for j, _, own in _scored(pca, joint, cohort):
        scores[j] = own
    return scores


def expected_moments(pca: FPCA, joint: JointModel) -> tuple[list[np.ndarray], Moments]:
    """The fitted subjects' `own_scores`, and the expected covariance of all of them, stacked."""
    if pca not in _MOMENTS:
        _MOMENTS[pca] = _expected_moments(pca, joint)
    return _MOMENTS[pca]


def _expected_moments(pca: FPCA, joint: JointModel) -> tuple[list[np.ndarray], Moments]:
    cohort, quadrature = pca.scored().cohort, trapezoid_weights(pca.grid)
    assert cohort is not None
    shares = sum(cohort.weights(j) for j in range(len(pca)))
    shares = shares / np.sum(shares)
    scores, within = [np.empty((len(shares), 0))] * len(pca), [np.empty((0, 0))] * len(pca)
    leading = [np.empty((0, len(pca.grid)))] * len(pca)  # the first scores, of the latent curves
    for j, fitted, scores[j] in _scored(pca, joint, cohort, with_covariance=True):
        functions = pca.components[j].model.eigenfunctions * quadrature
        unknown = unknown_covariance(fitted, shares @ fitted.variances)
        within[j] = functions @ unknown @ functions.T
        leading[j] = functions[:_COUPLED] * (shares @ fitted.slopes)

    rest = block_diagonal(within).tocoo()
    starts, deviations = np.cumsum([0, *map(len, within)]), np.sqrt(abs(rest.diagonal()))
    entries = [(rest.data, *rest.coords)]
    for own in joint.neighbourhoods:
        served = own.members[: own.n_served]
        owner = np.repeat(np.arange(len(served)), [len(leading[j]) for j in served])
        places = np.concatenate([starts[j] + np.arange(len(leading[j])) for j in served])
        weights = np.vstack([leading[j] for j in served])
        between = Conditioner(own, cohort).conditional_correlation(pca.grid, owner, weights)
        between *= np.outer(deviations[places], deviations[places])
        rows, columns = np.nonzero(owner[:, None] != owner)
        entries.append((between[rows, columns], places[rows], places[columns]))
    values, *where = map(np.concatenate, zip(*entries, strict=True))
    stacked = np.hstack(scores)
    centred = (stacked - shares @ stacked) * np.sqrt(shares)[:, None]
    return scores, Moments(centred, sparse.csr_array((values, tuple(where)), rest.shape))


def _scored(
    pca: FPCA, joint: JointModel, cohort: Cohort, with_covariance: bool = False
) -> Iterator[tuple[int, Fitted, np.ndarray]]:
    for j, fitted in fitted_curves(joint.neighbourhoods, cohort, pca.grid, with_covariance):
        own = pca.components[j]
        assert own.link is not None
        effects = cohort.posterior(j).covariate_effects(pca.grid) if pca.has_formula else 0.0
        yield j, fitted, own.link.project(fitted.values - effects, own.model)
