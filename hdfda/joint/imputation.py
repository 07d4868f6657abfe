"""Fill in the measurements that a table lacks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hdfda.arrays import check_size
from hdfda.data.curves import Curves
from hdfda.errors import HdfdaError, check_type, whole
from hdfda.io.files import read, sheet_of
from hdfda.io.filling import Sheet
from hdfda.io.tables import Source
from hdfda.joint.fit import joint_model
from hdfda.joint.prediction import predictor
from hdfda.joint.result import JointModel
from hdfda.model.fit import fit
from hdfda.model.queries import is_inside
from hdfda.model.result import Model
from hdfda.results.labels import natural_order

_NUMBERS_A_GAP = 32  # in the answer, and on the way to it


def impute(
    curves: Curves | Model | JointModel | Source,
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
    curves : Curves, Model, JointModel, or a table or path that `hdfda.read` takes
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
        draw_1, draw_2 and so on. For a table, the same table with medians in its gaps, their marks
        and their intervals; or with `draws`, a copy for each, numbered in the column imputation.

    Examples
    --------
    >>> import hdfda
    >>> curves = hdfda.datasets.pbcseq().select(variables=["bili", "chol"])
    >>> filled = hdfda.impute(curves)
    >>> filled["variable"].unique().tolist(), len(filled)
    (['chol'], 821)
    """
    options: Any = {"level": level, "covariates": covariates, "outside": outside}
    options |= {"draws": whole("draws", draws, 0), "seed": whole("seed", seed, 0)}
    if model is not None:
        check_type("model", _marginal(model), Model, "hdfda.fit or hdfda.joint_model")
    if isinstance(curves, Model | JointModel):
        if model is not None:
            raise HdfdaError("With model=, the first argument is the curves whose gaps to fill.")
        return _predictions(curves, None, at, **options)
    if isinstance(curves, Curves):
        return _predictions(model or fit(curves), curves if model else None, at, **options)
    if at is not None:
        raise HdfdaError("A table is filled in at its own gaps. With at=, give hdfda.read(table).")
    source = model or fit(read(curves))
    sheet = sheet_of(curves, _marginal(source).curves)
    return stacked(filled_tables(sheet, source, model is not None, **options)[1], draws)


def filled_tables(
    sheet: Sheet,
    model: Model | JointModel,
    is_new: bool,
    times: Sequence[float] = (),
    with_means: bool = False,
    **options: Any,
) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
    """The gaps of a `sheet` with their predictions, and the table filled in, once for each draw.

    It `is_new` if the `model` was fitted to other data. Each subject gains a visit at those of the
    `times` that follow its last.
    """
    marginal, visits = _marginal(model), sheet.visits
    last = visits.groupby([name for name in visits if name != "time"], as_index=False).max()
    later = [last[last["time"] < time].assign(time=time) for time in times]
    # A row with a stray or an unreached time stays as it is, since it was not asked for.
    visits = pd.concat([visits[is_inside(visits["time"].to_numpy(), *marginal.domain)], *later])
    gaps = _predictions(model, sheet.curves if is_new else None, None, visits, **options)
    columns = list(gaps.filter(like="draw_")) or ["fitted" if with_means else "median"]
    return gaps, [sheet.filled(gaps, gaps[name]) for name in columns]


def stacked(tables: list[pd.DataFrame], draws: int) -> pd.DataFrame:
    """The one table; or those of the `draws`, one under another, numbered from 1."""
    if not draws:
        return tables[0]
    table = pd.concat(tables, keys=range(1, draws + 1), names=["imputation", "row"])
    return table.droplevel("row").reset_index(allow_duplicates=True)


def _marginal(model: Model | JointModel) -> Model:
    return model.model if isinstance(model, JointModel) else model


def _predictions(
    model: Model | JointModel,
    new: Curves | None,
    at: pd.DataFrame | None,
    visits: pd.DataFrame | None = None,
    *,
    level: float,
    draws: int,
    seed: int,
    outside: str,
    covariates: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """At the rows of `at`; or else at the gaps of some `visits`, by default the observed ones."""
    marginal = _marginal(model)
    if at is None:
        seen = (marginal.curves if new is None else new).to_long()
        if visits is None:
            visits = seen[is_inside(seen["time"].to_numpy(), *marginal.domain) | (new is not None)]
        at = _gaps(seen, visits, marginal.variables[marginal.refusals() == ""])
    cohort, query = marginal.query(at, new, "observation", level, covariates, outside, "data")
    check_size("The draws", (len(at), draws), "Ask for fewer.")
    joint = model if isinstance(model, JointModel) else joint_model(model)
    names = [f"draw_{k + 1}" for k in range(draws)]
    return query.answer(
        predictor(joint.neighbourhoods, marginal, cohort, query, draws, seed), names
    )


def _gaps(seen: pd.DataFrame, visits: pd.DataFrame, variables: pd.Index) -> pd.DataFrame:
    """A row for each of the `variables` that is not `seen` at one of the `visits`, in order."""
    keys = [name for name in ("subject", "replicate", "time") if name in visits]
    wanted = pd.MultiIndex.from_frame(visits[keys]).unique()
    wanted = wanted[np.lexsort([_ranks(wanted, name) for name in keys[::-1]])]
    check_size(
        "The table of gaps",
        (len(wanted), len(variables), _NUMBERS_A_GAP),
        "Each variable is filled in at the times of all the others. Round the times so that they "
        "share visits, or fill in fewer subjects at a time.",
    )
    is_missing = np.ones((len(wanted) + 1, len(variables) + 1), bool)  # the last are for others
    visit = wanted.get_indexer(pd.MultiIndex.from_frame(seen[keys]))
    is_missing[visit, variables.get_indexer(seen["variable"])] = False
    visit, variable = np.nonzero(is_missing[:-1, :-1])
    table = wanted[visit].to_frame(index=False).assign(variable=variables[variable])
    return table[["subject", "variable", "time", *keys[1:-1]]]


def _ranks(visits: pd.MultiIndex, name: str) -> np.ndarray:
    codes, labels = pd.factorize(visits.get_level_values(name))
    return np.argsort(natural_order(labels))[codes]
