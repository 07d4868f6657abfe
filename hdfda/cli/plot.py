"""``hdfda plot``: one figure from a finished analysis, at the size and in the format of a paper."""

import argparse
import io
import math
import textwrap
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from hdfda.arrays import kept_names
from hdfda.cli.inputs import number_or_word, typed_labels
from hdfda.cli.model import likelihood_of
from hdfda.components.result import FPCA
from hdfda.data.curves import curves_behind
from hdfda.errors import HdfdaError, check_choice
from hdfda.interop.saving import SUFFIX, load
from hdfda.model.result import Model
from hdfda.plotting import (
    MOST_PANELS,
    figure_of,
    follow_up,
    mean_over_points,
    note,
    panel,
    panels,
    surface,
)
from hdfda.report.estimates import REMAINING_MEAN, covariance_of, drawn_samples
from hdfda.report.subject_files import SUBJECTS
from hdfda.results.labels import position

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FORMATS = (".pdf", ".svg", ".png", ".tiff", ".tif", ".jpg", ".jpeg")
_MM_AN_INCH = 25.4
_LETTER_INCHES_A_POINT = 0.0075  # the width of an average letter
_NARROW_MM, _WIDE_MM = 85, 175  # one column of a journal, and two
_MOST_MM, _MOST_PIXELS = 2000, 200_000_000


class Kind(NamedTuple):
    """How to draw one kind of figure.

    Attributes
    ----------
    model : str
        The saved file that it is drawn from.
    draw : callable
        Of the model, what one panel shows, and the panel.
    contents : callable
        Of the model and the names that were typed; gives what each panel shows.
    is_wide : bool
        Whether a panel needs the full width.
    shape : float
        A panel's height over its width.
    needs_subjects : bool
        Whether it is drawn from the whole result, which the model's own file does not hold.
    """

    model: str
    draw: Callable[[Any, Any, "Axes"], object]
    contents: Callable[[Any, list[str]], Sequence[Any]]
    is_wide: bool = False
    shape: float = 0.85
    needs_subjects: bool = False


def _variables(model: Any, names: list[str]) -> Sequence[Any]:
    if not names and len(model.variables) > MOST_PANELS:
        raise HdfdaError(f"There are {len(model.variables):,} variables. Name those to draw.")
    return typed_labels(model.variables, names) if names else model.variables


def _selected(model: Any, names: list[str]) -> Sequence[Any]:
    most = min(max(len(model.selected), 1), MOST_PANELS)
    return _variables(model, names) if names else model.summary().index[:most]


def _pairs(model: Any, names: list[str]) -> Sequence[Any]:
    labels = typed_labels(model.variables, names)
    if not names or len(labels) % 2:
        raise HdfdaError("A cross covariance is of two variables. Name two for each panel.")
    return list(zip(labels[::2], labels[1::2], strict=True))


def _components(model: Any, names: list[str]) -> Sequence[Any]:
    return [int(name) if name.isdecimal() else name for name in names] or [1]


def _whole(model: Any, names: list[str]) -> Sequence[Any]:
    if names:
        raise HdfdaError("This figure takes no names. Choose variables with analyze --variables.")
    return [None]


def _draw_mean(pca: FPCA, name: Hashable, ax: "Axes") -> None:
    if pca.model is None:
        pca.fit.plot(name, ax=ax)
        ax.set_ylabel(f"{ax.get_ylabel()}\n({REMAINING_MEAN})")
        return
    pca._panel(ax, name)
    if (bands := pca.model.mean_bands([name], times=pca.grid)).empty:
        note(ax, pca[name].status)
        return
    sample = drawn_samples(pca)(position(pca.variables, name))
    mean, band = bands["mean"].to_numpy(), bands[["lower", "upper"]].to_numpy().T
    mean_over_points(ax, pca.grid, mean, band, sample.times, sample.values)
    follow_up(ax, sample.times.min(), pca.grid, sample.followed)


def _draw_covariance(pca: FPCA, name: Hashable, ax: "Axes") -> None:
    panel(ax, pca._title(name), pca.time_label, pca.time_label)
    values = covariance_of(pca, position(pca.variables, name))
    if values is None:
        note(ax, pca[name].status)
    else:
        surface(ax, pca.grid, values)


def _draw_own(result: Any, name: Hashable, ax: "Axes") -> None:
    result.plot([name], ax=ax)


def _of_likelihood(plot: Callable[..., object]) -> Kind:
    """The figure that a method of the likelihood model draws."""

    def draw(pca: FPCA, name: Hashable, ax: "Axes") -> None:
        plot(likelihood_of(pca, "This figure"), [name], ax=ax)

    return Kind("model", draw, _variables, needs_subjects=True)


# Named after the PNG files of `hdfda analyze`, where there is one.
KINDS = {
    "observations": Kind("model", lambda pca, j, ax: pca.fit.curves.plot(j, ax=ax), _variables),
    "means": Kind("model", _draw_mean, _variables),
    "eigenfunctions": Kind("model", lambda pca, name, ax: pca.plot(name, ax=ax), _variables),
    "fitted": Kind("model", lambda pca, name, ax: pca.plot_fitted(name, ax=ax), _variables),
    "covariances": Kind("model", _draw_covariance, _variables),
    "cross": Kind("model", lambda pca, pair, ax: pca.fit.covariance.plot(*pair, ax=ax), _pairs),
}
for _name in ("threshold", "graph"):
    KINDS[_name] = Kind(_name, lambda model, _, ax: model.plot(ax=ax), _whole, True, 0.95)
for _name in ("joint", "sparse"):
    KINDS[f"{_name}_eigenfunctions"] = Kind(
        _name, lambda model, k, ax: model.plot(k, ax=ax), _components, True, 0.5
    )
    KINDS[f"{_name}_scores"] = Kind(_name, lambda model, _, ax: model.plot_scores(ax=ax), _whole)
for _name in ("regression", "discriminant"):
    KINDS[_name] = Kind(_name, lambda model, name, ax: model.plot(name, ax=ax), _selected)
KINDS["survival"] = Kind("survival", lambda model, _, ax: model.plot(ax=ax), _whole, True, 0.5)
for _name in ("observations", "means", "fitted", "cross", "joint_scores", "sparse_scores"):
    KINDS[_name] = KINDS[_name]._replace(needs_subjects=True)
KINDS |= {
    "modes": Kind("model", lambda pca, name, ax: pca.plot_modes(name, ax=ax), _variables),
    "scree": Kind("model", lambda pca, name, ax: pca.plot_scree(name, ax=ax), _variables),
    "design": _of_likelihood(Model.plot_design),
    "box": _of_likelihood(Model.plot_box),
    "intervals": _of_likelihood(Model.plot_fitted),
    "slopes": _of_likelihood(Model.plot_slopes),
    "clusters": Kind("clusters", _draw_own, _variables, needs_subjects=True),
    "variable_clusters": Kind("variable_clusters", _draw_own, lambda own, x: x or own.terms),
    "concurrent": Kind("concurrent", _draw_own, _selected),
    "curve_regression": Kind("curve_regression", _draw_own, _selected),
    "correlations": Kind("correlations", lambda own, pair, ax: own.plot(list(pair), ax), _pairs),
}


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
    contents = kind.contents(model, options.names)
    matplotlib.use("Agg")  # there may be no screen
    # Journals ask for TrueType fonts, and editors for text that is not outlines.
    style: Any = {"pdf.fonttype": 42, "svg.fonttype": "none", "font.size": options.font_size}
    with matplotlib.rc_context(style):
        axes = _new_panels(len(contents), kind, options)
        for shown, ax in zip(contents, axes, strict=True):
            kind.draw(model, shown, ax)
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
    if not kind.needs_subjects or not kept_names(curves_behind(model)):
        return model
    if not whole.is_file() or kind.model not in (results := load(whole)):
        raise HdfdaError(
            f"The figure {figure!r} is drawn from the subjects' data, which {path} does not hold. "
            f"Put back the {whole.name} of the same run, or run {command} again."
        )
    return results[kind.model]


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
