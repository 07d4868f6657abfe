"""How strongly two variables are associated, given all the others."""

import numpy as np

from hdfda.solvers import blocks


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
