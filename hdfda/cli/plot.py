"""``hdfda plot``: one figure from a finished analysis, at the size and in the format of a paper."""

import argparse
import io
import math
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from hdfda.arrays import kept_names
from hdfda.cli.figures import KINDS, Kind
from hdfda.cli.inputs import is_bundled, number_or_word
from hdfda.data.curves import curves_behind
from hdfda.errors import HdfdaError, LabelError, check_choice
from hdfda.interop.saving import SUFFIX, load
from hdfda.io import datasets
from hdfda.io.files import read_subject_table
from hdfda.plotting import figure_of, panels
from hdfda.report.subject_files import SUBJECTS
from hdfda.results.labels import listing, locate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FORMATS = (".pdf", ".svg", ".png", ".tiff", ".tif", ".jpg", ".jpeg")
_MM_AN_INCH = 25.4
_LETTER_INCHES_A_POINT = 0.0075  # the width of an average letter
_NARROW_MM, _WIDE_MM = 85, 175  # one column of a journal, and two
_MOST_MM, _MOST_PIXELS = 2000, 200_000_000


def add_parser(subparsers: Any) -> None:
    """Describe the command and its options."""
    about = "draw one figure of a finished analysis, for a paper"
    parser = subparsers.add_parser(
        "plot",
        help=about,
        usage="%(prog)s DIR FIGURE [NAME ...] --out FILE [options; see --help]",
        description=f"{about.capitalize()}. Nothing is fitted again.",
        epilog="example: hdfda plot results means bili albumin --out figure1.pdf",
    )
    parser.set_defaults(run=run)
    parser.add_argument(
        "folder", type=Path, metavar="DIR", help="the folder that hdfda analyze wrote"
    )
    parser.add_argument("figure", choices=KINDS, metavar="FIGURE", help=", ".join(KINDS))
    parser.add_argument(
        "names",
        nargs="*",
        default=[],
        metavar="NAME",
        help="a variable for each panel; two for cross; a number for a joint component",
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help=f"ends in {', '.join(_FORMATS)}"
    )
    group = parser.add_argument_group("subjects and groups")
    group.add_argument(
        "--subjects", nargs="+", metavar="ID", help=f"those to draw, in {_taking('subjects')}"
    )
    group.add_argument("--by", metavar="COLUMN", help=f"tell its groups apart, in {_taking('by')}")
    group.add_argument(
        "--groups", metavar="FILE", help="a table with that column, if the analysis did not read it"
    )
    group = parser.add_argument_group("size")
    sizes = f"default: {_NARROW_MM} for one small panel, else {_WIDE_MM}"
    group.add_argument("--width", type=_positive, metavar="MM", help=sizes)
    group.add_argument("--height", type=_positive, metavar="MM", help="default: to suit the panels")
    group.add_argument("--columns", type=_whole_number, metavar="N", help="panels in a row")
    group.add_argument("--font-size", type=_positive, default=9, metavar="PT", help="default: 9")
    group.add_argument("--dpi", type=_whole_number, default=300, help="default: 300")
    group = parser.add_argument_group("labels", "One text for all panels, or one for each.")
    for name in ("--title", "--xlabel", "--ylabel"):
        group.add_argument(name, nargs="+", metavar="TEXT")


def run(options: argparse.Namespace) -> None:
    """Draw the figure from the saved model, and write its file."""
    import matplotlib

    suffix, kind = options.out.suffix.lower(), KINDS[options.figure]
    check_choice("format of --out", suffix, _FORMATS)
    model = _saved_model(options.folder, options.figure)
    contents, chosen = kind.contents(model, options.names), _chosen(model, options)
    matplotlib.use("Agg")  # there may be no screen
    # Journals ask for TrueType fonts, and editors for text that is not outlines.
    style: Any = {"pdf.fonttype": 42, "svg.fonttype": "none", "font.size": options.font_size}
    with matplotlib.rc_context(style):
        axes = _new_panels(len(contents), kind, options)
        for shown, ax in zip(contents, axes, strict=True):
            kind.draw(model, shown, ax, **chosen)
        _relabel(axes, options)
        figure = figure_of(axes[0])
        packing: Any = {"pil_kwargs": {"compression": "tiff_lzw"}} if "tif" in suffix else {}
        figure.savefig(content := io.BytesIO(), format=suffix[1:], dpi=options.dpi, **packing)
    options.out.parent.mkdir(parents=True, exist_ok=True)
    options.out.write_bytes(content.getvalue())
    width, height = figure.get_size_inches() * _MM_AN_INCH
    print(f"Wrote {options.out}, {round(width, 1):g} by {round(height, 1):g} mm.")


def _saved_model(folder: Path, figure: str) -> Any:
    """The result that a `figure` is drawn from, with its subjects if it needs them."""
    kind = KINDS[figure]
    path, whole = (folder / f"{name}{SUFFIX}" for name in (kind.model, SUBJECTS))
    option = {"model": "", "regression": " --regress", "discriminant": " --classify"}
    option |= {"clusters": " --cluster", "variable_clusters": " --cluster-variables"}
    option |= {"curve_regression": " --regress-curve", "correlations": " --correlate"}
    command = f"hdfda analyze{option.get(kind.model, f' --{kind.model}')}"
    if not path.is_file():
        remedy = f"Give a folder that {command} wrote."
        if (folder / "summary.txt").is_file():
            remedy = f"The run that wrote this folder did not save it. Run {command} again."
        raise HdfdaError(f"There is no {path}. {remedy}")
    model = load(path)
    wants_subjects = kind.needs_subjects or (figure == "threshold" and whole.is_file())
    if not wants_subjects or not kept_names(curves_behind(model)):
        return model
    if not whole.is_file() or kind.model not in (results := load(whole)):
        raise HdfdaError(
            f"The figure {figure!r} is drawn from the subjects' data, which {path} does not hold. "
            f"Put back the {whole.name} of the same run, or run {command} again."
        )
    return results[kind.model]


def _taking(keyword: str) -> str:
    return ", ".join(name for name, kind in KINDS.items() if keyword in kind.takes)


def _chosen(model: Any, options: argparse.Namespace) -> dict[str, Any]:
    """The subjects and the groups that the options ask for, as keywords of the figure."""
    asked = {"subjects": options.subjects, "by": options.by}
    chosen = {name: value for name, value in asked.items() if value is not None}
    for name in chosen.keys() - KINDS[options.figure].takes:
        raise HdfdaError(
            f"The figure {options.figure!r} takes no --{name}. These do: {_taking(name)}."
        )
    if options.groups and options.by is None:
        raise HdfdaError("Name the column of --groups to use, with --by.")
    if options.subjects:
        ids = model.subjects.astype(str)
        chosen["subjects"] = model.subjects[locate(ids, options.subjects, "subject")]
    if options.by is not None:
        chosen["by"] = _groups(model, options.by, options.groups)
    return chosen


def _groups(model: Any, column: str, file: str | None) -> pd.Series:
    """Each subject's value in a `column` of the `file`, or else in the analysis's covariates."""
    if file is None:
        likelihood = getattr(model, "componentwise", model).model
        design = likelihood.design if likelihood else None
        tables = [curves_behind(model).covariates, *([design.covariates] if design else [])]
        if not (having := [table for table in tables if column in table]):
            raise LabelError(
                f"The analysis read no column {column!r} of the subjects. Give a table that has "
                "it, with --groups FILE."
            )
        values = having[0][column]
    elif is_bundled(file):
        table = datasets.subjects(file)
        values = table.iloc[:, locate(table.columns, column, "column")[0]]
    else:
        values = read_subject_table(file, columns=[column])[column]
    if values.groupby(level=0).nunique().max() > 1:
        raise HdfdaError(f"{column!r} changes within a subject, so it makes no groups of subjects.")
    # Ids are numbers only if all those of a file are, so the two may differ in that.
    values = values.groupby(level=0).first().rename(index=str).reindex(model.subjects.astype(str))
    if values.isna().any():
        lacking = listing(model.subjects[values.isna()])
        raise LabelError(f"{column!r} is not known for the subject {lacking}. Give each a value.")
    return values.set_axis(model.subjects)


def _new_panels(count: int, kind: Kind, options: argparse.Namespace) -> list["Axes"]:
    columns = min(count, options.columns or (1 if kind.is_wide else 2 if count == 4 else 3))
    rows = math.ceil(count / columns)
    width = options.width or (_WIDE_MM if kind.is_wide or columns > 1 else _NARROW_MM)
    height = options.height or min(kind.shape * width / columns * rows, _MOST_MM)
    inches = width / _MM_AN_INCH, height / _MM_AN_INCH
    if max(width, height) > _MOST_MM or math.prod(inches) * options.dpi**2 > _MOST_PIXELS:
        raise HdfdaError(
            f"{width:g} by {height:g} mm at {options.dpi} dpi is over the limit of {_MOST_MM} mm a "
            f"side, or of {_MOST_PIXELS:,} pixels. Give a smaller --width, --height or --dpi."
        )
    return panels(rows, columns, (inches[0] / columns, inches[1] / rows), count)


def _relabel(axes: list["Axes"], options: argparse.Namespace) -> None:
    """Put in the texts that were given, and break those that are too long."""
    for name in ("title", "xlabel", "ylabel"):
        texts = getattr(options, name) or []
        if len(texts) not in (0, 1, len(axes)):
            raise HdfdaError(
                f"--{name} has {len(texts)} texts for {len(axes)} panel(s). Give one, or one a "
                "panel, and put quotes around a text of several words."
            )
        for i, ax in enumerate(axes):
            label = {"title": ax.title, "xlabel": ax.xaxis.label, "ylabel": ax.yaxis.label}[name]
            text = texts[i % len(texts)] if texts else label.get_text()
            # The layout makes no room for a label that is longer than its panel.
            room = ax.bbox.size[int(name == "ylabel")] / ax.figure.dpi
            letters = max(int(room / (_LETTER_INCHES_A_POINT * float(label.get_fontsize()))), 10)
            lines = [textwrap.fill(line, letters) for line in text.splitlines()]
            label.set(text="\n".join(lines), parse_math=False)


def _positive(text: str) -> float:
    number = number_or_word(text)
    if isinstance(number, str) or not 1 <= number < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of at least 1")
    return number


def _whole_number(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
