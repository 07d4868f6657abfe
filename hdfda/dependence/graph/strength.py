"""How strongly, and with what sign, two variables are associated, given all the others."""

import numpy as np

from hdfda.solvers import blocks

_LEAST_COSINE = 0.5


def signs_of(precision: np.ndarray, functions: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """1 or -1 where an edge's block lies near the pattern of `Source.functions`, else 0; (p, p)."""
    pattern = functions @ functions.T
    lengths = blocks.block_norms(precision, sizes) * blocks.block_norms(pattern, sizes)
    along = -blocks.block_sums(precision * pattern, sizes)
    signs = np.triu(np.sign(along) * (abs(along) > _LEAST_COSINE * lengths), 1).astype(np.int8)
    return signs + signs.T


def partial_association(precision: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """``||V_j Theta_jk V_k|| / sqrt(||V_j|| ||V_k||)``, V_j being the inverse of ``Theta_jj``.

    It has shape (p, p), and lies between 0 and 1. With one component each it is the size of the
    partial correlation. With more, they count in proportion to their conditional variance V, so
    that a component which is mostly noise cannot make an edge look strong.
    """

    def unit_inverse(block: np.ndarray) -> np.ndarray:
        inverse = np.linalg.inv(block)
        return inverse / np.sqrt(np.linalg.norm(inverse) or 1)

    partial = blocks.congruent(blocks.map_diagonal(unit_inverse, precision, sizes), precision)
    return blocks.block_norms(partial, sizes) * ~np.eye(len(sizes), dtype=bool)
