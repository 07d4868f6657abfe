"""Fill in the measurements that a table lacks."""

from typing import Any

import numpy as np
import pandas as pd

from hdfda.arrays import check_size
from hdfda.data.curves import Curves
from hdfda.errors import check_type, whole
from hdfda.joint.fit import joint_model
from hdfda.joint.result import JointModel
from hdfda.model.fit import fit
from hdfda.model.result import Model


def impute(
    curves: Curves | Model | JointModel,
    at: pd.DataFrame | None = None,
    *,
    model: Model | JointModel | None = None,
    level: float = 0.95,
    draws: int = 0,
    seed: int = 0,
    covariates: pd.DataFrame | None = None,
    outside: str = "error",
) -> pd.DataFrame:
    """Predict measurements from all that is known of their subjects, under the joint model.

    Parameters
    ----------
    curves : Curves, Model or JointModel
        A model stands for its own curves, and saves fitting them again.
    at : DataFrame, optional
        With the columns subject, variable and time, and perhaps replicate. By default, each
        visit's missing tests. Times after a subject's last visit give forecasts.
    model : Model or JointModel, optional
        One that was fitted to other subjects. By default `curves` are fitted with the defaults.
    level : float
        The coverage of the intervals.
    draws : int
        The number of multiple imputations. Within one, a subject's values are drawn together.
    seed : int
        Of the draws.
    covariates, outside
        As for `Model.predict`.

    Returns
    -------
    DataFrame
        `at`, with the conditional mean as fitted; median, lower, upper and after_last_visit; and
        draw_1, draw_2 and so on.

    Examples
    --------
    >>> import hdfda
    >>> curves = hdfda.datasets.pbcseq().select(variables=["bili", "chol"])
    >>> filled = hdfda.impute(curves)
    >>> filled["variable"].unique().tolist(), len(filled)
    (['chol'], 821)
    """
    draws, seed = whole("draws", draws, 0), whole("seed", seed, 0)
    source: Any = curves if model is None else model
    if not isinstance(source, Model | JointModel) and model is None:
        check_type("curves", source, Curves, "hdfda.read, or give a model of them")
        source = fit(source)
    marginal = source.model if isinstance(source, JointModel) else source
    check_type("model", marginal, Model, "hdfda.fit or hdfda.joint_model")
    new: Any = None if model is None else curves
    if at is None:
        check_type("curves", new or marginal.curves, Curves, "hdfda.read")
        at = gaps(new or marginal.curves, marginal.variables[marginal.refusals() == ""])
        at = at if new is not None else at[at["time"].between(*marginal.domain)]
    cohort, query = marginal.query(at, new, "observation", level, covariates, outside, "data")
    check_size("The draws", (len(at), draws), "Ask for fewer.")
    joint = source if isinstance(source, JointModel) else joint_model(source)
    names = [f"draw_{k + 1}" for k in range(draws)]
    return query.answer(joint.predictor(cohort, query, draws, seed), names)


def gaps(curves: Curves, variables: pd.Index) -> pd.DataFrame:
    """A row for each of the `variables` that a visit lacks, by subject, time and variable."""
    curve = np.repeat(np.arange(len(curves.offsets) - 1), np.diff(curves.offsets))
    variable, subject = np.divmod(curve, len(curves.subjects))
    count = 1 if curves.replicates is None else len(curves.replicates)
    series = subject * count + (0 if curves.replicate is None else curves.replicate)
    visits, visit = np.unique(series + 1j * curves.times, return_inverse=True)
    check_size("The table of gaps", (len(visits), len(variables), 8), "Name some, with at=.")
    is_missing = np.ones((len(visits), len(variables) + 1), bool)
    is_missing[visit, variables.get_indexer(curves.variables)[variable]] = False
    visit, variable = np.nonzero(is_missing[:, :-1])
    subject, replicate = np.divmod(visits.real.astype(int)[visit], count)
    labels = {"subject": curves.subjects[subject], "variable": variables[variable]}
    table = pd.DataFrame(labels).assign(time=visits.imag[visit])
    if curves.replicates is not None:
        table["replicate"] = curves.replicates[replicate]
    return table
