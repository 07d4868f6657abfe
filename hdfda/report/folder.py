"""Write sections to a folder: all or nothing, and never over files that are not ours."""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from hdfda.data.labels import listing
from hdfda.errors import HdfdaError
from hdfda.interop.saving import SUFFIX, save
from hdfda.report.section import Section
from hdfda.report.spreadsheet import write_csv

MANIFEST = ".hdfda-files.json"


def check_folder(folder: Path, command: str = "analyze", needed: Collection[str] = ()) -> None:
    """Refuse, before any long work, a folder that `command` cannot write the `needed` files to."""
    nearest = _nearest_existing(folder)
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise HdfdaError(
            f"Cannot write to {folder}: {nearest} is not a writable folder. Choose another --out."
        )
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
    # Staged on the same file system, so that the last step is only renames.
    with tempfile.TemporaryDirectory(prefix=".hdfda-", dir=_nearest_existing(folder)) as name:
        new, old = Path(name, "new"), Path(name, "old")
        new.mkdir()
        old.mkdir()
        _write_sections(new, sections)
        for title, text in {"summary.txt": summary_text(sections) + "\n", **texts(new)}.items():
            # A file's name can hold bytes that are not text.
            (new / title).write_text(text, encoding="utf-8", errors="backslashreplace")
        written = {path.name: _digest(path) for path in sorted(new.iterdir())}
        ours = _replaceable(folder, command, written)
        (new / MANIFEST).write_text(json.dumps({"command": command, "sha256": written}))
        folder.mkdir(parents=True, exist_ok=True)
        leaving = [*ours, MANIFEST] if (folder / MANIFEST).exists() else ours
        _rename_all(
            [(folder / name, old / name) for name in leaving]
            + [(new / name, folder / name) for name in [MANIFEST, *written]]
        )
    return list(written)


def summary_text(sections: Sequence[Section]) -> str:
    """The summaries of all sections, as they are printed."""
    return "\n\n".join(section.summary for section in sections)


def _nearest_existing(folder: Path) -> Path:
    return next(path for path in [folder, *folder.absolute().parents] if path.exists())


def _replaceable(folder: Path, command: str, needed: Collection[str]) -> list[str]:
    """The unchanged files of an earlier run. No other file may have a `needed` name."""
    recorded = _recorded(folder, command)
    ours = [
        path.name
        for path in folder.glob("*")
        if path.name in recorded and _digest(path) == recorded[path.name]
    ]
    if foreign := [name for name in needed if name not in ours and os.path.lexists(folder / name)]:
        raise HdfdaError(
            f"{folder} already holds {listing(foreign)}, which hdfda did not write, or which "
            "changed since. Move those files, or choose another --out."
        )
    return ours


def _recorded(folder: Path, command: str) -> dict[str, str]:
    """The digests of the files that an earlier run wrote, by name."""
    try:
        manifest = json.loads((folder / MANIFEST).read_text())
        earlier, digests = manifest["command"], dict(manifest["sha256"])
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return {}  # without a sound record, no file counts as ours
    if earlier != command:
        raise HdfdaError(f"{folder} holds the output of hdfda {earlier}. Choose another --out.")
    return digests


def _digest(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _rename_all(moves: list[tuple[Path, Path]]) -> None:
    """Make every move or, if one fails or is interrupted, none."""
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                target.replace(source)
        raise


def _write_sections(stage: Path, sections: Sequence[Section]) -> None:
    for section in sections:
        for name, table in section.tables.items():
            write_csv(table, _free_path(stage, name, ".csv"))
        for name, draw in section.figures.items():
            _write_figure(draw, _free_path(stage, name, ".png"))
        for name, model in section.models.items():
            save(model, _free_path(stage, name, SUFFIX))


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
