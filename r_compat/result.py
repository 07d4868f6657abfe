"""The result of a comparison."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from hdfda import plotting
from hdfda.errors import check_choice
from hdfda.results.base import Result
from hdfda.results.labels import locate
from r_compat.overlays import DRAWN, Overlay
from r_compat.rows import AGREE, DISAGREE

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """hdfda beside fdapace, on one data set.

    Attributes
    ----------
    table : DataFrame
        As `r_compat.compare` describes it.
    subjects, variables : Index
    fdapace_version : str
    overlays : tuple of Overlay
        Both sides' estimates, wherever both have one.
    """

    table: pd.DataFrame
    subjects: pd.Index
    variables: pd.Index
    fdapace_version: str
    overlays: tuple[Overlay, ...]

    @property
    def agrees(self) -> bool:
        """Whether something could be compared, and nothing disagrees."""
        verdicts = set(self.table["verdict"])
        return AGREE in verdicts and DISAGREE not in verdicts

    def seconds(self) -> tuple[float, float]:
        """The time of hdfda and of fdapace, over the fits that both completed.

        Examples
        --------
        >>> import hdfda, r_compat
        >>> curves = hdfda.simulate(n=50, p=2, T=6, seed=0).curves
        >>> ours, theirs = r_compat.side_by_side(curves).seconds()  # doctest: +SKIP
        """
        fits = self.table.drop_duplicates(["variable", "other"])
        ours, theirs = fits[["hdfda_seconds", "fdapace_seconds"]].dropna().sum()
        return float(ours), float(theirs)

    def plot(
        self,
        variables: Hashable | Sequence[Hashable] | None = None,
        quantity: str = "mean",
        ax: "Axes | None" = None,
    ) -> "Figure":
        """Draw one side's estimates over the other's, with their conventions left unmatched.

        Parameters
        ----------
        variables : labels, optional
            By default the first few. Cross surfaces are those of the pairs that start with one.
        quantity : str
            "mean", "marginal surface", "cross surface", "eigenfunctions", "PACE scores" or
            "fitted curves".
        ax : Axes, optional
            Where to draw a single panel; by default a new figure has them all.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda, r_compat
        >>> curves = hdfda.simulate(n=50, p=2, T=6, seed=0).curves
        >>> figure = r_compat.side_by_side(curves).plot(0, "eigenfunctions")  # doctest: +SKIP
        """
        check_choice("quantity", quantity, DRAWN)
        rows = self.table[self.table["quantity"] == quantity]
        if variables is not None:
            chosen = self.variables[locate(self.variables, variables, "variable")]
            rows = rows[rows["variable"].isin(chosen)]
        overlays = {own.variables: own for own in self.overlays if own.quantity == quantity}

        def draw(number: Hashable, ax: "Axes") -> None:
            first, other, verdict = (
                rows.at[number, key] for key in ("variable", "other", "verdict")
            )
            names = (first,) if other is None else (first, other)
            title = self.label(first)
            if other is not None:
                title += f" (up) and {self.label(other)} (across)"
            title += " (disagree)" * (verdict == DISAGREE)
            ax = plotting.panel(ax, title, self.time_label)
            if names in overlays:
                overlays[names].draw(ax)
            else:
                plotting.note(ax, "nothing to overlay: see the table's notes")

        return plotting.each(draw, rows.index, None if variables is None else rows.index, ax)

    def _overview(self) -> pd.DataFrame:
        return pd.crosstab(self.table["quantity"], self.table["verdict"])

    def __repr__(self) -> str:
        counts = self.table["verdict"].value_counts()
        lines = [
            f"Comparison with fdapace {self.fdapace_version}: {self._sizes}",
            "  " + "; ".join(f"{verdict}: {count:,}" for verdict, count in counts.items()),
        ]
        if self.table["difference"].notna().any():
            ours, theirs = self.seconds()
            lines.append(
                f"  largest difference {self.table['difference'].max():.1e}; "
                f"hdfda took {ours:.3g} s and fdapace {theirs:.3g} s"
            )
        return "\n".join(lines)
