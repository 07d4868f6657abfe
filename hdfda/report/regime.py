"""The section that says how sparse or dense the design is, and what would improve it."""

import argparse
from textwrap import indent

from hdfda.applications.fpca.result import FPCA
from hdfda.report.section import Section
from hdfda.simulation.planning import plan
from hdfda.smoothing.regimes import CALIBRATION, regime


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the option that asks for a plan."""
    parser.add_argument_group("design").add_argument(
        "--plan",
        action="store_true",
        help="simulate from the fitted model to compare more subjects with more visits",
    )


def run(pca: FPCA, options: argparse.Namespace) -> list[Section]:
    """Every variable's regime, and a plan if the options ask for one."""
    table = regime(pca.fit.curves, pca.fit.kernel)
    lines = ["Regimes of the variables, by the ratio T / (n / log p)^(1/4)"]
    for target in ("mean", "covariance"):
        counts = table[f"{target}_regime"].value_counts()
        lines.append(f"  {target}: " + "; ".join(f"{k:,} {name}" for name, k in counts.items()))
    lines.append(indent(CALIBRATION, "  "))
    sections = [Section("\n".join(lines), {"regimes": table})]
    if options.plan:
        planned = plan(pca)
        sections.append(Section(repr(planned), {"plan": planned.table()}, {"plan": planned.plot}))
    return sections
