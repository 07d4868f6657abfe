"""The entry points for regressing one curve on others.

A response may depend on more of a predictor's curve than a regression is asked about: two subjects
may differ by another slope than one subject does over time. Generalised least squares would mix the
two. So the predictor's leading scores are fitted too, and what they add is then projected on the
terms that were asked for.
"""

import numbers
from collections.abc import Hashable
from typing import Any

import numpy as np

from hdfda.errors import HdfdaError, check_flag
from hdfda.model.result import Model
from hdfda.regression.curves.estimation import NUISANCE_MODES, Block
from hdfda.regression.curves.functions import RANK, Functions, condensed
from hdfda.regression.curves.problem import Fit, Form, Problem
from hdfda.regression.curves.projection import SCORES, Coefficients, as_fitted, on_past, on_present
from hdfda.regression.curves.response import Response
from hdfda.regression.curves.result import Concurrent, CurveRegression, doubt_of
from hdfda.regression.curves.selection import Tests
from hdfda.regression.curves.terms import Term
from hdfda.results.labels import Labels

_CONCURRENT_MODES, _SURFACE_MODES = 20, 10


def concurrent(
    model: Model,
    response: Hashable,
    predictors: Labels | None = None,
    lag: float = 0,
    *,
    select: bool | str = "auto",
) -> Concurrent:
    """Regress one curve on others at the same time: ``Y(t) = a(t) + sum b_k(t) X_k(t - lag)``.

    The coefficients are those of the true curves, on the data's scale. They allow for the
    predictors' noise, and for errors that the tests of one visit share.

    Parameters
    ----------
    model : Model
        The terms of its formula are covariates, each with a coefficient function of its own.
    response : label
    predictors : labels, optional
        By default all the other variables that were measured with the response.
    lag : float
        How long before the response the predictors are taken, in the data's unit of time.
    select : bool or "auto"
        Whether to keep only the predictors that matter. "auto" does so among more than 8.

    Returns
    -------
    Concurrent

    Examples
    --------
    >>> import hdfda
    >>> curves = hdfda.datasets.pbcseq().select(variables=["albumin", "bili"]).log("bili")
    >>> table = hdfda.concurrent(hdfda.fit(curves), "albumin", "bili").coefficient_table()
    >>> bool(table.query("time < 3650")["upper"].max() < 0)
    True
    """
    if isinstance(lag, bool) or not isinstance(lag, numbers.Real) or not np.isfinite(float(lag)):
        raise HdfdaError(f"lag must be a number, in the data's unit of time; not {lag!r}.")

    def blocks(rows: Response, term: Term) -> list[Block]:
        own = Block(term.at_rows(rows), term.spectra, _CONCURRENT_MODES, 2)
        return [own, _scores_block(rows, term)]

    shift = f"The lag is {lag:g}. " if lag else ""
    remedy = f"{shift}Choose a lag that brings them together, or use regress_curve."
    form = Form(lambda x, grid: Term.at_lag(x, grid, lag), lambda x: x + lag, blocks, True, remedy)
    fit, found = (problem := Problem.of(model, response, predictors, form)).solved(select)
    coefficients, size = on_present(fit), len(fit.estimation.response.grid)

    # One that was not selected is zero, and errs by what its coefficient might have been.
    estimates, roots = np.zeros((len(found.sizes), size)), np.zeros((len(found.sizes), RANK, size))
    roots[:, 0] = found.sizes[:, None]
    freedom = np.full(estimates.shape, len(fit.estimation.response.subjects) - 1.0)
    for k, term, own in zip(
        fit.kept, fit.terms, coefficients[len(coefficients) - len(fit.kept) :], strict=True
    ):
        unit = term.predictor.unit
        estimates[k], roots[k] = own.estimates[0] / unit, condensed(own.errors[0]) / unit
        freedom[k] = own.freedom
    shared = _shared_fields(problem, fit, found, coefficients)
    return Concurrent(**shared, coefficients=Functions(estimates, roots, freedom), lag=float(lag))


def regress_curve(
    model: Model,
    response: Hashable,
    predictors: Labels | None = None,
    past_only: bool = False,
    *,
    select: bool | str = "auto",
) -> CurveRegression:
    """Regress a curve on whole other curves: ``Y(t) = a(t) + sum integral b_k(s, t) X_k(s) ds``.

    Parameters
    ----------
    model, response, predictors, select
        As for `concurrent`. The predictors need not be measured at the response's times.
    past_only : bool
        Whether the integrals end at t. A prediction for a time then uses no later observation.

    Returns
    -------
    CurveRegression

    References
    ----------
    Yao, Müller and Wang (2005). Functional linear regression analysis for longitudinal data. Annals
    of Statistics, 33, 2873-2903.

    Examples
    --------
    >>> import hdfda
    >>> curves = hdfda.datasets.pbcseq().select(variables=["albumin", "bili"]).log("bili")
    >>> found = hdfda.regress_curve(hdfda.fit(curves), "albumin", "bili", past_only=True)
    >>> found.selected.tolist()
    ['bili']
    """
    check_flag("past_only", past_only)

    def blocks(rows: Response, term: Term) -> list[Block]:
        own = Block(term.at_rows(rows), term.spectra, _SURFACE_MODES)
        return [own, _scores_block(rows, term)] if past_only else [own]

    def reach(ends: np.ndarray) -> np.ndarray:
        return ends + np.array([0 if past_only else -np.inf, np.inf])

    remedy = "The predictor must start before the response ends, unless past_only is off."
    form = Form(Term.past if past_only else Term.whole, reach, blocks, False, remedy)
    fit, found = (problem := Problem.of(model, response, predictors, form)).solved(select)
    coefficients = on_past(fit) if past_only else as_fitted(fit)

    rows = len(fit.kept) * len(fit.sources), len(fit.estimation.response.grid)
    surfaces = np.zeros((3, len(fit.kept), len(fit.sources), rows[1]))
    for k, term in enumerate(fit.terms):
        own, predictor = coefficients[k - len(fit.kept)], term.predictor
        # A surface is a density in s, so the weights of the quadrature are taken out again.
        density = _density(term, fit.estimation.response.grid, past_only) / predictor.unit
        covariances = np.einsum("air,bir->rab", own.errors, own.errors)
        variances = np.einsum("as,rab,bs->sr", term.functions, covariances, term.functions)
        surfaces[0, k] = term.functions.T @ own.estimates * density
        surfaces[1, k], surfaces[2, k] = np.sqrt(variances.clip(0)) * density, own.freedom
    estimates, errors, freedom = surfaces.reshape(3, *rows)
    return CurveRegression(
        **_shared_fields(problem, fit, found, coefficients),
        coefficients=Functions(estimates, errors[:, None], freedom),
        past_only=bool(past_only),
    )


def _density(term: Term, grid: np.ndarray, past_only: bool) -> np.ndarray:
    """The (S, R) weight of a unit of time s in a term's sums at t."""
    times, ends = term.predictor.grid[:, None], term.predictor.ends
    if not past_only:
        return np.broadcast_to(term.predictor.weights[:, None] > 0, term.weights.shape) * 1.0
    lengths, slack = grid.clip(*ends) - ends[0], 1e-9 * np.ptp(ends)
    is_past = (term.predictor.weights[:, None] > 0) & (times <= grid + slack) & (lengths > slack)
    return is_past / np.maximum(lengths, slack)


def _scores_block(response: Response, term: Term) -> Block:
    scores = Term.whole(term.predictor, response.grid).leading(SCORES)
    return Block(scores.at_rows(response), scores.spectra[:1], NUISANCE_MODES, 0, True)


def _shared_fields(
    problem: Problem, fit: Fit, found: Tests, coefficients: list[Coefficients]
) -> dict[str, Any]:
    """What both results hold, from the `coefficients` of the design's terms and the predictors'."""
    model, response, count = problem.model, fit.estimation.response, len(fit.kept)
    subjects, n_terms, size = response.subjects, len(coefficients) - count, len(response.grid)
    weights = np.reshape(
        [
            own.curve_weights(x.estimates)
            for own, x in zip(fit.terms, coefficients[n_terms:], strict=True)
        ],
        (count, len(fit.sources), size),
    )
    predictors = [own.predictor for own in fit.terms]
    centres = np.reshape([own.centre for own in predictors], weights.shape[:2])
    design = np.array([own.estimates[0] for own in coefficients[:n_terms]])
    design[0] += response.centre - np.tensordot(centres, weights, 2)
    roots = np.array([condensed(own.errors[0]) for own in coefficients[:n_terms]])
    freedom = np.array([own.freedom for own in coefficients[:n_terms]])

    # Each subject's regressors at each time, of shape (n_regressors, m, R)
    terms = np.repeat(response.seen.terms.T[:, subjects, None], size, axis=2)
    regressors = np.concatenate([terms, *(own.sums[:, subjects] for own in fit.terms)])
    parts = regressors * np.concatenate([own.estimates for own in coefficients])[:, None]
    errors = np.concatenate([own.errors for own in coefficients]).T
    doubt = np.sum((errors.mT @ errors) * (regressors.T.mT @ regressors.T), axis=(1, 2))
    unexplained = response.curve_variances(fit.estimation.sizes) + doubt / len(subjects)
    unexplained += sum(own.unprojected for own in coefficients)
    usual = doubt_of(
        np.reshape(
            [x.variances[subjects] for x in predictors], (count, len(subjects), len(fit.sources))
        ),
        weights,
    )
    unseen = doubt_of(
        np.reshape([x.spread**2 for x in predictors], (count, 1, len(fit.sources))), weights
    )
    explained = parts[n_terms:].sum(axis=0).var(axis=0)
    return {
        "model": model,
        "response": model.variables[problem.response],
        "predictors": model.variables[problem.predictors],
        "p_values": found.p_values,
        "kept": fit.kept,
        "neighbourhood": fit.neighbourhood,
        "sources": fit.sources,
        "grid": response.grid,
        "weights": weights,
        "design": Functions(design, roots, freedom),
        "variances": np.array(
            [explained, unexplained, usual.mean(axis=0), unseen[0], response.noise_variances]
        ),
        "n_used": len(subjects),
    }
