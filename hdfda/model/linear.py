"""One variable as a linear model with white errors, around its fitted one."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hdfda.inference.sandwich import Sandwich
from hdfda.model import kalman
from hdfda.model.bases import Modes
from hdfda.model.observations import Observations
from hdfda.model.parameters import MEAN, Latent
from hdfda.model.transformation import Transformation

# Prior mean squares on the latent scale: of a constant or a line, and of a mode of frequency q
# times 1 + q^2. They are so wide that they matter only where a group has next to no data.
_WIDEST_LINE, _WIDEST_MODE = 100.0, 4.0
_SIZES = _WIDEST_MODE * 0.7 ** np.arange(40)
_LIKELIHOOD_DROP = 1.92  # to the end of a 95% interval


@dataclass(frozen=True, eq=False)
class Linear:
    """Generalised least squares for the terms' curves, all with one number of modes.

    An interval or a count enters as the Gaussian value that has the same effect on the filter, so
    that this is one step of Newton's method.

    Attributes
    ----------
    seen : Observations
    latent : Latent
    transformation : Transformation
    n_modes : int
        At most; the visits may tell fewer apart.
    units : ndarray of shape (n,)
        The subjects that share a number are one cluster, and clusters are independent.
    limited : dict
        The number of modes of the terms that may not have all: 1 for a constant, 2 for a line.
    sizes : ndarray of shape (n_terms, 1), optional
        Of each term's prior on the modes beyond its line.
    """

    seen: Observations
    latent: Latent
    transformation: Transformation
    n_modes: int
    units: np.ndarray
    limited: dict[int, int]
    sizes: np.ndarray | float = _WIDEST_MODE

    @cached_property
    def modes(self) -> Modes:
        """The smoothest functions that the visits tell apart."""
        modes = self.seen.plain_modes
        room = len(self.seen.sample) // (3 * self.latent.n_terms)
        return modes.part(slice(max(min(self.n_modes, room), modes.n_free)))

    @cached_property
    def is_free(self) -> np.ndarray:
        """Marks the coefficients, of shape (n_terms, n_modes), that are not held at zero."""
        is_free = np.ones((self.latent.n_terms, len(self.modes.directions)), bool)
        for term, count in self.limited.items():
            is_free[term, count:] = False
        return is_free

    @cached_property
    def precisions(self) -> np.ndarray:
        """The prior's, for the free coefficients."""
        modes = self.modes
        squares = self.sizes / (1 + modes.frequencies**2) * np.ones(self.is_free.shape)
        squares[:, : modes.n_free] = _WIDEST_LINE
        return 1 / (squares * modes.information)[self.is_free]

    def with_plausible_sizes(self) -> "Linear":
        """With each term's prior as wide as its estimated modes allow, at 95% confidence.

        That smooths far less than the likeliest prior would, so the bias stays small. But a curve
        no longer swings freely where few were seen.
        """
        modes, rough = self.modes, slice(self.modes.n_free, None)
        estimates = self.latent.functions[MEAN : MEAN + self.latent.n_terms] @ modes.analysis.T
        estimates[self.is_free] += self.root @ self.step
        errors = np.ones(estimates.shape)
        errors[self.is_free] = np.vecdot(self.root, self.root)
        spectrum = modes.information / (1 + modes.frequencies**2) * self.is_free
        variances = (errors + _SIZES[:, None, None] * spectrum)[..., rough]
        likelihoods = -0.5 * np.sum(
            np.log(variances) + estimates[:, rough] ** 2 / variances, axis=2
        )
        is_plausible = likelihoods >= likelihoods.max(axis=0) - _LIKELIHOOD_DROP
        narrower = replace(self, sizes=_SIZES[is_plausible.argmax(axis=0), None])
        vars(narrower).update(modes=modes, _whitened=self._whitened)
        return narrower

    @cached_property
    def root(self) -> np.ndarray:
        """A root R of their posterior covariance RR'."""
        regressors = self._whitened[:, 1:]
        information = regressors.T @ regressors + np.diag(self.precisions)
        return np.linalg.inv(np.linalg.cholesky(information)).T

    @cached_property
    def fitted(self) -> np.ndarray:
        """The white regressors times `root`: orthonormal but for the prior; (N, q)."""
        return self._whitened[:, 1:] @ self.root

    @cached_property
    def step(self) -> np.ndarray:
        """From the fitted curves to the estimates, in the coordinates of `fitted`; (q,)."""
        return self._whitened[:, 0] @ self.fitted

    @cached_property
    def residuals(self) -> np.ndarray:
        """White, of shape (N,)."""
        return self._whitened[:, 0] - self.fitted @ self.step

    def whitened(self, columns: np.ndarray) -> np.ndarray:
        """The (N, q) `columns` on the white scale; in place if they are contiguous.

        There are no Student weights. They would count an erratic subject less in a mean, and
        understate a score's variance where a small group is the steadier.
        """
        latent = replace(self.latent, tails=0.0)
        return self.seen.whitened(latent, self.transformation, np.ascontiguousarray(columns))

    def sandwich(self, weights: np.ndarray, traits: np.ndarray, are_scores: bool) -> Sandwich:
        """See `Sandwich.of`. A variance may be linear in the (N, k) `traits`."""
        units = self.units[self.seen.sample.subject]
        order = np.argsort(units, kind="stable") if (np.diff(units) < 0).any() else slice(None)
        starts = np.flatnonzero(np.diff(units[order], prepend=-1))
        traits = np.column_stack([np.ones(len(units)), traits])[order]
        rows = weights[order], self.fitted[order], self.residuals[order]
        return Sandwich.of(*rows, starts, traits, are_scores)

    @cached_property
    def _whitened(self) -> np.ndarray:
        """What the fitted mean leaves, and then the regressors."""
        seen = self.seen
        values = kalman.smooth(*seen.filter_input(self.latent, self.transformation), False)[1][2]
        functions = (seen.design @ self.modes.directions.T)[seen.schedule.rows.time]
        term, mode = np.nonzero(self.is_free)
        return self.whitened(
            np.column_stack([values, seen.row_terms[:, term] * functions[:, mode]])
        )


def usual_modes(seen: Observations) -> int:
    """More than the best estimate of a smooth curve would take, so that bias is small."""
    return round(4 * len(seen.sample) ** 0.2)
