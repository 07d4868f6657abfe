"""Which predictors the response depends on, given the others, by score tests over subjects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hdfda.regression.curves.estimation import design_blocks
from hdfda.regression.curves.response import Response
from hdfda.regression.curves.terms import Term

LEVEL = 0.05  # of any false selection
MOST_SELECTED = 16

_TESTED_SUMS, _TESTED_MODES = 3, {1: 5, 2: 3, 3: 3}  # the modes, by the number of sums
# A predictor's noise leaves room for its correlates at first, so the first pass lets more through.
_LENIENCE = 5
_SUBJECTS_A_PREDICTOR = 8


class Candidate(NamedTuple):
    """The whitened columns of a predictor: the (N, q) that are tested, and its (N, 1) errors."""

    tested: np.ndarray
    errors: np.ndarray

    @classmethod
    def of(
        cls, response: Response, term: Term, is_known: np.ndarray, sizes: np.ndarray
    ) -> "Candidate":
        """Its leading sums times the smoothest modes, at the rows where it `is_known`."""
        sums = term.leading(_TESTED_SUMS).at_rows(response) * is_known[:, None]
        modes = response.at_rows[:, : _TESTED_MODES[sums.shape[1]]]
        columns = (modes[:, :, None] * sums[:, None]).reshape(len(sums), -1)
        errors = term.predictor.errors_at(response.sample)
        white = response.whitened(np.column_stack([columns, errors]), sizes)
        return cls(white[:, :-1], white[:, -1:])


class Tests(NamedTuple):
    """For each of some candidates, its p-value; and the size that its first coefficient may have.

    That is the root of the squares of its estimate and its standard error, in standard units.
    """

    p_values: np.ndarray
    sizes: np.ndarray


def tests(
    response: Response,
    sizes: np.ndarray,
    given: Sequence[Candidate],
    candidates: Sequence[Candidate],
) -> Tests:
    """Test each of the `candidates`, beside the formula's terms and the `given` predictors.

    A p-value is twice the lesser of two: that of the first column, which finds a weak and steady
    effect, and that of them all.
    """
    from scipy.linalg import orth

    design = [own.columns(response) for own in design_blocks(response)]
    white = response.whitened(np.column_stack([*design, response.deviations]), sizes)
    basis = orth(np.hstack([white[:, :-1], *(x for own in given for x in own)]), 1e-8)
    found = np.empty((2, len(candidates)))
    for k, own in enumerate(candidates):
        # A few far subjects would be all of a score's variance, so they count less.
        squares = np.add.reduceat(own.tested[:, 0] ** 2, response.starts)
        weights = 1 / np.sqrt(1 + squares / (2 * np.median(squares) or np.inf))
        tamed = own.tested * weights.repeat(np.diff(response.starts, append=len(white)))[:, None]
        columns = np.column_stack([own.tested[:, 0], tamed, white[:, -1], own.errors])
        least = 1e-8 * np.linalg.norm(columns, axis=0)
        columns -= basis @ (basis.T @ columns)
        if (length := np.linalg.norm(columns[:, -1])) > least[-1]:
            columns -= np.outer(columns[:, -1], columns[:, -1] @ columns / length**2)
        columns *= np.linalg.norm(columns, axis=0) > least
        scores = np.add.reduceat(columns[:, :-2] * columns[:, -2:-1], response.starts)
        found[0, k] = min(2 * _hotelling(scores[:, 1:2]), 2 * _hotelling(scores[:, 1:]), 1.0)
        information = columns[:, 0] @ columns[:, 0]
        error = np.hypot(scores[:, 0].sum(), np.linalg.norm(scores[:, 0]))
        found[1, k] = error / information if information else 1.0
    return Tests(*found)


def _hotelling(scores: np.ndarray) -> float:
    """The p-value that m subjects' rows G of `scores` have the mean zero.

    Then ``1'G inverse(G'G) G'1 / m`` has a beta distribution.
    """
    from scipy.linalg import orth
    from scipy.special import betainc

    count, rank = (axes := orth(scores, 1e-8)).shape
    left = max(1 - np.sum(axes.sum(axis=0) ** 2) / count, 0.0)
    return float(betainc((count - rank) / 2, rank / 2, left)) if 0 < rank < count else 1.0


def screened(response: Response, candidates: Sequence[Candidate]) -> tuple[list[int], Tests]:
    """Add the likeliest of the `candidates` while it stands out; and give the last tests of all."""
    most = min(MOST_SELECTED, max(len(response.subjects) // _SUBJECTS_A_PREDICTOR, 1))
    chosen: list[int] = []
    while True:
        found = tests(response, response.own_sizes, [candidates[k] for k in chosen], candidates)
        best = int(found.p_values.argmin())
        if len(chosen) == most or found.p_values[best] > _LENIENCE * LEVEL / len(candidates):
            return sorted(chosen), found
        chosen.append(best)
