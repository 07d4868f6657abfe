"""Convex problems on plain arrays. Nothing here knows about curves."""

from hdfda.solvers.graphical import GraphicalSolution, group_graphical_lasso
from hdfda.solvers.regression import RegressionSolution, group_lasso

__all__ = ["GraphicalSolution", "RegressionSolution", "group_graphical_lasso", "group_lasso"]
