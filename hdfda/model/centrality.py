"""How central each of a variable's fitted curves is, and the functional box plot from that."""

from typing import NamedTuple

import numpy as np

from hdfda.model.posterior import Posterior

_FENCE = 1.5  # heights of the box


class Box(NamedTuple):
    """The functional box plot of m observed subjects at R times.

    Attributes
    ----------
    subjects : ndarray of shape (m,)
        Their positions.
    curves : ndarray of shape (m, R)
    depths : ndarray of shape (m,)
        The modified band depth: the share of times and pairs of curves that enclose this one.
    is_central : ndarray of shape (m,)
        Marks the deeper half, whose range is the box.
    is_outlying : ndarray of shape (m,)
    """

    subjects: np.ndarray
    curves: np.ndarray
    depths: np.ndarray
    is_central: np.ndarray
    is_outlying: np.ndarray

    @classmethod
    def of(cls, posterior: Posterior, grid: np.ndarray) -> "Box":
        """A curve is outlying if it passes a fence between its own first and last observation.

        The fences are set on the latent scale, so that a long tail is not marked. Fitted curves are
        drawn towards the mean, so the box's height is first scaled up to the spread of true ones.
        """
        from scipy.stats import rankdata

        subjects = np.flatnonzero(posterior.sample.counts)
        rows, count = (subjects.repeat(len(grid)), np.tile(grid, len(subjects))), len(subjects)
        predictive = posterior.at(*rows)
        latent, variance, noise = (x.reshape(count, -1) for x in predictive[:3])
        ranks = rankdata(latent, axis=0)
        enclosing = np.mean((ranks - 1) * (count - ranks), axis=1) + count - 1
        depths = enclosing / max(count * (count - 1) / 2, 1)

        is_central = depths >= np.median(depths)
        low, high = latent[is_central].min(axis=0), latent[is_central].max(axis=0)
        stretch = np.sqrt(1 + variance.mean(axis=0) / (latent.var(axis=0) + 1e-12))
        is_past = abs(latent - (low + high) / 2) > (0.5 + _FENCE) * (high - low) * stretch + 1e-9
        extents = posterior.sample.extents[:, subjects, None]
        first, last = np.interp(extents, grid, np.arange(len(grid))).round()
        is_past &= (np.arange(len(grid)) >= first) & (np.arange(len(grid)) <= last)
        curves = posterior.output.expected(latent, variance + noise)[0]
        return cls(subjects, curves, depths, is_central, is_past.any(axis=1))
