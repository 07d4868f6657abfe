"""The thresholding step of ``hdfda analyze``."""

import argparse

from hdfda.applications.fpca.result import FPCA
from hdfda.applications.thresholding.common import KINDS
from hdfda.applications.thresholding.fit import METHODS, threshold
from hdfda.applications.thresholding.rules import RULES
from hdfda.cli.inputs import number_or_word
from hdfda.report.section import Section
from hdfda.report.thresholding import thresholding_section


def add_options(parser: argparse.ArgumentParser) -> None:
    """Describe the step's options."""
    group = parser.add_argument_group(
        "thresholding", "Find which pairs of variables covary. Any of these options turns it on."
    )
    group.add_argument("--threshold", action="store_true", help="threshold with the defaults")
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


def run(pca: FPCA, options: argparse.Namespace) -> list[Section]:
    """Threshold the smoothed covariance, if an option asks for it."""
    settings = {
        "method": options.threshold_method,
        "rule": options.threshold_rule,
        "level": options.threshold_level if options.threshold_fdr is None else "fdr",
        "q": options.threshold_fdr,
        "n_factors": options.factors,
        "factors": options.factor_kind,
    }
    given = {name: value for name, value in settings.items() if value is not None}
    if not (options.threshold or given):
        return []
    if options.factor_kind:
        given.setdefault("n_factors", "auto")
    return [thresholding_section(threshold(pca.fit, **given))]
