"""Variables that repeat another: under a second name, in other units or on another scale."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from scipy import sparse

from hdfda.arrays import check_pair_table, chunks
from hdfda.data.curves import Curves
from hdfda.errors import check_type

_CLOSE = 0.98  # a correlation of ranks that makes a pair worth comparing value by value
_LEAST_TELLING = 12  # values besides the commonest; fewer may fall in one order by chance
_ENTRIES_AT_ONCE = 2**22


def copied_variables(curves: Curves) -> tuple[tuple[Hashable, Hashable], ...]:
    """Find the variables that are copies of others.

    Two variables are copies if they put the visits that they share in exactly the same order, or
    the opposite one. So a change of units, a logarithm, rounding and missing values hide none.
    They must share most of the visits of one of them.

    Parameters
    ----------
    curves : Curves

    Returns
    -------
    tuple of (label, label)
        An earlier variable and its copy. No variable is named as a copy twice.

    Examples
    --------
    >>> import hdfda
    >>> import pandas as pd
    >>> table = hdfda.datasets.pbcseq().select(variables="bili").to_long()
    >>> other = table.assign(variable="bili_umol", value=17.1 * table["value"])
    >>> hdfda.copied_variables(hdfda.Curves.from_long(pd.concat([table, other])))
    (('bili', 'bili_umol'),)
    """
    check_type("curves", curves, Curves, "hdfda.read or Curves.from_long")
    usable = [j for j in range(len(curves.variables)) if _is_telling(curves.sample(j).values)]
    check_pair_table(len(usable))
    if len(usable) < 2:
        return ()
    ranks = _ranks_by_visit(curves)[:, usable]
    originals: dict[int, int] = {}
    for j, k in np.argwhere(np.triu(_are_close(ranks.tocsr()), 1)).tolist():
        if j not in originals and k not in originals and _have_one_order(ranks, j, k):
            originals[k] = j
    labels = curves.variables[usable].tolist()
    return tuple((labels[j], labels[k]) for k, j in originals.items())


def _ranks_by_visit(curves: Curves) -> sparse.csc_array:
    """A column a variable, of ranks from -1 to 1. Repeats at one visit take a row each."""
    p, n = len(curves.variables), len(curves.subjects)
    curve = np.repeat(np.arange(p * n), np.diff(curves.offsets))
    place = np.arange(len(curve))
    is_first = np.append(True, (np.diff(curve) != 0) | (np.diff(curves.times) != 0))
    repeat = place - np.maximum.accumulate(place * is_first)
    visit = pd.factorize(pd.factorize(curves.times)[0] * n + curve % n)[0]
    row, rows = pd.factorize(visit * (repeat.max() + 1) + repeat)
    by_variable = pd.Series(curves.values).groupby(curve // n)
    ranks = (2 * by_variable.rank() - 1) / by_variable.transform("size") - 1
    return sparse.csc_array((ranks.to_numpy(), row, curves.offsets[::n]), shape=(len(rows), p))


def _are_close(ranks: sparse.csr_array) -> np.ndarray:
    """Whether two variables' ranks nearly agree at the visits that they share; shape (p, p)."""
    ranks = ranks[np.diff(ranks.indptr) > 1].astype(np.float32)
    n_rows, p = ranks.shape
    products, squares = np.zeros((2, p, p), np.float32)
    for rows in chunks(n_rows, _ENTRIES_AT_ONCE // p):
        table = ranks[rows].toarray()
        products += table.T @ table
        squares += (table**2).T @ (table != 0).astype(np.float32)
    return products**2 > _CLOSE**2 * squares * squares.T


def _have_one_order(ranks: sparse.csc_array, j: int, k: int) -> bool:
    own, other = (slice(*ranks.indptr[i : i + 2]) for i in (j, k))
    _, mine, theirs = np.intersect1d(ranks.indices[own], ranks.indices[other], True, True)
    x, y = ranks.data[own], ranks.data[other]
    if 2 * len(mine) <= min(len(x), len(y)):
        return False
    x, y = x[mine], y[theirs]
    y = y * np.sign(x @ y)
    is_in_order = (np.diff(y[np.lexsort((y, x))]) >= 0).all()
    return bool(is_in_order and _is_telling(x) and _is_telling(y))


def _is_telling(values: np.ndarray) -> bool:
    return len(values) - np.unique(values, return_counts=True)[1].max(initial=0) >= _LEAST_TELLING
