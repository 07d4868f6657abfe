"""Each variable's curves, given what the other variables of its neighbourhood say."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from hdfda.arrays import chunks
from hdfda.data.ordering import picked
from hdfda.joint.conditioning import Conditioner
from hdfda.joint.neighbourhoods import Neighbourhood
from hdfda.model.cohort import Cohort
from hdfda.model.posterior import Fitted
from hdfda.model.prediction import drawn, predicted
from hdfda.model.queries import Query, Request
from hdfda.model.result import Model

_VALUES_AT_ONCE = 2**24  # of curves on a grid; beyond that, subjects are conditioned several times


def predictor(
    neighbourhoods: Sequence[Neighbourhood],
    model: Model,
    cohort: Cohort,
    query: Query,
    draws: int = 0,
    seed: int = 0,
) -> Callable[[int, Request], np.ndarray]:
    """What `Query.answer` takes: each variable's four usual rows, and one for each draw."""
    messages = _messages(neighbourhoods, cohort, query, draws, seed)
    # A fit misses new observations by more than its own, by twice its leverage: Mallows' Cp.
    excess = 2 * max((own.leverage for own in neighbourhoods), default=0.0)

    def predict(j: int, request: Request) -> np.ndarray:
        if model.parameters[j] is None:
            return np.full((4 + draws, 1), model.constants[j])
        posterior, message = cohort.posterior(j), messages[:, query.by_variable[j]]
        signal = posterior.updated(posterior.signal(*request[:3]), request.subject, message[:4])
        predictive = posterior.predictive(signal, *request[:2])
        predictive = predictive._replace(
            curve_excess=(1 + excess) * predictive.curve_excess + excess * predictive.variance,
            observation_excess=(1 + excess) * predictive.observation_excess
            + excess * predictive.variance,
        )
        values = drawn(
            posterior, request, predictive, message[4:], np.random.default_rng([seed, j])
        )
        return np.vstack([predicted(posterior, request, predictive), values])

    return predict


def fitted_curves(
    neighbourhoods: Sequence[Neighbourhood],
    cohort: Cohort,
    grid: np.ndarray,
    with_covariance: bool = False,
) -> Iterator[tuple[int, Fitted]]:
    """Each fitted variable's position, and its curves; those that are served come first."""
    rest = {j: None for j, own in enumerate(cohort.parameters) if own}
    for own in neighbourhoods:
        conditioner = Conditioner(own, cohort)
        for part in chunks(own.n_served, _VALUES_AT_ONCE // (len(cohort.terms) * len(grid))):
            message = conditioner.on_grid(grid, np.arange(own.n_served)[part])
            for k, j in enumerate(own.members[part].tolist()):
                del rest[j]
                yield j, cohort.posterior(j).on_grid(grid, message[..., k], with_covariance)
            del message  # before the next is made
    for j in rest:
        yield j, cohort.posterior(j).on_grid(grid, None, with_covariance)


def _messages(
    neighbourhoods: Sequence[Neighbourhood], cohort: Cohort, query: Query, draws: int, seed: int
) -> np.ndarray:
    """What `Conditioner.at` says of the rows of a `query`. Of other variables it says nothing."""
    request, message = query.request, np.zeros((4 + draws, len(query.variable)))
    order, message[1] = np.concatenate([np.empty(0, int), *query.by_variable.values()]), 1.0
    if draws:
        message[4:, order] = np.random.default_rng(seed).standard_normal(message[4:].shape)
    for own in neighbourhoods:
        variable = pd.Index(own.members[: own.n_served]).get_indexer(query.variable)
        if len(rows := order[variable[order] >= 0]):
            where = request.subject[rows], variable[rows], request.times[rows]
            replicate, conditioner = picked(request.replicate, rows), Conditioner(own, cohort)
            message[:, rows] = conditioner.at(*where, replicate, request.with_noise, draws, seed)
    return message
