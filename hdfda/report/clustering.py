"""The sections on clusters of subjects, and of variables."""

import pandas as pd

from hdfda.clustering.result import Clusters, VariableClusters
from hdfda.report.section import Chapter, Section


def membership_table(probabilities: pd.DataFrame) -> pd.DataFrame:
    """Each member's likeliest cluster, and its `probabilities`."""
    labels = probabilities.idxmax(axis=1).to_frame("cluster")
    return labels.join(probabilities.add_prefix("probability_"))


def clusters_section(found: Clusters) -> Section:
    """The subjects' clusters, and their mean curves."""
    tables = {
        "clusters": membership_table(found.probabilities),
        "clusters_summary": found.summary(),
        "clusters_means": found.mean_bands(),
        "clusters_importance": found.importance().to_frame(),
    }
    chapter = Chapter("clusters", "Clusters of subjects", "clusters", {"found": found})
    return Section(repr(found), tables, {"clusters": found.plot}, {"clusters": found}, chapter)


def variable_clusters_section(found: VariableClusters) -> Section:
    """The variables' clusters, and their shapes."""
    name = "variable_clusters"
    tables = {name: membership_table(found.probabilities), f"{name}_shapes": found.shape_table()}
    chapter = Chapter(name, "Clusters of variables", "clusters", {"found": found})
    return Section(repr(found), tables, {name: found.plot}, {name: found}, chapter)
