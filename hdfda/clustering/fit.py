"""The entry points for clustering."""

import re
from typing import Any

import numpy as np

from hdfda.clustering.result import Clusters, VariableClusters
from hdfda.clustering.scores import Scores, components, visit_times
from hdfda.clustering.search import Subspace, checked_count, search
from hdfda.clustering.shapes import shape_of, subspaces_of
from hdfda.errors import HdfdaError, check_type
from hdfda.model.parameters import Parameters
from hdfda.model.result import Model
from hdfda.results.labels import Labels, listing

_FEWEST_SUBJECTS, _LEAST_SHARE = 4, 0.02  # of a cluster that is not asked for


def cluster(
    model: Model, n_clusters: int | str = "auto", *, variables: Labels | None = None
) -> Clusters:
    """Group the subjects by their curves, with a mixture that allows for how well each is known.

    Parameters
    ----------
    model : Model
        The groups are those of what its formula leaves.
    n_clusters : int or "auto"
        "auto" finds the groups that valleys of the density separate. That may be one.
    variables : labels, optional
        By default all that are fitted.

    Returns
    -------
    Clusters

    References
    ----------
    Bovy, Hogg and Roweis (2011). Extreme deconvolution: inferring complete distribution functions
    from noisy, heterogeneous and incomplete observations. Annals of Applied Statistics, 5,
    1657-1677.

    Examples
    --------
    >>> import hdfda
    >>> model = hdfda.fit(hdfda.datasets.pbcseq().select(variables=["albumin", "bili"]))
    >>> hdfda.cluster(model, 2).probabilities.shape
    (312, 2)
    """
    positions, members = _fitted(model, variables)
    cohort = model.cohort()
    is_seen = np.any([cohort.sample(j).counts for j in positions], axis=0)
    count = checked_count(n_clusters, size := int(is_seen.sum()), "subject")
    shares, scoring = map(np.array, zip(*map(components, members), strict=True))
    scores = Scores.of(cohort, positions.tolist(), scoring)
    seen = Scores(*(own[:, is_seen] for own in scores))
    directions = seen.directions(shares)
    subspaces = [Subspace(seen.evidence(loadings), spreads) for loadings, spreads in directions]
    found = search(subspaces, count, max(_FEWEST_SUBJECTS, int(_LEAST_SHARE * min(size, 1000))))
    loadings = directions[found.place][0]
    chances = found.mixture.chances(scores.evidence(loadings)) @ found.membership
    settings = positions, chances, found.stability, found.tried, count is None
    return Clusters(model, *settings, scoring, loadings, found.mixture, found.membership)


def cluster_variables(
    model: Model,
    n_clusters: int | str = "auto",
    *,
    by: str | None = None,
    variables: Labels | None = None,
) -> VariableClusters:
    """Group the variables by the shape of their mean course, or of a covariate's effect.

    Level and size do not count, but direction does. Variables with no clear shape fall together.

    Parameters
    ----------
    model : Model
    n_clusters : int or "auto"
        As for `cluster`.
    by : str, optional
        A term of the model's formula, such as "arm". By default the mean course.
    variables : labels, optional
        By default all that are fitted.

    Returns
    -------
    VariableClusters

    Examples
    --------
    >>> import hdfda
    >>> labels = hdfda.cluster_variables(hdfda.fit(hdfda.datasets.pbcseq()), 2).labels
    >>> bool(labels["albumin"] == labels["platelet"] != labels["bili"])
    True
    """
    positions, members = _fitted(model, variables)
    count, terms = checked_count(n_clusters, len(positions), "variable"), _terms(model, by)
    times = visit_times(max(members, key=lambda own: own.n_observations))
    shapes, roots = zip(*(shape_of(own, terms, times) for own in members), strict=True)
    subspaces = subspaces_of(np.array(shapes), roots)
    found = search(subspaces, count, 1)
    chances = found.mixture.chances(subspaces[found.place].evidence) @ found.membership
    settings = positions, chances, found.stability, found.tried, count is None
    names = tuple(model.design.names[k] if k and model.design else "mean" for k in terms)
    return VariableClusters(
        model, *settings, by, names, times, np.reshape(shapes, (len(shapes), len(terms), -1))
    )


def _fitted(model: Model, variables: Any) -> tuple[np.ndarray, list[Parameters]]:
    check_type("model", model, Model, "hdfda.fit(curves)")
    if not len(positions := model.fitted_positions(variables)):
        raise HdfdaError("There is nothing to cluster by. Name a variable whose values vary.")
    return positions, [own for j in positions if (own := model.parameters[j])]


def _terms(model: Model, by: Any) -> list[int]:
    """The columns of the design that belong to the term `by`; that of the mean if it is None."""
    if by is None:
        return [0]
    names = [] if model.design is None else model.design.names[1:]
    terms = [re.sub(r"\[.*?\]", "", own) for own in names]
    if not (found := [k + 1 for k, own in enumerate(terms) if own in (by, f"C({by})")]):
        known = f"Its terms are {listing(dict.fromkeys(terms))}." if terms else "It has no formula."
        raise HdfdaError(
            f"by={by!r} must be a term of the model's formula. {known} Fit with "
            f"hdfda.fit(curves, {str(by)!r}, covariates)."
        )
    return found
