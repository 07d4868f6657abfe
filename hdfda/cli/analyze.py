"""``hdfda analyze``: from a file to a report, with its tables and plots."""

import argparse
import shlex
from pathlib import Path
from typing import Any

import pandas as pd

from hdfda.cli import (
    clustering,
    curve_regression,
    design,
    dynamics,
    graph,
    groups,
    joint,
    prediction,
    thresholding,
)
from hdfda.cli.inputs import add_input_options, given, is_bundled, number_or_word, read_input
from hdfda.cli.model import add_model_options, model_settings
from hdfda.cli.running import noting_warnings
from hdfda.cli.script import Script
from hdfda.components.fit import fpca
from hdfda.components.result import FPCA
from hdfda.data.curves import Curves
from hdfda.model.fit import fit
from hdfda.report.components import components_section
from hdfda.report.findings import most_telling
from hdfda.report.folder import check_folder, summary_text, write_folder
from hdfda.report.page import render_page
from hdfda.report.section import Section
from hdfda.report.subject_files import SUBJECTS, sharing_advice, with_subjects_apart
from hdfda.smoothing.kernels import KERNELS
from hdfda.smoothing.smooth import smooth
from hdfda.smoothing.support import SAME_VISIT
from hdfda.smoothing.weights import SCHEMES

# Further analyses. Each has add_options(parser), and run(pca, options, script), which returns a
# list of sections: empty if the options do not ask for it. An optional check(curves, options)
# refuses mistakes before the long work.
STEPS: tuple[Any, ...] = (design, joint, thresholding, graph, prediction)
STEPS += (dynamics, clustering, curve_regression)

_MOST_SMOOTHED = 1000  # variables, of which the smoother keeps a surface each
_SMOOTHING = (
    "mean_bandwidth", "covariance_bandwidth", "kernel", "weights", "same_visit", "grid", "domain",
    "bins",
)  # fmt: skip


def add_parser(subparsers: Any) -> None:
    """Describe the command and its options."""
    about = "write a report of means, components, fitted curves and how the variables covary"
    parser = subparsers.add_parser(
        "analyze",
        help=about,
        usage="%(prog)s FILE [--out DIR] [options; see --help]",
        description=f"{about.capitalize()}. No option is needed if the columns have usual names.",
        epilog="example: hdfda analyze labs.csv --time day --family stage=ordinal",
    )
    parser.set_defaults(run=run)
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("results"),
        metavar="DIR",
        help="where to write (default: results)",
    )
    views = parser.add_mutually_exclusive_group()
    views.add_argument(
        "--show-subjects",
        action="store_true",
        help="put single subjects' observations, curves and ids, and paths, into report.html",
    )
    views.add_argument("--hide-subjects", action="store_true", help="keep them out (default)")
    add_input_options(parser)
    add_model_options(parser)
    groups.add_options(parser)

    group = parser.add_argument_group(
        "smoothing",
        "It sets the output times, and gives thresholding its surfaces. Bandwidths are in the "
        f"data's time unit. Over {_MOST_SMOOTHED:,} variables are smoothed only if one of "
        "these is given.",
    )
    for name in ("--mean-bandwidth", "--covariance-bandwidth"):
        group.add_argument(
            name,
            type=number_or_word,
            metavar="H",
            help="a number, theory, or cv (default)",
        )
    group.add_argument("--kernel", choices=KERNELS, help="default: gaussian")
    group.add_argument("--weights", choices=SCHEMES, help="default: auto")
    group.add_argument(
        "--same-visit",
        choices=SAME_VISIT,
        help="whether cross surfaces use two variables' products at one time (default: auto)",
    )
    group.add_argument("--grid", type=int, metavar="R", help="the number of output times")
    group.add_argument(
        "--domain", type=float, nargs=2, metavar=("FIRST", "LAST"), help="the range of output times"
    )
    group.add_argument(
        "--bins",
        type=int,
        metavar="N",
        help="bin observations on N even times (default: only at automatic bandwidths)",
    )

    group = parser.add_argument_group("components")
    group.add_argument(
        "--components",
        type=number_or_word,
        metavar="D",
        help="a count, or a share of the variance such as 0.95 (default: chosen from the data)",
    )
    group.add_argument("--scores", choices=("pace", "trapezoid"), help="default: pace")
    for step in STEPS:
        step.add_options(parser)


def run(options: argparse.Namespace) -> None:
    """Analyse the file, write the folder, and print the summary."""
    check_folder(options.out, needed=["report.html", "reproduce.py", "scores.csv", "summary.txt"])
    script = Script()
    with noting_warnings() as warned:
        pca, sections = _analyse(options, script)

    def texts(figures: Path) -> dict[str, str]:
        title, python, hide = Path(options.file).name, str(script), not options.show_subjects
        if hide:
            title = title if is_bundled(options.file) else pca._sizes
            python = script.without_paths()
        page = render_page(title, pca, sections, python, warned, hide, figures)
        files = {"report.html": page, "reproduce.py": str(script)}
        if warned:
            files[f"{SUBJECTS}_warnings.txt"] = "".join(f"{text}\n" for text in warned)
        return files

    names = write_folder(options.out, with_subjects_apart(sections), texts=texts)
    print(summary_text(sections))
    figure = ["plot", options.out, "means", most_telling(pca), "--out", "figure1.pdf"]
    print(f"\nWrote {len(names)} files to {options.out}; start with {options.out / 'report.html'}")
    print(f"For a paper's figure: hdfda {shlex.join(map(str, figure))}")
    counts = pca._screening.totals["subjects"]
    print(sharing_advice(names, sections, counts, options.show_subjects))


def _analyse(options: argparse.Namespace, script: Script) -> tuple[FPCA, list[Section]]:
    curves, reading = read_input(options, script)
    for step in STEPS:
        if hasattr(step, "check"):
            step.check(curves, options)
    pca, bands = _estimate(curves, options, script)
    sections = [
        *groups.run(pca, options, script),  # first, as it answers what was asked
        reading,
        components_section(pca, bands, options.components, not options.show_subjects),
    ]
    for step in STEPS:
        sections += step.run(pca, options, script)
    return pca, sections


def _estimate(
    curves: Curves, options: argparse.Namespace, script: Script
) -> tuple[FPCA, pd.DataFrame]:
    """The components, and the bands of the mean that they vary around."""
    for_model = model_settings(curves.variables, options)
    for_model |= groups.formula_settings(curves, options, script)
    settings = given(**{name: getattr(options, name) for name in _SMOOTHING})
    for_pca = given(n_components=options.components, scores=options.scores)
    if len(curves.variables) > _MOST_SMOOTHED and not settings and not options.textbook:
        model = script.call("model", fit, curves, **for_model)
        return script.call("pca", fpca, model, **for_pca), script.call("bands", model.mean_bands)
    smoothed = script.call("fit", smooth, curves, **settings)
    refine = script.call("model", fit, curves, **for_model) if for_model else not options.textbook
    pca = script.call("pca", fpca, smoothed, **for_pca, refine=refine)
    if pca.model is None:
        return pca, script.call("bands", smoothed.mean_bands)
    model = pca.model if for_model else script.assign("model", "pca.model", pca.model)
    return pca, script.call("bands", model.mean_bands, times=script.known_as("pca.grid", pca.grid))
