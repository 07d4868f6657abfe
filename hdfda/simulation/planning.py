"""More subjects or more visits? Simulate from a fitted model over a grid of n and T."""

import numbers
from collections.abc import Hashable, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hdfda import parallel
from hdfda.arrays import check_size
from hdfda.components.components import Components
from hdfda.components.fit import fpca
from hdfda.components.result import FPCA
from hdfda.data.curves import Curves
from hdfda.data.sample import Sample
from hdfda.data.screening import screen
from hdfda.errors import HdfdaError, check_type, whole
from hdfda.model.fit import fit
from hdfda.results.labels import listing, locate
from hdfda.simulation.balancing import balanced_studies, members_of
from hdfda.simulation.plan_result import ERRORS, Plan
from hdfda.simulation.resampling import Population
from hdfda.smoothing.binning import Binning
from hdfda.smoothing.smooth import smooth

_USUAL_VARIABLES = 8
_BALANCED_COMPONENTS = 4
_FEWEST_SUBJECTS, _FEWEST_VISITS = 5, 2


def plan(
    pca: FPCA,
    n: int | Sequence[int] | None = None,
    T: float | Sequence[float] | None = None,
    variables: Hashable | Sequence[Hashable] | None = None,
    replications: int = 8,
    seed: int = 0,
) -> Plan:
    """Find whether more subjects or more visits would improve the estimates more.

    Studies of each size are simulated from the likelihood model, analysed, and compared with its
    truth. So they are as skewed, heavy-tailed or discrete as the data. The analysis has the kernel,
    weights and refinement of `pca`, and automatic bandwidths and components. Simulated subjects
    borrow the visit times of real ones, so dropout and absent curves are kept.

    Parameters
    ----------
    pca : FPCA
        Of the pilot study.
    n : sequence of int, optional
        Numbers of subjects; by default half, once and twice the present number.
    T : sequence of float, optional
        Average observations in a curve that is not absent; by default half, once and twice the
        present average. The visits of all variables and subjects are scaled alike.
    variables : labels, optional
        By default up to 8, spread evenly over those that have components.
    replications : int
        Simulated studies of each size.
    seed : int
        Of the simulated studies.

    Returns
    -------
    Plan

    Examples
    --------
    >>> import hdfda
    >>> curves = hdfda.simulate(n=20, p=1, T=5, seed=0).curves
    >>> pca = hdfda.fpca(hdfda.smooth(curves, grid=11), refine=False)
    >>> plan = hdfda.plan(pca, n=[20, 40], T=[5, 10], replications=2)
    >>> plan.table().index.tolist()
    [(20, 5.0), (20, 10.0), (40, 5.0), (40, 10.0)]
    """
    check_type("pca", pca, FPCA, "hdfda.fpca(hdfda.smooth(curves))")
    replications, seed = whole("replications", replications, 2), whole("seed", seed, 0)
    positions = _choose_variables(pca, variables)
    samples = pca.samples()
    real = [samples[j] for j in positions]
    counts = np.array([sample.counts for sample in real])
    present = len(pca.subjects), float(counts[counts > 0].mean())
    sizes = _levels("n", n, present[0], _FEWEST_SUBJECTS, is_whole=True).astype(int)
    visits = _levels("T", T, present[1], _FEWEST_VISITS, is_whole=False)
    multiples = visits / present[1]
    most = int(sizes[-1]), len(real), int(max(visits[-1], len(pca.grid)))
    check_size("The work space of one simulated study", (8, *most), "Lower n or T.")

    rng = np.random.default_rng(seed)
    populations = _populations(pca, positions, real, rng)
    truths = parallel.run(_Truth.of, populations, "Populations")
    studies = balanced_studies([truth.scores for truth in truths], sizes, replications, rng)

    def replicate(replication: int) -> list[list[tuple[float, float, float]]]:
        # All sizes are cut from one cohort, which steadies their comparison.
        rng = np.random.default_rng([seed, replication + 1])
        members = members_of(studies[replication], len(truths[0].scores), sizes[-1])
        cohorts = [population.draw(members, multiples[-1], rng) for population in populations]
        squares = []
        for size, multiple in product(sizes, multiples):
            found = _analyse([cohort.cut(size, multiple) for cohort in cohorts], pca)
            curves = [cohort.curves[:size] for cohort in cohorts]
            fitted = found.reconstruct().swapaxes(0, 1)
            squares.append(list(map(_Truth.squared_errors, truths, curves, found, fitted)))
        return squares

    squares = np.array(parallel.run(replicate, range(replications), "Simulated studies"))
    shape = replications, len(sizes), len(visits), len(real), len(ERRORS)
    set_aside = {str(own.variable): own.status for own in pca if not own.n_components}
    labels = pca.subjects, pca.variables[positions]
    return Plan(*labels, present[1], sizes, visits, squares.reshape(shape), set_aside, seed)


def _choose_variables(pca: FPCA, wanted: Any) -> np.ndarray:
    usable = np.flatnonzero([own.n_components for own in pca])
    if wanted is None:
        picks = np.linspace(0, len(usable) - 1, min(len(usable), _USUAL_VARIABLES))
        chosen = usable[picks.round().astype(int)]
    else:
        chosen = np.unique(locate(pca.variables, wanted, "variable"))
    if len(lacking := np.setdiff1d(chosen, usable)):
        raise HdfdaError(
            f"Cannot simulate {listing(pca.variables[lacking])}: the fit found no component "
            f"({pca.components[lacking[0]].status}). Plan with other variables."
        )
    if not len(chosen):
        raise HdfdaError("There is nothing to simulate. A plan needs a variable with components.")
    return chosen


def _levels(name: str, given: Any, present: float, least: int, is_whole: bool) -> np.ndarray:
    """The sorted values of n or T to try."""
    if given is None:
        levels = np.array([0.5, 1, 2]) * present
        levels = np.ceil(levels) if is_whole else levels.round(2)
        return levels[levels >= least] if present >= least else least * np.array([1.0, 2.0])
    values, kind = np.ravel(given).tolist(), numbers.Integral if is_whole else numbers.Real
    if not values or not all(isinstance(x, kind) and least <= float(x) < 1e9 for x in values):
        raise HdfdaError(
            f"{name} takes {'whole ' if is_whole else ''}numbers from {least} to a billion, not "
            f"{given!r}."
        )
    return np.unique(values).astype(float)


def _populations(
    pca: FPCA, positions: np.ndarray, real: list[Sample], rng: np.random.Generator
) -> list[Population]:
    """Those of the variables at these `positions`. Textbook components need a model fitted."""
    model = pca.model or fit(pca.curves.select(variables=pca.variables[positions]))
    cohort = model.cohort(scale=pca.scale)
    places = locate(model.variables, pca.variables[positions], "variable").tolist()
    if unfitted := [model.variables[j] for j in places if cohort.parameters[j] is None]:
        raise HdfdaError(
            f"Cannot simulate {listing(unfitted)}: no model could be fitted. Plan with other "
            "variables."
        )
    return [
        Population.of(cohort.posterior(j), sample, pca.grid, rng)
        for j, sample in zip(places, real, strict=True)
    ]


def _analyse(samples: list[Sample], like: FPCA) -> FPCA:
    offsets = np.cumsum(np.concatenate([[0], *(sample.counts for sample in samples)]))
    times = np.concatenate([sample.times for sample in samples])
    values = np.concatenate([sample.values for sample in samples])
    labels = pd.RangeIndex(samples[0].n_subjects), pd.RangeIndex(len(samples))
    # A user's table of weights has no rows for simulated subjects.
    weights = "observation" if like.fit.weights == "user" else like.fit.weights
    curves = Curves(*labels, times, values, offsets)
    # Screened here, since a warning about simulated values would tell the user nothing
    fit = smooth(screen(curves), kernel=like.fit.kernel, weights=weights, grid=like.grid)
    return fpca(fit, refine=like.refined)


class _Truth(NamedTuple):
    """What the studies of one variable estimate.

    Attributes
    ----------
    mean : ndarray of shape (R,)
    surface : ndarray of shape (R, R)
    weights : ndarray of shape (R,)
        Errors count where the variable is observed, which is where its model can be trusted.
    scores : ndarray of shape (N, K)
        Of the population's leading components, under those weights.
    """

    mean: np.ndarray
    surface: np.ndarray
    weights: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, population: Population) -> "_Truth":
        curves, real = population.curves(np.arange(len(population.scales))), population.real
        weights = Binning.of(real.times, population.grid).totals(np.full(len(real), 1 / len(real)))
        mean, surface, roots = curves.mean(axis=0), np.cov(curves.T, bias=True), np.sqrt(weights)
        leading = np.linalg.eigh(surface * np.outer(roots, roots))[1][:, -_BALANCED_COMPONENTS:]
        return cls(mean, surface, weights, (curves - mean) * roots @ leading)

    def squared_errors(
        self, curves: np.ndarray, found: Components, fitted: np.ndarray
    ) -> tuple[float, float, float]:
        """Relative squared errors, in the order of `ERRORS`, from true and `fitted` curves."""
        mean, surface, weights, _ = self
        # A variable that a small study misses has a mean of zero, and the origin must not matter.
        origin = 0.0 if found.observed.any() else mean @ weights
        variance = surface.diagonal() @ weights
        off_mean, off_curves = origin + found.mean - mean, origin + fitted - curves
        off_surface = (found.model.covariance() - surface) / variance
        return (
            off_mean**2 @ weights / variance,
            (off_surface**2 @ weights @ weights) / ((surface / variance) ** 2 @ weights @ weights),
            np.mean(off_curves**2 @ weights) / variance,
        )
