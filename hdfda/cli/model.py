"""The options of ``hdfda analyze`` that go to the likelihood model."""

import argparse
from collections.abc import Hashable
from typing import Any

import pandas as pd

from hdfda.cli.inputs import given, typed_labels
from hdfda.components.result import FPCA
from hdfda.errors import HdfdaError, check_choice
from hdfda.model.depths import TOTAL
from hdfda.model.estimation import MAX_ITERATIONS
from hdfda.model.families import FAMILIES
from hdfda.model.result import Model

_FAMILIES = ("auto", *FAMILIES)
_DEPTHS = {"auto": "auto", "total": TOTAL, "none": None}


def add_model_options(parser: argparse.ArgumentParser, with_textbook: bool = True) -> None:
    """Describe the model's options."""
    group = parser.add_argument_group("model", "It gives the means, components and fitted curves.")
    group.add_argument(
        "--family",
        nargs="+",
        action="extend",
        metavar="[NAME=]FAMILY",
        help=f"of all variables, or of those named: {', '.join(_FAMILIES)} (default: auto)",
    )
    group.add_argument(
        "--breaks",
        type=float,
        nargs="+",
        metavar="T",
        help="times just after which the curves may jump, such as the last day of a diet",
    )
    group.add_argument(
        "--depth",
        metavar="SOURCE",
        help="what scales a sample's counts: total, none, a variable's name, or auto (default)",
    )
    group.add_argument(
        "--max-iterations", type=int, metavar="N", help=f"of a fit (default: {MAX_ITERATIONS})"
    )
    if with_textbook:
        group.add_argument(
            "--textbook",
            action="store_true",
            help="fit no model: use the smoother's estimates alone",
        )


def model_settings(variables: pd.Index, options: argparse.Namespace) -> dict[str, Any]:
    """The keywords of `hdfda.fit` that the options give."""
    settings = given(breaks=options.breaks, max_iterations=options.max_iterations)
    if options.family:
        settings["family"] = _family(variables, options.family)
    if options.depth is not None:
        settings["depth"] = _depth(variables, options.depth)
    if settings and options.textbook:
        option = next(iter(settings)).replace("_", "-")
        raise HdfdaError(f"--textbook fits no model, so --{option} has no use. Leave one out.")
    return settings


def check_has_model(options: argparse.Namespace, option: str) -> None:
    """Refuse an `option` that needs the model, if none is to be fitted."""
    if options.textbook:
        raise HdfdaError(f"--textbook fits no model, and {option} needs one. Leave one out.")


def likelihood_of(pca: FPCA, needed_by: str = "This step") -> Model:
    """The model that components come from."""
    if pca.model is None:
        raise HdfdaError(f"{needed_by} needs the model. Run hdfda analyze without --textbook.")
    return pca.model


def _family(variables: pd.Index, words: list[str]) -> str | dict[Hashable, str]:
    """One family for all the variables, or that of each one named."""
    usual, named = set(), {}
    for word in words:
        name, is_pair, family = word.rpartition("=")
        check_choice("family in --family", family, _FAMILIES)
        if is_pair:
            named.update(dict.fromkeys(typed_labels(variables, [name]).tolist(), family))
        else:
            usual.add(family)
    if len(usual) > 1:
        raise HdfdaError("--family takes one family for all. Give the others as NAME=FAMILY.")
    if not usual:
        return named
    return dict.fromkeys(variables.tolist(), usual.pop()) | named if named else usual.pop()


def _depth(variables: pd.Index, word: str) -> Hashable:
    if word in _DEPTHS:
        return _DEPTHS[word]
    label, *others = typed_labels(variables, [word]).tolist()
    if others:
        raise HdfdaError(f"--depth takes one variable, not {word!r}.")
    return label
