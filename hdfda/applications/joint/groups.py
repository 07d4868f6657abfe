"""Groups of variables whose scores are jointly Gaussian, and conditioning within one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hdfda import parallel
from hdfda.applications.fpca.components import Components
from hdfda.applications.joint.signals import Signals
from hdfda.arrays import Frozen, chunks

# A subject costs the cube of a group's size, so this limit keeps the total linear in p.
LARGEST_GROUP = 80

_SCREENED = 3  # leading scores by which links between variables are found
_SUBJECTS_A_TASK = 16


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

        def task(part: slice) -> Conditioned:
            means = np.zeros((part.stop - part.start, p, d))
            blocks, stacked = np.zeros((*means.shape, d)), [np.empty((p * d, 0))]
            for row, i in enumerate(range(part.start, part.stop)):
                if signals.roots[i].any():
                    mean, factor = self._one_subject(signals, i)
                    means[row] = mean.reshape(p, d)
                    blocks[row] = factor.reshape(p, d, -1) @ factor.reshape(p, d, -1).mT
                    if weights[i]:
                        stacked.append(np.sqrt(weights[i]) * factor)
            factors = np.hstack(stacked)
            return Conditioned(means, blocks, factors @ factors.T)

        shifts = -(signals.roots @ signals.whitened[..., None])[..., 0]
        reductions = -signals.roots @ signals.roots.mT
        recovered, parts = np.zeros((p * d, p * d)), list(chunks(n, _SUBJECTS_A_TASK))
        for part, some in zip(parts, parallel.stream(task, parts, "Borrowing"), strict=True):
            shifts[part] += some.shifts
            reductions[part] += some.reductions
            recovered += some.recovered
        # A curve that is much steadier than most, such as a weight, should be moved less.
        shifts *= signals.calm[..., None]
        return Conditioned(shifts, reductions, recovered)

    def _one_subject(self, signals: Signals, i: int) -> tuple[np.ndarray, np.ndarray]:
        """The conditional means, (p d,), and a factor of their covariance, (p d, n_seen)."""
        from scipy.linalg import cholesky, solve_triangular

        roots = signals.roots[i]
        p, d, _ = roots.shape
        reliability = np.sum(roots**2, axis=1)
        seen = np.flatnonzero(reliability)
        variable = seen // d
        # Covariances of the whitened scores with the true ones, and then with one another.
        cross = (roots.mT @ self.score_correlation.reshape(p, d, -1)).reshape(p * d, -1)[seen].T
        among = (roots.mT @ cross.reshape(p, d, -1)).reshape(p * d, -1)[seen]
        gains = signals.at_visits(*signals.starts[i : i + 2])[:, :, :d]
        if len(gains):
            gains = (roots.mT @ gains.transpose(1, 2, 0)).reshape(p * d, -1)[seen]
            gains /= reliability.ravel()[seen, None]
            among += (gains @ gains.T) * self.error_correlation[variable][:, variable]
        among[variable[:, None] == variable] = 0.0
        np.fill_diagonal(among, 1.0)
        lower = cholesky(among, lower=True, overwrite_a=True, check_finite=False)
        sides = np.vstack([cross, signals.whitened[i].ravel()[seen]]).T
        solved = solve_triangular(lower, sides, lower=True, overwrite_b=True, check_finite=False).T
        return solved[:-1] @ solved[-1], solved[:-1]


def find_groups(components: Sequence[Components]) -> list[np.ndarray]:
    """Positions of the variables in each group of two or more.

    All that have a component form one group if they fit in it. Otherwise each group grows along
    the strongest links, and a variable with no link that stands out from chance is left alone.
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
        while len(members) < LARGEST_GROUP:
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
