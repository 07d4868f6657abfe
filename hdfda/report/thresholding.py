"""The section on thresholding: the ranked pairs, the path, the heat map and any factors."""

import numpy as np

from hdfda.dependence.thresholding.result import Thresholded
from hdfda.report.diagrams import heat_map, most_linked
from hdfda.report.section import Chapter, Section
from hdfda.report.sheets import poster
from hdfda.smoothing.grid import trapezoid_weights
from hdfda.smoothing.tiles import Tile, reduce_pairs

TITLE = "Which variables covary"

_PRINTED_PAIRS = 8
_CLEAR_LEANING = 0.5  # three quarters of the covariance then have one sign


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

    drawn, listed = most_linked(sparse.variables, edges)
    names, leaning = sparse.variables[drawn], leanings(sparse, drawn)
    own = leaning[tuple(names.get_indexer(listed[f"variable_{i}"]) for i in (1, 2))]
    listed = listed.assign(sign=(np.sign(own) * (abs(own) >= _CLEAR_LEANING)).astype(int))
    diagram = heat_map(drawn, list(map(sparse.label, names)), signed(sparse, drawn, leaning))
    pairs = np.triu(sparse.estimable, 1).sum()
    heading = f"{len(edges):,} of {pairs:,} pairs covary. Darker is stronger evidence."
    if len(drawn) < len(sparse.variables):
        heading += f" These are the {len(drawn)} variables of the strongest pairs."
    values = {"sparse": sparse, "edges": listed, "kept": len(edges), "pairs": pairs}
    chapter = Chapter("threshold", TITLE, "threshold", {**values, "diagram": diagram})
    figures = {"threshold": lambda: poster(diagram, heading)}
    return Section(summary, tables, figures, {"threshold": sparse}, chapter)


def leanings(sparse: Thresholded, among: np.ndarray) -> np.ndarray:
    """From -1 to 1, how consistently the pairs `among` m positions covary at equal times; (m, m).

    It is the integral of the covariance over that of its size. Each time counts by the subjects
    who are then observed, so that the thin end of follow-up does not decide it.
    """
    source, grid = sparse.smoothed.source, sparse.grid
    followed = np.zeros((len(sparse.variables), len(grid)))
    for j in among:
        followed[j] = source.residuals.sample(j).followed(grid) + 1

    def of_tile(tile: Tile) -> np.ndarray:
        weights = np.minimum(followed[tile.rows, None], followed[tile.columns])
        terms = np.diagonal(tile.surfaces, axis1=2, axis2=3) * weights * trapezoid_weights(grid)
        return np.asarray(terms.sum(axis=2) / np.maximum(abs(terms).sum(axis=2), 1e-300))

    if not np.triu(sparse.support[np.ix_(among, among)], 1).any():
        return np.zeros((len(among),) * 2)
    return reduce_pairs(source, of_tile, among=among)


def signed(sparse: Thresholded, among: np.ndarray, leaning: np.ndarray) -> np.ndarray:
    """The kept pairs' statistics with the sign of their `leaning`; NaN if not estimable."""
    block = np.ix_(among, among)
    links = np.copysign(sparse.statistic[block], leaning) * sparse.support[block]
    links[~sparse.estimable[block]] = np.nan
    np.fill_diagonal(links, 0.0)
    return np.asarray(links)
