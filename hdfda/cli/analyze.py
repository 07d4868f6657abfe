"""``hdfda analyze``: from a file to a folder of tables and plots."""

import argparse
from pathlib import Path
from typing import Any

from hdfda.applications.fpca.fit import fpca
from hdfda.cli import graph, joint, prediction, thresholding
from hdfda.cli.inputs import add_input_options, number_or_word, read_input
from hdfda.report import regime
from hdfda.report.components import components_section
from hdfda.report.folder import check_folder, summary_text, write_folder
from hdfda.report.section import Section
from hdfda.smoothing.kernels import KERNELS
from hdfda.smoothing.smooth import smooth
from hdfda.smoothing.support import SAME_VISIT
from hdfda.smoothing.weights import SCHEMES

# Further analyses. Each has add_options(parser), and run(pca, options), which returns a list of
# sections: empty if the options do not ask for it. An optional check(curves, options) refuses
# mistakes before the long work.
STEPS: tuple[Any, ...] = (regime, joint, thresholding, graph, prediction)


def add_parser(subparsers: Any) -> None:
    """Describe the command and its options."""
    about = "smooth every variable, and find its components, scores and fitted curves"
    parser = subparsers.add_parser("analyze", help=about, description=about.capitalize() + ".")
    parser.set_defaults(run=run)
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("results"),
        metavar="DIR",
        help="where to write (default: results)",
    )
    add_input_options(parser)

    group = parser.add_argument_group("smoothing", "Bandwidths are in the data's time unit.")
    for name in ("--mean-bandwidth", "--covariance-bandwidth"):
        group.add_argument(
            name,
            type=number_or_word,
            default="cv",
            metavar="H",
            help="a number, theory, or cv (default)",
        )
    group.add_argument("--kernel", choices=KERNELS, default="gaussian", help="default: gaussian")
    group.add_argument(
        "--weights", choices=SCHEMES, default="observation", help="default: observation"
    )
    group.add_argument(
        "--same-visit",
        choices=SAME_VISIT,
        default="auto",
        help="whether cross surfaces use two variables' products at one time (default: auto)",
    )
    group.add_argument("--grid", type=int, metavar="R", help="the number of output times")
    group.add_argument(
        "--domain", type=float, nargs=2, metavar=("FIRST", "LAST"), help="the range of output times"
    )

    group = parser.add_argument_group("components")
    group.add_argument(
        "--components",
        type=number_or_word,
        metavar="D",
        help="a count, or a share of the variance such as 0.95 (default: chosen from the data)",
    )
    group.add_argument(
        "--scores", choices=("pace", "trapezoid"), default="pace", help="default: pace"
    )
    group.add_argument("--textbook", action="store_true", help="skip the likelihood refinement")
    for step in STEPS:
        step.add_options(parser)


def run(options: argparse.Namespace) -> None:
    """Analyse the file, write the folder, and print the summary."""
    check_folder(options.out)
    curves, reading = read_input(options)
    for step in STEPS:
        if hasattr(step, "check"):
            step.check(curves, options)
    fit = smooth(
        curves,
        mean_bandwidth=options.mean_bandwidth,
        covariance_bandwidth=options.covariance_bandwidth,
        kernel=options.kernel,
        weights=options.weights,
        same_visit=options.same_visit,
        grid="auto" if options.grid is None else options.grid,
        domain=options.domain,
    )
    pca = fpca(fit, options.components, options.scores, refine=not options.textbook)
    sections = [reading, Section(repr(fit)), components_section(pca)]
    for step in STEPS:
        sections += step.run(pca, options)
    models = {name: model for section in sections for name, model in section.models.items()}
    names = write_folder(options.out, sections, models)
    print(summary_text(sections))
    print(f"\nWrote {len(names)} files to {options.out}; start with scores.csv and fitted.png.")
