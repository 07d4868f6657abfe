"""The step of ``hdfda analyze`` that judges the design."""

import argparse

from hdfda.cli.inputs import given
from hdfda.cli.script import Script
from hdfda.components.result import FPCA
from hdfda.report.regime import plan_section, regime_section
from hdfda.report.section import Section
from hdfda.simulation.planning import plan
from hdfda.smoothing.regimes import regime


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the option that asks for a plan."""
    parser.add_argument_group("design").add_argument(
        "--plan",
        action="store_true",
        help="simulate from the fitted model to compare more subjects with more visits",
    )


def run(pca: FPCA, options: argparse.Namespace, script: Script) -> list[Section]:
    """Every variable's regime, and a plan if the options ask for one."""
    regimes = script.call("regimes", regime, pca.curves, **given(kernel=options.kernel))
    sections = [regime_section(regimes)]
    if options.plan:
        sections.append(plan_section(script.call("plan", plan, pca)))
    return sections
