"""Score tests of a term, at a fit without it."""

from typing import NamedTuple

import numpy as np

from hdfda import parallel
from hdfda.arrays import check_size
from hdfda.inference.moderation import moderated
from hdfda.inference.scan import normal_scores, scan
from hdfda.model.linear import Linear
from hdfda.model.shapes import shapes_at

# What the model's variance counts for beside the subjects' scatter. It has any effect in it, so it
# only keeps a variance off zero.
_MODEL_FREEDOM = 0.1
_COPIES = 3  # of the table of rows by directions, at most
_LEAST_NEW = 1e-4  # of a direction's information, below which it follows from the other terms


class Scores(NamedTuple):
    """The evidence of one variable in D directions, each a contrast times a shape.

    Attributes
    ----------
    places : ndarray of shape (D,)
        Among all the directions, some of which this variable's visits do not show.
    estimates, variances, freedom : ndarray of shape (D,)
        The size of an effect in that direction alone, its variance, and how well that is known.
    least : ndarray of shape (D,)
        The variance that is known to be there, even if these subjects do not show it.
    chances : ndarray of shape (D,)
    root : ndarray of shape (rank, D)
        Of the estimates' correlation matrix.
    """

    places: np.ndarray
    estimates: np.ndarray
    variances: np.ndarray
    freedom: np.ndarray
    least: np.ndarray
    chances: np.ndarray
    root: np.ndarray


def scores_of(null: Linear, contrasts: np.ndarray, is_constant: bool) -> Scores | None:
    """For effects of the (N, C) `contrasts`. None if these rows cannot show any.

    If the term `is_constant` over time, no other shape is looked for.
    """
    shapes, chances = shapes_at(null.seen, null.latent)
    chances[1:] *= not is_constant
    chances = np.tile(chances, contrasts.shape[1])
    places = np.flatnonzero(chances)
    contrast, shape = np.divmod(places, shapes.shape[1])
    shape_of_all = len(contrasts), len(places), _COPIES
    check_size(
        "The test of one variable",
        shape_of_all,
        "Test a sample of the subjects, or average close times.",
    )
    own = shapes.take(shape, axis=1).take(null.seen.schedule.rows.time, axis=0)
    del shapes
    own *= contrasts[:, contrast]
    null.whitened(own)
    whole = np.einsum("ij,ij->j", own, own)
    own -= null.fitted @ (null.fitted.T @ own)
    information = np.einsum("ij,ij->j", own, own)
    is_new = information > _LEAST_NEW * whole + 1e-9
    if not is_new.any():
        return None
    places, own, information = places[is_new], own.compress(is_new, axis=1), information[is_new]

    sandwich = null.sandwich(own, contrasts, are_scores=True)
    variances, freedom = sandwich.variances(_MODEL_FREEDOM)
    values, vectors = np.linalg.eigh(own.T @ own / np.sqrt(np.outer(information, information)))
    root = (vectors * np.sqrt(abs(values))).T[values > 1e-6]
    estimates, chances = null.residuals @ own / information, chances[places]
    least = null.seen.heaped / information
    variances, chances = variances / information**2, chances / chances.sum()
    return Scores(places, estimates, variances, freedom, least, chances, root)


def tested(scores: list[Scores]) -> np.ndarray:
    """Each variable's statistic and p-value, (p, 2), with variances that borrow from the others."""
    tables = np.full((3, len(scores), 1 + max(own.places[-1] for own in scores)), np.nan)
    for j, own in enumerate(scores):
        overlaps = np.vecdot(own.root, own.root) @ own.root**2
        tables[:, j, own.places] = own.variances, own.freedom, overlaps
    variances, freedom = moderated(*tables)
    # Twins are one object, and so have one answer.
    distinct = {
        id(own): own._replace(variances=variances[j, own.places], freedom=freedom[j, own.places])
        for j, own in enumerate(scores)
    }
    found = parallel.run(_tested, list(distinct.values()), "Finding p-values")
    answers = dict(zip(distinct, found, strict=True))
    return np.array([answers[id(own)] for own in scores])


def _tested(scores: Scores) -> tuple[float, float]:
    z = normal_scores(scores.estimates / np.sqrt(scores.variances), scores.freedom)
    with np.errstate(divide="ignore"):
        z = np.minimum(abs(z), abs(scores.estimates) / np.sqrt(scores.least))
    return scan(z, scores.root, scores.chances)
