"""What a term of the formula compares: settings of the covariates, and columns to test."""

import itertools
import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from hdfda.errors import HdfdaError
from hdfda.model.design import Design
from hdfda.results.labels import position

_STEP = 1e-3  # of a number's standard deviation, over which its slope is taken


class Setting(NamedTuple):
    """Everyone's covariates, with some set alike.

    Attributes
    ----------
    weight : float
        Of its mean, in a contrast.
    terms : ndarray of shape (m, n_terms)
        The distinct rows of the design matrix.
    shares : ndarray of shape (m,)
        Their shares of the subjects.
    """

    weight: float
    terms: np.ndarray
    shares: np.ndarray


def contrasts_of(design: Design, names: list[str], reference: Hashable) -> dict[str, list[Setting]]:
    """Each level against the reference, or a number's slope; for several `names`, products."""
    if reference is not None and (len(names) > 1 or design.groups(names[0]) is None):
        raise HdfdaError("reference= is for a term that is one covariate with groups.")
    contrasts = {}
    for pairs in itertools.product(*(_pairs(design, name, reference) for name in names)):
        labels, sides = zip(*pairs, strict=True)
        label = labels[0] if len(labels) == 1 else " x ".join(f"({own})" for own in labels)
        contrasts[label] = [
            _setting(design, math.prod(weight for weight, _ in own), names, [x for _, x in own])
            for own in itertools.product(*sides)
        ]
    return contrasts


def groups_of(design: Design, name: str) -> dict[Hashable, list[Setting]]:
    """Everyone, as if in each group in turn. A number's groups are its quartiles."""
    values = design.groups(name)
    if values is None:
        values = pd.Index(design.covariates[name].quantile([0.25, 0.5, 0.75]).unique())
    return {value: [_setting(design, 1.0, [name], [value])] for value in values}


def directions_of(design: Design, columns: np.ndarray) -> np.ndarray:
    """Columns that span those of the design at `columns`, whatever level is the reference.

    They are the terms' cells, times any centred numbers; a row for each of `design.covariates`.
    """
    if len(columns) == 1:
        return design.matrix(design.covariates)[:, columns]
    parts = []
    for term, own in design.terms.items():
        if np.isin(own, columns).any():
            cells = np.ones((len(design.covariates), 1))
            for factor in term.factors:
                values = design.factor(factor)
                if values.shape[1] == 1:
                    values = (values - values.mean()) / values.std()
                cells = (cells[:, :, None] * values[:, None]).reshape(len(cells), -1)
            parts.append(cells)
    return np.hstack(parts)


def _pairs(design: Design, name: str, reference: Hashable) -> list[tuple[str, list[tuple]]]:
    """For each comparison, its label and the weight and value of either side."""
    if (levels := design.groups(name)) is None:
        column = design.covariates[name].to_numpy(float)
        step = _STEP * column.std()
        return [(f"per unit of {name}", [(1 / step, column + step), (-1 / step, column)])]
    first = levels[0 if reference is None else position(levels, reference, f"{name} level")]
    return [(f"{own} vs {first}", [(1, own), (-1, first)]) for own in levels if own != first]


def _setting(design: Design, weight: float, names: list[str], values: list) -> Setting:
    table = design.covariates.copy()
    for name, value in zip(names, values, strict=True):
        table[name] = value
    terms, place = np.unique(design.matrix(table), axis=0, return_inverse=True)
    subject = pd.factorize(table.index)[0]
    shares = np.bincount(place.ravel(), 1 / np.bincount(subject)[subject])
    return Setting(weight, terms, shares / shares.sum())
