"""Ask fdapace for its estimates."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hdfda import Curves
from hdfda.interop.r_export import curve_lists
from hdfda.io.rvalues import RValue
from r_compat import session
from r_compat.settings import Settings

# fdapace holds several matrices over all pairs of distinct times, and lists every product.
MOST_TIMES = 10_000
MOST_PRODUCTS = 10_000_000


@dataclass(frozen=True, eq=False)
class Answer:
    """What one call of fdapace gave: arrays by its own names, or why there are none."""

    arrays: dict[str, np.ndarray]
    seconds: float = np.nan
    error: str = ""

    def __getitem__(self, name: str) -> np.ndarray:
        return self.arrays[name]


def too_large(curves: Curves) -> str:
    """Why fdapace should not be run on one variable, or on a pair; empty if it can be."""
    n_times = len(np.unique(curves.times)) if len(curves.variables) == 1 else 0
    n_products = int(curves.counts[:, 0] @ curves.counts[:, -1])
    for count, limit, what in [
        (n_times, MOST_TIMES, "distinct times"),
        (n_products, MOST_PRODUCTS, "products"),
    ]:
        if count > limit:
            return (
                f"{count:,} {what} would take fdapace several GB (the limit is {limit:,}). "
                "Compare fewer subjects."
            )
    return ""


def ask_fdapace(curves: Curves, settings: Settings) -> dict[str, Answer]:
    """The answers "mean", "pace" and "trapezoid" for one variable, or "cross" for two.

    There is also "diagonal" where fdapace replaced a negative noise variance, and "direct" where
    its scores do not follow accurately from its model; see fdapace.R.
    """
    positions = range(len(curves.variables))
    request = {
        "curves": [curve_lists(curves, j) for j in positions],
        "optns": [settings.for_fdapace(curves, j) for j in positions],
    }
    code = Path(__file__).with_name("fdapace.R").read_text(encoding="utf-8")
    try:
        answers = session.call(code, request)
    except session.RError as error:  # R itself stopped; the next call starts another
        return dict.fromkeys(["mean", "pace", "trapezoid", "cross"], Answer({}, error=str(error)))
    return {name: _answer(entry) for name, entry in answers.items()}


def _answer(entry: RValue) -> Answer:
    if "error" in entry:
        return Answer({}, error=" ".join(entry["error"].values[0].split()))
    arrays = {name: value.array() for name, value in entry.items() if value.values is not None}
    seconds = arrays.pop("seconds").item()
    spoilt = [name for name, _ in entry.items() if not np.isfinite(arrays.get(name, 0.0)).all()]
    return Answer(arrays, seconds, f"{spoilt[0]} holds NaN or infinity" if spoilt else "")
