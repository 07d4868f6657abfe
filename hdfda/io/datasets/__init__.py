"""Two real data sets. The README.md beside them gives their credit and licences."""

from pathlib import Path

import pandas as pd

from hdfda.data.curves import Curves
from hdfda.errors import check_choice
from hdfda.io.files import read

TIME_UNITS = {"pbcseq": "days", "tcell": "hours"}
NAMES = tuple(TIME_UNITS)


def pbcseq() -> Curves:
    """Seven laboratory values of 312 patients in the Mayo Clinic primary biliary cirrhosis trial.

    Time is days since enrolment. A curve has 1 to 16 points, and follow-up ends at death or
    transplant. From Murtaugh et al. (1994), through the R package survival (LGPL >= 2).

    Examples
    --------
    >>> import hdfda
    >>> hdfda.datasets.pbcseq().counts.shape
    (312, 7)
    """
    return read(path("pbcseq"), time_unit=TIME_UNITS["pbcseq"])


def tcell() -> Curves:
    """Expression of 58 genes in 44 replicates of T-cell activation, at 10 times over 72 hours.

    From Rangel et al. (2004), through the R package longitudinal (GPL >= 3).

    Examples
    --------
    >>> import hdfda
    >>> hdfda.datasets.tcell().counts.shape
    (44, 58)
    """
    return read(path("tcell"), time_unit=TIME_UNITS["tcell"])


def subjects(name: str) -> pd.DataFrame:
    """The outcomes and covariates of a data set.

    Parameters
    ----------
    name : {"pbcseq", "tcell"}

    Returns
    -------
    DataFrame
        Indexed by subject. In pbcseq, ``status`` is 0 for censored, 1 for transplant and 2 for
        dead, at day ``futime``.

    Examples
    --------
    >>> import hdfda
    >>> hdfda.datasets.subjects("pbcseq").loc[1, ["futime", "status"]].astype(int).tolist()
    [400, 2]
    """
    return pd.read_csv(path(name).with_name(f"{name}_subjects.csv"), index_col="subject")


def path(name: str) -> Path:
    """Where the long CSV file of a data set is.

    Parameters
    ----------
    name : {"pbcseq", "tcell"}

    Returns
    -------
    Path

    Examples
    --------
    >>> import hdfda
    >>> hdfda.datasets.path("tcell").name
    'tcell.csv.gz'
    """
    check_choice("data set", name, NAMES)
    return Path(__file__).with_name(f"{name}.csv.gz")
