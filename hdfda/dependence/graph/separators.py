"""A graph that changes, and the sets of variables that block the paths between two of them."""

import numpy as np
from scipy import sparse

Variables = tuple[int, ...]


class Separators:
    """The separating sets of a graph whose possible edges have these (k, k) positive `lengths`.

    Paths that are longer than `limit` are left open. Of two sets, the one whose variables have the
    smaller sum of `sizes` is taken.
    """

    def __init__(self, lengths: np.ndarray, limit: float, sizes: np.ndarray) -> None:
        self.lengths, self.limit, self.sizes = lengths, limit, sizes.tolist()
        self.neighbours: list[set[int]] = [set() for _ in sizes]
        self._matrix: sparse.csr_array | None = None
        self._known: dict[int, list[tuple[int, Variables]]] = {}

    def toggle(self, j: int, k: int) -> None:
        """Add the edge, or remove it if it is there."""
        self.neighbours[j] ^= {k}
        self.neighbours[k] ^= {j}
        self._matrix, self._known = None, {}

    def between(self, j: int, k: int) -> Variables:
        """Those neighbours of one end that lead to the other, apart from their own edge."""
        sides = [self._gates(j)[k], self._gates(k)[j]]
        if k in self.neighbours[j]:
            sides = [self._sized(set(gates) - {j, k}) for _, gates in sides]
        return min(sides)[1]

    def _sized(self, variables: set[int]) -> tuple[int, Variables]:
        return sum(self.sizes[own] for own in variables), tuple(sorted(variables))

    def _gates(self, j: int) -> list[tuple[int, Variables]]:
        """For each variable, the neighbours of j that start a short path to it, and their size."""
        from scipy.sparse.csgraph import dijkstra

        if j not in self._known:
            starts = np.array(sorted(self.neighbours[j]), int)
            reached = np.zeros((len(self.sizes), len(starts) + 1), bool)
            if len(starts):
                matrix = self._edges()
                own = slice(*matrix.indptr[j : j + 2])
                kept, matrix.data[own] = matrix.data[own].copy(), np.inf  # no path passes through j
                distances = dijkstra(matrix, indices=starts, limit=self.limit)
                matrix.data[own] = kept
                reached[:, :-1] = distances.T + self.lengths[j, starts] <= self.limit
            keys = np.packbits(reached, axis=1)
            _, rows, kind = np.unique(keys.view(f"V{keys.shape[1]}").ravel(), True, True)
            sets = [self._sized(set(starts[row[:-1]].tolist())) for row in reached[rows]]
            self._known[j] = [sets[own] for own in kind.tolist()]
        return self._known[j]

    def _edges(self) -> sparse.csr_array:
        if self._matrix is None:
            degrees = [len(own) for own in self.neighbours]
            columns = np.array([k for own in self.neighbours for k in own], np.int32)
            lengths = self.lengths[np.repeat(np.arange(len(degrees)), degrees), columns]
            starts = np.cumsum([0, *degrees], dtype=np.int32)
            self._matrix = sparse.csr_array((lengths, columns, starts), self.lengths.shape)
        return self._matrix
