"""Which variables differ with a term, when, and by how much."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hdfda import plotting
from hdfda.data.status import OK
from hdfda.results.base import Result
from hdfda.results.labels import Labels, listing, position
from hdfda.results.wording import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_WINDOW = ["variable", "contrast", "start", "end", "peak_time", "estimate", "lower", "upper"]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """The tests, effects and adjusted means of one term. It holds nothing of any subject.

    Attributes
    ----------
    term : str
    adjusted : tuple of str
        The formula's other covariates.
    level : float
        Of the bands. One less it is the false-discovery rate of `found`.
    tests : DataFrame
        As from `Model.test`, with change_p_value and change_q_value unless the term is constant.
    effects : DataFrame
        As from `Model.effect`, with simultaneous bands.
    means : DataFrame
        As from `Model.adjusted_means`, with pointwise bands. No rows for an interaction.
    is_ratio : bool
    n_subjects : int
    """

    term: str
    adjusted: tuple[str, ...]
    level: float
    tests: pd.DataFrame
    effects: pd.DataFrame
    means: pd.DataFrame
    is_ratio: bool
    n_subjects: int

    @property
    def variables(self) -> pd.Index:
        """Labels of the variables, from the smallest p-value to the largest."""
        return self.summary().index

    @property
    def p_value(self) -> float:
        """Of the hypothesis that no variable has any effect, by Simes's test."""
        return float(self.tests["q_value"].min())

    @property
    def found(self) -> pd.Index:
        """The variables whose q-value is at most one less the `level`, strongest first."""
        return self.variables[self.summary()["q_value"] <= 1 - self.level]

    @cached_property
    def windows(self) -> pd.DataFrame:
        """The runs of times at which the band of a variable that was `found` excludes no effect.

        Each has its start and end, and the estimate and limits where the effect is largest. A weak
        effect that lasts can be found, and yet stand out at no one time.
        """
        rows, none = [], float(self.is_ratio)
        effects = self.effects[self.effects["variable"].isin(self.found)]
        for _, own in effects.groupby(["variable", "contrast"], sort=False):
            side = 1 * (own["lower"] > none) - (own["upper"] < none)
            for _, run in own[side != 0].groupby(side.diff().ne(0).cumsum()):
                sizes = np.log(run["estimate"]) if self.is_ratio else run["estimate"]
                peak, ends = run.loc[sizes.abs().idxmax()], run["time"].iloc[[0, -1]]
                rows.append([*peak[_WINDOW[:2]], *ends, *peak[["time", *_WINDOW[5:]]]])
        return pd.DataFrame(rows, columns=_WINDOW)

    def summary(self) -> pd.DataFrame:
        """The `tests`, from the smallest p-value to the largest.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables="albumin")
        >>> model = hdfda.fit(curves, "sex", hdfda.datasets.subjects("pbcseq"))
        >>> model.compare("sex").summary().index.tolist()
        ['albumin']
        """
        return self.tests.sort_values("p_value", kind="stable")

    def plot(self, variables: Labels = None, ax: "Axes | None" = None) -> "Figure":
        """Draw the groups' adjusted means in one panel a variable, with the `windows` shaded.

        Parameters
        ----------
        variables : labels, optional
            By default the strongest few.
        ax : Axes, optional
            For one variable.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables="albumin")
        >>> model = hdfda.fit(curves, "sex", hdfda.datasets.subjects("pbcseq"))
        >>> figure = model.compare("sex").plot()
        """
        if self.means.empty:
            return self.plot_effects(variables, ax)
        return self._each(self._plot_means, variables, ax)

    def plot_effects(self, variables: Labels = None, ax: "Axes | None" = None) -> "Figure":
        """Draw the effects with their simultaneous bands.

        Parameters
        ----------
        variables : labels, optional
            By default the strongest few.
        ax : Axes, optional
            For one variable.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables="albumin")
        >>> model = hdfda.fit(curves, "sex", hdfda.datasets.subjects("pbcseq"))
        >>> figure = model.compare("sex").plot_effects()
        """
        return self._each(self._plot_effects, variables, ax)

    def _plot_means(self, name: Hashable, ax: "Axes") -> "Axes":
        rows = self.means.rename(columns={"group": "line", "mean": "estimate"})
        return self._lines(self._panel(ax, name), name, rows, None)

    def _plot_effects(self, name: Hashable, ax: "Axes") -> "Axes":
        ax = self._panel(ax, name, "ratio" if self.is_ratio else "difference")
        rows = self.effects.rename(columns={"contrast": "line"})
        return self._lines(ax, name, rows, float(self.is_ratio))

    def _lines(self, ax: "Axes", name: Hashable, rows: pd.DataFrame, none: float | None) -> "Axes":
        test = self.tests.iloc[position(self.tests.index, name)]
        if test["status"] != OK:
            return plotting.note(ax, test["status"].partition(":")[0])
        ax.set_title(
            f"{ax.get_title()}, q = {test['q_value']:.2g}", parse_math=False, size="medium"
        )
        lines = {
            f"{label:.4g}" if isinstance(label, float) else str(label): (
                own[["time", "estimate", "lower", "upper"]].to_numpy().T
            )
            for label, own in rows[rows["variable"] == name].groupby("line", sort=False)
        }
        windows = self.windows.loc[self.windows["variable"] == name, ["start", "end"]]
        return plotting.group_lines(ax, lines, self.term, windows.to_numpy(float), none)

    def __repr__(self) -> str:
        adjusted = f", adjusted for {listing(self.adjusted)}" if self.adjusted else ""
        tested = counted(int((self.tests["status"] == OK).sum()), "variable")
        found = f": {listing(self.found)}" if len(self.found) else ""
        return (
            f"Comparison of {counted(self.n_subjects, 'subject')} by {self.term!r}{adjusted}\n"
            f"  over all variables, p = {self.p_value:.2g}\n"
            f"  an effect in {len(self.found):,} of {tested}, at a false-discovery rate of "
            f"{100 * (1 - self.level):.3g}%{found}"
        )
