"""The entry point of the study."""

import tempfile
from pathlib import Path

from hdfda.errors import check_type
from hdfda.simulation.study.draws import run_draws
from hdfda.simulation.study.result import Study
from hdfda.simulation.study.settings import StudySettings


def run_study(settings: StudySettings, folder: str | Path | None = None) -> Study:
    """Repeat the simulations of section 5 of Guo, Li, Qiao and Wang.

    The numbers are the same with any number of workers, and after any interruption.

    Parameters
    ----------
    settings : StudySettings
        ``StudySettings()`` is the paper's study, which takes about two CPU hours.
    folder : path, optional
        Where to keep each draw as it ends. A later call finds them there, and simulates only
        those that are missing. It may ask for more replications, or fewer.

    Returns
    -------
    Study
    """
    check_type("settings", settings, StudySettings, "hdfda.StudySettings(...)")
    with tempfile.TemporaryDirectory() as scratch:
        draws = run_draws(settings, Path(folder or scratch))
    seconds = float(draws.pop("seconds").sum())
    order = ["replication", "n", "p", "T", "target", "measure", "value"]
    return Study(settings, draws[order], seconds)
