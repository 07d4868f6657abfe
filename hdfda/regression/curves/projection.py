"""From all that was fitted to the coefficients that were asked for, with their errors."""

from typing import NamedTuple

import numpy as np

from hdfda.model.mean import BIAS
from hdfda.regression.curves.problem import Fit
from hdfda.regression.curves.terms import Term

SCORES = 4  # of a predictor, fitted beside its present or its past


class Coefficients(NamedTuple):
    """The functions of time that multiply d regressors in standard units, in the response's unit.

    Attributes
    ----------
    estimates : ndarray of shape (d, R)
    errors : ndarray of shape (d, n_errors, R)
        Independent ones, which add up to each function's.
    freedom : ndarray of shape (R,)
    unprojected : ndarray of shape (R,), or 0
        A variance that the predictors' scores explain, and these regressors do not.
    """

    estimates: np.ndarray
    errors: np.ndarray
    freedom: np.ndarray
    unprojected: np.ndarray | float = 0.0


def as_fitted(fit: Fit) -> list[Coefficients]:
    """Those of each term of the design, and then of each predictor, if each has one block."""
    count = len(fit.estimation.blocks) - len(fit.terms)
    return [_coefficients(fit, fit.estimation.contrasts(k)) for k in range(count)]


def on_present(fit: Fit) -> list[Coefficients]:
    """Add to each coefficient its part in the regression of the scores' terms at each time.

    That regression is on the true curves, so its moments are those of the conditional means plus
    what is unknown of the curves. Their sampling error is part of the errors, and the prior's bias
    counts as it does for a mean.
    """
    if not fit.terms:
        return as_fitted(fit)
    (own, added, scores), response = _parts(fit), fit.estimation.response
    values, sums = _regressors(fit, fit.terms), _regressors(fit, scores, False)
    count, n_terms = len(response.subjects), response.seen.terms.shape[1]
    gram, cross = values.mT @ values / count, values.mT @ sums / count
    starts = np.cumsum([0, *(len(x.functions) for x in scores)])
    for k, (term, whole) in enumerate(zip(fit.terms, scores, strict=True)):
        unknown, place = term.weights.T @ term.predictor.unknown, n_terms + k
        gram[:, place, place] += np.vecdot(unknown, term.weights.T)
        cross[:, place, starts[k] : starts[k + 1]] += (
            unknown @ (whole.functions * whole.weights[:, 0]).T
        )
    inverse = np.linalg.pinv(gram, 1e-10, hermitian=True)
    projected = inverse @ cross @ added.swapaxes(0, 1)

    estimate = fit.estimation.solution.estimate
    left = np.vecdot(sums, (added @ estimate).T[:, None])
    left -= np.vecdot(values, (projected @ estimate)[:, None])
    influence = (values * left[..., None] @ inverse / count).T
    contrasts = np.concatenate(own) + projected.swapaxes(0, 1)
    found = [_coefficients(fit, x[None]) for x in contrasts]
    for each, more in zip(found, influence, strict=True):
        each.errors[0, :count] += more - more.mean(axis=0)
        each.errors[0, count:] *= np.sqrt(BIAS)
    return [found[0]._replace(unprojected=left.var(axis=1)), *found[1:]]


def on_past(fit: Fit) -> list[Coefficients]:
    """Add the smooth coefficients of the past that best reproduce the scores' terms.

    They minimise the squares summed over subjects and averaged over time, plus each mode's square
    times one plus its squared frequency.
    """
    if not fit.terms:
        return as_fitted(fit)
    (own, added, scores), response = _parts(fit), fit.estimation.response
    values, sums = _regressors(fit, fit.terms), _regressors(fit, scores, False)
    modes = response.on_grid[:, : fit.estimation.blocks[-len(fit.terms) - 2].n_modes]
    shares = response.binning.totals(np.ones(len(response.sample))) / len(response.sample)
    size = values.shape[2] * modes.shape[1]
    gram = np.einsum("r,rab,rk,rl->akbl", shares, values.mT @ values, modes, modes, optimize=True)
    cross = np.einsum(
        "rk,rap->akp", modes * shares[:, None], values.mT @ sums @ added.swapaxes(0, 1)
    )
    across = [np.ones(response.seen.terms.shape[1]), *(x.spectra[-1] ** -0.5 for x in fit.terms)]
    penalty = np.add.outer(
        np.concatenate(across), response.modes.frequencies[: modes.shape[1]] ** 2
    )
    solved = np.linalg.solve(
        gram.reshape(size, size) + np.diag(penalty.ravel()), cross.reshape(size, -1)
    )
    projected = modes @ solved.reshape(cross.shape)

    estimate = fit.estimation.solution.estimate
    left = np.vecdot(sums, (added @ estimate).T[:, None])
    left -= np.vecdot(values, (projected @ estimate).T[:, None])
    parts = np.split(projected, np.cumsum([len(x) for x in own[:-1]]))
    found = [_coefficients(fit, x + y) for x, y in zip(own, parts, strict=True)]
    return [found[0]._replace(unprojected=left.var(axis=1)), *found[1:]]


def _parts(fit: Fit) -> tuple[list[np.ndarray], np.ndarray, list[Term]]:
    """The contrasts of the design's and the terms' own blocks; those of the scores; the scores."""
    estimation, n_terms = fit.estimation, fit.estimation.response.seen.terms.shape[1]
    firsts = range(n_terms, n_terms + 2 * len(fit.terms), 2)
    own = [estimation.contrasts(k) for k in (*range(n_terms), *firsts)]
    added = np.concatenate([estimation.contrasts(k + 1) for k in firsts])
    grid = estimation.response.grid
    return own, added, [Term.whole(x.predictor, grid).leading(SCORES) for x in fit.terms]


def _regressors(fit: Fit, terms: list[Term], with_design: bool = True) -> np.ndarray:
    """The design's columns and the sums of some `terms`, of shape (R, m, n_regressors)."""
    response = fit.estimation.response
    design = np.repeat(response.seen.terms.T[..., None], len(response.grid), axis=2)
    return np.concatenate([design] * with_design + [x.sums for x in terms])[:, response.subjects].T


def _coefficients(fit: Fit, contrasts: np.ndarray) -> Coefficients:
    """From their (d, R, P) `contrasts`."""
    solution, errors = fit.estimation.solution, fit.estimation.root @ contrasts.mT
    return Coefficients(contrasts @ solution.estimate, errors, solution.freedom(contrasts[0]))
