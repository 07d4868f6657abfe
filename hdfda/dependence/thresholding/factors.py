"""Find the common factors, and take them out of every observation.

Subtracting the common covariance from the smoothed surfaces would leave in them all the sampling
noise that the factors cause. Subtracting each subject's common curves first removes that too.
"""

import numbers
from typing import Any

import numpy as np
from scipy import linalg

from hdfda.arrays import check_size
from hdfda.components.linear import CurveModel, eigenpairs
from hdfda.dependence.thresholding.bilinear import Bilinear, CurveTable, fit_bilinear
from hdfda.dependence.thresholding.common import FUNCTIONAL, KINDS, SCALAR, CommonComponent
from hdfda.dependence.thresholding.spectra import MOST_AUTOMATIC, choose_model
from hdfda.errors import DataError, HdfdaError, check_choice
from hdfda.smoothing.binning import Binning
from hdfda.smoothing.source import SurfaceSource

_MOST_FUNCTIONS = 20
_LEAST_EIGENVALUE = 1e-4  # of a basis function, as a share of the first


def check_factors(n_factors: Any, kind: str, source: SurfaceSource) -> None:
    """Refuse a kind of factor that is unknown, or a number that the data cannot carry."""
    check_choice("factors", kind, ("auto", *KINDS))
    if isinstance(n_factors, str) and n_factors == "auto":
        return
    if isinstance(n_factors, bool) or not isinstance(n_factors, numbers.Integral) or n_factors < 0:
        raise HdfdaError(f"n_factors must be 0, a whole number or 'auto', not {n_factors!r}.")
    if int(n_factors) > (most := max(_capacity(source) - 1, 0)):
        raise HdfdaError(
            f"n_factors={n_factors} is too many: {source.varying.sum()} varying variables of "
            f"{source.weights.any(axis=0).sum()} subjects leave room for at most {most}. Use "
            "fewer, or 'auto'."
        )


def remove_factors(
    source: SurfaceSource, n_factors: int | str, kind: str
) -> tuple[CommonComponent | None, SurfaceSource]:
    """The common component, and the surfaces of the rest; None and `source` if there is none."""
    if n_factors == 0 or _capacity(source) < 2:
        return None, source
    # Variables are standardised, so that their units cannot decide what is common.
    active = np.flatnonzero(source.varying)
    scales = source.scales[active]
    pooled = np.mean(source.marginals[active] / scales[:, None, None] ** 2, axis=0)
    variances, basis = eigenpairs(pooled, source.grid)
    size = min(int(np.sum(variances > _LEAST_EIGENVALUE * variances[:1])), _MOST_FUNCTIONS)
    if not size:
        raise DataError(
            "Cannot look for factors: no variable has a covariance over time to build them from. "
            "Use n_factors=0."
        )
    variances, basis = variances[:size], basis[:size]
    table = _summarise(source, active, variances, basis)

    start, count = choose_model(table, variances, n_factors, kind, _capacity(source) // 2)
    if not count:
        return None, source
    if start.kind == FUNCTIONAL:
        table = table._replace(grams=table.grams.swapaxes(0, 1), loads=table.loads.swapaxes(0, 1))
    check_size("The factor model", (4, len(table.loads), (count * size) ** 2), "Use fewer factors.")
    fit = fit_bilinear(table, start.vectors[:, :count] * np.sqrt(len(start.vectors)), variances)
    factors, loadings, roots = _identified(fit, start.kind, basis, np.ptp(source.grid))
    loadings, roots = (_in_units(x, active, scales, len(source.status)) for x in (loadings, roots))

    remainder = _without(source, factors, loadings, start.kind)
    explained = 1 - (remainder.scales / source.scales) ** 2
    labels = source.residuals.subjects, source.residuals.variables
    spectrum = start.spectrum[: max(count, MOST_AUTOMATIC) + 1]
    common = CommonComponent(
        *labels, source.grid, start.kind, factors, loadings, roots, explained, spectrum
    )
    return common, remainder


def _capacity(source: SurfaceSource) -> int:
    """The rank of centred data with these subjects and variables."""
    return int(min(source.varying.sum(), source.weights.any(axis=0).sum() - 1))


def _summarise(
    source: SurfaceSource,
    active: np.ndarray,
    variances: np.ndarray,
    basis: np.ndarray,
) -> CurveTable:
    """The standardised curves, with a row a variable."""
    shape = len(active), source.weights.shape[1], len(basis), len(basis)
    check_size("The factor model", shape, "Use fewer subjects or variables.")
    model = CurveModel(source.grid, np.zeros_like(source.grid), variances, basis, 1.0)
    grams, loads, count = np.empty(shape), np.empty(shape[:3]), 0.0
    for row, j in enumerate(active.tolist()):
        sample, weights = source.residuals.sample(j), source.weights[j]
        evidence = model.evidence(sample.with_values(sample.values / source.scales[j]))
        grams[row] = weights[:, None, None] * evidence.precision
        loads[row] = weights[:, None] * evidence.information
        count += weights @ sample.counts
    return CurveTable(grams, loads, count)


def _identified(
    fit: Bilinear, kind: str, basis: np.ndarray, span: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Factors, loadings and roots, turned so that both of the first two are orthogonal."""
    functions = fit.functions @ basis
    if kind == SCALAR:
        factors, loadings, moments = fit.numbers, functions, fit.number_moments
    else:
        factors, loadings = functions, fit.numbers
        moments = np.einsum("adbd->ab", fit.function_moments) / span
    # A factor that the data do not support fades, so its variance must not be divided by.
    values, vectors = linalg.eigh(moments)
    values = np.sqrt(np.maximum(values, 1e-14 * values[-1]))
    flat = (vectors * values).T @ loadings.swapaxes(0, 1).reshape(len(values), -1)
    turn = np.linalg.svd(flat, full_matrices=False)[0]
    turn *= np.where((turn.T @ flat).sum(axis=1) < 0, -1, 1)

    if kind == FUNCTIONAL:
        r, d = fit.functions.shape[1:]
        variances, directions = linalg.eigh(fit.function_moments.reshape(r * d, r * d))
        modes = (directions * np.sqrt(np.maximum(variances, 0))).T.reshape(-1, r, d) @ basis
        roots = np.tensordot(loadings, modes, (1, 1))
    factors = np.einsum("il...,lm->im...", factors, vectors / values @ turn)
    loadings = np.einsum("jl...,lm->jm...", loadings, vectors * values @ turn)
    return factors, loadings, loadings if kind == SCALAR else roots


def _without(
    source: SurfaceSource, factors: np.ndarray, loadings: np.ndarray, kind: str
) -> SurfaceSource:
    """The surfaces of the residuals less each subject's common curves."""
    rest = []
    for j, loading in enumerate(loadings):
        sample = source.residuals.sample(j)
        curves = factors @ loading if kind == SCALAR else loading @ factors
        rest.append(
            sample.values - Binning.of(sample.times, source.grid).along(curves, sample.subject)
        )
    return source.with_residuals(np.concatenate(rest))


def _in_units(values: np.ndarray, active: np.ndarray, scales: np.ndarray, p: int) -> np.ndarray:
    """Undo the standardising along the first axis, and give the other variables zeros."""
    every = np.zeros((p, *values.shape[1:]))
    every[active] = (values.T * scales).T
    return every
