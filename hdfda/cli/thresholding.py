"""The thresholding step of ``hdfda analyze``."""

import argparse
import math

from hdfda.cli.default_steps import default_step
from hdfda.cli.inputs import given, number_or_word
from hdfda.cli.script import Script
from hdfda.components.result import FPCA
from hdfda.dependence.thresholding.common import KINDS
from hdfda.dependence.thresholding.fit import METHODS, threshold
from hdfda.dependence.thresholding.rules import RULES
from hdfda.errors import DataError
from hdfda.report.section import Section
from hdfda.report.thresholding import TITLE, thresholding_section

# The time grows with pairs times subjects, but is hardly less for fewer subjects than these.
_FEWEST_SUBJECTS = 100
_MOST_PAIRS_TIMES_SUBJECTS = 12_500_000
_MOST_CURVES = 300_000  # each takes 2 kB


def add_options(parser: argparse.ArgumentParser) -> None:
    """Describe the step's options."""
    group = parser.add_argument_group(
        "thresholding", "Find which pairs of variables covary. Any setting asks for it at any size."
    )
    group.add_argument(
        "--threshold", action=argparse.BooleanOptionalAction, help="default: if the size allows"
    )
    group.add_argument("--threshold-method", choices=METHODS, help="default: adaptive")
    group.add_argument("--threshold-rule", choices=RULES, help="default: soft")
    levels = group.add_mutually_exclusive_group()
    levels.add_argument(
        "--threshold-level", type=number_or_word, metavar="L", help="a number, or cv (default)"
    )
    levels.add_argument(
        "--threshold-fdr", type=float, metavar="Q", help="set the level by a false-discovery rate"
    )
    group.add_argument(
        "--factors",
        type=number_or_word,
        metavar="R",
        help="common factors to remove first: a count, or auto (default: 0)",
    )
    group.add_argument("--factor-kind", choices=KINDS, help="default: the one that fits better")


def run(pca: FPCA, options: argparse.Namespace, script: Script) -> list[Section]:
    """Threshold the smoothed covariance, if an option asks for it or the size allows."""
    settings = given(
        method=options.threshold_method,
        rule=options.threshold_rule,
        level=options.threshold_level if options.threshold_fdr is None else "fdr",
        q=options.threshold_fdr,
        n_factors=options.factors,
        factors=options.factor_kind,
    )
    if options.factor_kind:
        settings.setdefault("n_factors", "auto")
    is_asked = bool(options.threshold or settings)
    n, pairs, too_large = len(pca.subjects), math.comb(len(pca.variables), 2), ""
    if pairs > (most := _MOST_PAIRS_TIMES_SUBJECTS // max(n, _FEWEST_SUBJECTS)):
        too_large = (
            f"There are {pairs:,} pairs of variables, and with {n:,} subjects more than {most:,} "
            "can take minutes."
        )
    elif (count := n * len(pca.variables)) > _MOST_CURVES:
        too_large = (
            f"There are {count:,} curves, and more than {_MOST_CURVES:,} can take gigabytes."
        )

    def step() -> Section:
        if not pairs and not is_asked:
            raise DataError("There is only one variable, so there is no pair.")
        source = pca.model if pca.has_formula or pca.smoothed is None else pca.smoothed
        return thresholding_section(script.call("thresholded", threshold, source, **settings))

    return [default_step("threshold", TITLE, options.threshold, is_asked, too_large, step)]
