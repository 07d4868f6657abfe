"""The entry points of regression and classification."""

import numpy as np
import pandas as pd

from hdfda.components.fit import fpca
from hdfda.components.joint.result import ModelledJointFPCA
from hdfda.components.result import FPCA
from hdfda.data.curves import Curves
from hdfda.errors import DataError, check_type
from hdfda.joint.result import JointModel
from hdfda.model.fit import fit
from hdfda.model.result import Model
from hdfda.regression.estimation import Outcome, estimate
from hdfda.regression.inputs import (
    BySubject,
    CovariatesLike,
    called,
    covariate_table,
    distinct,
    known_responses,
    units_of,
)
from hdfda.regression.linear import with_measures
from hdfda.regression.result import Discriminant, Regression
from hdfda.regression.selection import WEAK_PRIOR, given_setting
from hdfda.results.labels import listing
from hdfda.solvers.losses import Multinomial, Squares

Source = FPCA | Curves | Model | JointModel | ModelledJointFPCA

_LEAST_IN_CLASS = 2
_MOST_RANGE = 1e140


def regress(
    pca: Source,
    y: BySubject,
    covariates: CovariatesLike | None = None,
    penalty: float | str = "cv",
    *,
    ridge: float = 0.0,
    use_absence: bool = True,
    nonlinear: bool = True,
    groups: BySubject | None = None,
) -> Regression:
    """Regress a number on the curves, and select the variables that matter.

    Parameters
    ----------
    pca : FPCA, Curves, Model, JointModel or JointFPCA
        With the last two, each variable's scores rest on all the subject's variables.
    y : Series
        Indexed by subject, in any order. A subject whose value is missing is left out.
    covariates : DataFrame or list of names, optional
        Indexed by subject, or columns of the curves' own covariates; numbers or categories. They
        are always in the model.
    penalty : "cv" or float
        By default it is cross-validated, with the ridge and whether to relax the selected
        variables. A number gives a linear model, and does not depend on units: from 1 up, nothing
        is selected.
    ridge : float
        For a `penalty` that is a number.
    use_absence : bool
        Whether a curve's being absent, or measured often, may have an effect of its own, as when
        tests are ordered for the sicker patients. If not, an absent curve counts as the mean curve.
    nonlinear : bool
        Whether cross-validation may add nonlinear terms of the curves.
    groups : Series, optional
        Indexed by subject. Subjects with one label, such as the trials of a person, stay in one
        fold and count as one.

    Returns
    -------
    Regression

    References
    ----------
    Yuan and Lin (2006). Model selection and estimation in regression with grouped variables.
    Journal of the Royal Statistical Society B, 68, 49-67.

    Examples
    --------
    >>> import hdfda
    >>> dead = hdfda.datasets.subjects("pbcseq").query("status == 2")
    >>> first_year = hdfda.datasets.pbcseq().select(dead.index, ["bili"], times=(0, 365))
    >>> hdfda.regress(first_year.log(), dead["futime"]).selected.tolist()
    ['bili']
    """
    given = given_setting(penalty, ridge)
    y = known_responses(y, _subjects(pca), "y")
    name = called(y, "y")
    if not pd.api.types.is_numeric_dtype(y) or y.dtype.kind == "c":
        raise DataError(
            f"{name} must hold numbers, not {listing(y.unique(), 3)}. For classes, use "
            "hdfda.discriminant."
        )
    values = y.to_numpy(float)
    if not np.isfinite(values).all():
        raise DataError(f"{name} is infinite for subject {listing(y.index[np.isinf(values)])}.")
    if y.nunique() < 2:
        raise DataError(f"{name} does not vary between subjects, so there is nothing to predict.")
    if not 1 / _MOST_RANGE < np.ptp(values) < _MOST_RANGE:
        raise DataError(
            f"{name} has a range of {np.ptp(values):.3g}, whose square is beyond the computer's "
            "numbers. Give it in another unit."
        )
    centre, spread = values.mean(), values.std()
    loss, unit = Squares((values - centre) / spread), units_of(groups, y.index)
    outcome = Outcome(y, loss, values, unit, np.array([[spread]]), centre, 0.0)
    pca, joint = _components(pca)
    table = covariate_table(covariates, pca.curves)
    fields, outer = estimate(pca, joint, outcome, table, given, use_absence, nonlinear)
    fields["tried"]["error"] *= 2  # the loss is half the squared error
    fields["importance"] /= spread
    fields["recording"] /= spread
    return with_measures(Regression(**fields), outer)


def discriminant(
    pca: Source,
    labels: BySubject,
    covariates: CovariatesLike | None = None,
    penalty: float | str = "cv",
    *,
    ridge: float = 0.0,
    use_absence: bool = True,
    nonlinear: bool = True,
    groups: BySubject | None = None,
) -> Discriminant:
    """Tell two or more classes apart by their curves, and select the variables that matter.

    This is a logistic regression, multinomial for more than two classes, with a group lasso.

    Parameters
    ----------
    pca : FPCA, Curves, Model, JointModel or JointFPCA
        As for `regress`.
    labels : Series
        Each subject's class, indexed by subject. A subject whose class is missing is left out.
    covariates, penalty, ridge, use_absence, nonlinear, groups
        As for `regress`.

    Returns
    -------
    Discriminant

    References
    ----------
    Yuan and Lin (2006). Model selection and estimation in regression with grouped variables.
    Journal of the Royal Statistical Society B, 68, 49-67.

    Examples
    --------
    >>> import hdfda
    >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
    >>> people = hdfda.datasets.subjects("pbcseq")
    >>> model = hdfda.discriminant(curves, people["status"] == 2)
    >>> model.selected.tolist()
    ['bili']
    """
    given = given_setting(penalty, ridge)
    labels = known_responses(labels, _subjects(pca), "labels")
    classes = distinct(labels).rename(labels.name)
    codes = classes.get_indexer(labels)
    if len(classes) < 2:
        name = called(labels, "labels")
        raise DataError(f"{name} must hold at least 2 classes, not only {listing(classes)}.")
    if (rare := np.bincount(codes) < _LEAST_IN_CLASS).any():
        raise DataError(
            f"The class {listing(classes[rare])} has only one subject, and needs "
            f"{_LEAST_IN_CLASS}. Merge it with another, or for a number use hdfda.regress."
        )
    loss, unit = Multinomial(codes), units_of(groups, labels.index)
    to_log_odds = loss.contrasts[1:] - loss.contrasts[0]
    outcome = Outcome(labels, loss, codes, unit, to_log_odds, 0.0, 0.0 if given else WEAK_PRIOR)
    pca, joint = _components(pca)
    table = covariate_table(covariates, pca.curves)
    fields, outer = estimate(pca, joint, outcome, table, given, use_absence, nonlinear)
    return with_measures(Discriminant(**fields, classes=classes), outer)


def _subjects(source: Source) -> pd.Index:
    if not isinstance(source, Source):
        check_type("pca", source, FPCA, "hdfda.fpca(fit), or give curves or a model")
    return source.subjects


def _components(source: Source) -> tuple[FPCA, JointModel | None]:
    """Each variable's components, and the joint model if scores are to rest on it."""
    joint = None
    if isinstance(source, ModelledJointFPCA):
        pca, joint = source.componentwise, source.joint
    elif isinstance(source, JointModel):
        pca, joint = fpca(source.model), source
    elif isinstance(source, FPCA):
        pca = source
    else:
        pca = fpca(source if isinstance(source, Model) else fit(source))
    if not any(own.n_components for own in pca):
        raise DataError("No variable has a component to predict from; see pca.summary().")
    return pca, joint
