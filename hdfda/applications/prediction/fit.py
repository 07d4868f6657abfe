"""The entry points of regression and classification."""

from typing import Any

import numpy as np
import pandas as pd

from hdfda.applications.fpca.result import FPCA
from hdfda.applications.prediction.classes import class_scores, log_odds_map
from hdfda.applications.prediction.inputs import Covariates, distinct, known_responses
from hdfda.applications.prediction.result import Discriminant, Regression
from hdfda.applications.prediction.selection import Setting, fit_selected
from hdfda.data.labels import listing
from hdfda.errors import DataError, HdfdaError, check_choice, check_type
from hdfda.solvers import blocks
from hdfda.solvers.regression import check_penalties

_LEAST_SUBJECTS = 6
_LEAST_IN_CLASS = 2
_POWER = 0.25


def regress(
    pca: FPCA, y: Any, covariates: Any = None, penalty: float | str = "cv", ridge: float = 0.0
) -> Regression:
    """Regress a number on the curves, and select the variables that matter.

    Parameters
    ----------
    pca : FPCA
    y : Series
        Indexed by subject, in any order. A subject whose value is missing is left out.
    covariates : DataFrame, optional
        Indexed by subject; numbers or categories. They are always in the model.
    penalty : "cv" or float
        By default it is cross-validated, with the ridge and whether to relax the selected
        variables. A number does not depend on units: from 1 up, nothing is selected.
    ridge : float
        For a `penalty` that is a number.

    Returns
    -------
    Regression
    """
    given = _checked(pca, penalty, ridge)
    y = known_responses(y, pca.subjects, "y")
    if not pd.api.types.is_numeric_dtype(y):
        raise DataError(
            f"y must hold numbers, not {listing(y.unique(), 3)}. For classes, use discriminant."
        )
    values = y.to_numpy(float)[:, None]
    if not np.isfinite(values).all():
        raise DataError(f"y is infinite for subject {listing(y.index[np.isinf(values[:, 0])])}.")
    if y.nunique() < 2:
        raise DataError("y does not vary between subjects, so there is nothing to predict.")
    centre, spread = values.mean(), values.std()
    fields, weights, held_out, _ = _fit(pca, y, (values - centre) / spread, covariates, given, y)
    weights *= spread
    weights[-1] += centre
    return Regression(**fields, weights=weights, held_out_values=centre + spread * held_out)


def discriminant(
    pca: FPCA, labels: Any, covariates: Any = None, penalty: float | str = "cv", ridge: float = 0.0
) -> Discriminant:
    """Tell two or more classes apart by their curves, and select the variables that matter.

    This is linear discriminant analysis, solved as a regression on optimal scores of the classes.
    `labels` is a Series indexed by subject. The other arguments are those of `regress`.
    """
    given = _checked(pca, penalty, ridge)
    labels = known_responses(labels, pca.subjects, "labels")
    classes = distinct(labels).rename(labels.name)
    codes = classes.get_indexer(labels)
    if len(classes) < 2:
        raise DataError(f"labels must hold at least 2 classes, not only {listing(classes)}.")
    if (rare := np.bincount(codes) < _LEAST_IN_CLASS).any():
        raise DataError(
            f"The class {listing(classes[rare])} has only one subject, and needs "
            f"{_LEAST_IN_CLASS}. Merge it with another, or for a numeric response use regress."
        )
    fields, weights, held_out, fitted = _fit(
        pca, labels, class_scores(codes), covariates, given, codes
    )
    slopes, offsets = log_odds_map(fitted, held_out, codes)
    weights = weights @ slopes
    weights[-1] += offsets
    held_out = held_out @ slopes + offsets
    return Discriminant(**fields, weights=weights, held_out_values=held_out, classes=classes)


def _checked(pca: FPCA, penalty: Any, ridge: Any) -> Setting | None:
    check_type("pca", pca, FPCA, "hdfda.fpca(fit)")
    if not any(own.n_components for own in pca):
        raise DataError("No variable has a component to predict from; see pca.summary().")
    if not isinstance(penalty, str):
        check_penalties(penalty, ridge)
        return Setting(float(penalty), 1.0, float(ridge))
    check_choice("penalty", penalty, ("cv", "auto"))
    if ridge:
        raise HdfdaError("Cross-validation chooses the ridge. To set it, give the penalty too.")
    return None


def _fit(
    pca: FPCA, response: pd.Series, Y: np.ndarray, table: Any, given: Setting | None, strata: Any
) -> tuple[dict[str, Any], np.ndarray, np.ndarray, np.ndarray]:
    """The result's fields, the weights in the data's units, and held-out and fitted `Y`."""
    subjects, n = response.index, len(response)
    covariates = Covariates.of(table, subjects)
    columns = covariates.columns(table, subjects)
    if n < (needed := _LEAST_SUBJECTS + columns.shape[1]):
        raise DataError(
            f"{n} subjects have a response, but cross-validation with {columns.shape[1]} covariate "
            f"columns needs {needed}."
        )
    sizes = np.array([own.n_components for own in pca])
    raw = np.hstack([pca.scores.loc[subjects].to_numpy(), columns])
    centre, m = raw.mean(axis=0), sizes.sum()
    centred = (raw - centre) * (np.ptp(raw, axis=0) > 0)
    scale = np.append(
        _score_scale(pca, centred[:, :m], sizes), _inverse(centred[:, m:].std(axis=0))
    )
    X, free = centred[:, :m] * scale[:m], np.column_stack([centred[:, m:] * scale[m:], np.ones(n)])
    _check_independent(free[:, :-1], covariates.names)

    fold = np.argsort(np.argsort(np.asarray(strata), kind="stable")) % (10 if n < 200 else 5)
    found = fit_selected(X, free, Y, sizes, fold, given)
    contributions = [
        np.linalg.norm(X[:, own] @ found.weights[own]) / np.sqrt(Y.size)
        for own in blocks.block_slices(sizes)
    ]
    fields = {
        "pca": pca,
        "response": response,
        "covariates": covariates,
        "importance": np.array(contributions),
        "rule": "fixed" if given else "cv",
        **found.setting._asdict(),
        "tried": found.tried,
        "converged": found.converged,
    }
    slopes = found.weights[:-1] * scale[:, None]
    weights = np.vstack([slopes, found.weights[-1] - centre @ slopes])
    return fields, weights, found.held_out, np.hstack([X, free]) @ found.weights


def _score_scale(pca: FPCA, centred: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Factors that give each variable's scores a total variance of 1.

    A variable is then as likely as any other to be selected by chance. Within one, the scaling is
    half way between none, under which only the first component would count, and equal variances,
    under which the noisy last ones would count as much as it.
    """
    scale, owners = (
        np.concatenate([own.eigenvalues for own in pca]) ** -_POWER,
        blocks.owners(sizes),
    )
    totals = np.bincount(owners, np.mean((centred * scale) ** 2, axis=0), len(sizes))
    return scale * _inverse(np.sqrt(totals))[owners]


def _inverse(values: np.ndarray) -> np.ndarray:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)


def _check_independent(columns: np.ndarray, names: list[str]) -> None:
    new = abs(np.linalg.qr(columns).R.diagonal()) / np.sqrt(len(columns))
    if (new < 1e-7).any():
        raise DataError(
            f"The covariate {names[np.argmax(new < 1e-7)]!r} is constant, or a combination of the "
            "ones before it, so its effect cannot be told apart. Leave it out."
        )
