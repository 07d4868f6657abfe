"""Choose the kind and the number of factors, from the eigenvalues of roughly estimated curves."""

from typing import NamedTuple

import numpy as np

from hdfda.dependence.thresholding.bilinear import CurveTable
from hdfda.dependence.thresholding.common import KINDS, SCALAR

MOST_AUTOMATIC = 10


class Eigenanalysis(NamedTuple):
    """Across subjects for scalar factors, and across variables for functional ones.

    Attributes
    ----------
    kind : str
    spectrum : ndarray of shape (m,)
        The eigenvalues as shares of their sum, largest first.
    vectors : ndarray of shape (n, m) or (p, m)
    """

    kind: str
    spectrum: np.ndarray
    vectors: np.ndarray

    def n_factors(self, most: int) -> int:
        """Where an eigenvalue most outgrows the next, each against the sum of all that follow.

        This is the growth ratio of Ahn and Horenstein. A stand-in at the head lets it say zero.
        """
        stand_in = 1 / np.log(len(self.spectrum))
        values = np.maximum([stand_in, *self.spectrum, 0.0], 1e-12)
        growth = -np.diff(np.log(np.cumsum(values[::-1])[::-1]))
        return int(np.argmax((growth[:-1] / growth[1:])[: most + 1]))

    def gain(self, count: int) -> float:
        """The share that `count` factors explain, beyond what as many lesser directions do."""
        return float(self.spectrum[:count].sum() - count * self.spectrum[count:].mean())


def choose_model(
    table: CurveTable, variances: np.ndarray, n_factors: int | str, kind: str, most: int
) -> tuple[Eigenanalysis, int]:
    """The eigenanalysis of the better kind, and its number of factors; either may be "auto".

    The `table` has a row a variable, and its coefficients have the prior `variances`.
    """
    prior = np.diag(1 / variances)
    rough = np.array(
        [
            np.linalg.solve(grams + prior, loads[..., None])
            for grams, loads in zip(table.grams, table.loads, strict=True)
        ]
    )
    models = []
    for own in KINDS if kind == "auto" else (kind,):
        rows = rough.swapaxes(0, 1) if own == SCALAR else rough
        vectors, singular, _ = np.linalg.svd(rows.reshape(len(rows), -1), full_matrices=False)
        analysis = Eigenanalysis(own, singular**2 / np.sum(singular**2), vectors)
        found = analysis.n_factors(min(most, MOST_AUTOMATIC))
        models.append((analysis, found if isinstance(n_factors, str) else n_factors))
    # Either kind can imitate the other with more factors, so they are compared at one number.
    models = [model for model in models if model[1]] or models
    fewest = min(count for _, count in models)
    # With one basis function the kinds tie, and rounding must not decide.
    return max(models, key=lambda model: round(model[0].gain(fewest), 9))
