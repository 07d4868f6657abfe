"""The time scales at which variables depend on each other.

At scale m, variables j and k have the covariance ``g_j(s)' B_m[j, k] g_k(t) kernel_m(s - t)``. The
loadings g are each variable's own, from its fitted model. The matrices B are the joint model's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from hdfda.arrays import Frozen
from hdfda.model.cohort import Cohort
from hdfda.model.parameters import LOG_SCALE, Parameters

_N_ROUGH, _N_TIMES, _N_LAGS = 3, 40, 24
_SLOWEST, _FASTEST = 1.5, 0.5  # rates of decay: over the whole range, and over a short gap
_SHARES = 0.02, 2.0  # of a variable's processes, at each scale: a variance of zero could not grow


class Points(NamedTuple):
    """Where one subject was measured, or is asked about.

    Attributes
    ----------
    variable, replicate, times : ndarray of shape (N,)
        A replicate of -1 stands for one that was not observed.
    visit : ndarray of shape (N,)
        Equal where the errors are those of one visit. A repeated measurement has its own.
    loadings : ndarray of shape (N, width)
        As from `Scales.loadings`.
    """

    variable: np.ndarray
    replicate: np.ndarray
    times: np.ndarray
    visit: np.ndarray
    loadings: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Points":
        """Some of the points."""
        variable, replicate, times, visit, loadings = self
        return Points(variable[rows], replicate[rows], times[rows], visit[rows], loadings[rows])


class Layout(NamedTuple):
    """The scales as compiled code reads them, with their matrices as the blocks of one.

    Attributes
    ----------
    rows : ndarray of shape (width, k)
        The row of that matrix for each loading of each variable.
    scale : ndarray of shape (width,)
        Which one each loading belongs to.
    starts : ndarray of shape (n_scales + 1,)
        Of the blocks.
    poles : ndarray of shape (n_scales - 2,)
        ``-decay + i frequency`` of each scale between the subject's and the error's.
    """

    rows: np.ndarray
    scale: np.ndarray
    starts: np.ndarray
    poles: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Scales(Frozen):
    """The subject's level, line and factors; any replicate's; five processes; and the error.

    Attributes
    ----------
    sizes : ndarray of shape (n_scales, k)
        Each variable's number of loadings at each scale.
    rates : ndarray of shape (3,)
        A rough process has the correlation ``exp(-rate * lag)``, in the data's unit of time.
    waves : ndarray of shape (2, 2)
        The decay and the frequency of each smooth one: the medians of the variables' oscillators.
    times : ndarray
        Spread as the visits are. Two variables' factors are matched at these.
    """

    sizes: np.ndarray
    rates: np.ndarray
    waves: np.ndarray
    times: np.ndarray

    @classmethod
    def of(cls, cohort: Cohort, positions: np.ndarray) -> "Scales":
        """Those of some fitted variables, with processes from as slow to as fast as can be seen."""
        members = [own for j in positions if (own := cohort.parameters[j])]
        each, span = [own.latent for own in members], np.ptp(cohort.domain) or 1.0
        lasting = [[own.n_static for own in each], [own.n_lasting - own.n_static for own in each]]
        speeds = np.median([np.divide(own.latent.kernel.speeds, own.span) for own in members], 0)
        angles = np.median([own.kernel.angles for own in each], axis=0)
        waves = np.column_stack([speeds * np.cos(angles), speeds * np.sin(angles)])
        single = np.ones((_N_ROUGH + len(waves) + 1, len(each)), int)
        gaps = np.concatenate([cohort.sample(j).gaps for j in positions])
        short = min(np.quantile(gaps, 0.1) if len(gaps) else span, span / 10)
        fullest = max(members, key=lambda own: own.n_observations)
        knots = fullest.origin + fullest.span * fullest.basis.knots
        times = np.interp(np.linspace(0, len(knots) - 1, _N_TIMES), range(len(knots)), knots)
        rates = np.geomspace(_SLOWEST / span, _FASTEST / short, _N_ROUGH)
        return cls(np.vstack([lasting[: 1 + any(lasting[1])], single]), rates, waves, times)

    @property
    def names(self) -> list[str]:
        """Of the scales."""
        lasting = ["subject", "replicate"][: self.n_lasting]
        return [*lasting, "slow", "medium", "fast", "smooth", "rhythm", "error"]

    @property
    def n_lasting(self) -> int:
        """The scales that do not fade: 1, or 2 with replicates."""
        return len(self.sizes) - len(self.rates) - len(self.waves) - 1

    @cached_property
    def columns(self) -> list[slice]:
        """Where each scale stands in the `loadings`."""
        ends = np.cumsum([0, *self.sizes.max(axis=1)]).tolist()
        return list(map(slice, ends[:-1], ends[1:]))

    @cached_property
    def layout(self) -> Layout:
        """For compiled code. A variable with fewer loadings than others repeats its last row."""
        ends, widths = np.cumsum(self.sizes).reshape(self.sizes.shape), self.sizes.max(axis=1)
        rows = [
            np.minimum(end - own + np.arange(own.max())[:, None], end - 1)
            for own, end in zip(self.sizes, ends, strict=True)
        ]
        poles = np.concatenate([np.zeros(self.n_lasting - 1), -self.rates, self.waves @ [-1, 1j]])
        scale = np.repeat(np.arange(len(widths)), widths)
        return Layout(np.vstack(rows), scale, np.append(0, ends[:, -1]), poles)

    @property
    def blocks(self) -> list[slice]:
        """Where each scale stands in the `joined` matrix."""
        starts = self.layout.starts.tolist()
        return list(map(slice, starts[:-1], starts[1:]))

    def joined(self, matrices: Sequence[np.ndarray]) -> np.ndarray:
        """The scales' `matrices` as the diagonal blocks of one."""
        matrix = np.zeros((self.layout.starts[-1],) * 2)
        for block, own in zip(self.blocks, matrices, strict=True):
            matrix[block, block] = own
        return matrix

    def loadings(self, own: Parameters, times: np.ndarray) -> np.ndarray:
        """One variable's at some times, for each scale in turn; of shape (n_times, width)."""
        latent, columns = own.latent, self.columns
        place, times = pd.factorize(times)
        values = own.basis.design(own.scaled(times)) @ latent.functions.T
        lasting = np.split(latent.loadings(values)[:, : latent.n_lasting], [latent.n_static], 1)
        table = np.zeros((len(times), columns[-1].stop))
        for scale, part in zip(columns[: self.n_lasting], lasting, strict=False):
            table[:, scale][:, : part.shape[1]] = part
        table[:, columns[self.n_lasting].start : -1] = np.exp(values[:, LOG_SCALE, None])
        table[:, -1] = np.sqrt(latent.error_variances(values))
        return table[place]

    def start(
        self, members: Sequence[Parameters], correlations: np.ndarray, shared: float = 0.0
    ) -> list[np.ndarray]:
        """The matrices under which each variable is near its own model.

        Curves move together at equal times with ``correlations[0]``, and errors with
        ``correlations[1]``; both have the shape (k, k). A `shared` part of the lasting variance is
        given to the slowest process.
        """
        from scipy.linalg import polar

        (curves, errors), matrices = correlations, []
        loadings = [self.loadings(own, self.times) for own in members]
        for sizes, scale in zip(self.sizes[: self.n_lasting], self.columns, strict=False):
            # The nearest orthonormal functions, so that the cross covariance is a correlation
            # times the product of the roots of the two variables' own
            parts = [own[:, scale][:, :size] for own, size in zip(loadings, sizes, strict=True)]
            shapes = np.hstack([polar(own)[0] for own in parts])
            owner = np.repeat(np.arange(len(sizes)), sizes)
            matrices.append(shapes.T @ shapes * curves[owner][:, owner])
        variances = np.array([self._variances(own) for own in members])
        lasting = [
            np.mean(own[:, self.columns[self.n_lasting - 1]] ** 2, 0).sum() for own in loadings
        ]
        variances[:, 0] += shared * np.array(lasting)
        matrices[-1] *= 1 - shared
        for deviations in np.sqrt(variances).T:
            matrices.append(curves * np.outer(deviations, deviations))
        return [*matrices, errors]

    def _variances(self, own: Parameters) -> np.ndarray:
        """Those of the shared processes that best give the variogram of a variable's own."""
        from scipy.optimize import nnls

        latent, squares = own.latent, own.latent.processes**2
        lags = np.geomspace(_FASTEST / self.rates[-1], _SLOWEST / self.rates[0] / 2, _N_LAGS)
        variogram = squares @ (1 - latent.kernel.correlations(lags / own.span))
        weights = 1 / (variogram + latent.noise**2 + latent.least_noise)
        turns = np.exp(np.outer(lags, self.layout.poles[self.n_lasting - 1 :]))
        turns[:, _N_ROUGH:] *= 1 - 1j * np.divide(*self.waves.T)
        basis = (1 - turns.real) * weights[:, None]
        return np.clip(nnls(basis, variogram * weights)[0], *squares.sum() * np.array(_SHARES))
