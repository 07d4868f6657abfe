"""Which subjects inform each cross surface, and whether it uses products from one visit."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hdfda.data.sample import Sample

SAME_VISIT = ("auto", "keep", "drop")

# "auto" drops a pair's same-visit products if this many of its subjects, or half, still inform it.
_ENOUGH_SUBJECTS = 10


class Support(NamedTuple):
    """The little that counting subjects needs to know of each curve.

    Attributes
    ----------
    present : ndarray of shape (p, n)
        1 where the curve takes part in cross surfaces, else 0.
    only_time : ndarray of shape (p, n)
        The time of a curve seen at one visit only, else NaN.
    """

    present: np.ndarray
    only_time: np.ndarray

    @classmethod
    def of(cls, samples: Iterable[Sample], weights: np.ndarray) -> "Support":
        """Summarise each variable's sample; `weights` has shape (p, n)."""
        only_time = np.full(weights.shape, np.nan)
        for own, sample, weight in zip(only_time, samples, weights, strict=True):
            single = ((sample.visit_counts == 1) & (weight > 0))[sample.subject]
            own[sample.subject[single]] = sample.times[single]
        return cls((weights > 0).astype(np.float32), only_time)

    def pairs(
        self, rows: np.ndarray, columns: np.ndarray, same_visit: str
    ) -> tuple[np.ndarray, np.ndarray]:
        """For these variables, the subjects that inform each pair and whether it drops products.

        Both have shape (n_rows, n_columns).
        """
        together = (self.present[rows] @ self.present[columns].T).astype(np.int64)
        if same_visit == "keep":
            return together, np.zeros(together.shape, dtype=bool)
        apart = together.copy()
        theirs = self.only_time[columns]
        for counts, mine in zip(apart, self.only_time[rows], strict=True):
            single = ~np.isnan(mine)
            if single.any():
                counts -= (theirs[:, single] == mine[single]).sum(axis=1)
        drop = (apart >= np.minimum(_ENOUGH_SUBJECTS, together / 2)) | (same_visit == "drop")
        return np.where(drop, apart, together), drop
