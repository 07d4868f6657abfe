"""The plots of a `Model`'s subjects and design."""

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hdfda import parallel, plotting
from hdfda.errors import HdfdaError, check_level
from hdfda.model.base import ModelBase
from hdfda.model.centrality import Box
from hdfda.model.posterior import Posterior
from hdfda.model.prediction import predicted
from hdfda.model.queries import Request
from hdfda.plotting.bands import MOST_GROUPS, grouped_lines, subject_bands
from hdfda.plotting.populations import box_plot, design_map
from hdfda.results.labels import Labels, align, locate, natural_order, position

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class CurvePlots(ModelBase):
    """Views of the fitted curves of a `Model`."""

    def band_depths(self, variables: Labels = None) -> pd.DataFrame:
        """How central each observed curve is, and whether `plot_box` marks it as outlying.

        The depth is the modified band depth of the fitted curve, which runs from 0 to about a half.
        Unlike `outliers`, these curves were used in the fit.

        Parameters
        ----------
        variables : labels, optional
            By default all that are fitted.

        Returns
        -------
        DataFrame
            With the columns subject, variable, depth and outlying.

        References
        ----------
        Lopez-Pintado and Romo (2009). On the concept of depth for functional data. Journal of the
        American Statistical Association 104, 718-734.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.datasets.pbcseq().select(variables="albumin"))
        >>> model.band_depths()["depth"].max().round(1).item()
        0.5
        """
        cohort, columns = self.cohort(), ["subject", "variable", "depth", "outlying"]

        def of_variable(j: int) -> pd.DataFrame:
            box = Box.of(cohort.posterior(j), self.grid_between(*self.time_ranges([j])[0]))
            names = self.subjects[box.subjects], self.variables[np.full(len(box.subjects), j)]
            return pd.DataFrame(
                dict(zip(columns, (*names, box.depths, box.is_outlying), strict=True))
            )

        tables = parallel.run(
            of_variable, self.fitted_positions(variables).tolist(), "Depths", cohort.threads
        )
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)

    def plot_box(self, variables: Labels = None, ax: "Axes | None" = None) -> "Figure":
        """Draw functional box plots of the fitted curves, and name the outlying subjects.

        The line is the deepest curve, the box holds the deeper half, and the pale area all that
        are not outlying. See `band_depths`.

        Parameters
        ----------
        variables : labels, optional
            By default the first few.
        ax : Axes, optional
            For one variable.

        Returns
        -------
        Figure

        References
        ----------
        Sun and Genton (2011). Functional boxplots. Journal of Computational and Graphical
        Statistics 20, 316-334.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.datasets.pbcseq().select(variables="albumin"))
        >>> figure = model.plot_box()
        """

        def draw(posterior: Posterior, grid: np.ndarray, ax: "Axes") -> object:
            box = Box.of(posterior, grid)
            extents = posterior.sample.extents[:, box.subjects].T
            return box_plot(ax, grid, *box[1:], extents, self.subjects[box.subjects].tolist())

        return self._each_fitted(draw, variables, ax)

    def plot_design(self, variables: Labels = None, ax: "Axes | None" = None) -> "Figure":
        """Draw how many subjects were seen at each pair of times.

        The covariance between two times is known only from those.

        Parameters
        ----------
        variables : labels, optional
            By default the first few.
        ax : Axes, optional
            For one variable.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.datasets.pbcseq().select(variables="albumin"))
        >>> figure = model.plot_design()
        """
        cohort = self.cohort()

        def draw(name: Hashable, ax: "Axes") -> object:
            sample = cohort.sample(position(self.variables, name))
            ax = self._panel(ax, name, self.time_label)
            if not len(sample):
                return plotting.note(ax, "never observed")
            return design_map(ax, sample.subject, sample.times, self.domain)

        return self._each(draw, variables, ax)

    def plot_fitted(
        self,
        variables: Labels = None,
        subjects: Labels = None,
        by: pd.Series | Hashable = None,
        level: float = 0.95,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """Draw subjects' fitted curves with their intervals, or all the curves by group.

        Parameters
        ----------
        variables : labels, optional
            By default the first few.
        subjects : labels, optional
            By default three, from low to high.
        by : Series or label, optional
            Each subject's group, or a covariate of the formula. Then each curve is drawn over the
            times at which it was observed, under the average of its group's fitted curves.
        level : float
        ax : Axes, optional

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.datasets.pbcseq().select(variables="albumin"))
        >>> figure = model.plot_fitted(subjects=[2, 4])
        """
        check_level(level)
        chosen = None if subjects is None else locate(self.subjects, subjects, "subject")
        names = [] if chosen is None else self.subjects[chosen].tolist()
        groups = None if by is None else self._members(by)

        def draw_subjects(posterior: Posterior, grid: np.ndarray, ax: "Axes") -> object:
            sample, shown, each = posterior.sample, chosen, []
            if shown is None:
                levels = posterior.on_grid(grid).deviations.mean(axis=1)
                shown = plotting.typical_subjects(levels, sample.counts)[::2]
            values = sample.values / posterior.depth(sample.subject, sample.times, sample.replicate)
            for i in shown:
                rows, own = (np.full(len(grid), i), grid, None), sample.subject == i
                curve = predicted(posterior, Request(*rows, level, False)) / posterior.depth(*rows)
                each.append((curve[[0, 2, 3]], sample.times[own], values[own]))
            return subject_bands(ax, grid, each, names)

        def draw_groups(posterior: Posterior, grid: np.ndarray, ax: "Axes") -> object:
            assert groups is not None
            curves, sample = posterior.on_grid(grid).values, posterior.sample
            is_shown = sample.counts > 0
            if chosen is not None:
                is_shown &= np.isin(np.arange(len(is_shown)), chosen)
            marks = {str(name): own & is_shown for name, own in groups.items()}
            each = {name: (curves[own], sample.extents.T[own]) for name, own in marks.items()}
            return grouped_lines(ax, grid, each)

        return self._each_fitted(draw_subjects if by is None else draw_groups, variables, ax)

    def _members(self, by: pd.Series | Hashable) -> dict[Hashable, np.ndarray]:
        """Each group's label, and the marks of its subjects."""
        if isinstance(by, pd.Series):
            by = by[by.index.isin(self.subjects)]
            codes, values = pd.factorize(by.iloc[align(self.subjects, by.index, "subject", "by")])
            groups = {values[k]: codes == k for k in natural_order(pd.Index(values))}
        elif isinstance(by, Hashable):
            groups = self._groups(by)
        else:
            raise HdfdaError("by must be a Series indexed by subject, or a covariate's name.")
        if len(groups) > MOST_GROUPS:
            raise HdfdaError(
                f"by has {len(groups)} values, and a plot can tell {MOST_GROUPS} apart. Group "
                "them, as with pandas.qcut."
            )
        return groups

    def _each_fitted(
        self,
        draw: Callable[[Posterior, np.ndarray, "Axes"], object],
        variables: Labels,
        ax: "Axes | None",
    ) -> "Figure":
        """A panel for each variable, drawn from its posterior over its own range of times."""
        cohort = self.cohort()

        def of_variable(name: Hashable, ax: "Axes") -> object:
            j, ax = position(self.variables, name), self._panel(ax, name)
            if self.parameters[j] is None:
                return plotting.note(ax, self.statuses[j].partition(":")[0])
            if not np.ptp(ends := self.time_ranges([j])[0]):
                return plotting.note(ax, "seen at one time")
            return draw(cohort.posterior(j), self.grid_between(*ends), ax)

        return self._each(of_variable, variables, ax)
