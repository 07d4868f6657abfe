"""One variable's curves, given all the variables of each subject."""

from dataclasses import dataclass, replace

import numpy as np

from hdfda.arrays import Frozen, chunks
from hdfda.components.components import Components
from hdfda.components.linear import CurveModel, quadratic_forms
from hdfda.components.seen import Seen
from hdfda.data.sample import Sample
from hdfda.model.posterior import Belief, Posterior
from hdfda.model.prediction import predicted
from hdfda.model.queries import Request
from hdfda.smoothing.binning import Binning

_ROWS_AT_ONCE = 2**16


@dataclass(frozen=True, eq=False, repr=False)
class Borrowed(Frozen):
    """What n subjects' curves are under a variable's `working_model`, given the other variables.

    In the methods, `own` are that variable's components, and `seen` its observations.

    Attributes
    ----------
    scores : ndarray of shape (n, K)
        Conditional means of the working model's scores; once `projected`, of the components'.
    reductions : ndarray of shape (n, d, d)
        What the other variables take off the conditional covariance of its d leading scores.
    shifts : ndarray of shape (n, K), or None
        What they add to its scores. They are needed only where it is a latent model.
    """

    scores: np.ndarray
    reductions: np.ndarray
    shifts: np.ndarray | None = None

    def covariance(self, alone: np.ndarray) -> np.ndarray:
        """The (n, K, K) conditional covariances, from those given the variable `alone`."""
        spread = spread_of(alone, self.reductions.shape[1])
        return alone - spread @ self.reductions @ spread.mT

    def projected(self, own: Components, seen: Seen, alone: np.ndarray | None = None) -> "Borrowed":
        """With the scores of all of `own`'s components, and not those of the latent curves."""
        if own.link is None or not _is_latent(own):
            return replace(self, shifts=None)
        return replace(self, scores=own.link.project(self.on_grid(own, seen, alone), own.model))

    def on_grid(self, own: Components, seen: Seen, alone: np.ndarray | None = None) -> np.ndarray:
        """The conditional expectations of the curves, of shape (n, R)."""
        if seen.posterior is None:
            return own.mean + self.scores @ own.model.eigenfunctions
        if not self.reductions.size:
            return seen.posterior.on_grid(own.grid).values
        assert self.shifts is not None
        functions, grid = working_model(own).eigenfunctions, own.grid
        covariances, shifts = self._covariances(own, seen, alone), self.shifts @ functions
        curves = np.empty_like(shifts)
        for part in chunks(len(curves), _ROWS_AT_ONCE // len(grid)):
            subjects = np.arange(part.start, part.stop)
            rows = subjects.repeat(len(grid)), np.tile(grid, len(subjects)), None
            before, after = (np.sum(x[part] @ functions * functions, axis=1) for x in covariances)
            belief = _moved(seen.posterior, rows, shifts[part], before, after)
            values = seen.posterior.output.expected(belief.mean, belief.variance + belief.noise)[0]
            curves[part] = values.reshape(-1, len(grid))
        return curves

    def predict(self, own: Components, seen: Seen, request: Request) -> np.ndarray:
        """Means, medians, and lower and upper limits, of shape (4, n_rows)."""
        if seen.posterior is None:
            alone, joint = self._covariances(own, seen)
            covariance = own.model.with_uncertainty(alone) - alone + joint
            return own.linear_prediction(self.scores, covariance, request)
        if not self.reductions.size:
            return predicted(seen.posterior, request)
        assert self.shifts is not None
        functions, subject = working_model(own).eigenfunctions, request.subject
        basis = Binning.of(request.times, own.grid).interpolate(functions).T
        before, after = (quadratic_forms(x, subject, basis) for x in self._covariances(own, seen))
        shifts = np.vecdot(self.shifts[subject], basis)
        belief = _moved(seen.posterior, request[:3], shifts, before, after)
        return predicted(seen.posterior, request, belief)

    def _covariances(
        self, own: Components, seen: Seen, alone: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of the working scores, given this variable and given all. Only the times enter."""
        if alone is None:
            alone = working_model(own).posterior(seen.recorded).covariance
        return alone, self.covariance(alone)


def working_model(own: Components) -> CurveModel:
    """The linear Gaussian model in which a variable meets the others."""
    return own.link.latent if own.link and _is_latent(own) else own.model


def working_sample(own: Components, seen: Seen) -> Sample:
    """The observations of the `working_model`."""
    return seen.latent_sample(with_mean=False) if _is_latent(own) else seen.recorded


def spread_of(covariance: np.ndarray, d: int) -> np.ndarray:
    """How a change in the d leading scores carries over to all K, of shape (n, K, d).

    The curve must still pass near its own observations, so the later scores make up for it.
    """
    return np.linalg.solve(covariance[:, :d, :d], covariance[:, :d]).mT


def _is_latent(own: Components) -> bool:
    return own.link is not None and len(own.model.eigenvalues) > 0


def _moved(
    posterior: Posterior,
    rows: tuple[np.ndarray, np.ndarray, np.ndarray | None],
    shifts: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
) -> Belief:
    """The latent curves at some subjects, times and replicates, given the other variables too.

    They move by `shifts`, and their variances fall as the working model's do, from `before` to
    `after`.
    """
    signal = posterior.signal(*rows)
    share = np.divide(np.maximum(after, 0), before, np.ones_like(after), where=before > 0)
    deviation, variance = signal.deviation + shifts.ravel(), signal.variance * share.ravel()
    return posterior.belief(signal._replace(deviation=deviation, variance=variance), *rows[:2])
