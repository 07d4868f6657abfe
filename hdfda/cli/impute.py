"""``hdfda impute``: the same table, with its gaps filled."""

import argparse
from pathlib import Path
from typing import Any

from hdfda.cli.inputs import add_file_options, is_bundled, read_file
from hdfda.cli.model import add_model_options, model_settings
from hdfda.cli.script import Script
from hdfda.disk import replacing
from hdfda.errors import HdfdaError, check_level, whole
from hdfda.interop.saving import load
from hdfda.io import datasets
from hdfda.io.files import sheet_of
from hdfda.io.tables import FileFormat
from hdfda.joint.imputation import filled_tables, stacked
from hdfda.joint.result import JointModel
from hdfda.model.fit import fit
from hdfda.model.queries import OUTSIDE
from hdfda.model.result import Model
from hdfda.report.spreadsheet import write_csv
from hdfda.results.wording import counted


def add_parser(subparsers: Any) -> None:
    """Describe the command and its options."""
    about = "fill a table's gaps from all that is known of each subject, with intervals"
    parser = subparsers.add_parser(
        "impute",
        help=about,
        usage="%(prog)s FILE [--out FILE] [options; see --help]",
        description=f"{about.capitalize()}. A gap is a test that a visit lacks.",
        epilog="example: hdfda impute labs.csv --out filled.csv",
    )
    parser.set_defaults(run=run, textbook=False)
    add = parser.add_argument
    add("--out", type=Path, default=Path("filled.csv"), metavar="FILE", help="default: filled.csv")
    add(
        "--fill",
        choices=("median", "mean"),
        default="median",
        help="the conditional median (default), which is a value that the test can have, or mean",
    )
    add("--level", type=float, default=0.95, help="the intervals' coverage (default: 0.95)")
    add("--draws", type=int, default=0, metavar="M", help="write M multiple imputations instead")
    add("--seed", type=int, default=0, help="of the draws (default: 0)")
    add(
        "--times",
        type=float,
        nargs="+",
        default=[],
        metavar="T",
        help="also forecast a visit at each of these times that is after a subject's last",
    )
    add("--model", type=Path, metavar="FILE", help="a saved model (default: fit one to FILE)")
    add("--outside", choices=OUTSIDE, default="error", help="for a time beyond the model's domain")
    add_file_options(parser)
    add_model_options(parser, with_textbook=False)


def run(options: argparse.Namespace) -> None:
    """Fill the gaps, write the table, and say what was filled."""
    check_level(options.level)
    whole("--draws", options.draws, 0)
    path = datasets.path(options.file) if is_bundled(options.file) else options.file
    if options.out.suffix.lower() != ".csv" or options.out.resolve() == Path(path).resolve():
        raise HdfdaError(f"--out must be a new file that ends in .csv, not {options.out}.")
    model = None if options.model is None else _saved_model(options.model)
    curves = read_file(options, Script(), like=model)
    settings = model_settings(curves.variables, options)
    if model is not None and settings:
        raise HdfdaError("--model is fitted already. Leave out the options of the fit.")
    stated = FileFormat(options.sheet, options.separator, options.decimal, options.encoding)
    sheet = sheet_of(path, curves, options.samples, stated)
    choices = {name: getattr(options, name) for name in ("level", "draws", "seed", "outside")}
    gaps, tables = filled_tables(
        sheet, model or fit(curves, **settings), model is not None, options.times,
        options.fill == "mean", **choices,
    )  # fmt: skip
    options.out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(options.out) as staged:
        write_csv(stacked(tables, options.draws), staged)
    print(f"{curves!r}\n\nFilled {counted(len(gaps), 'gap')}, and wrote {options.out}.")
    for name, count in gaps["variable"].value_counts().head(10).items():
        print(f"  {count:>9,}  {name}")


def _saved_model(path: Path) -> Model | JointModel:
    saved = load(path)
    found = getattr(saved, "joint", None) or saved
    if not isinstance(found, JointModel):
        raise HdfdaError(
            f"{path} holds a {type(saved).__name__}, and no joint model. Give the joint.hdfda of "
            "hdfda analyze --joint, or a saved hdfda.joint_model."
        )
    return found
