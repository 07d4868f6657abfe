"""The section on thresholding: the ranked pairs, the path, the heat map and any factors."""

from typing import Any

import numpy as np

from hdfda.dependence.thresholding.result import Thresholded
from hdfda.report.section import Chapter, Section

TITLE = "Thresholded covariance"

_PRINTED_PAIRS = 8


def thresholding_section(sparse: Thresholded) -> Section:
    """Tables and the heat map of a thresholded covariance."""
    tables = {"threshold_pairs": sparse.table(), "threshold_path": sparse.path()}
    if sparse.common:
        tables["threshold_factors"] = sparse.common.factor_table()
        tables["threshold_loadings"] = sparse.common.loading_table()
    summary = repr(sparse)
    if len(edges := sparse.edges()):
        strongest = edges.head(_PRINTED_PAIRS).to_string(index=False, float_format="{:.3g}".format)
        summary += f"\n\n{strongest}\nAll pairs are in threshold_pairs.csv."

    def draw() -> Any:
        return sparse.plot().figure

    values = {"sparse": sparse, "edges": edges, "pairs": np.triu(sparse.estimable, 1).sum()}
    chapter = Chapter("threshold", TITLE, "threshold", values)
    return Section(summary, tables, {"threshold": draw}, {"threshold": sparse}, chapter)
