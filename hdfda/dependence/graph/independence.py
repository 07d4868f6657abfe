"""Tests that two variables' latent curves are independent, given those of a set N of others.

The statistic is the partial covariance ``T = Sigma_jk - Sigma_jN inverse(Sigma_NN) Sigma_Nk`` of
the pairwise estimates. These are free of the scores' noise, so under the hypothesis T tends to zero
however noisy N is. All blocks here are whitened as in `hdfda.joint.pairs`: a variable's scores then
have variance near the identity, of which its own block is signal and the rest noise.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hdfda.arrays import chunks
from hdfda.joint.pairs import Pairs
from hdfda.joint.projections import sums_by

# The share of the level that goes to moving together at equal times; the rest is for other forms.
_SAME_TIME_SHARE = 0.8
# Between counts or yes/no values Sigma is an approximation. What N explains of a covariance may
# then be off by this share, which no number of subjects may turn into an edge.
_APPROXIMATION = 0.05
_PAIRS_AT_ONCE = 2**12
_CACHED_ENTRIES = 2**26  # of subjects' shares, in single precision, which is ample for a variance
_LEAST_SUBJECTS = 10
_LEAST_NOISE = 1e-6
_LARGEST_SQUARE = 0.99


class Evidence(NamedTuple):
    """For each pair, the log of its p-value, and the z value of moving together at equal times."""

    log_p: np.ndarray
    z: np.ndarray


class _Partial(NamedTuple):
    """The partial covariances of some pairs. The fields with two rows are for their two ends."""

    blocks: np.ndarray  # (3, pairs, d, d): T, and what N leaves of each end's own block
    slopes: np.ndarray  # (2, pairs, d, |N| d), of the regression on N
    scales: np.ndarray  # (2, pairs, d, d), which whiten what it leaves of the scores
    parts: np.ndarray  # (2, pairs, d, d): T so whitened, along the pattern and across it
    along: np.ndarray  # (pairs,) the signed length of the first part
    variances: np.ndarray  # (2, pairs) of each part's entries, for Gaussian scores
    allowances: np.ndarray  # (2, pairs) what the approximation adds to those


class Independence:
    """The tests among the variables of `pairs`, after a formula with `n_terms` was taken off."""

    def __init__(self, pairs: Pairs, n_terms: int) -> None:
        self.pairs, self.n_terms = pairs, n_terms
        estimates, (_, n, d) = pairs.estimates, pairs.scores.shape
        self.blocks = pairs.roots[:, None] @ estimates.covariance @ pairs.roots
        self.blocks /= pairs.exaggeration[:, :, None, None]
        self.noise = (1 + _LEAST_NOISE) * np.eye(d) - pairs.average_reliability
        self.subjects, self.subject = np.unique(pairs.visits.subject[pairs.included], False, True)
        self.n_subjects = len(self.subjects)
        self.clustering, self.effective_counts = self._clustering()
        seen = (sums_by(self.subject, self.n_subjects, pairs.weights.T) > 0) * 1.0
        self.counts = (seen.T @ seen).astype(np.int64)
        self.is_estimable = estimates.is_informed & enough(self.counts, self.n_subjects)
        self._influence = lru_cache(_CACHED_ENTRIES // (n * d * d) + 1)(self._whitened_influence)

    def among(self, subjects: np.ndarray) -> "Independence":
        """The tests of the same components, in the subjects that are marked."""
        return Independence(self.pairs.among(subjects), self.n_terms)

    def screen(self, first: np.ndarray, second: np.ndarray, given: Sequence[int]) -> Evidence:
        """Test many pairs as if the scores were Gaussian. `test` never gives a smaller p-value."""
        partial = self._partial(first, second, given)
        return self._evidence(first, second, given, partial, partial.variances)

    def screen_each(self, queries: Sequence[tuple[int, int, tuple[int, ...]]]) -> Evidence:
        """`screen` pairs that each have their own set, in one batch for each distinct set."""
        found = Evidence(np.empty(len(queries)), np.empty(len(queries)))
        for places, first, second, given in batches(queries):
            found.log_p[places], found.z[places] = self.screen(first, second, given)
        return found

    def test(self, j: int, k: int, given: Sequence[int]) -> Evidence:
        """Test one pair, with the larger of the Gaussian variance and the sandwich variance.

        The second allows for skewed scores, and for the error of every block of Sigma that T is
        made of, including that of the noise which the variables in N were estimated to have.
        """
        first, second = np.array([j]), np.array([k])
        partial = self._partial(first, second, given)
        parts, scales, count = (
            partial.parts[:, 0],
            partial.scales[:, 0],
            self.effective_counts[j, k],
        )
        shares = self._shares(j, k, given, partial.slopes[:, 0], scales[0].T @ parts @ scales[1])
        lengths, gaussian = np.sum(parts**2, axis=(1, 2)), partial.variances[:, 0]
        sandwich = np.sum(shares**2, axis=0) / lengths.clip(1e-300)
        # A correlation r by itself raises the variance of a product by the factor 1 + r^2.
        variances = np.maximum(gaussian, sandwich / (1 + np.minimum(lengths / gaussian / count, 1)))
        return self._evidence(first, second, given, partial, variances[:, None])

    def correlations(
        self, first: np.ndarray, second: np.ndarray, given: Sequence[int]
    ) -> np.ndarray:
        """The pairs' partial correlations at equal times, averaged over time."""
        sums = self._same_time(first, second, self._partial(first, second, given))[0]
        return (sums[0] / np.sqrt(sums[1] * sums[2])).clip(-1, 1)

    def correlation_shares(self, j: int, k: int, given: Sequence[int]) -> np.ndarray:
        """Each subject's share of the error of one of the `correlations`."""
        first, second = np.array([j]), np.array([k])
        partial = self._partial(first, second, given)
        (product, *squares), patterns = self._same_time(first, second, partial)
        slopes = partial.slopes[:, 0]
        shares = self._shares(j, k, given, slopes, patterns[0])
        for end, slope, square, pattern in zip((j, k), slopes, squares, patterns[1:], strict=True):
            own = self._shares(end, end, given, np.array([slope, slope]), pattern)
            shares -= 0.5 * product / square * own
        return shares[:, 0] / np.sqrt(squares[0] * squares[1])

    def largest_correlations(self) -> np.ndarray:
        """About the largest correlation between any two components of each pair; (k, k).

        An entry of Sigma counts if it is three standard errors large, since noise would win.
        """
        pairs, largest = self.pairs, abs(self.pairs.same_time()[0])
        reliability = pairs.average_reliability.diagonal(0, 1, 2)
        variances = pairs.estimates.other_variance * self.clustering
        for j, blocks in enumerate(pairs.estimates.covariance):
            squares = blocks**2 * reliability[j, :, None] * reliability[:, None]
            clear = blocks * (squares > 9 * variances[j, :, None, None])
            some = clear.any(axis=(1, 2)) & (pairs.sizes[j] * pairs.sizes > 1)
            largest[j, some] = largest[j, some].clip(np.linalg.matrix_norm(clear[some], ord=2))
        return np.maximum(largest, largest.T)

    def _partial(self, first: np.ndarray, second: np.ndarray, given: Sequence[int]) -> _Partial:
        from scipy.linalg import block_diag

        pairs, others, d = self.pairs, np.array(given, int), self.noise.shape[1]
        ends, place = np.unique([first, second], return_inverse=True)
        place = place.reshape(2, -1)
        cross = self.blocks[np.ix_(ends, others)].swapaxes(1, 2).reshape(len(ends), d, -1)
        among = self.blocks[np.ix_(others, others)].swapaxes(1, 2).reshape((len(others) * d,) * 2)
        noise = block_diag(np.empty((0, 0)), *self.noise[others])
        # Sigma_NN is known no better than the noise in its scores allows, and is held above that.
        doubts = np.sqrt(2 / self.effective_counts[others, others].clip(1)).repeat(d)
        slopes = cross @ _floored_inverse(among, noise * doubts)
        misfit = cross - slopes @ among  # zero unless that bound was met
        left = self.blocks[ends, ends] - slopes @ cross.mT - misfit @ slopes.mT
        values, vectors = np.linalg.eigh(left)
        left = vectors * values.clip(0)[:, None] @ vectors.mT
        variances = left + self.noise[ends] + slopes @ noise @ slopes.mT
        scales = np.linalg.inv(np.linalg.cholesky(variances))[place]
        slopes, cross, misfit = slopes[place], cross[place], misfit[place]

        explained = slopes[0] @ cross[1].mT + misfit[0] @ slopes[1].mT
        partial = self.blocks[first, second] - explained
        blocks, pattern = np.array([partial, *left[place]]), self._pattern(first, second)
        if not given:  # the linear estimate is then the one whose variance is known
            partial *= pairs.exaggeration[first, second, None, None]
        partial, explained, pattern = scales[0] @ [partial, explained, pattern] @ scales[1].mT
        pattern /= np.linalg.norm(pattern, axis=(1, 2), keepdims=True).clip(1e-100)
        (along, parts), (_, unsure) = _split(partial, pattern), _split(explained, pattern)

        inexact = ~pairs.is_exact
        is_approximate = inexact[others].sum() + inexact[first] + inexact[second] > 1
        allowances = np.sum((_APPROXIMATION * unsure) ** 2, axis=(2, 3)) * is_approximate
        each = pairs.estimates.same_time_variance, pairs.estimates.other_variance
        variances = np.array([own[first, second] for own in each]) * self.clustering[first, second]
        return _Partial(blocks, slopes, scales, parts, along, variances.clip(1e-12), allowances)

    def _evidence(
        self,
        first: np.ndarray,
        second: np.ndarray,
        given: Sequence[int],
        partial: _Partial,
        variances: np.ndarray,
    ) -> Evidence:
        """Combine the two parts' p-values, which are independent, by a weighted Sidak rule."""
        from scipy.special import chdtrc, log_ndtr

        sizes, counts = self.pairs.sizes, self.effective_counts[first, second].clip(1)
        squares = np.sum(partial.parts**2, axis=(2, 3)) / (variances + partial.allowances)
        # Over this bound a square is a squared correlation, whose law with few subjects is that of
        # Bartlett's chi-square.
        rank = np.minimum(sizes[first], sizes[second])
        correlations = (squares / (rank * counts)).clip(0, _LARGEST_SQUARE)
        freedom = rank * (counts - self.n_terms - sizes[list(given)].sum()) - 1.5
        squares = -freedom.clip(0) * np.log1p(-correlations)

        others, z = sizes[first] * sizes[second] - 1, np.sqrt(squares[0])
        share = np.where(others > 0, _SAME_TIME_SHARE, 1.0)
        across = np.where(others > 0, chdtrc(others.clip(1), squares[1]), 1.0)
        # Where the chi-square's tail underflows, its leading term still orders the pairs.
        log_across = np.where(across > 1e-300, np.log(across.clip(1e-300)), -squares[1] / 2)
        logs = _sidak(np.log(2) + log_ndtr(-z), share), _sidak(log_across, 1 - _SAME_TIME_SHARE)
        return Evidence(np.minimum(*logs), np.sign(partial.along) * z)

    def _same_time(
        self, first: np.ndarray, second: np.ndarray, partial: _Partial
    ) -> tuple[np.ndarray, np.ndarray]:
        """The partial covariance and two variances at equal times, and the patterns behind them."""
        patterns = self._pattern(
            np.array([first, first, second]), np.array([second, first, second])
        )
        sums = np.sum(partial.blocks * patterns, axis=(2, 3))
        sums[1:] = sums[1:].clip(_LEAST_NOISE)
        return sums, patterns

    def _pattern(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        roots = self.pairs.roots
        return roots[first] @ self.pairs.pattern(first, second) @ roots[second]

    def _shares(
        self, j: int, k: int, given: Sequence[int], slopes: np.ndarray, contrasts: np.ndarray
    ) -> np.ndarray:
        """Each subject's share of the error of some (c, d, d) `contrasts` of T; (n_subjects, c)."""
        identity = np.eye(contrasts.shape[1])
        left, right = (
            [identity, *-own.reshape(len(own), -1, len(own)).swapaxes(0, 1)] for own in slopes
        )
        shares = np.zeros((self.n_subjects, len(contrasts)))
        for a, before in zip([j, *given], left, strict=True):
            for b, after in zip([k, *given], right, strict=True):
                own = before.T @ contrasts @ after
                own = (own if a <= b else own.mT).reshape(len(own), -1)
                shares += self._influence(min(a, b), max(a, b)) @ own.T
        return shares

    def _whitened_influence(self, j: int, k: int) -> np.ndarray:
        """Each subject's share of the error of a block, of shape (n_subjects, d * d)."""
        shares = self.pairs.influence(j, k).reshape(len(self.subject), -1)
        shares = shares @ np.kron(self.pairs.roots[j], self.pairs.roots[k])
        is_one_each = self.n_subjects == len(self.subject)
        shares = shares if is_one_each else sums_by(self.subject, self.n_subjects, shares)
        return shares.astype(np.float32)

    def _clustering(self) -> tuple[np.ndarray, np.ndarray]:
        """What replicates multiply each pair's variance by, and its number of series over that.

        With m replicates a subject the factor is ``1 + (m - 1) c_j c_k``, where c is the
        correlation of the scores of two replicates.
        """
        pairs, n = self.pairs, self.n_subjects
        seen = (pairs.weights > 0) * 1.0
        counts = seen @ seen.T
        if n == len(self.subject):
            return np.ones_like(counts), counts
        scores = (pairs.scores @ np.linalg.inv(pairs.roots)).swapaxes(0, 1)
        replicates = sums_by(self.subject, n, seen.T)
        mates = np.sum(replicates * (replicates - 1), axis=0) / counts.diagonal().clip(1)
        squares = np.sum(scores**2, axis=0)
        products = np.sum(sums_by(self.subject, n, scores) ** 2, axis=0) - squares
        alike = (products / (squares * mates[:, None]).clip(1e-12)).clip(0, 1)
        # The components that replicates share most decide how far a test's tail reaches.
        excess = np.sqrt(mates) * alike.max(axis=1)
        factors = 1 + np.outer(excess, excess)
        return factors, counts / factors


def batches(
    queries: Sequence[tuple[int, int, tuple[int, ...]]],
) -> Iterator[tuple[list[int], np.ndarray, np.ndarray, tuple[int, ...]]]:
    """Group the `queries` (j, k, N) by N, into their places, their two ends, and N."""
    by_set = defaultdict(list)
    for place, (_, _, given) in enumerate(queries):
        by_set[given].append(place)
    for given, places in by_set.items():
        for part in chunks(len(places), _PAIRS_AT_ONCE):
            first, second = np.array([queries[place][:2] for place in places[part]]).T
            yield places[part], first, second, given


def enough(counts: np.ndarray, n_subjects: int) -> np.ndarray:
    """Whether these `counts` of subjects can inform a pair: 10 or half of all, and at least 3."""
    return counts >= max(min(_LEAST_SUBJECTS, n_subjects / 2), 3)


def _split(blocks: np.ndarray, pattern: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `blocks`' signed lengths along a unit `pattern`, and their parts along and across it."""
    along = np.sum(blocks * pattern, axis=(1, 2), keepdims=True)
    return along.ravel(), np.array([along * pattern, blocks - along * pattern])


def _floored_inverse(matrix: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """The inverse of `matrix`, once it is raised to `floor` in any direction where it is less."""
    scale = np.linalg.inv(np.linalg.cholesky(floor))
    values, vectors = np.linalg.eigh(scale @ matrix @ scale.T)
    vectors = scale.T @ vectors
    return vectors / values.clip(1) @ vectors.T


def _sidak(log_p: np.ndarray, share: np.ndarray | float) -> np.ndarray:
    """``log(1 - (1 - p) ** (1 / share))``, also where p underflows."""
    usual = -np.expm1(np.log1p(-np.exp(log_p.clip(-30, -1e-12))) / share)
    return np.where(log_p > -30, np.log(usual), log_p - np.log(share))
