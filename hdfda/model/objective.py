"""The objective of one variable: a marginal log likelihood plus log priors, with its gradient."""

import math
from typing import NamedTuple

import numpy as np

from hdfda.compiling import compiled, inner
from hdfda.model.likelihood import Likelihood, by_coefficient, score
from hdfda.model.optimiser import Maximum, maximise
from hdfda.model.parameters import Estimates
from hdfda.model.priors import Priors
from hdfda.model.warping import Warp, by_bends, warped

# A standard deviation s has the log prior LIFT log(s) - (s / WIDEST)^2 / 2. The first term keeps
# one that the data cannot pin down off zero, where it would make intervals too narrow.
LIFT, NOISE_LIFT, WIDEST = 0.3, 2.0, 5.0
# The logit of a bounded parameter has a normal prior.
LOGIT_DEVIATION = 1.5


class Bounded(NamedTuple):
    """The priors of the rate, the two speeds, the two angles and the tails.

    Attributes
    ----------
    bounds, centres : ndarray of shape (6,)
        Each is its bound times a logistic function, of a normal variable with this mean.
    """

    bounds: np.ndarray
    centres: np.ndarray


class Objective(NamedTuple):
    """The function that a fit maximises.

    A point holds the logs of the error's, the levels' and the processes' standard deviations; the
    logits of the `bounded` parameters; the coefficients, or bends, of the `warp`; and last the
    coordinates of the functions, in the terms of their `priors`. Its `Estimates` are shaped `like`
    these.
    """

    likelihood: Likelihood
    warp: Warp
    bounded: Bounded
    like: Estimates
    priors: Priors


@inner(allocates=True)
def split(
    objective: Objective, point: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The four parts of a point."""
    logits = len(objective.like.deviations)
    bends = logits + len(objective.bounded.bounds)
    coordinates = bends + objective.warp.shapes.shape[1]
    return point[:logits], point[logits:bends], point[bends:coordinates], point[coordinates:]


@inner(allocates=True)
def estimates_at(objective: Objective, point: np.ndarray) -> Estimates:
    """The model at `point`."""
    logs, logits, _, coordinates = split(objective, point)
    like, priors = objective.like, objective.priors
    functions = np.zeros(like.functions.shape)
    deviations, bounded = np.empty(len(logs)), np.empty(len(logits))
    for k in range(len(coordinates)):
        for c in range(priors.directions.shape[1]):
            functions[priors.owners[k], c] += coordinates[k] * priors.directions[k, c]
    for k in range(len(logs)):
        deviations[k] = np.exp(logs[k])
    for k in range(len(logits)):
        bounded[k] = objective.bounded.bounds[k] / (1 + np.exp(-logits[k]))
    return Estimates(functions, deviations, bounded, like.n_terms, like.n_between, like.least_noise)


@inner(allocates=True)
def evaluate(objective: Objective, point: np.ndarray) -> tuple[float, np.ndarray]:
    """The value at `point`, and the gradient."""
    data, priors, gradient = objective.likelihood, objective.priors, np.empty(len(point))
    logs, logits, bends, coordinates = split(objective, point)
    by_log, by_logit, by_bend, by_coordinate = split(objective, gradient)
    estimates, mapped = estimates_at(objective, point), warped(objective.warp, bends)
    found = score(data, estimates, mapped.latent)
    value = found.value + mapped.log_jacobian

    for k in range(len(logs)):
        lift, square = LIFT if k else NOISE_LIFT, (estimates.deviations[k] / WIDEST) ** 2
        value += lift * logs[k] - 0.5 * square
        by_log[k] = found.scalars[k] + lift - square
    for k in range(len(logits)):
        excess = (logits[k] - objective.bounded.centres[k]) / LOGIT_DEVIATION
        value -= 0.5 * excess**2
        by_logit[k] = found.scalars[len(logs) + k] / (1 + math.exp(logits[k]))
        by_logit[k] -= excess / LOGIT_DEVIATION
    through_warp = by_bends(objective.warp, mapped, found.nodes)
    for k in range(len(bends)):
        value -= 0.5 * bends[k] ** 2
        by_bend[k] = through_warp[k] - bends[k]
    by_function = by_coefficient(data, found.values, priors.directions.shape[1])
    for k in range(len(coordinates)):
        slope = -(1 - priors.shares[k]) * coordinates[k]
        value += 0.5 * slope * coordinates[k]
        for c in range(len(by_function)):
            slope += priors.directions[k, c] * by_function[c, priors.owners[k]]
        by_coordinate[k] = slope
    return value, gradient


@compiled
def solve(
    objective: Objective,
    starts: np.ndarray,
    covariance: np.ndarray,
    reach: np.ndarray,
    tolerance: float,
    max_iterations: int,
) -> tuple[Maximum, Estimates]:
    """`maximise` the objective, and give the model there."""
    maximum = maximise(evaluate, objective, starts, covariance, reach, tolerance, max_iterations)
    return maximum, estimates_at(objective, maximum.point)
