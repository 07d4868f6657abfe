"""Run hdfda and fdapace side by side."""

import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd

from hdfda import Curves, HdfdaError, HdfdaWarning
from hdfda.errors import check_choice, check_type
from hdfda.results.labels import locate
from r_compat import session
from r_compat.overlays import Overlay
from r_compat.result import Comparison
from r_compat.rows import Row
from r_compat.settings import Settings
from r_compat.tasks import compare_pair, compare_variable

PAIRS: dict[str, Callable[[pd.Index], Any]] = {
    "neighbours": pairwise,
    "all": lambda variables: combinations(variables, 2),
    "none": lambda variables: [],
}


def compare(curves: Curves, **options: Any) -> pd.DataFrame:
    """Fit `curves` with hdfda and with fdapace, at matched settings, and tabulate the differences.

    Parameters
    ----------
    curves : Curves
    **options
        Those of `side_by_side`, whose result can also draw the two sides.

    Returns
    -------
    DataFrame
        A row for each variable, or pair of ``variable`` and ``other``, and ``quantity``.
        ``difference`` is the largest one, as a share of fdapace's largest value, and
        ``tolerance`` its limit. ``verdict`` is "agree", "disagree", or "fdapace failed" or "not
        compared" with the reason in ``note``. ``hdfda_seconds`` and ``fdapace_seconds`` time the
        whole fit that the row is part of. ``as_reported`` is the difference between the two
        sides' usual outputs, with their conventions left unmatched.

    Examples
    --------
    >>> import hdfda, r_compat
    >>> curves = hdfda.simulate(n=50, p=2, T=6, seed=0).curves
    >>> set(r_compat.compare(curves)["verdict"])  # doctest: +SKIP
    {'agree'}
    """
    return side_by_side(curves, **options).table


def side_by_side(
    curves: Curves,
    mean_bandwidth: float | None = None,
    covariance_bandwidth: float | None = None,
    kernel: str = "gaussian",
    pairs: str | Sequence[Sequence[Hashable]] = "neighbours",
    fdapace_options: Mapping[str, Any] | None = None,
) -> Comparison:
    """Fit `curves` with hdfda and with fdapace, and keep both sides' estimates.

    Parameters
    ----------
    curves : Curves
        Repeats at one time are averaged for both sides, as fdapace refuses them.
    mean_bandwidth, covariance_bandwidth : float, optional
        In the data's time unit. By default fdapace's: 5% and 10% of each variable's range.
    kernel : {"gaussian", "epanechnikov", "quartic", "rectangular"}
    pairs : "neighbours", "all", "none", or a list of pairs of labels
        Which cross surfaces to compare. "neighbours" pairs each variable with the next.
    fdapace_options : dict, optional
        Entries of fdapace's ``optns`` that replace the matched ones, on its side alone.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import hdfda, r_compat
    >>> curves = hdfda.simulate(n=50, p=2, T=6, seed=0).curves
    >>> r_compat.side_by_side(curves, pairs="all").agrees  # doctest: +SKIP
    True
    """
    from tqdm import tqdm

    check_type("curves", curves, Curves, "hdfda.read or Curves.from_long")
    settings = Settings(mean_bandwidth, covariance_bandwidth, kernel, fdapace_options)
    tasks = [(name,) for name in curves.variables] + _pairs(curves.variables, pairs)
    version = session.fdapace_version()
    curves = _without_repeats(_with_rounded_times(curves))
    rows: list[Row] = []
    overlays: list[Overlay] = []
    for names in tqdm(tasks, desc="Comparing", delay=2, disable=None, leave=False):
        compare_one = compare_variable if len(names) == 1 else compare_pair
        own_rows, own_overlays = compare_one(curves, names, settings)
        rows += own_rows
        overlays += own_overlays
    table = pd.DataFrame(rows)
    # Beside None, pandas would turn integer labels into floats.
    table["other"] = pd.Series([row.other for row in rows], dtype=object)
    comparison = Comparison(table, curves.subjects, curves.variables, version, tuple(overlays))
    return comparison.labelled_like(curves)


def _pairs(variables: pd.Index, pairs: Any) -> list[tuple[Hashable, ...]]:
    if isinstance(pairs, str) or not pd.api.types.is_list_like(pairs):
        check_choice("pairs", pairs, PAIRS)
        return list(PAIRS[pairs](variables))
    chosen = [sorted(set(locate(variables, pair, "variable"))) for pair in pairs]
    if any(len(pair) != 2 for pair in chosen):
        raise HdfdaError("Each entry of pairs must name two different variables: [('a', 'b')].")
    return list(dict.fromkeys(tuple(variables[pair]) for pair in chosen))


def _with_rounded_times(curves: Curves) -> Curves:
    """Keep 14 digits of each time, as fdapace does. Far from zero, that is enough to show."""
    times, which = np.unique(curves.times, return_inverse=True)
    return replace(curves, times=np.array([float(f"{time:.14g}") for time in times])[which])


def _without_repeats(curves: Curves) -> Curves:
    curve = np.repeat(np.arange(len(curves.offsets) - 1), np.diff(curves.offsets))
    is_first = np.append(True, (np.diff(curve) > 0) | (np.diff(curves.times) > 0))
    if is_first.all():
        return curves
    warnings.warn(
        f"{np.count_nonzero(~is_first):,} observation(s) repeat a time within a curve, which "
        "fdapace refuses. Both sides are given the averages.",
        HdfdaWarning,
        stacklevel=3,
    )
    visit = np.cumsum(is_first) - 1
    values = np.bincount(visit, curves.values) / np.bincount(visit)
    offsets = np.append(0, visit + 1)[curves.offsets]
    return replace(curves, times=curves.times[is_first], values=values, offsets=offsets)
