"""The result of multivariate or sparse FPCA."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hdfda import parallel, plotting
from hdfda.arrays import read_only
from hdfda.components.fitted import FittedCurves, Predictor
from hdfda.components.joint.borrowed import Borrowed
from hdfda.components.joint.groups import Group
from hdfda.components.joint.model import borrow, working
from hdfda.components.result import FPCA
from hdfda.components.seen import Scored, Seen
from hdfda.data.curves import Curves
from hdfda.data.labels import align, as_labels, listing, locate
from hdfda.data.result import counted
from hdfda.data.status import set_aside_lines
from hdfda.errors import HdfdaError, check_type
from hdfda.model.queries import Request
from hdfda.plotting import joint as drawing
from hdfda.smoothing.grid import trapezoid_weights

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PLOTTED_COMPONENTS = 4
_MOST_GROUPS = 12


@dataclass(frozen=True, eq=False, repr=False)
class JointFPCA(FittedCurves):
    """The d principal components that p variables share, and curves fitted from all of them.

    A fitted curve is its conditional expectation given all the subject's variables. If `truncated`,
    those of the selected variables are instead the mean plus the d scores times the
    eigenfunctions, and their intervals are widened by what that leaves out.

    In the methods, `curves` are other subjects to score; by default the fitted ones. `outside`
    says what to do with a time beyond the fitted domain: "error", "clip" or "drop". If the model
    has a formula, new subjects need their `covariates`, a table indexed by subject.

    Attributes
    ----------
    componentwise : FPCA
        Each variable's own model.
    eigenvalues : ndarray of shape (d,)
    eigenfunctions : ndarray of shape (d, p, R)
        Orthonormal under the sum over variables of `weights` times the integral. Zero for a
        variable that is not selected.
    weights, variances : ndarray of shape (p,)
        Each variable's weight, and that times its integrated variance.
    selected : Index
        The variables that the components involve.
    truncated : bool
        Whether fitted curves of the selected variables are cut to the d components, as they are
        if `n_components` was given.
    weight_rule, selection_rule, basis, covariance_method : str
        The choices that were made.
    groups : tuple of Group
        The correlations between variables, by which they borrow from one another.
    borrowed : tuple of Borrowed
        The fitted subjects' curves of each variable, given all their variables.
    """

    componentwise: FPCA
    eigenvalues: np.ndarray
    eigenfunctions: np.ndarray
    weights: np.ndarray
    variances: np.ndarray
    selected: pd.Index
    truncated: bool
    weight_rule: str
    selection_rule: str
    basis: str
    covariance_method: str
    groups: tuple[Group, ...]
    borrowed: tuple[Borrowed, ...]

    _origin = "componentwise"

    @property
    def mean(self) -> np.ndarray:
        """The means that the components vary around, of shape (p, R)."""
        return self.componentwise.mean

    @property
    def n_components(self) -> int:
        """The number d."""
        return len(self.eigenvalues)

    @property
    def names(self) -> pd.Index:
        """Labels of the components: "pc1", "pc2" and so on."""
        return pd.Index([f"pc{k + 1}" for k in range(self.n_components)])

    @property
    def explained(self) -> np.ndarray:
        """Each component's share of the selected variables' weighted variance, of shape (d,)."""
        # Smoothed surfaces have negative eigenvalues too, so the positive ones can pass the total.
        return self.eigenvalues / max(
            self.variances[self._is_selected].sum(), self.eigenvalues.sum()
        )

    @cached_property
    def scores(self) -> np.ndarray:
        """Conditional expectations of the fitted subjects' scores, of shape (n, d)."""
        return read_only(self._joint_scores(self.borrowed))

    def transform(
        self,
        curves: Curves | None = None,
        outside: str = "error",
        *,
        covariates: pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        """Scores given whatever curves each subject has, with a column a component."""
        scored = self._pca.scored(curves, outside, covariates)
        scores = self._scores(scored, self._borrowed(scored))
        return pd.DataFrame(scores, index=(curves or self).subjects, columns=self.names)

    def summary(self) -> pd.DataFrame:
        """One row a variable: its weight, weighted variance, and share of each component."""
        columns = {
            "status": self._status,
            "selected": self._is_selected,
            "weight": self.weights,
            "variance": self.variances,
            **dict(zip(self.names, self._shares, strict=True)),
        }
        return pd.DataFrame(columns, index=self.variables)

    def eigenvalue_table(self) -> pd.DataFrame:
        """One row a component: its eigenvalue, and its share of the variance."""
        columns = {"eigenvalue": self.eigenvalues, "explained": self.explained}
        return pd.DataFrame(columns, index=self.names.rename("component"))

    def eigenfunction_table(self) -> pd.DataFrame:
        """The eigenfunctions, with a row for each selected variable and time."""
        index = pd.MultiIndex.from_product([self.selected, pd.Index(self.grid, name="time")])
        functions = self.eigenfunctions[:, self._is_selected].reshape(self.n_components, -1)
        return pd.DataFrame(functions.T, index=index, columns=self.names)

    def plot(self, components: Any = None, ax: "Axes | None" = None) -> "Figure":
        """Draw some components, numbered from 1, over time and their main variables.

        By default they are the first four, or the first if `ax` is given.
        """
        numbers = pd.RangeIndex(1, self.n_components + 1)
        usual = numbers[: _PLOTTED_COMPONENTS if ax is None else 1]
        chosen = locate(
            numbers, usual if components is None else as_labels(components), "component"
        )
        if len(chosen) == 0 or (ax is not None and len(chosen) > 1):
            raise HdfdaError(f"Cannot draw {len(chosen)} components here. Name one.")
        axes = drawing.loading_panels(len(chosen), len(self.selected)) if ax is None else [ax]
        kept, labels = self._is_selected, [self.label(name) for name in self.selected]
        for k, own in zip(chosen, axes, strict=True):
            loadings = (self.eigenfunctions[k] * np.sqrt(self.weights)[:, None])[kept]
            title = f"component {k + 1}: {self.explained[k]:.0%} of the variance"
            own = plotting.panel(own, title, self.time_label)
            drawing.loadings(own, self.grid, loadings, self._shares[k, kept], labels)
        figure = plotting.figure_of(axes[0])
        if ax is None and (lines := set_aside_lines(self.variables, self._status)):
            plotting.footnote(figure, "Left out as " + "; ".join(map(str.strip, lines)))
        return figure

    def plot_fitted(
        self, variables: Any = None, subjects: Any = None, ax: "Axes | None" = None
    ) -> "Figure":
        """Draw the curves of `reconstruct` through the observations, as `FPCA.plot_fitted` does."""
        fitted = self._on_grid(self._pca.scored())
        return self.componentwise._plot_fitted(fitted, variables, subjects, ax)

    def plot_scores(self, ax: "Axes | None" = None, groups: pd.Series | None = None) -> "Axes":
        """Draw the subjects by their first two scores, and name the farthest.

        `groups`, a Series indexed by subject, colours them by an outcome or a batch.
        """
        groups = pd.Series(0, self.subjects) if groups is None else groups
        check_type("groups", groups, pd.Series, "a column of a table that is indexed by subject")
        groups = groups[groups.index.isin(self.subjects)]
        groups = groups.iloc[align(self.subjects, groups.index, "subject", "groups")]
        if groups.nunique() > _MOST_GROUPS:
            raise HdfdaError(
                f"groups has {groups.nunique():,} values, and a plot can tell {_MOST_GROUPS} "
                "apart. Merge some, or cut numbers into classes with pandas.qcut."
            )
        return drawing.scores(ax, self.scores[:, :2], self.explained, groups)

    @cached_property
    def _is_selected(self) -> np.ndarray:
        return self.variables.isin(self.selected)

    @cached_property
    def _status(self) -> list[str]:
        return [own.status for own in self.componentwise]

    @cached_property
    def _shares(self) -> np.ndarray:
        """Each variable's part of each component's unit norm, of shape (d, p)."""
        return self.eigenfunctions**2 @ trapezoid_weights(self.grid) * self.weights

    @property
    def _pca(self) -> FPCA:
        return self.componentwise

    def _overview(self) -> pd.DataFrame:
        return self.eigenvalue_table()

    def _on_grid(self, scored: Scored) -> Callable[[int], np.ndarray]:
        borrowed = self._borrowed(scored)
        scores = self._scores(scored, borrowed) if self.truncated else None

        def of_variable(j: int) -> np.ndarray:
            if scores is not None and self._is_selected[j]:
                return self._expansion(j, scores, scored[j])
            return borrowed[j].on_grid(self._pca.components[j], scored[j])

        return of_variable

    def _predictor(self, scored: Scored) -> Predictor:
        borrowed = self._borrowed(scored)
        scores = self._scores(scored, borrowed) if self.truncated else None

        def predict(j: int, request: Request) -> np.ndarray:
            own, seen = self._pca.components[j], scored[j]
            best = borrowed[j].predict(own, seen, request)
            if scores is not None and self._is_selected[j]:
                return own.recentred(best, self._expansion(j, scores, seen), seen, request)
            return best

        return predict

    def _borrowed(self, scored: Scored) -> Sequence[Borrowed]:
        if not scored.are_new:
            return self.borrowed
        models, samples = working(self._pca, scored)
        return borrow(models, self.groups, samples)

    def _scores(self, scored: Scored, borrowed: Sequence[Borrowed]) -> np.ndarray:
        """The (n, d) scores of some subjects, from what they have `_borrowed`."""
        if not scored.are_new:
            return self.scores

        def projected(j: int) -> Borrowed:
            own = self._pca.components[j]
            return borrowed[j].projected(own, scored[j]) if self._is_selected[j] else borrowed[j]

        return self._joint_scores(parallel.run(projected, range(len(borrowed)), "Scoring"))

    def _joint_scores(self, borrowed: Sequence[Borrowed]) -> np.ndarray:
        """Inner products of the expected curves with the eigenfunctions, of shape (n, d)."""
        quadrature = trapezoid_weights(self.grid)
        scores = np.zeros((len(borrowed[0].scores), self.n_components))
        for j in np.flatnonzero(self._is_selected).tolist():
            own = self.componentwise.components[j].model.eigenfunctions
            overlaps = self.weights[j] * own * quadrature @ self.eigenfunctions[:, j].T
            scores += borrowed[j].scores @ overlaps
        return scores

    def _expansion(self, j: int, scores: np.ndarray, seen: Seen) -> np.ndarray:
        """One variable's (n, R) curves, cut to the d components."""
        return seen.within_family(self._pca.components[j].mean + scores @ self.eigenfunctions[:, j])

    def __repr__(self) -> str:
        shares = ", ".join(f"{share:.1%}" for share in self.explained[:_PLOTTED_COMPONENTS])
        more = ", ..." if self.n_components > _PLOTTED_COMPONENTS else ""
        lines = [
            f"JointFPCA: {len(self.selected):,} of {self._sizes}; {self.weight_rule} weights, "
            f"{self.covariance_method} covariance, basis of {self.basis}",
            f"  {counted(self.n_components, 'component')}: "
            f"{self.explained.sum():.1%} of the variance "
            f"({shares}{more})",
        ]
        if self.selection_rule != "all":
            parts = (self.eigenvalues @ self._shares)[self._is_selected]
            ranked = self.selected[np.argsort(-parts, kind="stable")]
            lines.append(f"  selected ({self.selection_rule}): {listing(ranked)}")
        return "\n".join(lines + set_aside_lines(self.variables, self._status))
