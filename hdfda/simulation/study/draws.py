"""Run the draws of a study, and keep each in a folder as it ends, so that a run can resume."""

import json
import time
from dataclasses import asdict
from functools import partial
from pathlib import Path

import pandas as pd

from hdfda import parallel
from hdfda.disk import locked, replacing
from hdfda.errors import HdfdaError
from hdfda.simulation.study.measures import measure_draw
from hdfda.simulation.study.settings import StudySettings

_SETTINGS = "settings.json"


def run_draws(settings: StudySettings, folder: Path) -> pd.DataFrame:
    """Simulate the draws that `folder` lacks, and return all of them as one table.

    The draws go replication by replication, so an interrupted run is a whole, smaller study.
    """
    draws = [(r, T) for r in range(1, settings.replications + 1) for T in settings.all_T]
    with locked(folder):
        _claim(folder, settings)
        missing = [draw for draw in draws if not _path(folder, *draw).exists()]
        tables = parallel.stream(partial(_simulate, settings), missing, "Draws")
        for table, draw in zip(tables, missing, strict=True):  # a worker may not share this disk
            _write(_path(folder, *draw), table.to_csv(index=False))
    return pd.concat([pd.read_csv(_path(folder, *draw)) for draw in draws], ignore_index=True)


def finished_replications(settings: StudySettings, folder: Path) -> int:
    """How many replications, from the first, have all their draws in `folder`."""
    count = 0
    while all(_path(folder, count + 1, T).exists() for T in settings.all_T):
        count += 1
    return count


def _simulate(settings: StudySettings, draw: tuple[int, int]) -> pd.DataFrame:
    start = time.thread_time()
    table = measure_draw(settings, *draw)
    seconds = (time.thread_time() - start) / len(table)
    return table.assign(replication=draw[0], T=draw[1], seconds=seconds)


def _claim(folder: Path, settings: StudySettings) -> None:
    """Mark the folder as this study's, or refuse one that holds another's draws."""
    wanted = asdict(settings) | {"rho": float(settings.rho), "cap": float(settings.cap)}
    del wanted["replications"]  # a draw does not depend on how many there are
    text, path = json.dumps(wanted), folder / _SETTINGS
    if not path.exists():
        _write(path, text)
    elif (held := path.read_text()) != text:
        raise HdfdaError(
            f"{folder} holds the draws of a study with other settings: {held}. Repeat those to "
            "resume it, or use another folder."
        )


def _path(folder: Path, replication: int, T: int) -> Path:
    return folder / f"replication{replication}-T{T}.csv"


def _write(path: Path, text: str) -> None:
    with replacing(path) as staged:
        staged.write_text(text)
