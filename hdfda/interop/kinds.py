"""The classes that a saved file may hold, under names that never change.

Moving or renaming a class only needs its line here updated. Adding, removing or renaming one of
its fields changes the format: see docs/saving.md.
"""

import pkgutil

VERSION = 3

KINDS = {
    "curves": "data.curves:Curves",
    "history": "results.history:History",
    "clock": "results.clock:Clock",
    "smoothed": "smoothing.result:Smoothed",
    "covariance": "smoothing.covariance:Covariance",
    "surface source": "smoothing.source:SurfaceSource",
    "fpca": "components.result:FPCA",
    "components": "components.components:Components",
    "curve model": "components.linear:CurveModel",
    "link": "components.decomposition:Link",
    "spike limits": "data.screening.values:Limits",
    "screening": "data.screening.result:Screening",
    "model": "model.result:Model",
    "comparison": "model.comparison:Comparison",
    "design": "model.design:Design",
    "parameters": "model.parameters:Parameters",
    "latent": "model.parameters:Latent",
    "kernel": "model.kernels:Kernel",
    "basis": "model.bases:Basis",
    "transformation": "model.transformation:Transformation",
    "continuous family": "model.families:Family",
    "gaussian family": "model.families:Gaussian",
    "binary family": "model.families:Binary",
    "ordinal family": "model.families:Ordinal",
    "log rate": "model.counts:LogRate",
    "poisson family": "model.families:Poisson",
    "count family": "model.families:Count",
    "joint fpca": "components.joint.stored:StoredJointFPCA",
    "joint group": "components.joint.stored:Group",
    "borrowed scores": "components.joint.stored:Borrowed",
    "joint components": "components.joint.result:ModelledJointFPCA",
    "joint model": "joint.result:JointModel",
    "neighbourhood": "joint.neighbourhoods:Neighbourhood",
    "time scales": "joint.scales:Scales",
    "thresholded": "dependence.thresholding.result:Thresholded",
    "thresholded covariance": "dependence.thresholding.covariance:ThresholdedCovariance",
    "definite covariance": "dependence.thresholding.definite:DefiniteCovariance",
    "common component": "dependence.thresholding.common:CommonComponent",
    "graph": "dependence.graph.result:Graph",
    "graph comparison": "dependence.graph.comparison:GraphComparison",
    "graph path": "dependence.graph.path:GraphPath",
    "regression": "regression.result:Regression",
    "discriminant": "regression.result:Discriminant",
    "flexible terms": "regression.features:FlexibleTerms",
    "survival": "regression.survival.result:Survival",
    "hazards": "regression.survival.hazards:Hazards",
    "survival fold": "regression.survival.validation:Fold",
    "covariates": "regression.inputs:Covariates",
    "concurrent": "regression.curves.result:Concurrent",
    "curve regression": "regression.curves.result:CurveRegression",
    "correlations": "regression.curves.correlation:Correlations",
    "functions": "regression.curves.functions:Functions",
    "clusters": "clustering.result:Clusters",
    "variable clusters": "clustering.result:VariableClusters",
    "mixture": "clustering.mixture:Mixture",
    "graphical solution": "solvers.graphical:GraphicalSolution",
    "regression solution": "solvers.regression:RegressionSolution",
    "simulation": "simulation.design:Simulation",
    "factor simulation": "simulation.structures:FactorSimulation",
    "graph simulation": "simulation.graphs:GraphSimulation",
    "sparse simulation": "simulation.sparse:SparseSimulation",
    "plan": "simulation.plan_result:Plan",
    "study": "simulation.study.result:Study",
    "study settings": "simulation.study.settings:StudySettings",
}

# Fields that had another name before this version, by kind
RENAMED = {"fpca": {"fit": "smoothed"}, "curve model": {"spike_limits": "limits"}}

_BY_PLACE = {f"hdfda.{place}": kind for kind, place in KINDS.items()}


def kind_of(cls: type) -> str | None:
    """The name that a class is stored under, or None if it cannot be stored."""
    return _BY_PLACE.get(f"{cls.__module__}:{cls.__qualname__}")


def class_of(kind: str) -> type:
    """The class of a stored name. Any other name is a KeyError."""
    return pkgutil.resolve_name(f"hdfda.{KINDS[kind]}")
