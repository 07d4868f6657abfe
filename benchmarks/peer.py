"""fdapace with its defaults, and the real data sets, for the benchmarks that compare with it."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import hdfda

EXTRA_DATA = Path(__file__).parents[2] / "shared" / "data"
DATA_SETS = ("pbcseq", "tcell", "covid_wuhan", "icu2012")
ICU_SUBJECTS = 300


class PeerFit(NamedTuple):
    """What fdapace gives for one variable. `fitted` has a row for each of `subjects`."""

    subjects: pd.Index
    grid: np.ndarray
    mean: np.ndarray
    fitted: np.ndarray
    covariance: np.ndarray
    noise: float
    seconds: float


def real_table(name: str) -> pd.DataFrame | None:
    """A data set as a long table; None, with a message, if it is neither bundled nor at hand."""
    path = (
        hdfda.datasets.path(name) if name in hdfda.datasets.NAMES else EXTRA_DATA / f"{name}.csv.gz"
    )
    if not path.exists():
        print(f"Skipping {name}: it is not in ../shared/data.")
        return None
    table = pd.read_csv(path)
    if name == "icu2012":
        table = table[table["subject"].isin(np.unique(table["subject"])[:ICU_SUBJECTS])]
    return table


def r_version(package: str) -> str | None:
    """None unless Rscript is on the path and can load the `package`."""
    if not shutil.which("Rscript"):
        return None
    command = ["Rscript", "-e", f"cat(getNamespaceVersion('{package}'))"]
    return subprocess.run(command, capture_output=True, text=True).stdout or None


def fdapace(table: pd.DataFrame) -> dict[object, PeerFit]:
    """Fit each variable of a long table that fdapace can, with repeats at a time averaged."""
    table = table.groupby(["variable", "subject", "time"], as_index=False)["value"].mean()
    codes = {key: pd.factorize(table[key], sort=True)[0] for key in ("variable", "subject")}
    fits = {}
    with tempfile.TemporaryDirectory() as folder:
        table.assign(**codes).to_csv(Path(folder, "data.csv"), index=False)
        script = Path(__file__).with_name("fdapace_defaults.R")
        subprocess.run(["Rscript", script, folder], capture_output=True, check=True)
        for j, (variable, rows) in enumerate(table.groupby("variable")):
            paths = [Path(folder, f"{j}.{name}") for name in PeerFit._fields[1:]]
            if paths[-1].exists():
                results = (np.genfromtxt(path)[()] for path in paths)
                fits[variable] = PeerFit(pd.Index(rows["subject"].unique()), *results)
    return fits
