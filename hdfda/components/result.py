"""The result of componentwise FPCA."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hdfda import parallel, plotting
from hdfda.arrays import check_size
from hdfda.components.components import Components
from hdfda.components.fitted import FittedCurves, Predictor
from hdfda.components.queries import samples_for
from hdfda.data.curves import Curves
from hdfda.data.labels import locate, position
from hdfda.data.result import counted_range
from hdfda.data.sample import Sample
from hdfda.smoothing.result import Smoothed
from hdfda.smoothing.status import set_aside_lines

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class FPCA(FittedCurves):
    """Principal components of each variable. ``pca[j]`` gives those of the variable labelled j.

    Fitted curves are the mean plus the scores times the eigenfunctions: the paper's equation (18).
    In the methods, `curves` are other subjects to score; by default the fitted ones. `outside`
    says what to do with a time beyond the fitted domain: "error", "clip" or "drop".

    Attributes
    ----------
    fit : Smoothed
    components : tuple of Components
        In the order of `variables`.
    refined : bool
    """

    fit: Smoothed
    components: tuple[Components, ...]
    refined: bool

    _origin = "fit"

    def __post_init__(self) -> None:
        for own in self:
            own.labelled_like(self)

    @property
    def mean(self) -> np.ndarray:
        """The means that the components vary around, of shape (p, R)."""
        return np.array([own.mean for own in self])

    @property
    def names(self) -> list[str]:
        """Column names of the scores, such as "bili_pc1"."""
        return [name for own in self for name in own.names]

    @property
    def scores(self) -> pd.DataFrame:
        """Scores of the fitted subjects: a row a subject, and columns such as "bili_pc1"."""
        return self.transform()

    def __getitem__(self, variable: Hashable) -> Components:
        return self.components[position(self.variables, variable)]

    def __iter__(self) -> Iterator[Components]:
        return iter(self.components)

    def __len__(self) -> int:
        return len(self.components)

    def transform(self, curves: Curves | None = None, outside: str = "error") -> pd.DataFrame:
        """Scores, with a row a subject and a column a component. An absent curve scores zero."""
        scores = np.hstack(self._scores(curves, outside))
        return pd.DataFrame(scores, index=(curves or self).subjects, columns=self.names)

    def score_covariance(self) -> pd.DataFrame:
        """Average products of all pairs of scores, as in section 4.1 of the paper.

        Each is over the subjects that have both curves, so that absent curves do not weaken it.
        It is zero if there is none.
        """
        scores = self.scores
        check_size("The score covariance", (scores.shape[1],) * 2, "Keep fewer components.")
        seen = np.hstack([np.tile(own.observed[:, None], own.n_components) for own in self]) * 1.0
        return scores.T @ scores / np.maximum(seen.T @ seen, 1)

    def summary(self) -> pd.DataFrame:
        """One row a variable: its components, the variance that they explain, and its noise."""
        rows = [
            (
                own.status,
                own.n_components,
                own.explained.sum(),
                own.noise_variance,
                own.noise_method,
            )
            for own in self
        ]
        columns = ["status", "components", "explained", "noise_variance", "noise_method"]
        return pd.DataFrame(rows, index=self.variables, columns=columns)

    def spikes(self) -> pd.DataFrame:
        """Observations that the refined model did not take at face value.

        The column ``used`` is the value that was scored, and ``fitted_on`` says whether that
        value also helped to fit the model.
        """
        curves, used, absurd = self.fit.curves, [], []
        for j, own in enumerate(self):
            limits, values = own.model.spike_limits, own.model.capped(curves.sample(j)).values
            used.append(values)
            absurd.append(
                np.zeros(len(values), bool) if limits is None else limits.is_absurd(values)
            )
        table = curves.to_long().assign(
            used=np.concatenate(used), fitted_on=~np.concatenate(absurd)
        )
        return table.query("used != value or not fitted_on").reset_index(drop=True)

    def eigenvalue_table(self) -> pd.DataFrame:
        """One row a component: its eigenvalue, and its share of its variable's variance."""
        rows = [
            (own.variable, k + 1, *values)
            for own in self
            for k, values in enumerate(zip(own.eigenvalues, own.explained, strict=True))
        ]
        return pd.DataFrame(rows, columns=["variable", "component", "eigenvalue", "explained"])

    def eigenfunction_table(self) -> pd.DataFrame:
        """The eigenfunctions, with a row a time and the same columns as the scores."""
        functions = np.vstack([own.eigenfunctions for own in self])
        return pd.DataFrame(functions.T, index=pd.Index(self.grid, name="time"), columns=self.names)

    def plot(self, variables: Any = None, ax: "Axes | None" = None) -> "Figure":
        """Draw the leading eigenfunctions of some variables, by default the first few."""
        return self._each(lambda name, ax: self[name].plot(ax), variables, ax)

    def plot_fitted(
        self, variables: Any = None, subjects: Any = None, ax: "Axes | None" = None
    ) -> "Figure":
        """Draw fitted curves through the observations.

        By default the subjects are five whose first scores run from low to high. Subjects that
        are given get a legend.
        """
        return self._plot_fitted(self._on_grid(None, "error"), variables, subjects, ax)

    def _plot_fitted(
        self, fitted: Callable[[int], np.ndarray], variables: Any, subjects: Any, ax: "Axes | None"
    ) -> "Figure":
        """`fitted` gives the (n, R) curves of the variable at a position."""
        chosen = None if subjects is None else locate(self.subjects, subjects, "subject")
        names = [] if chosen is None else self.subjects[chosen].tolist()

        def draw(name: Hashable, ax: "Axes") -> object:
            j, own, ax = position(self.variables, name), self[name], self._panel(ax, name)
            if not own.n_components:
                return plotting.note(ax, own.status)
            sample, curves, lines = self.fit.curves.sample(j), fitted(j), []
            typical = plotting.typical_subjects(own.scores[:, 0], sample.counts)
            for i in typical if chosen is None else chosen:
                points = sample.where(sample.subject == i)
                lines.append((curves[i], points.times, points.values))
            first = self.fit.observed_range[j, 0]
            plotting.subject_lines(ax, self.grid, own.mean, lines, names, first)
            return self.fit._plot_follow_up(j, ax)

        return self._each(draw, variables, ax)

    @property
    def _fit(self) -> Smoothed:
        return self.fit

    def _on_grid(self, curves: Curves | None, outside: str) -> Callable[[int], np.ndarray]:
        scores, each = self._scores(curves, outside), self.components
        return lambda j: each[j].mean + scores[j] @ each[j].eigenfunctions

    def _predictor(self, curves: Curves | None, samples: list[Sample], noisy: bool) -> Predictor:
        def predict(j: int, subject: np.ndarray, times: np.ndarray) -> tuple[Any, Any]:
            own = self.components[j]
            fitted, error = own.predict(samples[j], (curves or self).subjects, subject, times)
            return fitted, error + noisy * own.noise_variance

        return predict

    def _scores(self, curves: Curves | None, outside: str) -> list[np.ndarray]:
        if curves is None:
            return [own.scores for own in self]
        tasks = list(zip(self, samples_for(self.fit, curves, outside), strict=True))
        return parallel.run(lambda task: task[0].score(task[1], curves.subjects), tasks, "Scoring")

    def __repr__(self) -> str:
        counts = np.array([own.n_components for own in self])
        lines = [
            f"FPCA: {self._sizes}; "
            f"{'refined' if self.refined else 'textbook'} model, "
            f"{self.components[0].score_method} scores",
            f"  {counted_range(counts, 'component')} a variable, {counts.sum():,} in all",
        ]
        return "\n".join(lines + set_aside_lines(self.variables, [own.status for own in self]))
