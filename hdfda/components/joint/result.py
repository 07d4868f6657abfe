"""The result of multivariate or sparse FPCA."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hdfda import plotting
from hdfda.components.fitted import FittedCurves, Predictor
from hdfda.components.joint.curves import own_scores
from hdfda.components.prediction import recentred
from hdfda.components.result import FPCA
from hdfda.components.seen import Scored, Seen
from hdfda.data.curves import Curves
from hdfda.data.status import set_aside_lines
from hdfda.errors import HdfdaError, check_type
from hdfda.joint.prediction import fitted_curves, predictor
from hdfda.joint.result import JointModel
from hdfda.model.queries import Query, Request
from hdfda.plotting import joint as drawing
from hdfda.results.labels import Labels, align, as_labels, listing, locate
from hdfda.results.wording import counted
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

    def summary(self) -> pd.DataFrame:
        """One row a variable: its weight, weighted variance, and share of each component.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 2, 6, rho=0.9, seed=0).curves)
        >>> joint = hdfda.multivariate_fpca(model, n_components=2)
        >>> joint.summary()["pc1"].sum().round(6).item()
        1.0
        """
        columns = {
            "status": self._status,
            "selected": self._is_selected,
            "weight": self.weights,
            "variance": self.variances,
            **dict(zip(self.names, self._shares, strict=True)),
        }
        return pd.DataFrame(columns, index=self.variables)

    def eigenvalue_table(self) -> pd.DataFrame:
        """One row a component: its eigenvalue, and its share of the variance.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 2, 6, rho=0.9, seed=0).curves)
        >>> joint = hdfda.multivariate_fpca(model, n_components=2)
        >>> joint.eigenvalue_table().index.tolist()
        ['pc1', 'pc2']
        """
        columns = {"eigenvalue": self.eigenvalues, "explained": self.explained}
        return pd.DataFrame(columns, index=self.names.rename("component"))

    def eigenfunction_table(self) -> pd.DataFrame:
        """The eigenfunctions, with a row for each selected variable and time.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 2, 6, rho=0.9, seed=0).curves)
        >>> joint = hdfda.multivariate_fpca(model, n_components=2)
        >>> joint.eigenfunction_table().shape == (2 * len(joint.grid), 2)
        True
        """
        index = pd.MultiIndex.from_product([self.selected, pd.Index(self.grid, name="time")])
        functions = self.eigenfunctions[:, self._is_selected].reshape(self.n_components, -1)
        return pd.DataFrame(functions.T, index=index, columns=self.names)

    def plot(
        self, components: int | Sequence[int] | None = None, ax: "Axes | None" = None
    ) -> "Figure":
        """Draw some components over time and their main variables.

        Parameters
        ----------
        components : int or sequence of int, optional
            Their numbers, from 1. By default the first four, or the first if `ax` is given.
        ax : Axes, optional
            For one component.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 2, 6, rho=0.9, seed=0).curves)
        >>> joint = hdfda.multivariate_fpca(model, n_components=2)
        >>> figure = joint.plot(1)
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
        self, variables: Labels = None, subjects: Labels = None, ax: "Axes | None" = None
    ) -> "Figure":
        """Draw the curves of `reconstruct` through the observations.

        Parameters
        ----------
        variables : labels, optional
            By default the first few.
        subjects : labels, optional
            They get a legend. By default five are drawn, whose first scores run from low to high.
        ax : Axes, optional
            For one variable.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 2, 6, rho=0.9, seed=0).curves)
        >>> joint = hdfda.multivariate_fpca(model, n_components=2)
        >>> figure = joint.plot_fitted(variables=0)
        """
        fitted = self._on_grid(self._pca.scored())
        return self.componentwise._plot_fitted(fitted, variables, subjects, ax)

    def plot_scores(self, ax: "Axes | None" = None, groups: pd.Series | None = None) -> "Axes":
        """Draw the subjects by their first two scores, and name the farthest.

        Parameters
        ----------
        ax : Axes, optional
            By default a new figure's.
        groups : Series, optional
            Indexed by subject. It colours them, by an outcome or a batch.

        Returns
        -------
        Axes

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 2, 6, rho=0.9, seed=0).curves)
        >>> joint = hdfda.multivariate_fpca(model, n_components=2)
        >>> ax = joint.plot_scores()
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
        return drawing.scores(ax, self._fitted_scores[:, :2], self.explained, groups)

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
        is_cut = self._is_selected & self.truncated
        scores = self._scores(scored) if self.truncated else np.empty(0)
        expected = None if is_cut.all() else self._expected_curves(scored)
        return lambda j: (
            expected(j) if expected and not is_cut[j] else self._expansion(j, scores, scored[j])
        )

    def _predictor(self, scored: Scored, query: Query) -> Predictor:
        uncut = self._best_predictor(scored, query)
        scores = self._scores(scored) if self.truncated else None

        def predict(j: int, request: Request) -> np.ndarray:
            if scores is None or not self._is_selected[j]:
                return uncut(j, request)
            own, seen = self._pca.components[j], scored[j]
            return recentred(
                own, uncut(j, request), self._expansion(j, scores, seen), seen, request
            )

        return predict

    @abstractmethod
    def _own_scores(self, scored: Scored) -> Sequence[np.ndarray]:
        """Each variable's (n, K) scores on all its own components, given all the variables."""

    @abstractmethod
    def _expected_curves(self, scored: Scored) -> Callable[[int], np.ndarray]:
        """What gives the (n, R) conditional expectations of the variable at a position."""

    @abstractmethod
    def _best_predictor(self, scored: Scored, query: Query) -> Predictor:
        """What predicts with no cut to the d components."""

    @cached_property
    def _fitted_scores(self) -> np.ndarray:
        return self._from_own(self._own_scores(self._pca.scored()))

    def _scores(self, scored: Scored) -> np.ndarray:
        return self._from_own(self._own_scores(scored)) if scored.are_new else self._fitted_scores

    def _scores_of(
        self, curves: Curves | None, outside: str, covariates: pd.DataFrame | None
    ) -> np.ndarray:
        return self._scores(self._pca.scored(curves, outside, covariates))

    def _from_own(self, own_scores: Sequence[np.ndarray]) -> np.ndarray:
        """Inner products of the expected curves with the eigenfunctions, of shape (n, d)."""
        quadrature = trapezoid_weights(self.grid)
        scores = np.zeros((len(own_scores[0]), self.n_components))
        for j in np.flatnonzero(self._is_selected).tolist():
            own = self.componentwise.components[j].model.eigenfunctions
            overlaps = self.weights[j] * own * quadrature @ self.eigenfunctions[:, j].T
            scores += own_scores[j] @ overlaps
        return scores

    def _expansion(self, j: int, scores: np.ndarray, seen: Seen) -> np.ndarray:
        """One variable's (n, R) curves, cut to the d components."""
        expected = self._pca.components[j].mean + seen.covariate_effects(self.grid)
        return seen.within_family(expected + scores @ self.eigenfunctions[:, j])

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


@dataclass(frozen=True, eq=False, repr=False)
class ModelledJointFPCA(JointFPCA):
    """Components under a `joint` model, with each variable's fitted `own_scores`, (n, K)."""

    joint: JointModel
    own_scores: tuple[np.ndarray, ...]

    def _own_scores(self, scored: Scored) -> Sequence[np.ndarray]:
        assert scored.cohort is not None
        if scored.are_new:
            return own_scores(self._pca, self.joint, scored.cohort)
        return self.own_scores

    def _expected_curves(self, scored: Scored) -> Callable[[int], np.ndarray]:
        assert scored.cohort is not None
        each = fitted_curves(self.joint.neighbourhoods, scored.cohort, self.grid)
        curves = {j: own.values for j, own in each}
        alone = self._pca._on_grid(scored)
        return lambda j: curves[j] if j in curves else alone(j)

    def _best_predictor(self, scored: Scored, query: Query) -> Predictor:
        assert scored.cohort is not None
        jointly = predictor(self.joint.neighbourhoods, self.joint.model, scored.cohort, query)
        alone = self._pca._predictor(scored, query)
        return lambda j, request: (jointly if self.joint.model.parameters[j] else alone)(j, request)
