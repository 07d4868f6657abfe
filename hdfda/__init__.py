"""Smoothing and principal components for high-dimensional functional data.

Data flow one way: a table becomes `Curves`, `smooth` estimates their means and covariance
surfaces, and an application such as `fpca` takes that result.
"""

from hdfda.applications.fpca.components import Components
from hdfda.applications.fpca.fit import fpca
from hdfda.applications.fpca.result import FPCA
from hdfda.applications.fpca.scores import score_curves
from hdfda.data import datasets
from hdfda.data.curves import Curves
from hdfda.data.files import read
from hdfda.errors import (
    BandwidthError,
    DataError,
    HdfdaError,
    HdfdaWarning,
    LabelError,
    TooLargeError,
)
from hdfda.simulation.design import Simulation, simulate
from hdfda.smoothing.covariance import Covariance
from hdfda.smoothing.result import Smoothed
from hdfda.smoothing.smooth import smooth

__version__ = "0.1.0"

__all__ = [
    "FPCA",
    "BandwidthError",
    "Components",
    "Covariance",
    "Curves",
    "DataError",
    "HdfdaError",
    "HdfdaWarning",
    "LabelError",
    "Simulation",
    "Smoothed",
    "TooLargeError",
    "datasets",
    "fpca",
    "read",
    "score_curves",
    "simulate",
    "smooth",
]
