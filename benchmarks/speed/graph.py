"""The group graphical lasso, against GGLasso's ADMM_FSGL and against cvxpy."""

import contextlib
import io
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from benchmarks.speed.bench import Bench, Measurement, Row, SpeedUp, agree
from hdfda.solvers import group_graphical_lasso

D = 5
ACCURACY = 1e-6
Solver = Callable[[np.ndarray, float, float], np.ndarray]


def against_gglasso(bench: Bench) -> Iterator[Row]:
    """Each solver at the loosest tolerance that brings its objective within 1e-6 of the least."""
    bench.need("gglasso")
    cases = [(10, 0.7), (50, 0.7), (50, 0.5), (150, 0.7)] + bench.full * [(150, 0.5)]
    for p, penalty in bench.size(cases, [(3, 0.5)]):
        S = _chain_covariance(p)
        best = group_graphical_lasso(S, D, penalty)
        timed = partial(_time_to_reach, bench, S, penalty, best.objective)
        ours, theirs = timed("dual", _ours), timed("GGLasso", _gglasso)
        case = f"p = {p}, penalty {penalty}"
        yield {
            "Case": case,
            "Edges": f"{best.adjacency.sum() // 2:,}",
            '`"dual"`': ours,
            "GGLasso": theirs,
            "Speed-up": SpeedUp(f"GGLasso, {case}", theirs.seconds / ours.seconds),
            '`"cvxpy"`': timed("cvxpy", partial(_ours, solver="cvxpy")) if p <= 10 else "",
        }


def _time_to_reach(
    bench: Bench, S: np.ndarray, penalty: float, least: float, name: str, solve: Solver
) -> Measurement:
    tried: list[float] = []

    def gap(precision: np.ndarray) -> float:
        return abs(_objective(S, penalty, precision) / least - 1)

    def search() -> None:  # which also leaves imports and compilation behind
        for tolerance in np.geomspace(1e-2, 1e-8, 13):
            tried.append(tolerance)
            if gap(solve(S, penalty, tolerance)) <= ACCURACY:
                return

    measured = bench.measure(lambda: solve(S, penalty, tried[-1]), answer=gap, warm_up=search)
    agree(f"{name}'s objective", measured.answer, ACCURACY)
    return measured


def _chain_covariance(p: int, n: int = 100) -> np.ndarray:
    """The sample correlation of scores whose neighbours along a chain have correlation 0.5."""
    scores = np.random.default_rng(0).standard_normal((n, p, D))
    for j in range(1, p):
        scores[:, j] = 0.5 * scores[:, j - 1] + np.sqrt(0.75) * scores[:, j]
    return np.corrcoef(scores.reshape(n, -1), rowvar=False)


def _objective(S: np.ndarray, penalty: float, precision: np.ndarray) -> float:
    """The same formula for every solver."""
    p = len(S) // D
    norms = np.sqrt((precision.reshape(p, D, p, D) ** 2).sum(axis=(1, 3)))
    sign, log_determinant = np.linalg.slogdet(precision)
    value = np.vdot(S, precision) - log_determinant + penalty * (norms.sum() - norms.trace())
    return value if sign > 0 else np.inf


def _ours(S: np.ndarray, penalty: float, tolerance: float, solver: str = "dual") -> np.ndarray:
    return group_graphical_lasso(S, D, penalty, solver, tolerance=tolerance).precision


def _gglasso(S: np.ndarray, penalty: float, tolerance: float) -> np.ndarray:
    from gglasso.solver.functional_sgl_admm import ADMM_FSGL

    with contextlib.redirect_stdout(io.StringIO()):
        return ADMM_FSGL(S, penalty, D, np.eye(len(S)), tol=1e-12, rtol=tolerance)[0]["Theta"]
