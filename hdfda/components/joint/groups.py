"""Groups of variables whose scores are jointly Gaussian, and conditioning within one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from hdfda import parallel
from hdfda.arrays import Frozen, chunks
from hdfda.components.components import Components
from hdfda.components.joint.signals import Signals

# A subject costs the cube of a group's size, so this limit keeps the total linear in p.
LARGEST_GROUP = 80

_SCREENED = 3  # leading scores by which links between variables are found
_TASK_ENTRIES = 2**14  # scores in the designs of one task


class Conditioned(NamedTuple):
    """What the other variables add to each curve's own fit, in standardised leading scores.

    Attributes
    ----------
    shifts : ndarray of shape (n, p, d)
        The change in their conditional means.
    reductions : ndarray of shape (n, p, d, d)
        The fall in their conditional covariances.
    recovered : ndarray of shape (p d, p d)
        The covariance of the conditional means under the model, averaged over the subjects.
    """

    shifts: np.ndarray
    reductions: np.ndarray
    recovered: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Group(Frozen):
    """Variables that borrow from one another.

    Attributes
    ----------
    positions : ndarray of shape (p,)
    score_correlation : ndarray of shape (p d, p d)
        Of the d leading scores of each variable in turn.
    error_correlation : ndarray of shape (p, p)
        Of two variables' measurement errors at one visit.
    """

    positions: np.ndarray
    score_correlation: np.ndarray
    error_correlation: np.ndarray

    def condition(self, signals: Signals, weights: np.ndarray | None = None) -> Conditioned:
        """The best linear prediction of every score from all of a subject's whitened scores.

        `recovered` is averaged with the subjects' `weights`; with none it is left at zero.
        """
        n, p, d = signals.whitened.shape
        weights = np.zeros(n) if weights is None else weights

        def task(batch: list[list[int]]) -> Conditioned:
            means, blocks, recovered = [], [], np.zeros((p * d, p * d), order="F")
            for alike in batch:
                own, factor = self._one_design(signals, alike)
                means.append(own.reshape(-1, p, d))
                blocks.append(factor.reshape(p, d, -1) @ factor.reshape(p, d, -1).mT)
                if weight := weights[alike].sum():
                    blas.dsyrk(weight, factor.T, 1.0, recovered, trans=True, overwrite_c=True)
            counts = list(map(len, batch))
            return Conditioned(np.concatenate(means), np.repeat(blocks, counts, axis=0), recovered)

        shifts = -(signals.roots @ signals.whitened[..., None])[..., 0]
        reductions = -signals.roots @ signals.roots.mT
        designs, upper = signals.by_design(), np.zeros((p * d, p * d), order="F")
        batches = [designs[part] for part in chunks(len(designs), _TASK_ENTRIES // (p * d))]
        for batch, some in zip(batches, parallel.stream(task, batches, "Borrowing"), strict=True):
            subjects = np.concatenate(batch)
            shifts[subjects] += some.shifts
            reductions[subjects] += some.reductions
            upper += some.recovered
        # A curve that is much steadier than most, such as a weight, should be moved less.
        shifts *= signals.calm[..., None]
        return Conditioned(shifts, reductions, upper + np.triu(upper, 1).T)

    def _one_design(self, signals: Signals, subjects: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Conditional means, (n_subjects, p d), and a factor of their covariance, (p d, n_seen)."""
        roots = signals.roots[i := subjects[0]]
        p, d, _ = roots.shape
        reliability = np.sum(roots**2, axis=1)
        seen = np.flatnonzero(reliability)
        variable = seen // d
        # Covariances of the whitened scores with the true ones, and then with one another.
        sides = np.empty((p * d + len(subjects), len(seen)))
        cross = sides[: p * d]
        cross[:] = (roots.mT @ self.score_correlation.reshape(p, d, -1)).reshape(p * d, -1)[seen].T
        sides[p * d :] = signals.whitened[subjects].reshape(-1, p * d)[:, seen]
        among = (roots.mT @ cross.reshape(p, d, -1)).reshape(p * d, -1)[seen]
        if signals.starts[i] < signals.starts[i + 1]:
            gains = signals.at_visits(*signals.starts[i : i + 2])[:, :, :d]
            gains = (roots.mT @ gains.transpose(1, 2, 0)).reshape(p * d, -1)[seen]
            gains /= reliability.ravel()[seen, None]
            among += (gains @ gains.T) * self.error_correlation[variable][:, variable]
        among[variable[:, None] == variable] = 0.0
        np.fill_diagonal(among, 1.0)
        # SciPy's checked forms of these two cost more than a small group's arithmetic.
        lower, failure = lapack.dpotrf(among.T, lower=True, clean=False, overwrite_a=True)
        if failure:
            raise np.linalg.LinAlgError("The joint model's correlations are not definite.")
        solved = blas.dtrsm(1.0, lower, sides.T, lower=True, overwrite_b=True).T
        return solved[p * d :] @ solved[: p * d].T, solved[: p * d]


def find_groups(components: Sequence[Components]) -> list[np.ndarray]:
    """Positions of the variables in each group of two or more.

    All that have a component form one group if they fit in it. Otherwise each group grows along
    the strongest links, to half that size, which was as accurate on simulated data at a quarter of
    the cost. A variable with no link that stands out from chance is left alone.
    """
    from scipy.special import chdtri

    usable = np.flatnonzero([own.n_components for own in components])
    if len(usable) <= LARGEST_GROUP:
        return [usable] if len(usable) > 1 else []
    p, n = len(usable), len(components[0].scores)
    axes, ranks = np.zeros((p, _SCREENED, n)), np.empty(p, dtype=int)
    for j, position in enumerate(usable.tolist()):
        own = np.linalg.qr(components[position].scores[:, :_SCREENED])[0].T
        axes[j, : len(own)], ranks[j] = own, len(own)
    # At half a false link a variable, the groups that chance alone makes stay small.
    critical = chdtri(np.arange(_SCREENED**2 + 1), 0.5 / p) / n

    groups, free = [], np.ones(p, dtype=bool)
    while free.any():
        members: list[int] = []
        links, newest = np.zeros(p), int(np.argmax(free))
        while len(members) < LARGEST_GROUP // 2:
            members.append(newest)
            free[newest] = False
            canonical = np.square(axes.reshape(-1, n) @ axes[newest].T).reshape(p, -1).sum(axis=1)
            links = np.maximum(links, canonical / critical[ranks * ranks[newest]]) * free
            newest = int(np.argmax(links))
            if links[newest] <= 1:
                break
        if len(members) > 1:
            groups.append(usable[np.sort(members)])
    return groups
