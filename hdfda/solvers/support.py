"""Products of a block-sparse symmetric matrix with dense ones, at the speed of dense products."""

import numpy as np

from hdfda.arrays import chunks

_PANEL = 32  # rows of the sparse matrix that are multiplied as one dense one


class Support:
    """Symmetric matrices that are zero but for the edges and the diagonal blocks.

    One is held as a vector: the entries of the edges in the problem's order, and then the lower
    triangles of the diagonal blocks. Its `repeats` say how often the matrix holds each.
    """

    def __init__(self, places: np.ndarray, size: int) -> None:
        self.places, self.size = places, size
        self.rows, self.columns = np.divmod(self.places, self.size)
        self.repeats = 2.0 - (self.rows == self.columns)
        entry = np.full((self.size, self.size), -1, dtype=np.int32)
        entry[self.rows, self.columns] = entry[self.columns, self.rows] = np.arange(
            len(self.places)
        )
        self._panels = []
        for rows in chunks(self.size, _PANEL):
            columns = np.flatnonzero(entry[rows].max(axis=0) >= 0)
            self._panels.append((rows, columns, entry[rows, columns].astype(np.intp)))

    def times(self, vector: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        """The product of the matrix that `vector` holds with a dense one."""
        padded, product = np.append(vector, 0.0).astype(matrix.dtype), np.empty_like(matrix)
        for rows, columns, entry in self._panels:
            np.matmul(padded[entry], matrix[columns], out=product[rows])
        return product

    def after(self, matrix: np.ndarray, product: np.ndarray) -> np.ndarray:
        """The entries of ``matrix @ product``, which must be symmetric."""
        padded = np.empty(len(self.places) + 1)
        for rows, columns, entry in self._panels:
            upper = slice(columns.searchsorted(rows.start), None)
            padded[entry[:, upper]] = (matrix[columns[upper]] @ product[:, rows]).T
        return padded[:-1]
