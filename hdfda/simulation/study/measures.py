"""One draw of the study, and all that is measured on it.

A draw has the largest n and p. Smaller n take its first subjects, which steadies the slopes.
Smaller p take every run of that many neighbouring variables, each of which has the right law.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from hdfda.components.linear import eigenpairs
from hdfda.data.curves import Curves
from hdfda.simulation.design import EIGENVALUES, simulate, true_basis, true_mean
from hdfda.simulation.study import oracle
from hdfda.simulation.study.oracle import GRID, NODES, Best
from hdfda.simulation.study.settings import StudySettings
from hdfda.smoothing.binning import Binning
from hdfda.smoothing.grid import trapezoid_weights
from hdfda.smoothing.smooth import smooth

STEPS_AN_OCTAVE = {"mean": 4, "marginal": 3, "pairs": 2}
CROSS_VALIDATED = 10  # variables of a draw; cross-validation costs more than all else a variable

Errors = dict[str, dict[str, np.ndarray]]  # by target and name; of shape (p,) or (p, p)


def measure_draw(settings: StudySettings, replication: int, T: int) -> pd.DataFrame:
    """A table with the columns n, p, target, measure and value."""
    sizes = settings.n_at(T)
    seed = [settings.seed, replication, T]
    drawn = simulate(sizes[-1], settings.p[-1], T, settings.rho, seed)
    rows = []
    for n in sizes:
        curves = drawn.curves.select(subjects=drawn.subjects[:n])
        errors = best_errors(curves, drawn.dependence, settings)
        for target, complete in complete_errors(drawn.scores[:n], drawn.dependence).items():
            errors[target]["complete"] = complete
        rows += [(n, *row) for row in _reduced(errors, settings.p)]
        rows += [(n, settings.p[-1], *row) for row in _cross_validated(curves, errors)]
    return pd.DataFrame(rows, columns=["n", "p", "target", "measure", "value"])


def best_errors(curves: Curves, dependence: np.ndarray, settings: StudySettings) -> Errors:
    """Errors of the means, the marginal surfaces and all surfaces, at their best bandwidths."""
    ladders = {target: settings.candidates(steps) for target, steps in STEPS_AN_OCTAVE.items()}
    samples = [curves.sample(j) for j in range(len(curves.variables))]
    totals = np.stack([oracle.node_sums(sample).sum(axis=1) for sample in samples], axis=1)
    of_means, means = oracle.best_means(totals, ladders["mean"])
    residuals = [
        sample.with_values(sample.values - Binning.of(sample.times, NODES).interpolate(mean))
        for sample, mean in zip(samples, means, strict=True)
    ]
    of_marginals, surfaces = oracle.best_marginals(residuals, ladders["marginal"])
    sums = np.stack([oracle.node_sums(sample) for sample in residuals], axis=1)
    of_pairs = oracle.best_cross_surfaces(sums, dependence, ladders["pairs"])
    found = {"mean": of_means, "marginal": of_marginals, "pairs": of_pairs}
    errors = {target: _named(best, ladders[target]) for target, best in found.items()}
    for name, values in errors["pairs"].items():
        np.fill_diagonal(values, errors["marginal"][name])
    each = np.array([eigen_errors(surface) for surface in surfaces])
    errors["marginal"] |= dict(zip(["eigenvalue", "eigenfunction", "eigen"], each.T, strict=True))
    return errors


def eigen_errors(surface: np.ndarray) -> tuple[float, float, float]:
    """The two terms of Proposition 10 and their sum, each at the worst of the four components.

    The terms are the error of an eigenvalue, and that of an eigenfunction times its eigengap.
    """
    d, weights, truth = len(EIGENVALUES), trapezoid_weights(GRID), true_basis(GRID)
    values, functions = np.zeros(d), np.zeros_like(truth)  # a component that is not found is zero
    found = [part[:d] for part in eigenpairs(surface, GRID)]
    values[: len(found[0])], functions[: len(found[0])] = found
    gaps = np.minimum.accumulate(-np.diff(EIGENVALUES, append=0.0))
    squares = np.minimum(*((functions - sign * truth) ** 2 @ weights for sign in (1, -1)))
    of_values, of_functions = abs(values - EIGENVALUES), gaps * np.sqrt(squares)
    return of_values.max(), of_functions.max(), (of_values + of_functions).max()


def complete_errors(scores: np.ndarray, dependence: np.ndarray) -> dict[str, np.ndarray]:
    """Integrated squared errors of the sample mean and covariance of fully observed curves."""
    n, p, d = scores.shape
    covariance = np.cov(scores.reshape(n, -1), rowvar=False)
    squares = (covariance - np.kron(dependence, np.diag(EIGENVALUES))) ** 2
    pairs = squares.reshape(p, d, p, d).sum(axis=(1, 3))
    means = np.sum(scores.mean(axis=0) ** 2, axis=1)
    return {"mean": means, "marginal": pairs.diagonal(), "pairs": pairs}


def _named(best: Best, ladder: np.ndarray) -> dict[str, np.ndarray]:
    return {
        "mise": best.ise,
        "sup": best.sup,
        "bandwidth": ladder[best.step],
        "at_cap": best.step == 0,
        "at_floor": best.step == len(ladder) - 1,
    }


def _reduced(errors: Errors, sizes: tuple[int, ...]) -> Iterator[tuple[int, str, str, float]]:
    """Averages and maxima over p variables, each averaged over the runs of p neighbours."""
    for p in sizes:
        for target, named in errors.items():
            for name, values in named.items():
                runs = sliding_window_view(values, (p,) * values.ndim)
                runs = runs.diagonal().T if values.ndim == 2 else runs
                within = tuple(range(1, runs.ndim))
                if name in ("bandwidth", "at_cap", "at_floor"):
                    yield p, target, name, runs.mean()
                else:
                    yield p, target, f"ave_{name}", runs.mean()
                    yield p, target, f"max_{name}", runs.max(axis=within).mean()


def _cross_validated(curves: Curves, errors: Errors) -> Iterator[tuple[str, str, float]]:
    """The error of `smooth` at its own bandwidths, beside the best on the same variables."""
    few = curves.select(variables=curves.variables[:CROSS_VALIDATED])
    fit = smooth(few, kernel=oracle.KERNEL.name, grid=NODES)
    surfaces, weights = fit.covariance.source.marginals[:, ::2, ::2], trapezoid_weights(GRID)
    chosen = {
        "mean": (fit.mean - true_mean(NODES)) ** 2 @ trapezoid_weights(NODES),
        "marginal": (surfaces - oracle.true_surface(GRID)) ** 2 @ weights @ weights,
    }
    for target, ise in chosen.items():
        yield target, "cv_mise", ise.mean()
        yield target, "cv_best_mise", errors[target]["mise"][:CROSS_VALIDATED].mean()
