"""Where a user wants the variables of a network to be drawn."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from hdfda.errors import DataError, HdfdaError
from hdfda.results.labels import listing

Positions: TypeAlias = pd.DataFrame | Mapping[Any, Sequence[float]] | None


def points_of(positions: Positions, variables: pd.Index) -> np.ndarray | None:
    """The (p, 2) points of the `variables`, from a table or a dict; None if there is neither."""
    if positions is None:
        return None
    if isinstance(positions, Mapping) and all(np.shape(own) == (2,) for own in positions.values()):
        positions = pd.DataFrame(list(positions.values()), list(positions), ["x", "y"])
    if not isinstance(positions, pd.DataFrame) or not {"x", "y"} <= set(positions.columns):
        raise HdfdaError(
            "positions must be a table with the columns x and y, and the variables as its index or "
            "in a column named variable; or a dict from each variable to its (x, y)."
        )
    table = positions.set_index("variable") if "variable" in positions else positions
    if len(twice := table.index[table.index.duplicated()]):
        raise DataError(f"positions has {listing(twice.unique())} more than once. Keep one row.")
    table = table[["x", "y"]].reindex(variables).apply(pd.to_numeric, errors="coerce")
    points = table.to_numpy(float, na_value=np.nan)
    if len(lacking := variables[~np.isfinite(points).all(axis=1)]):
        raise DataError(f"positions has no numbers x and y for {listing(lacking)}. Add them.")
    return points
