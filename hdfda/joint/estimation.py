"""Estimate each time scale's matrix by penalised likelihood.

The objective is the Gaussian log likelihood of the sites, less ``nu (tr(inverse(B) T) + log det B)
/ 2`` for each matrix B: the log likelihood of nu more subjects, whose covariance T is a free
multiple of the start. Each nu is sized by marginal likelihood, so a matrix leaves its start's shape
as far as the data show.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hdfda import parallel
from hdfda.arrays import chunks
from hdfda.joint import sites
from hdfda.joint.covariance import add_moments, covariance, squared_kernels
from hdfda.joint.records import Records, counts_of, stretches
from hdfda.joint.scales import Points, Scales
from hdfda.joint.whitening import inverse_root
from hdfda.model.posterior import Posterior
from hdfda.solvers.blocks import matrix_power

_PART_ROWS, _PART_VISITS = 400, 4  # a longer record is cut, into parts of at least so many visits
_MOST_WORK = 1e8  # in squared rows of a part, summed; beyond it, an even choice of parts is used
_QUICK_WORK, _TASK_WORK = 4e7, 2e6
_PART_COST = 150**2  # what a part costs however small it is
_FIRST_STRENGTH, _STRENGTHS = 30.0, (1.0, 1e5)
_STEADY = 10.0  # values' worth of weight on the present size of a matrix
_MOST_ITERATIONS = 50
# A gain in log likelihood that is not worth a step: in all, for each observation, and for each
# parameter, of which chance alone gives 0.5
_TOLERANCES = np.array([2.0, 3e-4, 0.01])


class Part(NamedTuple):
    """Some of a subject's observations, which the likelihood takes to be independent of others."""

    points: Points
    sites: np.ndarray
    weight: float
    subject: int


class Estimate(NamedTuple):
    """Each scale's matrix, T and nu; and their effective number of parameters an observation."""

    matrices: list[np.ndarray]
    centres: list[np.ndarray]
    strengths: np.ndarray
    leverage: float
    iterations: int
    converged: bool


def parts_of(posteriors: Sequence[Posterior], scales: Scales, weights: np.ndarray) -> list[Part]:
    """The parts that the likelihood sums over, from subjects with these (n,) `weights`."""
    size, counts = max(_PART_ROWS, _PART_VISITS * len(posteriors)), counts_of(posteriors)
    order = np.argsort(counts, kind="stable")
    order = order[(counts * weights)[order] > 0]
    n_parts = -(-counts[order] // size)
    work = np.sum(n_parts * ((counts[order] / n_parts) ** 2 + _PART_COST))
    chosen = np.arange(0, n_parts.sum(), max(work / _MOST_WORK, 1.0)).astype(int)
    owner = np.searchsorted(np.cumsum(n_parts), chosen, side="right")
    places = chosen - (np.cumsum(n_parts) - n_parts)[owner]
    parts, records = [], Records.of(posteriors, scales, order[owner])
    for k in np.unique(owner):
        points, own = records.of_subject(order[k])
        each, wanted = stretches(points, size), places[owner == k]
        for rows in (each[place] for place in wanted[wanted < len(each)]):
            parts.append(Part(points.take(rows), own[rows].copy(), weights[order[k]], order[k]))
    return parts


def estimate(parts: list[Part], scales: Scales, start: list[np.ndarray]) -> Estimate:
    """Take turns at the matrices, the priors' strengths and the sites, until little is gained."""
    work = sum(len(part.sites) ** 2 + _PART_COST for part in parts)
    matrices, strengths = list(start), np.full(len(start), _FIRST_STRENGTH)
    if work > _QUICK_WORK and len(parts) > 4:  # a quarter of them come most of the way
        matrices, start, strengths, *_ = estimate(parts[2::4], scales, start)
    batches = list(chunks(len(parts), int(len(parts) * _TASK_WORK / work)))
    counts = np.sum([own.weight * _independent_values(own.points, scales) for own in parts], 0)
    shares, size = _independent_shares(parts, scales), sum(len(part.sites) for part in parts)
    iteration, converged, length, promised = 0, False, 1.0, np.inf
    while iteration < _MOST_ITERATIONS and not converged:
        totals = [np.zeros((2, *own.shape)) for own in matrices]
        each = parallel.stream(
            lambda batch: moments(parts[batch], scales, matrices), batches, "Joint model"
        )
        for batch, (sums, updated) in zip(batches, each, strict=True):
            totals = [x + share * own for x, share, own in zip(totals, shares, sums, strict=True)]
            parts[batch] = updated
        steps = [
            _step(*own, is_first=not iteration)
            for own in zip(matrices, start, totals, strengths, counts * shares, strict=True)
        ]
        aims, growths, strengths[:], gains, freedoms = zip(*steps, strict=True)
        # The sites lag a step behind, which can set up a swing. Shorter steps end that.
        length /= 1 + (iteration > 2 and sum(gains) > promised)
        matrices[:] = [own + length * (aim - own) for own, aim in zip(matrices, aims, strict=True)]
        start = [own * (1 + length * (x - 1)) for own, x in zip(start, growths, strict=True)]
        promised = sum(gains)
        converged = iteration > 0 and length * promised < _TOLERANCES @ [1, size, sum(freedoms)]
        iteration += 1
    return Estimate(matrices, start, strengths, sum(freedoms) / size, iteration, converged)


def moments(
    parts: Sequence[Part], scales: Scales, matrices: Sequence[np.ndarray]
) -> tuple[list[np.ndarray], list[Part]]:
    """Each scale's S and E, as `add_moments` defines them; and the parts with updated sites."""
    matrix, updated = scales.joined(matrices), []
    sums = np.zeros((2, *matrix.shape))
    for points, own, weight, subject in parts:
        total = covariance(scales.layout, matrix, points, points, True)
        total.flat[:: len(total) + 1] += own[:, sites.VARIANCE]
        root = inverse_root(total)
        inverse = root.T @ root
        solved, own = inverse @ own[:, sites.VALUE], own.copy()
        sites.update(own, solved, precisions := inverse.diagonal().copy())
        solved *= np.sqrt(weight / sites.excess(solved, precisions))
        inverse *= weight
        add_moments(sums, scales.layout, points, solved, inverse)
        updated.append(Part(points, own, weight, subject))
    return [sums[:, own, own] + sums[:, own, own].mT for own in scales.blocks], updated


def _independent_values(points: Points, scales: Scales) -> np.ndarray:
    """How many each scale has in a part: ``tr(K)^2 / tr(K^2)`` for its kernel K at the visits."""
    visits = points.take(np.sort(np.unique(points.visit, return_index=True)[1]))
    return len(visits.times) ** 2 / squared_kernels(scales.layout, visits)


def _independent_shares(parts: Sequence[Part], scales: Scales) -> np.ndarray:
    """What each scale's terms count for. The parts of one record repeat what is slow to fade."""
    subjects = {own.subject for own in parts}
    series = {(own.subject, replicate) for own in parts for replicate in set(own.points.replicate)}
    span = sum(np.ptp(own.points.times) for own in parts)
    # A process has about one independent value, and one more for each time constant.
    faded = span * np.array([*[0.0] * (scales.n_lasting - 1), *scales.rates, *scales.waves[:, 0]])
    within = (min(len(series), len(parts)) + faded) / (len(parts) + faded)
    return np.array([len(subjects) / len(parts), *within, 1.0])


def _step(
    matrix: np.ndarray,
    start: np.ndarray,
    sums: np.ndarray,
    strength: float,
    count: float,
    is_first: bool,
) -> tuple[np.ndarray, float, float, float, float]:
    """One scale's next matrix, the growth of T, nu, the gain to expect, and its parameters' number.

    In coordinates in which the matrix is the identity, the solution X of ``X E X = S`` maximises a
    lower bound of the objective. Its square goes twice as far, as Fellner and Schall's step does.
    """
    values, vectors = np.linalg.eigh(matrix)
    root = vectors * np.sqrt(np.maximum(values, 1e-12 * values[-1]))
    seen, expected = root.T @ sums @ root
    prior = np.linalg.solve(root, np.linalg.solve(root, start).T)
    revealed, axes = np.linalg.eigh(expected)
    revealed = np.maximum(revealed, 0.0)
    # The information on an entry is the product of two of these, one for each of its axes.
    factors = np.sqrt(revealed * np.minimum(revealed / count, 1.0))
    freedom = np.triu(1 - strength / (np.outer(factors, factors) + strength)).sum()
    if not is_first:  # MacKay's rule: the parameters over twice the divergence from the start
        distance = np.trace(prior) - np.linalg.slogdet(prior)[1] - len(prior)
        strength = float(np.clip(freedom / max(distance, 1e-12), *_STRENGTHS))
    sizes = np.outer(own := np.sqrt(revealed + strength), own)
    # T has no size of its own, so it grows with the matrix, as far as the data ask on the whole.
    growth = (np.trace(seen) + _STEADY) / (revealed.sum() + _STEADY)
    seen, prior, identity = axes.T @ seen @ axes, axes.T @ prior @ axes, np.eye(len(root))
    solution = matrix_power((seen + strength * growth * prior) * sizes, 0.5) / sizes
    # The data gain from the whole step, and the prior only from the change of shape.
    step = solution @ solution
    gain = 0.25 * np.vdot(seen - np.diag(revealed), step - identity)
    gain += 0.25 * strength * np.vdot(prior - identity, step / growth - identity)
    root = root @ axes @ solution
    return root @ root.T, float(growth), strength, float(gain), float(freedom)
