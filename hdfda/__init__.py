"""Smoothing and principal components for high-dimensional functional data.

Data flow one way: a table becomes `Curves`, `smooth` estimates their means and covariance
surfaces, and an application such as `fpca` takes that result.
"""

from typing import TYPE_CHECKING

from hdfda import solvers
from hdfda.applications.fpca.components import Components
from hdfda.applications.fpca.fit import fpca
from hdfda.applications.fpca.result import FPCA
from hdfda.applications.fpca.scores import score_curves
from hdfda.applications.graph.fit import graphical_lasso, graphical_lasso_path
from hdfda.applications.graph.path import GraphPath
from hdfda.applications.graph.result import Graph
from hdfda.applications.joint.fit import multivariate_fpca, sparse_fpca
from hdfda.applications.joint.result import JointFPCA
from hdfda.applications.prediction.fit import discriminant, regress
from hdfda.applications.prediction.result import Discriminant, Regression
from hdfda.applications.thresholding.fit import threshold
from hdfda.applications.thresholding.result import Thresholded
from hdfda.data import datasets
from hdfda.data.curves import Curves
from hdfda.data.files import read, read_subject_table
from hdfda.errors import (
    BandwidthError,
    DataError,
    HdfdaError,
    HdfdaWarning,
    LabelError,
    TooLargeError,
)
from hdfda.interop.r_export import to_rds
from hdfda.interop.saving import load, save
from hdfda.interop.scikit_fda import from_skfda
from hdfda.simulation.design import Simulation, simulate
from hdfda.simulation.graphs import GraphSimulation, simulate_graph
from hdfda.simulation.plan_result import Plan
from hdfda.simulation.planning import plan
from hdfda.simulation.sparse import SparseSimulation, simulate_sparse
from hdfda.simulation.structures import simulate_banded, simulate_factors
from hdfda.simulation.study.result import Study
from hdfda.simulation.study.run import run_study
from hdfda.simulation.study.settings import StudySettings
from hdfda.smoothing.covariance import Covariance
from hdfda.smoothing.regimes import regime
from hdfda.smoothing.result import Smoothed
from hdfda.smoothing.smooth import smooth

if TYPE_CHECKING:
    from hdfda.interop.transformer import FPCATransformer as FPCATransformer

__version__ = "0.2.0"

__all__ = [
    "FPCA",
    "BandwidthError",
    "Components",
    "Covariance",
    "Curves",
    "DataError",
    "Discriminant",
    "Graph",
    "GraphPath",
    "GraphSimulation",
    "HdfdaError",
    "HdfdaWarning",
    "JointFPCA",
    "LabelError",
    "Plan",
    "Regression",
    "Simulation",
    "Smoothed",
    "SparseSimulation",
    "Study",
    "StudySettings",
    "Thresholded",
    "TooLargeError",
    "datasets",
    "discriminant",
    "fpca",
    "from_skfda",
    "graphical_lasso",
    "graphical_lasso_path",
    "load",
    "multivariate_fpca",
    "plan",
    "read",
    "read_subject_table",
    "regime",
    "regress",
    "run_study",
    "save",
    "score_curves",
    "simulate",
    "simulate_banded",
    "simulate_factors",
    "simulate_graph",
    "simulate_sparse",
    "smooth",
    "solvers",
    "sparse_fpca",
    "threshold",
    "to_rds",
]


def __getattr__(name: str) -> type:
    """Import the transformer on use, since scikit-learn is slow to import and optional."""
    if name != "FPCATransformer":
        raise AttributeError(f"module 'hdfda' has no attribute {name!r}")
    from hdfda.interop.transformer import FPCATransformer

    return FPCATransformer
