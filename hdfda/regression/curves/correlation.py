"""The correlation of two variables' true curves, as a function of time."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from hdfda import plotting
from hdfda.arrays import Frozen
from hdfda.errors import DataError, HdfdaError, TooLargeError, check_choice, check_type
from hdfda.joint.pairs import Pairs
from hdfda.joint.projections import sums_by
from hdfda.model.covariance import curve_covariance
from hdfda.model.parameters import MEAN, Parameters
from hdfda.model.queries import is_inside
from hdfda.model.result import SCALES, Model
from hdfda.plotting.bands import banded_lines
from hdfda.regression.curves.functions import Functions, band_table, condensed
from hdfda.regression.curves.problem import FEWEST_SUBJECTS
from hdfda.results.base import Derived
from hdfda.results.labels import Labels, listing, locate
from hdfda.results.wording import counted, time_range

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_VARIABLES = 100
# The squared correlation to allow for between what one curve's components lack and the other curve
_UNSEEN = 0.125
_DEGREES = 8  # of Hermite's expansion
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(32)


@dataclass(frozen=True, eq=False, repr=False)
class Correlations(Derived, Frozen):
    """The correlations over time of c pairs of variables.

    Attributes
    ----------
    model : Model
    pairs : ndarray of shape (c, 2)
        Positions among the model's variables.
    grid : ndarray of shape (R,)
    latent : Functions
        The correlations of the latent curves.
    expansions : ndarray of shape (c, R, 8)
        The coefficients of their powers, from the first on, in those on the data's scale.
    n_left_out : int
        The pairs that were not measured together.
    """

    model: Model
    pairs: np.ndarray
    grid: np.ndarray
    latent: Functions
    expansions: np.ndarray
    n_left_out: int

    _origin = "model"

    def table(
        self, level: float = 0.95, simultaneous: bool = False, scale: str = "data"
    ) -> pd.DataFrame:
        """Each pair's correlation at the times when both were measured, with a band.

        Parameters
        ----------
        level : float
        simultaneous : bool
            Whether a band holds a pair's correlation at all the times at once.
        scale : {"data", "latent"}
            A correlation of the latent curves is the same after any increasing transformation.

        Returns
        -------
        DataFrame
            With the columns variable_1, variable_2, time, estimate, lower and upper.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(range(1, 101), ["albumin", "bili"])
        >>> found = hdfda.correlate(hdfda.fit(curves))
        >>> bool(found.table().query("time < 1000")["upper"].max() < 0)
        True
        """
        check_choice("scale", scale, SCALES)
        bands = self.latent.bands(level, simultaneous).clip(-1, 1)
        if scale == "data":
            bands = np.sort(self._on_data_scale(bands), axis=0)[[1, 0, 2]]
        table = band_table(self._labels, self.grid, bands)
        return table[self._is_known.ravel()].reset_index(drop=True)

    def summary(self) -> pd.DataFrame:
        """One row a pair, the strongest first: its least, average and greatest correlation.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(range(1, 101), ["albumin", "bili"])
        >>> found = hdfda.correlate(hdfda.fit(curves))
        >>> found.summary().columns.tolist()
        ['variable_1', 'variable_2', 'least', 'average', 'greatest']
        """
        estimates = np.ma.array(self._on_data_scale(self.latent.estimates), mask=~self._is_known)
        ends = {
            "least": estimates.min(1),
            "average": estimates.mean(1),
            "greatest": estimates.max(1),
        }
        table = self._labels.assign(**{name: own.data for name, own in ends.items()})
        order = np.argsort(-abs(estimates).mean(axis=1).data, kind="stable")
        return table.iloc[order].reset_index(drop=True)

    def plot(self, variables: Labels | None = None, ax: "Axes | None" = None) -> "Figure":
        """Draw the strongest correlations, with 95% pointwise bands.

        Parameters
        ----------
        variables : labels, optional
            Only the pairs among these are drawn, or the pairs of one variable.
        ax : Axes, optional
            Where to draw one panel. By default a new figure holds them all.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(range(1, 101), ["albumin", "bili"])
        >>> found = hdfda.correlate(hdfda.fit(curves))
        >>> figure = found.plot()
        """
        table, pairs = self.table(), self.summary().iloc[:, :2]
        if variables is not None:
            names = self.variables[locate(self.variables, variables, "variable")]
            pairs = pairs[pairs.isin(names.tolist()).sum(axis=1) == min(len(names), 2)]

        def draw(pair: tuple[Hashable, Hashable], ax: "Axes") -> object:
            plotting.panel(ax, " and ".join(map(self._title, pair)), self.time_label, "correlation")
            is_own = table["variable_1"].isin(pair[:1]) & table["variable_2"].isin(pair[1:])
            ax.set_ylim(-1.03, 1.03)
            return banded_lines(ax, [table[is_own].iloc[:, 2:].to_numpy().T], at_zero=True)

        shown = list(pairs.itertuples(index=False, name=None))[: 1 if ax else plotting.MOST_PANELS]
        figure = plotting.each(draw, shown, shown, ax)
        if ax is None and len(pairs) > len(shown):
            plotting.footnote(figure, f"The strongest {len(shown)} of {len(pairs):,} pairs.")
        return figure

    @property
    def _labels(self) -> pd.DataFrame:
        first, second = (self.variables[own] for own in self.pairs.T)
        return pd.DataFrame({"variable_1": first, "variable_2": second})

    @property
    def _is_known(self) -> np.ndarray:
        """Marks each pair's times, of shape (c, R)."""
        return self.expansions[..., 0] > 0

    def _on_data_scale(self, latent: np.ndarray) -> np.ndarray:
        """By Mehler's formula, from (..., c, R) `latent` correlations."""
        powers = latent[..., None] ** np.arange(1, _DEGREES + 1)
        return np.vecdot(powers, self.expansions).clip(-1, 1)

    def __repr__(self) -> str:
        lines = [f"Correlations over time: {counted(len(self.pairs), 'pair')} of variables"]
        for row in self.summary().head(3).itertuples(index=False):
            names = f"{self.label(row[0])} and {self.label(row[1])}"
            lines.append(f"  {names}: {row.least:.2f} to {row.greatest:.2f}")
        if self.n_left_out:
            lines.append(
                f"  left out, as not measured together: {counted(self.n_left_out, 'pair')}"
            )
        return "\n".join(lines)


def correlate(model: Model, variables: Labels | None = None) -> Correlations:
    """The signed correlation of each pair of variables' curves at equal times, with bands.

    It is of the true curves, so neither noise nor errors that a visit's tests share move it.

    Parameters
    ----------
    model : Model
        The correlations are of what its formula leaves.
    variables : labels, optional
        From 2 to 100. By default all that are fitted.

    Returns
    -------
    Correlations

    Examples
    --------
    >>> import hdfda
    >>> model = hdfda.fit(hdfda.datasets.pbcseq().select(variables=["albumin", "bili"]))
    >>> bool(hdfda.correlate(model).summary()["average"].iloc[0] < 0)
    True
    """
    check_type("model", model, Model, "hdfda.fit(curves)")
    positions = model.fitted_positions(variables)
    if len(positions) < 2:
        raise HdfdaError(
            "A correlation is of two different variables that vary. Name at least two."
        )
    if len(positions) > _MOST_VARIABLES:
        raise TooLargeError(
            f"There are {len(positions):,} variables, and the limit for all their pairs is "
            f"{_MOST_VARIABLES}. Name some, such as those that hdfda.threshold links."
        )
    cohort, ranges = model.cohort(), model.time_ranges(positions)
    grid = np.unique([t for own in ranges for t in model.grid_between(*own)])
    seen = np.array([cohort.sample(j).counts > 0 for j in positions], int)
    is_known, together = np.array([is_inside(grid, *own) for own in ranges]), seen @ seen.T
    chosen = [
        (a, b)
        for a, b in combinations(range(len(positions)), 2)
        if (is_known[a] & is_known[b]).any() and together[a, b] >= FEWEST_SUBJECTS
    ]
    if not chosen:
        first, second = (
            f"{listing([model.variables[j]])} at times {time_range(*own)}"
            for j, own in zip(positions[:2], ranges, strict=False)
        )
        raise DataError(
            f"No two of the variables overlap in time, in {FEWEST_SUBJECTS} subjects or more: "
            f"{first} and {second} have {counted(together[0, 1], 'subject')} in common. "
            "regress_curve relates curves of different times."
        )

    pairs = Pairs.of(cohort, positions.tolist())
    members = [own for j in positions if (own := model.parameters[j])]
    components = [_Components.of(own, pairs, k, grid) for k, own in enumerate(members)]
    expansions = np.array([_expansion(own, grid) for own in members]) * is_known[..., None]
    each = [_correlation(pairs, own, components, len(cohort.terms)) for own in chosen]
    return Correlations(
        model,
        positions[np.array(chosen)],
        grid,
        Functions(*map(np.array, zip(*each, strict=True))),
        np.array([expansions[a] * expansions[b] for a, b in chosen]),
        math.comb(len(positions), 2) - len(chosen),
    )


class _Components(NamedTuple):
    """One variable's standardised components at R times.

    Attributes
    ----------
    loadings : ndarray of shape (R, d)
    left_out : ndarray of shape (R,)
        The share of the variance that they lack.
    influence : ndarray of shape (n_series, d, d)
        On their own covariance.
    """

    loadings: np.ndarray
    left_out: np.ndarray
    influence: np.ndarray

    @classmethod
    def of(cls, own: Parameters, pairs: Pairs, k: int, grid: np.ndarray) -> "_Components":
        """Those of variable k of the `pairs`, at the times of a `grid`."""
        vectors = pairs.projections[k].functions
        times, count = own.scaled(np.append(pairs.visits.grid, grid)), len(vectors)
        states = own.latent.loadings(own.basis.design(times) @ own.latent.functions.T)
        ends = [states, states[:count]], [times, times[:count]]
        products = curve_covariance(own.latent, *ends, True) @ vectors
        eigenvalues = np.maximum(np.vecdot(vectors.T, products[:count].T), 1e-300)
        loadings = products[count:] / np.sqrt(eigenvalues)
        kept = np.vecdot(loadings, loadings) / np.vecdot(states, states)[count:]
        return cls(loadings, np.maximum(1 - kept, 0), pairs.influence(k, k))


def _expansion(own: Parameters, grid: np.ndarray) -> np.ndarray:
    """A curve's value in the Hermite polynomials of its latent one, with length 1; (R, degrees)."""
    values = own.basis.design(own.scaled(grid)) @ own.latent.functions.T
    deviations = np.linalg.norm(own.latent.loadings(values), axis=1)
    latent = values[:, MEAN, None] + deviations[:, None] * _NODES
    curves = own.transformation.expected(latent, own.latent.error_variances(values)[:, None])[0]
    curves = (curves - curves[:, :1]) / (np.ptp(curves, axis=1)[:, None] + 1e-300)
    norms = np.sqrt([math.factorial(k) for k in range(1, _DEGREES + 1)])
    terms = curves * _WEIGHTS @ np.polynomial.hermite_e.hermevander(_NODES, _DEGREES)[:, 1:] / norms
    # A curve that sits on a bound keeps its latent correlation.
    terms[:, 0] = np.maximum(terms[:, 0], 1e-100)
    return terms / np.linalg.norm(terms, axis=1, keepdims=True)


def _correlation(
    pairs: Pairs, pair: tuple[int, int], components: list[_Components], n_subjects: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One row of each field of `Functions`, by the delta method.

    The covariance of the two variables' components loses its negative eigenvalues first.
    """
    (left, right), blocks = (components[k] for k in pair), pairs.estimates.covariance
    values, vectors = np.linalg.eigh(np.block([[blocks[j, k] for k in pair] for j in pair]))
    roots = np.split(vectors * np.sqrt(np.maximum(values, 1e-6)), 2)
    first, second = left.loadings @ roots[0], right.loadings @ roots[1]
    variances = np.vecdot(first, first) + 1e-100, np.vecdot(second, second) + 1e-100
    scale = np.sqrt(variances[0] * variances[1])
    estimate = np.vecdot(first, second) / scale

    def at_equal_times(terms: np.ndarray, one: _Components, two: _Components) -> np.ndarray:
        products = one.loadings[:, :, None] * two.loadings[:, None]
        return np.tensordot(terms, products, ((1, 2), (1, 2)))

    terms = at_equal_times(pairs.influence(*pair), left, right) / scale
    for own, variance in zip((left, right), variances, strict=True):
        terms -= estimate / 2 * at_equal_times(own.influence, own, own) / variance
    terms = sums_by(pairs.visits.subject, n_subjects, terms)
    unseen = np.diag(np.sqrt(_UNSEEN * (left.left_out + right.left_out)))
    terms = np.vstack([terms, unseen])
    # A normal term's fourth moment is three times its squared variance.
    shares = terms[:n_subjects] ** 2 / (np.sum(terms**2, axis=0) + 1e-300)
    freedom = np.clip(3 / (np.sum(shares**2, axis=0) + 1e-9) - 2, 1, n_subjects - 1)
    return estimate, condensed(terms), freedom
