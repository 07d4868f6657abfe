"""``python -m r_compat FILE``: print the comparison, and exit with 1 on any disagreement."""

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from hdfda.cli.inputs import add_input_options, number_or_word, read_input
from hdfda.cli.running import run_command
from hdfda.errors import HdfdaError
from hdfda.report.folder import check_folder, write_folder
from hdfda.report.section import Section
from r_compat.comparison import PAIRS, side_by_side
from r_compat.overlays import DRAWN
from r_compat.result import Comparison
from r_compat.rows import AGREE, DISAGREE

DISAGREEMENT_STATUS = 1

_MOST_ROWS = 100
_HEADINGS = {"hdfda_seconds": "hdfda (s)", "fdapace_seconds": "fdapace (s)"}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    parser = argparse.ArgumentParser(
        prog="python -m r_compat",
        description="Fit a file with hdfda and with R's fdapace at matched settings, and compare.",
        epilog="The exit status is 0 if they agree, 1 if they disagree, and 2 on an error.",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="write the table and plots here")
    add_input_options(parser)
    group = parser.add_argument_group("comparing", "Bandwidths are in the data's time unit.")
    group.add_argument("--subjects", type=int, metavar="N", help="use the first N subjects only")
    for name, share in [("--mean-bandwidth", 5), ("--covariance-bandwidth", 10)]:
        about = f"default: {share}%% of each variable's time range, as in fdapace"
        group.add_argument(name, type=float, metavar="H", help=about)
    group.add_argument(
        "--kernel",
        default="gaussian",
        help="gaussian (default), epanechnikov, quartic, rectangular",
    )
    group.add_argument(
        "--pairs",
        choices=PAIRS,
        default="neighbours",
        help="which cross surfaces to compare (default: each variable with the next)",
    )
    group.add_argument(
        "--fdapace-option",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="change an entry of optns on fdapace's side alone, such as userBwCov 300",
    )
    options = parser.parse_args(arguments)
    if options.subjects is not None and options.subjects < 2:
        parser.error("--subjects must be at least 2")
    return run_command("r_compat", lambda: _run(options))


def _run(options: argparse.Namespace) -> int:
    if options.out:
        check_folder(options.out, "r_compat")
    curves, reading = read_input(options)
    comparison = side_by_side(
        curves.select(subjects=curves.subjects[: options.subjects]),
        options.mean_bandwidth,
        options.covariance_bandwidth,
        options.kernel,
        options.pairs,
        {name: _r_value(text) for name, text in options.fdapace_option},
    )
    print(reading.summary, _table_text(comparison.table), comparison, sep="\n\n")
    if options.out:
        names = write_folder(options.out, [reading, _section(comparison)], command="r_compat")
        print(f"\nWrote {len(names)} files to {options.out}; start with comparison.csv.")
    if comparison.table["difference"].isna().all():
        raise HdfdaError("Nothing could be compared. The notes above say why.")
    return 0 if comparison.agrees else DISAGREEMENT_STATUS


def _r_value(text: str) -> bool | float | str:
    return {"TRUE": True, "FALSE": False}.get(text, number_or_word(text))


def _table_text(table: pd.DataFrame) -> str:
    """The table, with its notes below it. Of a long one, only the rows that need a look."""
    lines = []
    if len(table) > _MOST_ROWS:
        unsettled = table[table["verdict"] != AGREE]
        shown = unsettled.sort_values("verdict", key=lambda v: v != DISAGREE, kind="stable")
        lines.append(
            f"Of {len(table):,} rows, {len(table) - len(unsettled):,} agree. At most {_MOST_ROWS} "
            "of the others are shown; --out writes every row."
        )
        table = shown.head(_MOST_ROWS)
    notes = {note: f"[{k + 1}]" for k, note in enumerate(filter(None, table["note"].unique()))}
    table = table.assign(other=table["other"].map(lambda name: "" if name is None else str(name)))
    table = table.assign(note=table["note"].map(notes)).rename(columns=_HEADINGS)
    if len(table):
        lines.append(table.to_string(index=False, na_rep="", float_format="{:.2g}".format))
    return "\n".join(lines + [f"{mark} {note}" for note, mark in notes.items()])


def _section(comparison: Comparison) -> Section:
    compared = set(comparison.table["quantity"])
    figures: dict[str, Any] = {
        quantity.lower().replace(" ", "_"): partial(comparison.plot, quantity=quantity)
        for quantity in DRAWN
        if quantity in compared
    }
    return Section(repr(comparison), {"comparison": comparison.table}, figures)
