"""The shape of each variable's mean course, or of a covariate's effect on it, with its error."""

from collections.abc import Sequence

import numpy as np

from hdfda.clustering.mixture import Evidence
from hdfda.clustering.search import Subspace, dimensions
from hdfda.model.parameters import MEAN, Parameters

_CLEAR = 3.0  # standard errors, at which a shape has half of its squared length
_LEAST_NOISE = 1e-4


def shape_of(
    own: Parameters, terms: Sequence[int], times: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The latent functions of some `terms` at R `times`, end to end, and a root of their errors.

    The mean, which is term 0, is centred. A shape that stands out from its error has a mean square
    of 1, whatever its size, and one that does not is near zero.
    """
    design = own.basis.design(own.scaled(times)).toarray()
    if not any(terms):
        design -= design.mean(axis=0)
    shape = (own.latent.functions[MEAN + np.array(terms)] @ design.T).ravel()
    roots = own.mean_root.reshape(own.latent.n_terms, own.basis.size, -1)[list(terms)]
    root = (design @ roots).reshape(len(shape), -1)
    length, error = float(np.linalg.norm(shape)), float(np.linalg.norm(root))
    if length <= 1e-9 * max(error, 1.0):
        return 0 * shape, 0 * root
    unit, size = shape / length, 1 / np.hypot(1, (_CLEAR * error / length) ** 3)
    # By the delta method. An error in the length of a clear shape does not move it.
    root = root - (1 - 3 * (1 - size**2)) * np.outer(unit, unit @ root)
    return size * np.sqrt(len(shape)) * unit, size * np.sqrt(len(shape)) * root / length


def subspaces_of(shapes: np.ndarray, roots: Sequence[np.ndarray]) -> list[Subspace]:
    """The leading principal components of k `shapes`, each with the `roots` of its errors."""
    centred = shapes - shapes.mean(axis=0)
    _, spreads, axes = np.linalg.svd(centred, full_matrices=False)
    found = []
    for size in dimensions(int(np.sum(spreads > 1e-3 * spreads[0])), len(shapes)):
        scoring = axes[:size] * np.sqrt(len(shapes)) / np.maximum(spreads[:size, None], 1e-3)
        noise = np.array([(own := scoring @ root) @ own.T for root in roots])
        precisions = np.linalg.inv(noise + _LEAST_NOISE * np.eye(size))
        scores = np.vecdot(precisions, (centred @ scoring.T)[:, None])
        found.append(Subspace(Evidence(scores, precisions), spreads[:size]))
    return found
