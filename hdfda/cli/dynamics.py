"""The step of ``hdfda analyze`` that describes how the curves change and vary."""

import argparse

from hdfda.cli.model import check_has_model, likelihood_of
from hdfda.cli.script import Script
from hdfda.components.result import FPCA
from hdfda.data.curves import Curves
from hdfda.errors import HdfdaError
from hdfda.report.dynamics import dynamics_section, variation_section
from hdfda.report.section import Section


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the options of the step."""
    group = parser.add_argument_group("rates of change, and further plots")
    group.add_argument(
        "--features",
        type=float,
        nargs="*",
        metavar="T",
        help="slopes of the means, and each curve's slope, area and peak: from a first to a last "
        "time, or over all of them",
    )
    group.add_argument("--slopes", action="store_true", help="with each curve's slope at each time")
    group.add_argument(
        "--variation",
        action="store_true",
        help="modes of variation, scree, design and box plots, and the outlying subjects",
    )


def check(curves: Curves, options: argparse.Namespace) -> None:
    """Refuse bad options before the long work."""
    if options.features is not None or options.slopes or options.variation:
        check_has_model(options, "each of --features, --slopes and --variation")
    if options.features and (len(options.features) != 2 or len(set(options.features)) != 2):
        raise HdfdaError("--features takes a window's first and last time, or none.")


def run(pca: FPCA, options: argparse.Namespace, script: Script) -> list[Section]:
    """The sections that the options ask for."""
    sections = []
    if options.features is not None or options.slopes:
        model, window = likelihood_of(pca), tuple(sorted(options.features or ())) or None
        tables = {
            "features": script.call("features", model.features, times=window),
            "mean_slopes": script.call("mean_slopes", model.mean_bands, derivative=1),
            "roughness": script.call("roughness", model.roughness),
        }
        if options.slopes:
            tables["slopes"] = script.call("slopes", model.slopes)
        sections.append(dynamics_section(model, tables, window))
    if options.variation:
        model = likelihood_of(pca)
        sections.append(variation_section(pca, model, script.call("depths", model.band_depths)))
    return sections
