"""The section that says which variables differ between groups, when, and by how much."""

import pandas as pd

from hdfda.model.comparison import Comparison
from hdfda.report.section import Chapter, Section
from hdfda.report.wording import chance, number, span
from hdfda.results.wording import time_range

_PRINTED, _LISTED, _DRAWN = 8, 200, 6


def comparison_section(found: Comparison, shares: pd.DataFrame, cluster: str | None) -> Section:
    """The tests, effects, means and windows, with the `shares` of the variance."""
    tests, lines = found.summary(), [repr(found)]
    windows = dict(list(found.windows.groupby("variable", sort=False)))
    for name in found.found[:_PRINTED]:
        lines.append(f"  {name}: {chance(tests.at[name, 'q_value'], 'q')}")
        if name in windows:
            row = windows[name].loc[(windows[name]["end"] - windows[name]["start"]).idxmax()]
            lines[-1] += (
                f"; {row.contrast} up to {number(row.estimate)} ({span([row.lower, row.upper])}), "
                f"at times {time_range(row.start, row.end)}"
            )
    if len(found.found) > _PRINTED:
        lines.append(f"  ... and {len(found.found) - _PRINTED:,} more in comparison_tests.csv")
    tables = {
        "comparison_tests": tests,
        "comparison_windows": found.windows,
        "comparison_effects": found.effects,
        "comparison_means": found.means,
        "variance_shares": shares,
    }
    drawn = found.variables[:_DRAWN]
    figures = {
        "comparison_means": lambda: found.plot(drawn),
        "comparison_effects": lambda: found.plot_effects(drawn),
    }
    listed = tests[: min(max(len(found.found), _PRINTED), _LISTED)]
    values = {"comparison": found, "listed": listed, "windows": windows, "cluster": cluster}
    chapter = Chapter("comparison", f"Comparison by {found.term}", "groups", values)
    return Section("\n".join(lines), tables, figures, chapter=chapter)
