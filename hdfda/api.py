"""The public names, which ``hdfda`` takes from here when the first is used."""

from hdfda import solvers
from hdfda.clustering.fit import cluster, cluster_variables
from hdfda.clustering.result import Clusters, VariableClusters
from hdfda.components.components import Components
from hdfda.components.fit import fpca
from hdfda.components.joint.fit import multivariate_fpca, sparse_fpca
from hdfda.components.joint.result import JointFPCA
from hdfda.components.result import FPCA
from hdfda.components.scores import score_curves
from hdfda.data.curves import Curves
from hdfda.dependence.copies import copied_variables
from hdfda.dependence.graph.compare import compare_graphs
from hdfda.dependence.graph.comparison import GraphComparison
from hdfda.dependence.graph.fit import graphical_lasso, graphical_lasso_path
from hdfda.dependence.graph.path import GraphPath
from hdfda.dependence.graph.result import Graph
from hdfda.dependence.subgroups import subject_groups
from hdfda.dependence.thresholding.fit import threshold
from hdfda.dependence.thresholding.result import Thresholded
from hdfda.errors import (
    BandwidthError,
    DataError,
    HdfdaError,
    HdfdaWarning,
    LabelError,
    NoSubjectsError,
    TooLargeError,
)
from hdfda.interop.r_export import to_rds
from hdfda.interop.saving import load, save, save_model
from hdfda.interop.scikit_fda import from_skfda
from hdfda.io import datasets
from hdfda.io.files import read, read_subject_table
from hdfda.joint.fit import joint_model
from hdfda.joint.imputation import impute
from hdfda.joint.result import JointModel
from hdfda.model.comparison import Comparison
from hdfda.model.fit import fit
from hdfda.model.result import Model
from hdfda.regression.curves.correlation import Correlations, correlate
from hdfda.regression.curves.fit import concurrent, regress_curve
from hdfda.regression.curves.result import Concurrent, CurveRegression
from hdfda.regression.fit import discriminant, regress
from hdfda.regression.result import Discriminant, Regression
from hdfda.regression.survival.fit import survival
from hdfda.regression.survival.result import Survival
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

__all__ = [
    "FPCA",
    "BandwidthError",
    "Clusters",
    "Comparison",
    "Components",
    "Concurrent",
    "Correlations",
    "Covariance",
    "CurveRegression",
    "Curves",
    "DataError",
    "Discriminant",
    "Graph",
    "GraphComparison",
    "GraphPath",
    "GraphSimulation",
    "HdfdaError",
    "HdfdaWarning",
    "JointFPCA",
    "JointModel",
    "LabelError",
    "Model",
    "NoSubjectsError",
    "Plan",
    "Regression",
    "Simulation",
    "Smoothed",
    "SparseSimulation",
    "Study",
    "StudySettings",
    "Survival",
    "Thresholded",
    "TooLargeError",
    "VariableClusters",
    "cluster",
    "cluster_variables",
    "compare_graphs",
    "concurrent",
    "copied_variables",
    "correlate",
    "datasets",
    "discriminant",
    "fit",
    "fpca",
    "from_skfda",
    "graphical_lasso",
    "graphical_lasso_path",
    "impute",
    "joint_model",
    "load",
    "multivariate_fpca",
    "plan",
    "read",
    "read_subject_table",
    "regime",
    "regress",
    "regress_curve",
    "run_study",
    "save",
    "save_model",
    "score_curves",
    "simulate",
    "simulate_banded",
    "simulate_factors",
    "simulate_graph",
    "simulate_sparse",
    "smooth",
    "solvers",
    "sparse_fpca",
    "subject_groups",
    "survival",
    "threshold",
    "to_rds",
]
