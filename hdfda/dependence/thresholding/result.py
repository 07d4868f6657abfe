"""The result of thresholding."""

import numbers
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hdfda.arrays import read_only
from hdfda.data.status import pair_status, set_aside_lines
from hdfda.dependence.cautions import caution_lines
from hdfda.dependence.thresholding.common import CommonComponent
from hdfda.dependence.thresholding.covariance import ThresholdedCovariance
from hdfda.dependence.thresholding.rules import parse_rule, shrinkage
from hdfda.errors import HdfdaError
from hdfda.plotting.matrices import heat_map
from hdfda.results.base import OnGrid
from hdfda.results.labels import position
from hdfda.results.wording import counted
from hdfda.smoothing.covariance import Covariance
from hdfda.smoothing.variance import pair_variance

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ADAPTIVE, UNIVERSAL = "adaptive", "universal"
GIVEN = "given"
USUAL_RATE = 0.05

_PATH_LEVELS = 50


@dataclass(frozen=True, eq=False, repr=False)
class Thresholded(OnGrid):
    """A covariance whose weak cross surfaces are zero. A variable's own is never thresholded.

    With factors, all but `covariance` describes the remainder.

    Attributes
    ----------
    smoothed : Covariance
        The surfaces before thresholding.
    common : CommonComponent or None
    method, rule : str
    level : float
    level_rule : {"cv", "fdr", "given"}
    statistic : ndarray of shape (p, p)
        What is compared with the level. Zero for a pair that is not `estimable`.
    q_values : ndarray of shape (p, p), or None if the level was given as a number
        The least false-discovery rate at which each pair is listed.
    cv_error : Series, or None if the level was given as a number
        By level, the held-out squared error less that of keeping no pair.
    q : float, or None if the level was given as a number
        No pair with a larger q-value is kept, whatever its statistic.
    too_few_subjects : bool
        Whether even a perfect link between two typical variables would not be listed.
    copies : tuple of (label, label)
        What `copied_variables` finds.
    group_sizes : tuple of int
        Of the `subject_groups`, before any factors are removed. Empty for one population.
    """

    smoothed: Covariance
    common: CommonComponent | None
    method: str
    rule: str
    level: float
    level_rule: str
    statistic: np.ndarray
    q_values: np.ndarray | None
    cv_error: pd.Series | None
    q: float | None = None
    too_few_subjects: bool = False
    copies: tuple[tuple[Hashable, Hashable], ...] = ()
    group_sizes: tuple[int, ...] = ()

    _origin = "smoothed"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.common:
            self.common.marked_like(self.smoothed)

    @property
    def n_factors(self) -> int:
        """The number of common factors that were removed."""
        return self.common.n_factors if self.common else 0

    @cached_property
    def counts(self) -> np.ndarray:
        """Subjects that inform each pair, of shape (p, p)."""
        return self.smoothed.counts

    @cached_property
    def estimable(self) -> np.ndarray:
        """Whether the data can say anything of each pair, of shape (p, p)."""
        return estimable_pairs(self.smoothed)

    @property
    def support(self) -> np.ndarray:
        """Whether each surface is kept, of shape (p, p)."""
        return self.covariance.shrinkage > 0

    @cached_property
    def covariance(self) -> ThresholdedCovariance:
        """The estimate; ``covariance[j, k]`` is one surface."""
        factors = shrinkage(self.statistic, self.level, self.rule)
        if self.q is not None and self.q_values is not None:
            factors *= self.q_values <= self.q
        np.fill_diagonal(factors, self.estimable.diagonal())
        no_roots = np.empty((len(self.variables), 0, len(self.smoothed.grid)))
        roots = self.common.roots if self.common else no_roots
        return ThresholdedCovariance(self.smoothed, factors, roots)

    def variance(self, j: Hashable, k: Hashable) -> np.ndarray:
        """Psi, the sampling variance of ``smoothed[j, k]`` at each point.

        Parameters
        ----------
        j, k : label

        Returns
        -------
        ndarray of shape (R, R)

        Examples
        --------
        >>> import hdfda
        >>> fit = hdfda.smooth(hdfda.simulate(60, 2, 6, rho=0.9, seed=0).curves, 0.1, 0.1)
        >>> found = hdfda.threshold(fit, level=1.5)
        >>> bool((found.variance(0, 1) > 0).all())
        True
        """
        return pair_variance(self.smoothed.source, *(position(self.variables, i) for i in (j, k)))

    def at(self, level: float, rule: str | None = None) -> "Thresholded":
        """The result at another level, or under another rule, with no new pass over the data.

        At another level, the statistic alone decides which pairs are kept.

        Parameters
        ----------
        level : float
        rule : {"soft", "hard", "scad", "adaptive_lasso"}, optional
            By default the present one.

        Returns
        -------
        Thresholded

        Examples
        --------
        >>> import hdfda
        >>> fit = hdfda.smooth(hdfda.simulate(60, 2, 6, rho=0.9, seed=0).curves, 0.1, 0.1)
        >>> found = hdfda.threshold(fit, level=1.5)
        >>> len(found.edges()), len(found.at(100).edges())
        (1, 0)
        """
        level, rule = parse_level(level), self.rule if rule is None else parse_rule(rule)
        cv_error = self.cv_error if rule == self.rule else None
        q = self.q if level == self.level else None
        moved = replace(self, level=level, level_rule=GIVEN, rule=rule, cv_error=cv_error, q=q)
        # A result that was saved without its subjects could not count them again.
        vars(moved).update(estimable=self.estimable, counts=self.counts)
        return moved

    def path(self, levels: ArrayLike | None = None) -> pd.DataFrame:
        """What other levels would keep.

        Parameters
        ----------
        levels : array of shape (m,), optional
            By default 50 from zero to the largest statistic, and the present one.

        Returns
        -------
        DataFrame
            By level, the pairs kept and, where known, their largest q_value and the cv_error.

        Examples
        --------
        >>> import hdfda
        >>> fit = hdfda.smooth(hdfda.simulate(60, 2, 6, rho=0.9, seed=0).curves, 0.1, 0.1)
        >>> found = hdfda.threshold(fit, level=1.5)
        >>> found.path([0, 100])["pairs"].tolist()
        [1, 0]
        """
        pairs = np.triu(self.estimable, 1)
        order = np.argsort(self.statistic[pairs])
        ranked = self.statistic[pairs][order]
        if levels is None:
            levels = np.unique([*np.linspace(0, ranked.max(initial=0), _PATH_LEVELS), self.level])
        index = pd.Index([parse_level(x) for x in np.ravel(levels).tolist()], name="level")
        dropped = np.searchsorted(ranked, index, side="right")
        table = pd.DataFrame({"pairs": len(ranked) - dropped}, index=index)
        kept, is_own = np.triu(self.support, 1), index == self.level
        table.loc[is_own, "pairs"] = kept.sum()
        if self.q_values is not None:
            largest = np.maximum.accumulate(np.append(0.0, self.q_values[pairs][order[::-1]]))
            table["q_value"] = largest[::-1][dropped]
            table.loc[is_own, "q_value"] = self.q_values[kept].max(initial=0.0)
        if self.cv_error is not None:
            table["cv_error"] = np.interp(index, self.cv_error.index, self.cv_error)
        return table

    def edges(self) -> pd.DataFrame:
        """One row a pair that is kept, the largest statistic first; see `table`.

        Examples
        --------
        >>> import hdfda
        >>> fit = hdfda.smooth(hdfda.simulate(60, 2, 6, rho=0.9, seed=0).curves, 0.1, 0.1)
        >>> found = hdfda.threshold(fit, level=1.5)
        >>> found.edges()[["variable_1", "variable_2"]].to_numpy().tolist()
        [[0, 1]]
        """
        return self._table(np.triu(self.support, 1)).drop(columns=["kept", "status"])

    def table(self) -> pd.DataFrame:
        """One row a pair of two variables, the largest statistic first.

        `shrinkage` multiplies the pair's surface, and `subjects` inform it. A pair that is
        constant or not estimable comes last, with that status and no statistic.

        Examples
        --------
        >>> import hdfda
        >>> fit = hdfda.smooth(hdfda.simulate(60, 2, 6, rho=0.9, seed=0).curves, 0.1, 0.1)
        >>> found = hdfda.threshold(fit, level=1.5)
        >>> found.table()[["kept", "subjects", "status"]].to_numpy().tolist()
        [[True, 60, 'ok']]
        """
        return self._table(np.triu(np.ones(self.statistic.shape, dtype=bool), 1))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the statistics of the pairs that are kept, as a heat map.

        Parameters
        ----------
        ax : Axes, optional
            By default a new figure's.

        Returns
        -------
        Axes

        Examples
        --------
        >>> import hdfda
        >>> fit = hdfda.smooth(hdfda.simulate(60, 2, 6, rho=0.9, seed=0).curves, 0.1, 0.1)
        >>> found = hdfda.threshold(fit, level=1.5)
        >>> ax = found.plot()
        """
        shown = np.where(self.support, self.statistic, 0.0)
        np.fill_diagonal(shown, 0.0)
        legend = "standard errors" if self.method == ADAPTIVE else "Hilbert-Schmidt norm"
        title = f"{self._kept()} at level {self.level:.3g}"
        if self.common:
            title += f", after {counted(self.n_factors, 'factor')}"
        labels = [self.label(name) for name in self.variables]
        return heat_map(ax, shown, labels, title, legend, ~self.estimable, clustered=True)

    def cautions(self) -> list[str]:
        """What a reader of the list of pairs should know, a sentence or two each.

        Examples
        --------
        >>> import hdfda
        >>> fit = hdfda.smooth(hdfda.simulate(60, 2, 6, rho=0.9, seed=0).curves, 0.1, 0.1)
        >>> found = hdfda.threshold(fit, level=1.5)
        >>> found.cautions()
        []
        """
        return caution_lines(self.copies, self.group_sizes, self.too_few_subjects)

    def _overview(self) -> pd.DataFrame:
        return self.edges()

    def _table(self, wanted: np.ndarray) -> pd.DataFrame:
        rows, columns = np.nonzero(wanted)
        estimable = self.estimable[wanted]
        figures = {
            "statistic": self.statistic,
            "q_value": self.q_values,
            "shrinkage": self.covariance.shrinkage,
        }
        table = pd.DataFrame(
            {
                "variable_1": self.variables[rows],
                "variable_2": self.variables[columns],
                **{
                    name: np.where(estimable, values[wanted], np.nan)
                    for name, values in figures.items()
                    if values is not None
                },
                "kept": self.support[wanted],
                "subjects": self.counts[wanted],
                "status": pair_status(self.smoothed.source.status, rows, columns, estimable),
            }
        )
        return table.sort_values("statistic", ascending=False, kind="stable", ignore_index=True)

    def _kept(self) -> str:
        kept, pairs = (np.triu(marks, 1).sum() for marks in (self.support, self.estimable))
        return f"{kept:,} of {pairs:,} pairs kept"

    def __repr__(self) -> str:
        lines = [
            f"Thresholded: {self._sizes}; {self.method} method, {self.rule} rule",
            f"  level ({self.level_rule}): {self.level:.4g}; {self._kept()}",
        ]
        if self.q is not None:
            lines[1] += f", at a false-discovery rate of {100 * self.q:.3g}%"
        elif self.q_values is not None and (kept := np.triu(self.support, 1)).any():
            lines[1] += f", {np.sum(self.q_values[kept] <= 0.05):,} with a q-value up to 0.05"
        if self.common:
            lines.insert(1, f"  removed {self.common!r}")
        if unknown := np.triu(~self.estimable, 1).sum():
            lines.append(f"  {unknown:,} pairs are constant or not estimable")
        lines += [f"  {caution}" for caution in self.cautions()]
        return "\n".join(lines + set_aside_lines(self.variables, self.smoothed.source.status))


def estimable_pairs(covariance: Covariance) -> np.ndarray:
    """Whether both variables vary and some subject informs their surface, of shape (p, p)."""
    varying = covariance.source.varying
    return read_only(np.outer(varying, varying) & (covariance.counts > 0))


def parse_level(level: Any) -> float:
    """Refuse a level that is not a number of at least zero."""
    if isinstance(level, bool) or not isinstance(level, numbers.Real) or not float(level) >= 0:
        raise HdfdaError(
            f"level must be a number of at least 0, not {level!r}. Zero keeps every surface, and "
            "threshold() can choose a level with 'cv' or 'fdr'."
        )
    return float(level)
