"""Fit a response's observations to the conditional means of the predictors' curves.

A conditional mean is uncorrelated with its own error, so noise in a predictor does not weaken its
coefficient. An error that a predictor shares with the response at a visit has a term of its own.
The estimates minimise the generalised sum of squares under a working covariance, plus the priors'
penalties. Their errors come from the subjects' own terms, so that covariance need not be right.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hdfda.arrays import check_size
from hdfda.regression.curves.penalised import WIDE, Prior, Solution, sized
from hdfda.regression.curves.response import Response
from hdfda.regression.curves.terms import Term, smooth_spectra

MODES = 12  # of a coefficient's function of time, unless it is a nuisance
NUISANCE_MODES = 4

_PASSES = 3  # each sizes the priors, and then the working covariance
_LEAST, _LEAST_OF_NUISANCE = 4.0**-1, 4.0**-4


class Block(NamedTuple):
    """d regressors, each with a coefficient function.

    Attributes
    ----------
    values : ndarray of shape (N, d)
    spectra : ndarray of shape (n_candidates, d)
    n_modes : int
        The most that each function has.
    n_free : int
        The leading ones that are not shrunk.
    is_nuisance : bool
        Then its prior expects it to be absent.
    """

    values: np.ndarray
    spectra: np.ndarray
    n_modes: int
    n_free: int = 0
    is_nuisance: bool = False

    def columns(self, response: Response) -> np.ndarray:
        """Each regressor times each mode, of shape (N, d * n_modes)."""
        products = self.values[:, :, None] * response.at_rows[:, None, : self.n_modes]
        return products.reshape(len(products), -1)


def design_blocks(response: Response) -> list[Block]:
    """Those of the intercept, and of each term of the model's formula."""
    return [Block(x[:, None], np.ones((1, 1)), MODES, 2) for x in response.seen.row_terms.T]


def error_block(response: Response, term: Term) -> Block:
    """That of a predictor's errors at the response's visits."""
    errors = term.predictor.errors_at(response.sample)[:, None]
    return Block(errors, np.ones((1, 1)), NUISANCE_MODES, 1, True)


@dataclass(frozen=True, eq=False)
class Estimation:
    """The fit of some `blocks` to a `response`.

    Attributes
    ----------
    response : Response
    blocks : sequence of Block
    solution : Solution
    sizes : ndarray
        The working covariance's.
    """

    response: Response
    blocks: Sequence[Block]
    solution: Solution
    sizes: np.ndarray

    @classmethod
    def of(cls, response: Response, blocks: Sequence[Block]) -> "Estimation":
        """Take turns at the priors, the coefficients and the working covariance."""
        ends = _ends(response, blocks)
        shape = len(response.sample), 3 * ends[-1]
        check_size("The regression's columns", shape, "Give fewer predictors, or fewer subjects.")
        table = np.column_stack([*(own.columns(response) for own in blocks), response.deviations])
        variances, priors = np.full(ends[-1], WIDE), []
        for own, first, stop in zip(blocks, ends[:-1], ends[1:], strict=True):
            columns = np.arange(first, stop).reshape(own.values.shape[1], -1)[:, own.n_free :]
            frequencies = response.modes.frequencies[own.n_free : own.n_modes]
            if columns.size:
                spectra = np.kron(own.spectra, smooth_spectra(frequencies))
                least = _LEAST_OF_NUISANCE if own.is_nuisance else _LEAST
                priors.append(Prior(columns.ravel(), spectra / spectra.max(axis=1)[:, None], least))
                variances[columns] = 0.0

        sizes = response.own_sizes
        for done in range(1, _PASSES + 1):
            white = response.whitened(table, sizes)
            gram = white.T @ white
            variances = sized(gram[:-1, :-1], gram[:-1, -1], variances, priors)
            rows = white[:, :-1], white[:, -1], response.starts
            solution = Solution(*rows, gram[:-1, :-1], variances)
            if done < _PASSES:
                sizes = response.resized(table @ np.append(-solution.estimate, 1), sizes)
        return cls(response, blocks, solution, sizes)

    def contrasts(self, k: int) -> np.ndarray:
        """From the P coefficients to block k's functions in the response's unit; (d, R, P)."""
        response, block, (first, stop) = self.response, self.blocks[k], self._ends[k : k + 2]
        d, modes = block.values.shape[1], response.unit * response.on_grid[:, : block.n_modes]
        contrasts = np.zeros((d, len(modes), self._ends[-1]))
        contrasts[..., first:stop] = np.kron(np.eye(d), modes).reshape(d, len(modes), -1)
        return contrasts

    def functions(self, k: int) -> np.ndarray:
        """Block k's estimated functions, of shape (d, R)."""
        return self.contrasts(k) @ self.solution.estimate

    @cached_property
    def root(self) -> np.ndarray:
        """Of the covariance of the errors: the m subjects' terms, then the bias; (m + P, P)."""
        return np.vstack([self.solution.influence, self.solution.bias_root])

    @cached_property
    def _ends(self) -> list[int]:
        return _ends(self.response, self.blocks)


def _ends(response: Response, blocks: Sequence[Block]) -> list[int]:
    """Where each block's columns start, and where the last one's end."""
    most = len(response.modes.frequencies)
    return np.cumsum(
        [0, *(own.values.shape[1] * min(own.n_modes, most) for own in blocks)]
    ).tolist()
