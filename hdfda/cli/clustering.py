"""The step of ``hdfda analyze`` that groups the subjects, or the variables."""

import argparse

from hdfda.cli.inputs import number_or_word
from hdfda.cli.model import check_has_model, likelihood_of
from hdfda.cli.script import Script
from hdfda.clustering.fit import cluster, cluster_variables
from hdfda.clustering.search import checked_count
from hdfda.components.result import FPCA
from hdfda.data.curves import Curves
from hdfda.report.clustering import clusters_section, variable_clusters_section
from hdfda.report.section import Section


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the options of the step."""
    group = parser.add_argument_group("clusters", "Without a number K, the data choose it.")
    for name, about in [
        ("--cluster", "group the subjects by their curves"),
        ("--cluster-variables", "group the variables by the shape of their mean course"),
    ]:
        group.add_argument(
            name, type=number_or_word, nargs="?", const="auto", metavar="K", help=about
        )


def check(curves: Curves, options: argparse.Namespace) -> None:
    """Refuse bad options before the long work."""
    for name, count, size, noun in [
        ("--cluster", options.cluster, len(curves), "subject"),
        ("--cluster-variables", options.cluster_variables, len(curves.variables), "variable"),
    ]:
        if count is not None:
            check_has_model(options, name)
            checked_count(count, size, noun)


def run(pca: FPCA, options: argparse.Namespace, script: Script) -> list[Section]:
    """The sections that the options ask for."""
    sections = []
    if (count := options.cluster) is not None:
        found = script.call("clusters", cluster, likelihood_of(pca), n_clusters=count)
        sections.append(clusters_section(found))
    if (count := options.cluster_variables) is not None:
        groups = script.call(
            "variable_clusters", cluster_variables, likelihood_of(pca), n_clusters=count
        )
        sections.append(variable_clusters_section(groups))
    return sections
