"""The group lasso for any `Loss`, on many subsets of the rows at once.

Cross-validation needs dozens of fits of one matrix. Side by side, each step of all of them is two
matrix products. The steps are proximal gradient ones, with the lengths of Barzilai and Borwein.
"""

from typing import NamedTuple

import numpy as np

from hdfda.solvers import blocks
from hdfda.solvers.losses import Curvature, Loss

_MEMORY = 10  # a step must improve on the worst of so many before it
_LONGEST_STEP = 1e8
_NEWTON_STEPS, _STEPS_BETWEEN = 100, 30
_ROUNDING = 1e-13


class Penalties(NamedTuple):
    """What each of F fits pays for each of G blocks; both have the shape (G, F).

    Attributes
    ----------
    lasso : ndarray
        Times the block's norm. Zero leaves a block free, and infinity leaves it out.
    ridge : ndarray
        Times half its squared norm.
    """

    lasso: np.ndarray
    ridge: np.ndarray


class Problem(NamedTuple):
    """The (N, m) columns `X`, in blocks of these positive `sizes`, and the `loss` of ``X B``.

    Coefficients B have the shape (q, m, F), and `weights` are those of `Loss`.
    """

    X: np.ndarray
    sizes: np.ndarray
    loss: Loss

    def norms(self, B: np.ndarray) -> np.ndarray:
        """Of each block in each fit, of shape (G, F)."""
        squares = np.einsum("qmf,qmf->mf", B, B)
        if len(squares) > len(self.sizes):
            squares = np.add.reduceat(squares, self.sizes.cumsum() - self.sizes)
        return np.sqrt(squares)

    def mean_loss(self, B: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each fit's loss over its count, and the gradient of that in B."""
        (totals, slopes), count = self.loss(self.X @ B, weights), self.loss.count(weights)
        return totals / count, self.X.T @ slopes / count

    def solve(
        self,
        weights: np.ndarray,
        penalties: Penalties,
        start: np.ndarray | None,
        tolerance: float | np.ndarray,
        most: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Minimise each fit's mean loss plus its penalties, in at `most` so many steps.

        Returns the coefficients, and whether each fit's optimality conditions hold to within its
        `tolerance`. Only the blocks that some unfinished fit uses or wants take part in the steps.
        """
        shape = self.loss.n_predictors, self.X.shape[1], weights.shape[1]
        B = np.zeros(shape) if start is None else start * self._wide(penalties.lasso < np.inf)
        tolerances, lengths = np.broadcast_to(tolerance, shape[2]), np.ones(shape[2])
        fits = np.arange(shape[2])
        while len(fits):
            own = Penalties(*(each[:, fits] for each in penalties))
            _, gradient = self._objective(B[..., fits], weights[:, fits], own)
            excess = self._excess(B[..., fits], gradient, own.lasso)
            is_open = excess.max(axis=0, initial=0) > tolerances[fits]
            if not len(fits := fits[is_open]) or most <= 0:
                break
            working = np.max(excess[:, is_open] + self.norms(B[..., fits]), axis=1) > 0
            columns = np.flatnonzero(self._wide(working))
            X = self.X if working.all() else self.X[:, columns]
            part = np.ix_(np.arange(shape[0]), columns, fits)
            B[part], lengths[fits], steps = Problem(X, self.sizes[working], self.loss)._descend(
                B[part],
                weights[:, fits],
                Penalties(*(each[np.ix_(working, fits)] for each in penalties)),
                lengths[fits],
                tolerances[fits],
                most,
            )
            most -= steps
        return B, ~np.isin(np.arange(shape[2]), fits)

    def _descend(
        self,
        B: np.ndarray,
        weights: np.ndarray,
        penalties: Penalties,
        lengths: np.ndarray,
        tolerances: np.ndarray,
        most: int,
    ) -> tuple[np.ndarray, np.ndarray, int]:
        """Step until two thirds of the fits are finished. Gives the steps' lengths and count."""
        value, gradient = self._objective(B, weights, penalties)
        recent, is_open = np.tile(value, (_MEMORY, 1)), np.ones(len(value), bool)
        steps = 0
        while steps < most and 3 * is_open.sum() > len(is_open):
            steps += 1
            trial = B - lengths * gradient
            norms = self.norms(trial)
            kept = np.maximum(norms - lengths * penalties.lasso, 0)
            trial *= self._wide(kept / np.maximum(norms, 1e-300))
            trial_value, trial_gradient = self._objective(trial, weights, penalties, kept)
            move, change = trial - B, trial_gradient - gradient
            moved, bent = _inner(move, move), _inner(move, change)
            bar = recent.max(axis=0)
            is_taken = is_open & (
                trial_value <= bar + _ROUNDING * abs(bar) - 1e-4 * moved / lengths
            )
            # This is a subgradient of the objective at the trial.
            is_open &= ~is_taken | (self.norms(change - move / lengths).max(axis=0) > tolerances)
            # The two rules take turns, which is much quicker than either alone.
            top, bottom = (moved, bent) if steps % 2 else (bent, _inner(change, change))
            wanted = np.divide(top, bottom, out=2 * lengths, where=(bent > 0) & (bottom > 0))
            lengths = np.where(is_taken, wanted, lengths / (1 + 3 * is_open))
            lengths = lengths.clip(1 / _LONGEST_STEP, _LONGEST_STEP)
            B, gradient = np.where(is_taken, trial, B), np.where(is_taken, trial_gradient, gradient)
            recent[steps % _MEMORY] = value = np.where(is_taken, trial_value, value)
        return B, lengths, steps

    def _objective(
        self,
        B: np.ndarray,
        weights: np.ndarray,
        penalties: Penalties,
        norms: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Its value, and the gradient of its smooth part."""
        value, gradient = self.mean_loss(B, weights)
        norms = self.norms(B) if norms is None else norms
        prices = np.where(norms > 0, penalties.lasso, 0) + penalties.ridge * norms / 2
        return value + np.sum(prices * norms, axis=0), gradient + self._wide(penalties.ridge) * B

    def _excess(self, B: np.ndarray, gradient: np.ndarray, lasso: np.ndarray) -> np.ndarray:
        """The norm of each block's least subgradient, of shape (G, F)."""
        is_used = (norms := self.norms(B)) > 0
        shrinkage = np.divide(lasso, norms, out=np.zeros_like(norms), where=is_used)
        left = self.norms(gradient + self._wide(shrinkage) * B)
        return np.where(is_used, left, np.maximum(left - lasso, 0))

    def _wide(self, by_block: np.ndarray) -> np.ndarray:
        return by_block.repeat(self.sizes, axis=0)

    def refined(
        self, B: np.ndarray, penalties: Penalties, tolerance: float
    ) -> tuple[np.ndarray, bool]:
        """Finish one fit of all the rows, and say whether that converged.

        Gradient steps crawl where columns are nearly collinear, so they take turns with Newton's
        on the blocks in use.
        """
        weights = np.ones((len(self.X), 1))
        for _ in range(_NEWTON_STEPS):
            B, converged = self.solve(weights, penalties, B, tolerance, _STEPS_BETWEEN)
            if converged[0]:
                return B, True
            value, gradient = self._objective(B, weights, penalties)
            norms, lasso = self.norms(B), penalties.lasso
            shrinkage = self._wide(np.divide(lasso, norms, out=0 * norms, where=norms > 0))
            used = self._wide((norms > 0) | (lasso == 0))[:, 0]
            rows = used.repeat(len(B))
            hessian = self._information(
                self.loss.curvature(self.X @ B), self.X[:, used], self.X[:, used]
            )
            hessian /= self.loss.count(weights)[0]
            # A norm has no curvature along its own block's direction.
            along = _flat(B * np.sqrt(shrinkage) / self._wide(np.where(norms > 0, norms, 1)))[rows]
            owner = blocks.owners(self.sizes * len(B))[rows]
            hessian -= np.outer(along, along) * (owner[:, None] == owner)
            hessian += np.diag(
                (shrinkage + self._wide(penalties.ridge))[used, 0].repeat(len(B)) + 1e-14
            )
            step = np.zeros(len(rows))
            step[rows] = np.linalg.solve(hessian, _flat(gradient + shrinkage * B)[rows])
            for length in 0.5 ** np.arange(30):
                trial = B - length * step.reshape(-1, len(B)).T[..., None]
                if self._objective(trial, weights, penalties)[0] <= value + _ROUNDING * abs(value):
                    B = trial
                    break
        return B, False

    def _information(self, curvature: Curvature, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """The total loss's Hessian between two sets of columns, in the order of `_flat`."""
        q = self.loss.n_predictors
        each = [left.T @ curvature(right * unit[:, None, None]) for unit in np.eye(q)]
        return np.transpose(each, (2, 1, 3, 0)).reshape(q * left.shape[1], q * right.shape[1])

    def freed(
        self, B: np.ndarray, penalties: Penalties, dispersion: float, precision: float
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each block's estimate and covariance with its penalty lifted, in one fit of all rows.

        They come from one Newton step. The other blocks in the model keep their penalties, as the
        Gaussian priors that have the same mode. The freed block has a prior of this small
        `precision`. A block's entries run over its columns, and within those over the predictors.
        """
        weights, q = np.ones((len(self.X), 1)), len(B)
        count, curvature = self.loss.count(weights)[0], self.loss.curvature(self.X @ B)
        score, norms = -count * self.mean_loss(B, weights)[1], self.norms(B)[:, 0]
        lasso, ridge = penalties.lasso[:, 0], penalties.ridge[:, 0]
        is_used = (norms > 0) | (lasso == 0)
        priors = count * (ridge + np.divide(lasso, norms, out=0 * norms, where=norms > 0))

        # More columns than rows have the same joint prior as a square matrix, which stands in.
        is_merged = is_used & (lasso > 0) & (self.sizes[is_used].sum() > len(self.X))
        merged, used = self._wide(is_merged), self._wide(is_used & ~is_merged)
        root = np.transpose(
            np.linalg.qr((self.X[:, merged] / np.sqrt(self._wide(priors)[merged])).T, mode="r")
        )
        others = np.hstack([self.X[:, used], root])
        least = 1e-10 * count  # for a column that says nothing, such as a constant one of `Cox`
        diagonal = np.append(self._wide(priors)[used] + least, np.ones(root.shape[1])).repeat(q)
        inverse = np.linalg.inv(self._information(curvature, others, others) + np.diag(diagonal))
        between, places = (
            self._information(curvature, self.X, others),
            np.cumsum(used.repeat(q)) - 1,
        )
        explained, found = between @ inverse, []
        for g, part in enumerate(blocks.block_slices(self.sizes)):
            rows, unit = slice(q * part.start, q * part.stop), np.eye(q * self.sizes[g])
            own, own_score = _flat(B[:, part]), _flat(score[:, part])
            if used[part.start]:
                left = np.linalg.inv(inverse[np.ix_(places[rows], places[rows])]) - priors[g] * unit
            else:
                left = self._information(curvature, self.X[:, part], self.X[:, part]) + least * unit
                left -= explained[rows] @ between[rows].T
            if is_merged[g]:  # it was among the others, and its own prior comes out again
                left = np.linalg.solve(unit - left / priors[g], left)
            covariance = np.linalg.inv(left + precision * dispersion * unit)
            step = covariance @ (own_score - precision * dispersion * own)
            found.append((own + step, dispersion * covariance))
        return found


def _flat(B: np.ndarray) -> np.ndarray:
    """One fit's coefficients, by column and within that by predictor."""
    return B[:, :, 0].T.ravel()


def _inner(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("qmf,qmf->f", left, right)
