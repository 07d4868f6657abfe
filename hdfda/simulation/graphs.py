"""Curves whose variables depend on each other through a known graph."""

import numbers
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hdfda.errors import HdfdaError, check_choice
from hdfda.simulation.design import EIGENVALUES, NOISE_SD, Seed, Simulation, check_design, observe
from hdfda.solvers import blocks

GRAPHS = ("chain", "hub", "random")

_HUB_SIZE = 10
_RANDOM_DEGREE = 3


@dataclass(frozen=True, eq=False, repr=False)
class GraphSimulation(Simulation):
    """A `Simulation` with its graph.

    Attributes
    ----------
    adjacency : ndarray of shape (p, p)
        False where two variables are independent given all the others.
    """

    adjacency: np.ndarray

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n  on a graph of {self.adjacency.sum() // 2:,} edges"


def simulate_graph(
    n: int,
    p: int,
    T: int,
    graph: str | ArrayLike = "chain",
    strength: float = 0.8,
    seed: Seed = None,
    *,
    shared_times: bool = False,
    noise_sd: float = NOISE_SD,
) -> GraphSimulation:
    """Draw the curves of `simulate`, with their dependence set by a graph.

    Parameters
    ----------
    n, p, T : int
        Subjects, variables, and observations a curve.
    graph : {"chain", "hub", "random"}, or a symmetric boolean array of shape (p, p)
        "hub" is separate stars of 10 variables. "random" has 3 edges a variable on average.
    strength : float
        From 0 to below 1. An edge's partial correlation is `strength` over the geometric mean of
        its two ends' degrees: 0.4 inside a chain, by default.
    seed, shared_times, noise_sd
        As for `simulate`.

    Returns
    -------
    GraphSimulation

    Examples
    --------
    >>> import hdfda
    >>> hdfda.simulate_graph(n=20, p=3, T=5, seed=0).adjacency.astype(int).tolist()
    [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    """
    check_design(n, p, T, noise_sd)
    if not isinstance(strength, numbers.Real) or not 0 <= strength < 1:
        raise HdfdaError(f"strength must be at least 0 and below 1, not {strength!r}.")
    rng = np.random.default_rng(seed)
    adjacency = _adjacency(graph, p, rng) & (strength > 0)
    # Scaled by the degrees, any adjacency matrix has eigenvalues from -1 to 1.
    degrees = np.maximum(adjacency.sum(axis=0), 1)
    precision = np.eye(p) - strength * adjacency / np.sqrt(np.outer(degrees, degrees))
    covariance = blocks.mirrored(blocks.invert(blocks.cholesky(precision)))
    dependence = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    independent = rng.standard_normal((n, p, len(EIGENVALUES)))
    standard = np.tensordot(np.linalg.cholesky(dependence), independent, (1, 1)).swapaxes(0, 1)
    scores = standard * np.sqrt(EIGENVALUES)
    curves = observe(scores, T, rng, shared_times, noise_sd)
    return GraphSimulation(curves, scores, dependence, noise_sd**2, adjacency)


def _adjacency(graph: str | ArrayLike, p: int, rng: np.random.Generator) -> np.ndarray:
    if not isinstance(graph, str):
        given = np.asarray(graph)
        if given.shape != (p, p) or given.dtype != bool or (given != given.T).any():
            raise HdfdaError(f"graph must be a name, or a symmetric boolean array of ({p}, {p}).")
        return given & ~np.eye(p, dtype=bool)
    check_choice("graph", graph, GRAPHS)
    first, second = np.ogrid[:p, :p]
    if graph == "chain":
        joined = second == first + 1
    elif graph == "hub":
        joined = first == second - second % _HUB_SIZE
    else:
        joined = rng.uniform(size=(p, p)) * (p - 1) < _RANDOM_DEGREE
    upper = np.triu(joined, 1)
    return upper | upper.T
