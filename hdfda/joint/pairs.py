"""The dependence of each pair of variables: of their latent curves, and of their errors.

Let Sigma be the d x d covariance of two variables' standardised components, and rho the correlation
of their errors at a visit. In the terms of `projections`, and summed over series and visits,

    sum u_j u_k' = sum R_j Sigma R_k      + rho sum w_j w_k'
    sum e_j e_k  = sum w_j' Sigma w_k     + rho sum tr(de_j/d error' de_k/d error)

hold in expectation, so that noise in the scores does not weaken the solution. It is one step of
Fisher scoring from independence. For j = k the same step corrects the variable's own covariance,
and the size of its noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hdfda import parallel
from hdfda.arrays import chunks
from hdfda.joint.projections import (
    USUAL_COMPONENTS,
    Projection,
    Projections,
    Terms,
    check_room,
    terms_of,
)
from hdfda.joint.visits import Visits
from hdfda.model.cohort import Cohort

# Keeps the equations solvable. An entry of Sigma with no information then has the variance 10.
_RIDGE = 0.1
_COMPONENTS_AT_ONCE = 240
_ENTRIES_AT_ONCE = 2**22


class Estimates(NamedTuple):
    """The solutions for k by k' pairs, and their variances if the two are independent.

    Whitened, a block is ``G_j Sigma G_k``, where G is the root of the average reliability.

    Attributes
    ----------
    covariance : ndarray of shape (k, k', d, d)
        Sigma.
    rho, rho_variance : ndarray of shape (k, k')
        The variance is infinite for a pair that shares no visit.
    same_time_variance : ndarray of shape (k, k')
        Of the whitened block's projection on its whitened `Pairs.pattern`, taken with length 1.
    other_variance : ndarray of shape (k, k')
        Of its projections on the other directions, on average.
    is_informed : ndarray of shape (k, k')
        Whether some entry of Sigma has a standard error below 1.
    """

    covariance: np.ndarray
    rho: np.ndarray
    rho_variance: np.ndarray
    same_time_variance: np.ndarray
    other_variance: np.ndarray
    is_informed: np.ndarray


@dataclass(frozen=True, eq=False)
class Pairs:
    """The pairwise estimates of k variables, from the series that are marked as `included`."""

    visits: Visits
    projections: tuple[Projection, ...]
    included: np.ndarray

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        positions: Sequence[int],
        most: int | np.ndarray = USUAL_COMPONENTS,
        groups: np.ndarray | None = None,
        with_shared_errors: bool = True,
    ) -> "Pairs":
        """For the fitted variables at these `positions`, with at `most` so many components each.

        `groups` is as for `Projection.of`. Without shared errors, every rho is taken to be zero.
        """
        sizes = np.broadcast_to(most, len(positions))
        check_room(cohort, positions, int(sizes.max()))
        visits = Visits.of(cohort, positions)
        visits = replace(visits, is_shared=visits.is_shared & with_shared_errors)
        projections = parallel.run(
            lambda a: Projection.of(cohort, positions[a], visits, sizes.max(), sizes[a], groups),
            range(len(positions)),
            "Scores",
            cohort.threads,
        )
        return cls(visits, tuple(projections), np.ones(len(visits.series), bool))

    def among(self, subjects: np.ndarray) -> "Pairs":
        """The same components, in the subjects that are marked."""
        return replace(self, included=self.included & subjects[self.visits.subject])

    @cached_property
    def sizes(self) -> np.ndarray:
        """Each variable's number of components."""
        return np.array([own.size for own in self.projections])

    @cached_property
    def is_exact(self) -> np.ndarray:
        """Whether each variable's observations fix their latent values."""
        return np.array([own.is_exact for own in self.projections])

    @cached_property
    def is_used(self) -> np.ndarray:
        """Which of the d places hold a component; (k, d)."""
        return np.arange(self.scores.shape[2]) < self.sizes[:, None]

    @cached_property
    def weights(self) -> np.ndarray:
        """Of the included series, with zero for an absent curve; (k, n)."""
        return np.array([own.weights[self.included] for own in self.projections])

    @cached_property
    def scores(self) -> np.ndarray:
        """Their u, of shape (k, n, d)."""
        return np.array([own.scores[self.included] for own in self.projections])

    @cached_property
    def average_reliability(self) -> np.ndarray:
        """R over the series that have the curve, with 1 in unused places; (k, d, d)."""
        totals = np.array([self._reliability(j).sum(axis=0) for j in range(len(self.sizes))])
        average = totals / np.maximum(self.weights.sum(axis=1), 1)[:, None, None]
        return average + np.eye(totals.shape[1]) * np.where(self.is_used, 1e-9, 1.0)[:, None]

    @cached_property
    def roots(self) -> np.ndarray:
        """G: the symmetric root of `average_reliability`."""
        values, vectors = np.linalg.eigh(self.average_reliability)
        return vectors * np.sqrt(values)[:, None] @ vectors.mT

    def pattern(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Sigma for curves that move together at equal times: their eigenfunctions' products.

        It is the identity if the two have the same covariance. The positions broadcast.
        """
        return self._functions[first].mT @ self._functions[second]

    @cached_property
    def estimates(self) -> Estimates:
        """Of all the pairs. The diagonal has each variable's own covariance."""
        k, d = self.is_used.shape
        whole = Estimates._make(
            [np.empty((k, k, d, d)), *np.empty((4, k, k)), np.empty((k, k), bool)]
        )
        parts = list(chunks(k, _COMPONENTS_AT_ONCE // d))
        tiles = [(rows, columns) for a, rows in enumerate(parts) for columns in parts[a:]]
        solved = parallel.stream(lambda tile: self._tile(*tile), tiles, "Pairs")
        for (rows, columns), tile in zip(tiles, solved, strict=True):
            for full, part in zip(whole, tile, strict=True):
                full[rows, columns] = part
                full[columns, rows] = part.transpose(1, 0, 3, 2) if part.ndim == 4 else part.T
        return whole

    @cached_property
    def exaggeration(self) -> np.ndarray:
        """The factor by which each Sigma is too large, if neither variable is exact; (k, k).

        The score of a rare event is a convex function of its latent component. By Hermite's
        expansion, two scores of skewness g then show a correlation c as ``c (1 + g_j g_k c / 18)``.
        """
        leading, counts = self.scores[:, :, 0], np.count_nonzero(self.weights, axis=1).clip(1)
        second, third = (np.sum(leading**power, axis=1) / counts for power in (2, 3))
        skewness = third / second.clip(1e-100) ** 1.5 * ~self.is_exact
        bends = np.outer(skewness, skewness) / 18 * self.estimates.covariance[:, :, 0, 0]
        np.fill_diagonal(bends, 0.0)
        return 1 + bends.clip(-0.5, 0.5)  # beyond which two terms say nothing

    def same_time(self) -> tuple[np.ndarray, np.ndarray]:
        """The multiple of its `pattern` that is nearest to each Sigma, and its variance; (k, k)."""
        estimates, everyone = self.estimates, np.arange(len(self.sizes))
        multiples, variances = np.zeros(estimates.rho.shape), np.full(estimates.rho.shape, np.inf)
        for j, root in enumerate(self.roots):
            pattern = root @ self.pattern(everyone[j], everyone) @ self.roots
            squares = np.sum(pattern**2, axis=(1, 2))
            known = estimates.is_informed[j] & (squares > 0)
            products = np.sum(pattern * (root @ estimates.covariance[j] @ self.roots), axis=(1, 2))
            multiples[j, known] = products[known] / squares[known]
            variances[j, known] = estimates.same_time_variance[j, known] / squares[known]
        return multiples / self.exaggeration, variances

    def influence(self, j: int, k: int) -> np.ndarray:
        """Each series' share of the error of one Sigma, to first order; (n, d, d)."""
        n, d = self.scores.shape[1:]
        terms, left, right = self._terms(j, k), self._reliability(j), self._reliability(k)
        products = self.scores[j, :, :, None] * self.scores[k, :, None]
        step, rho = self.estimates.covariance[j, k], self.estimates.rho[j, k]
        if j == k:
            products, step = products - self.weights[j, :, None, None] * left, step - np.eye(d)
        responses = terms.responses.reshape(n, -1)
        misfits = np.column_stack(
            [
                (products - left @ step @ right).reshape(n, -1) - rho * responses,
                terms.errors - responses @ step.ravel() - rho * terms.traces,
            ]
        )
        totals = Terms(*(own.sum(axis=0)[None, None] for own in terms))
        inverse = np.linalg.inv(_information(left[:, None], right[:, None], totals)[0, 0])
        return (misfits @ inverse[:, :-1]).reshape(n, d, d)

    @cached_property
    def _functions(self) -> np.ndarray:
        return np.array([own.functions for own in self.projections])

    def _reliability(self, j: int) -> np.ndarray:
        return self.projections[j].reliability[self.included]

    def _reliabilities(self, variables: np.ndarray) -> np.ndarray:
        """Of shape (n, k, d, d)."""
        n, d = self.scores.shape[1:]
        stacked = np.empty((n, len(variables), d, d))
        for place, j in enumerate(variables):
            stacked[:, place] = self._reliability(j)
        return stacked

    def _terms(self, j: int, k: int) -> Terms:
        first, second = self.projections[j], self.projections[k]
        terms = first.own
        if j != k:
            shared, left, right = np.intersect1d(first.visits, second.visits, True, True)
            series, (n, d) = self.visits.series_of(shared), first.scores.shape
            terms = terms_of(series, n, d, first.at_visits[left], second.at_visits[right])
        return Terms(*(own[self.included] for own in terms))

    def _totals(self, first: np.ndarray, second: np.ndarray) -> Terms:
        """`Terms` summed over the series, for every pair of two lists of variables."""
        d, width = self.scores.shape[2], self.projections[0].at_visits.shape[1]
        shape = len(first), len(second)
        errors, responses, traces = np.zeros(shape), np.zeros((*shape, d, d)), np.zeros(shape)
        shared = np.flatnonzero(self.visits.is_shared)
        shared = shared[self.included[self.visits.series_of(shared)]]
        for part in chunks(len(shared), _ENTRIES_AT_ONCE // (width * max(shape))):
            left = self._table(first, shared[part])
            right = left if first[0] == second[0] else self._table(second, shared[part])
            errors += left[:, 0] @ right[:, 0].T
            products = np.tensordot(left[:, 1 : 1 + d], right[:, 1 : 1 + d], (2, 2))
            responses += products.swapaxes(1, 2)
            traces += np.tensordot(left[:, 1 + d :], right[:, 1 + d :], ((1, 2), (1, 2)))
        totals = Terms(errors, responses, traces)
        for a, b in np.argwhere(first[:, None] == second):
            for total, each in zip(totals, self._terms(first[a], first[a]), strict=True):
                total[a, b] = each.sum(axis=0)
        return totals

    def _table(self, variables: np.ndarray, visits: np.ndarray) -> np.ndarray:
        """Their `at_visits` at these sorted `visits`, or zero; (k, 1 + d + n_probes, n_visits)."""
        table = np.zeros((len(variables), self.projections[0].at_visits.shape[1], len(visits)))
        for rows, j in zip(table, variables, strict=True):
            own = self.projections[j]
            span = slice(*own.visits.searchsorted([visits[0], visits[-1] + 1]))
            place = visits.searchsorted(own.visits[span])
            wanted = visits[place] == own.visits[span]
            rows[:, place[wanted]] = own.at_visits[span][wanted].T
        return table

    def _tile(self, rows: slice, columns: slice) -> Estimates:
        first, second = (np.arange(own.start, own.stop) for own in (rows, columns))
        left = self._reliabilities(first)
        right = left if rows == columns else self._reliabilities(second)
        totals, d = self._totals(first, second), self.scores.shape[2]
        products = np.tensordot(self.scores[rows], self.scores[columns], (1, 1)).swapaxes(1, 2)
        is_own = first[:, None] == second
        if rows == columns:
            products[is_own] -= np.einsum("kn,nkab->kab", self.weights[rows], left)
        sums = np.dstack([products.reshape(*is_own.shape, -1), totals.errors])
        inverse = np.linalg.inv(_information(left, right, totals))
        solution, variance = np.vecdot(inverse, sums[:, :, None]), inverse[..., :-1, :-1]
        covariance = solution[..., :-1].reshape(products.shape)
        covariance[is_own] += np.eye(d)

        def whitened(blocks: np.ndarray) -> np.ndarray:
            return self.roots[rows, None] @ blocks @ self.roots[columns]

        pattern = whitened(self.pattern(first[:, None], second))
        pattern /= np.maximum(np.linalg.norm(pattern, axis=(2, 3), keepdims=True), 1e-100)
        contrast = whitened(pattern).reshape(*is_own.shape, 1, -1)
        same_time = (contrast @ variance @ contrast.mT)[..., 0, 0]
        average = self.average_reliability * self.is_used[:, None]
        by_entry = variance.reshape(*is_own.shape, d, d, d, d)
        total = np.einsum("jkabce,jac,kbe->jk", by_entry, average[rows], average[columns])
        others = np.outer(self.sizes[rows], self.sizes[columns]) - 1
        return Estimates(
            covariance,
            solution[..., -1],
            np.where(totals.traces > 0, inverse[..., -1, -1], np.inf),
            same_time,
            np.maximum(total - same_time, 0) / np.maximum(others, 1),
            variance.diagonal(0, 2, 3).min(axis=2) < 1,
        )


def _information(left: np.ndarray, right: np.ndarray, totals: Terms) -> np.ndarray:
    """The equations' matrices, (k, k', d^2 + 1, d^2 + 1), from the (n, k, d, d) reliabilities."""
    shape, size = totals.traces.shape, left.shape[2] ** 2
    information = np.empty((*shape, size + 1, size + 1))
    products = left.reshape(len(left), -1).T @ right.reshape(len(right), -1)
    products = products.reshape(*left.shape[1:], *right.shape[1:]).transpose(0, 3, 1, 4, 2, 5)
    information[..., :-1, :-1] = products.reshape(*shape, size, size) + _RIDGE * np.eye(size)
    information[..., :-1, -1] = information[..., -1, :-1] = totals.responses.reshape(*shape, size)
    information[..., -1, -1] = totals.traces * (1 + 1e-9) + 1e-30
    return information


def same_time_correlations(projections: Projections, positions: Sequence[int]) -> np.ndarray:
    """The correlations at equal times of the fitted variables at these k `positions`.

    Returns
    -------
    ndarray of shape (2, 2, k, k)
        Of the curves and of the errors; for each, the estimate and its variance under
        independence. Where nothing is known they are 0 and infinity. The diagonals are 1 and 0.
        An estimate is not confined to the range from -1 to 1.
    """
    everyone = np.ones(len(projections.visits.series), bool)
    pairs = Pairs(projections.visits, projections.of(positions), everyone)
    both = np.array([pairs.same_time(), (pairs.estimates.rho, pairs.estimates.rho_variance)])
    own = np.arange(len(positions))
    both[:, 0, own, own], both[:, 1, own, own] = 1.0, 0.0
    return both
