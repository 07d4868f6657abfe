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

    References
    ----------
    Guo, Li, Qiao and Wang (2025). From sparse to dense functional data in high dimensions:
    revisiting phase transitions from a non-asymptotic perspective. JMLR 26, section 5.

    Examples
    --------
    >>> import hdfda
    >>> sizes = dict(n=(20, 40), p=(2,), T=(5,), extra_T=(), reference_n=20)
    >>> study = hdfda.run_study(hdfda.StudySettings(**sizes, replications=2))
    >>> study.errors().loc["mean"].index.tolist()
    [(20, 2, 5), (40, 2, 5)]
    """
    check_type("settings", settings, StudySettings, "hdfda.StudySettings(...)")
    with tempfile.TemporaryDirectory() as scratch:
        draws = run_draws(settings, Path(folder or scratch))
    seconds = float(draws.pop("seconds").sum())
    order = ["replication", "n", "p", "T", "target", "measure", "value"]
    return Study(settings, draws[order], seconds)
