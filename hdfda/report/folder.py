"""Write sections to a folder: all or nothing, and never over files that are not ours."""

import json
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from hdfda.data.labels import listing
from hdfda.errors import HdfdaError
from hdfda.report.section import Section

MANIFEST = ".hdfda-files.json"


def check_folder(folder: Path) -> None:
    """Refuse, before any long work, a folder that cannot be written."""
    nearest = _nearest_existing(folder)
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise HdfdaError(
            f"Cannot write to {folder}: {nearest} is not a writable folder. Choose another --out."
        )


def write_folder(folder: Path, sections: Sequence[Section]) -> list[str]:
    """Write every table and figure, replacing those of an earlier run. Returns the file names."""
    # Staged on the same file system, so that the last step is only renames.
    with tempfile.TemporaryDirectory(prefix=".hdfda-", dir=_nearest_existing(folder)) as name:
        stage = Path(name)
        _write_sections(stage, sections)
        names = sorted(path.name for path in stage.iterdir())
        manifest = folder / MANIFEST
        ours = set(json.loads(manifest.read_text())) if manifest.exists() else set()
        foreign = [name for name in names if name not in ours and (folder / name).exists()]
        if foreign:
            raise HdfdaError(
                f"{folder} already holds {listing(foreign)}, which hdfda did not write. "
                "Move those files, or choose another --out."
            )
        (stage / MANIFEST).write_text(json.dumps(names))
        folder.mkdir(parents=True, exist_ok=True)
        for path in list(folder.iterdir()):
            if path.name in ours.difference(names):
                path.unlink()
        for name in [MANIFEST, *names]:
            (stage / name).replace(folder / name)
    return names


def _nearest_existing(folder: Path) -> Path:
    return next(path for path in [folder, *folder.absolute().parents] if path.exists())


def _write_sections(stage: Path, sections: Sequence[Section]) -> None:
    from matplotlib import pyplot

    for section in sections:
        for name, table in section.tables.items():
            table.to_csv(stage / f"{name}.csv", index=any(table.index.names))
        for name, draw in section.figures.items():
            figure = draw()
            figure.savefig(stage / f"{name}.png", dpi=110)
            pyplot.close(figure)
    (stage / "summary.txt").write_text(summary_text(sections) + "\n", encoding="utf-8")


def summary_text(sections: Sequence[Section]) -> str:
    """The summaries of all sections, as they are printed."""
    return "\n\n".join(section.summary for section in sections)
