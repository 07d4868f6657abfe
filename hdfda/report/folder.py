"""Write sections to a folder: all or nothing, and never over files that are not ours.

A run writes its files to ``new`` in the folder's stage. Then it makes ``old`` beside that, moves
the earlier output there, and moves the new files out. The manifest moves last. So a swap is
unfinished exactly when there are both ``old`` and a manifest in ``new``, and any run can undo it.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hdfda.disk import locked
from hdfda.errors import HdfdaError
from hdfda.interop.saving import SUFFIX, save
from hdfda.report.section import Section
from hdfda.report.spreadsheet import write_csv
from hdfda.results.labels import listing

MANIFEST = ".hdfda-files.json"

_STAGE = ".hdfda-unfinished"


def check_folder(folder: Path, command: str = "analyze", needed: Collection[str] = ()) -> None:
    """Refuse, before any long work, a folder that `command` cannot write the `needed` files to."""
    nearest = next(path for path in [folder, *folder.absolute().parents] if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise HdfdaError(
            f"Cannot write to {folder}: {nearest} is not a writable folder. Choose another --out."
        )
    if nearest == folder:
        with _taking_turns(folder):
            _replaceable(folder, command, needed)


def write_folder(
    folder: Path,
    sections: Sequence[Section],
    command: str = "analyze",
    texts: Callable[[Path], Mapping[str, str]] = lambda _: {},
) -> list[str]:
    """Write every table, figure and model. Returns the file names.

    They replace what an earlier run of `command` wrote. A file that was edited since is the
    user's, and is neither replaced nor removed. `texts` gives further files by name, and may read
    the finished figures from the folder that it is called with.
    """
    new, old = folder / _STAGE / "new", folder / _STAGE / "old"
    with _taking_turns(folder):
        new.mkdir(parents=True)
        _write_sections(new, sections)
        for title, text in {"summary.txt": summary_text(sections) + "\n", **texts(new)}.items():
            _write_text(text, new / title)
        written = {path.name: _digest(path) for path in sorted(new.iterdir())}
        ours = _replaceable(folder, command, written)
        (new / MANIFEST).write_text(json.dumps({"command": command, "sha256": written}))
        old.mkdir()
        for name in ours:
            (folder / name).replace(old / name)
        for name in [*written, MANIFEST]:
            (new / name).replace(folder / name)
    return list(written)


def summary_text(sections: Sequence[Section]) -> str:
    """The summaries of all sections, as they are printed."""
    return "\n\n".join(section.summary for section in sections)


@contextmanager
def _taking_turns(folder: Path) -> Iterator[None]:
    """Have the folder alone, and find and leave it with one run's whole output, or none."""
    with locked(folder):
        _clear_stage(folder)
        try:
            yield
        finally:
            _clear_stage(folder)


def _clear_stage(folder: Path) -> None:
    """Undo an unfinished swap, and remove the stage. This too may be cut short and repeated."""
    stage = folder / _STAGE
    new, old = stage / "new", stage / "old"
    if old.exists() and (new / MANIFEST).exists():
        for name in _unchanged(folder, _manifest(new)[1]):
            if not (new / name).exists():
                (folder / name).replace(new / name)
        earlier = sorted(path.name for path in old.iterdir())
        if blocked := [name for name in earlier if os.path.lexists(folder / name)]:
            raise HdfdaError(
                f"A run that wrote to {folder} was cut short, and {listing(blocked)} changed "
                "since. Move those files, so that the earlier output can be put back."
            )
        for name in earlier:
            (old / name).replace(folder / name)
        old.rmdir()
    if stage.exists():
        shutil.rmtree(stage)


def _replaceable(folder: Path, command: str, needed: Collection[str]) -> list[str]:
    """The unchanged files of an earlier run. No other file may have a `needed` name."""
    earlier, digests = _manifest(folder)
    if earlier not in (command, None):
        raise HdfdaError(f"{folder} holds the output of hdfda {earlier}. Choose another --out.")
    ours = _unchanged(folder, digests)
    if foreign := [name for name in needed if name not in ours and os.path.lexists(folder / name)]:
        raise HdfdaError(
            f"{folder} already holds {listing(foreign)}, which hdfda did not write, or which "
            "changed since. Move those files, or choose another --out."
        )
    return ours


def _manifest(folder: Path) -> tuple[str | None, dict[str, str]]:
    """The command that wrote to `folder`, and the digests of its files by name."""
    try:
        manifest = json.loads((folder / MANIFEST).read_text())
        return manifest["command"], dict(manifest["sha256"])
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return None, {}  # without a sound record, no file counts as ours


def _unchanged(folder: Path, digests: Mapping[str, str]) -> list[str]:
    paths = (path for path in sorted(folder.iterdir()) if path.name in digests)
    return [path.name for path in paths if _digest(path) == digests[path.name]]


def _digest(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _write_sections(stage: Path, sections: Sequence[Section]) -> None:
    for section in sections:
        for name, table in section.tables.items():
            write_csv(table, _free_path(stage, name, ".csv"))
        for name, draw in section.figures.items():
            _write_figure(draw, _free_path(stage, name, ".png"))
        for name, model in section.models.items():
            save(model, _free_path(stage, name, SUFFIX))
        for name, render in section.pages.items():
            _write_text(render(), _free_path(stage, name, ".html"))


def _write_text(text: str, path: Path) -> None:
    # The name of the user's file can hold bytes that are not text.
    path.write_text(text, encoding="utf-8", errors="backslashreplace")


def _write_figure(draw: Callable[[], Any], path: Path) -> None:
    import matplotlib
    from PIL.Image import Image

    matplotlib.use("Agg")  # there may be no screen
    figure = draw()
    if isinstance(figure, Image):
        figure.save(path, compress_level=2)
    else:
        from matplotlib import pyplot

        figure.savefig(path, dpi=110, pil_kwargs={"compress_level": 2})
        pyplot.close(figure)


def _free_path(stage: Path, name: str, suffix: str) -> Path:
    """A new file in `stage` itself, whatever label `name` was made from."""
    stem = re.sub(r"[^\w-]", "_", name)[:50]
    while (stage / f"{stem}{suffix}").exists():
        stem += "_"
    return stage / f"{stem}{suffix}"
