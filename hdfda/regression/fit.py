"""The entry points of regression and classification."""

from typing import Any

import numpy as np
import pandas as pd

from hdfda.components.result import FPCA
from hdfda.data.labels import listing
from hdfda.errors import DataError, HdfdaError, check_choice, check_type
from hdfda.regression.classes import class_scores, log_odds_map
from hdfda.regression.features import (
    candidate_limits,
    feature_scale,
    features,
    group_sizes,
)
from hdfda.regression.inputs import Covariates, called, distinct, known_responses
from hdfda.regression.result import Discriminant, Regression
from hdfda.regression.selection import Setting, fit_selected
from hdfda.solvers import blocks
from hdfda.solvers.regression import check_penalties

_LEAST_SUBJECTS = 6
_LEAST_IN_CLASS = 2


def regress(
    pca: FPCA,
    y: Any,
    covariates: Any = None,
    penalty: float | str = "cv",
    *,
    ridge: float = 0.0,
    use_absence: bool = True,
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
    use_absence : bool
        Whether a curve's being absent has an effect of its own, as when tests are ordered for
        the sicker patients. If not, an absent curve counts as the mean curve.

    Returns
    -------
    Regression
    """
    given = _checked(pca, penalty, ridge)
    y = known_responses(y, pca.subjects, "y")
    name = called(y, "y")
    if not pd.api.types.is_numeric_dtype(y):
        raise DataError(
            f"{name} must hold numbers, not {listing(y.unique(), 3)}. For classes, use "
            "discriminant (--classify)."
        )
    values = y.to_numpy(float)[:, None]
    if not np.isfinite(values).all():
        raise DataError(
            f"{name} is infinite for subject {listing(y.index[np.isinf(values[:, 0])])}."
        )
    if y.nunique() < 2:
        raise DataError(f"{name} does not vary between subjects, so there is nothing to predict.")
    centre, spread = values.mean(), values.std()
    fields, weights, held_out, _ = _fit(
        pca, y, (values - centre) / spread, covariates, given, use_absence, y
    )
    weights *= spread
    weights[-1] += centre
    return Regression(**fields, weights=weights, held_out_values=centre + spread * held_out)


def discriminant(
    pca: FPCA,
    labels: Any,
    covariates: Any = None,
    penalty: float | str = "cv",
    *,
    ridge: float = 0.0,
    use_absence: bool = True,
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
        name = called(labels, "labels")
        raise DataError(f"{name} must hold at least 2 classes, not only {listing(classes)}.")
    if (rare := np.bincount(codes) < _LEAST_IN_CLASS).any():
        raise DataError(
            f"The class {listing(classes[rare])} has only one subject, and needs "
            f"{_LEAST_IN_CLASS}. Merge it with another, or for a number use regress (--regress)."
        )
    fields, weights, held_out, fitted = _fit(
        pca, labels, class_scores(codes), covariates, given, use_absence, codes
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
    pca: FPCA,
    response: pd.Series,
    Y: np.ndarray,
    table: Any,
    given: Setting | None,
    use_absence: bool,
    strata: Any,
) -> tuple[dict[str, Any], np.ndarray, np.ndarray, np.ndarray]:
    """The result's fields, the weights in the data's units, and held-out and fitted `Y`."""
    subjects, n = response.index, len(response)
    covariates = Covariates.of(table, subjects)
    columns = covariates.columns(table, subjects)
    if n < (needed := _LEAST_SUBJECTS + columns.shape[1]):
        raise DataError(
            f"Only {n} subjects have a response. Cross-validation needs {needed}: "
            f"{_LEAST_SUBJECTS}, and one more for each covariate column."
        )
    free, to_columns = _standardised(columns, covariates.names)
    sizes, raw = group_sizes(pca), features(pca)[pca.subjects.get_indexer(subjects)]
    fold = np.argsort(np.argsort(np.asarray(strata), kind="stable")) % (10 if n < 200 else 5)
    fits = []
    for limits in candidate_limits(pca, raw)[: 1 if given else None]:
        capped = raw.clip(*limits)
        centred = (capped - capped.mean(axis=0)) * (np.ptp(capped, axis=0) > 0)
        scale = feature_scale(pca, centred, use_absence)
        found = fit_selected(X := centred * scale, free, Y, sizes, fold, given)
        fits.append((found, X, limits, capped.mean(axis=0), scale))
    found, X, limits, centre, scale = min(fits, key=lambda own: own[0].tried["error"].min())
    contributions = [
        np.linalg.norm(X[:, own] @ found.weights[own]) / np.sqrt(Y.size)
        for own in blocks.block_slices(sizes)
    ]
    fields = {
        "pca": pca,
        "response": response,
        "covariates": covariates,
        "limits": limits,
        "importance": np.array(contributions),
        "rule": "fixed" if given else "cv",
        **found.setting._asdict(),
        "tried": found.tried,
        "converged": found.converged,
    }
    slopes = found.weights[: len(scale)] * scale[:, None]
    weights = np.vstack([slopes, to_columns @ found.weights[len(scale) :]])
    weights[-1] -= centre @ slopes
    return fields, weights, found.held_out, np.hstack([X, free]) @ found.weights


def _standardised(columns: np.ndarray, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The covariates' columns and a constant, and what takes their weights to the data's units."""
    centre = columns.mean(axis=0)
    spread = np.where(np.ptp(columns, axis=0) > 0, columns.std(axis=0), np.inf)
    standard = (columns - centre) / spread
    repeated = abs(np.linalg.qr(standard).R.diagonal()) < 1e-7 * np.sqrt(len(columns))
    if repeated.any():
        raise DataError(
            f"The covariate {names[np.argmax(repeated)]!r} is constant, or a combination of the "
            "ones before it, so its effect cannot be told apart. Leave it out."
        )
    back = np.diag(np.append(1 / spread, 1))
    back[-1, :-1] = -centre / spread
    return np.column_stack([standard, np.ones(len(columns))]), back
