"""The result of a study: its tables, and the paper's two figures."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hdfda import plotting
from hdfda.errors import check_choice
from hdfda.plotting import study as drawing
from hdfda.results.base import Result
from hdfda.simulation.study import paper
from hdfda.simulation.study.rates import fit_slope, rate_points
from hdfda.simulation.study.settings import StudySettings

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TARGETS = {"mean": "Means", "marginal": "Marginal surfaces", "pairs": "All surfaces"}
_MEASURES = {"mise": "root MISE", "sup": "sup-norm error", "eigen": "error of Proposition 10"}
_CELL = ["target", "n", "p", "T"]


@dataclass(frozen=True, eq=False, repr=False)
class Study(Result):
    """Errors of the local linear smoothers over a grid of n, p and T.

    The targets are "mean", "marginal" (each variable's own surface) and "pairs" (all p x p
    surfaces). A measure that starts with "ave" averages over variables or pairs, and one that
    starts with "max" takes the worst. Each has its own best bandwidth.

    Attributes
    ----------
    settings : StudySettings
    draws : DataFrame
        A row for each replication, n, p, T, target and measure, with its value.
    cpu_seconds : float
        What the draws took, including those of earlier runs that were resumed.
    """

    settings: StudySettings
    draws: pd.DataFrame
    cpu_seconds: float

    @property
    def subjects(self) -> pd.Index:
        """Labels of the subjects of the largest design."""
        return pd.RangeIndex(self.settings.n[-1], name="subject")

    @property
    def variables(self) -> pd.Index:
        """Labels of the variables of the largest design."""
        return pd.RangeIndex(self.settings.p[-1], name="variable")

    def summary(self) -> pd.DataFrame:
        """One row a target, n, p, T and measure: its average, with the Monte Carlo error.

        Examples
        --------
        >>> import hdfda
        >>> sizes = dict(n=(20, 40), p=(2,), T=(5,), extra_T=(), reference_n=20)
        >>> study = hdfda.run_study(hdfda.StudySettings(**sizes, replications=2))
        >>> study.summary().columns.tolist()
        ['value', 'se']
        """
        by_cell = self.draws.groupby([*_CELL, "measure"])["value"]
        return by_cell.agg(value="mean", se="sem")

    def errors(self) -> pd.DataFrame:
        """One row a target, n, p and T: AveMISE and MaxMISE, and their roots with standard errors.

        `bandwidth` is the average best one, and `at_cap` the share that are the widest candidate.
        The `complete` columns are for the sample mean or covariance of fully observed curves.

        Examples
        --------
        >>> import hdfda
        >>> sizes = dict(n=(20, 40), p=(2,), T=(5,), extra_T=(), reference_n=20)
        >>> study = hdfda.run_study(hdfda.StudySettings(**sizes, replications=2))
        >>> study.errors().loc["mean", "root_ave_mise"].shape
        (2,)
        """
        wide = self.summary().unstack("measure")
        table = wide["value"][["ave_mise", "max_mise"]].copy()
        for name in ("ave_mise", "max_mise"):
            table[f"root_{name}"] = root = np.sqrt(table[name])
            table[f"root_{name}_se"] = wide["se", name] / (2 * root)
        for name in ("ave_complete", "max_complete"):
            table[f"root_{name}"] = np.sqrt(wide["value", name])
        others = wide["value"][["ave_sup", "max_sup", "bandwidth", "at_cap"]]
        return table.join(others).rename_axis(columns=None)

    def slopes(self) -> pd.DataFrame:
        """One row a target, measure and T: the rate, with its standard error and 95% interval.

        That is the slope of the log error, or of the log root MISE, on log n for an average and
        on log(n / log p) for a maximum. `at_cap` is the share of best bandwidths at the cap.

        Examples
        --------
        >>> import hdfda
        >>> sizes = dict(n=(20, 40), p=(2,), T=(5,), extra_T=(), reference_n=20)
        >>> study = hdfda.run_study(hdfda.StudySettings(**sizes, replications=2))
        >>> study.slopes().columns.tolist()
        ['slope', 'se', 'lower', 'upper', 'at_cap']
        """
        draws = self.draws[self.draws["T"].isin(self.settings.T)]
        lines = rate_points(draws).groupby(["target", "measure", "T"])
        table = lines[["x", "y", "replication"]].apply(fit_slope)
        capped = draws[(draws["measure"] == "at_cap") & (draws["p"] == self.settings.p[-1])]
        share = capped.groupby(["target", "T"])["value"].mean().rename("at_cap")
        return table.join(share, on=["target", "T"])

    def cross_validation(self) -> pd.DataFrame:
        """One row a target, n and T: root MISE at the cross-validated and the best bandwidths.

        `ratio` is the first over the second, on the same variables, and `se` its standard error.

        Examples
        --------
        >>> import hdfda
        >>> sizes = dict(n=(20, 40), p=(2,), T=(5,), extra_T=(), reference_n=20)
        >>> study = hdfda.run_study(hdfda.StudySettings(**sizes, replications=2))
        >>> study.cross_validation().columns.tolist()
        ['cross_validated', 'best', 'ratio', 'se']
        """
        rows = self.draws[self.draws["measure"].str.startswith("cv")]
        cell = ["target", "n", "T"]
        paired = rows.pivot(index=[*cell, "replication"], columns="measure", values="value")
        averages = paired.groupby(cell).mean()
        relative = paired / paired.groupby(cell).transform("mean")
        spread = (relative["cv_mise"] - relative["cv_best_mise"]).groupby(cell).sem()
        chosen, best = np.sqrt(averages["cv_mise"]), np.sqrt(averages["cv_best_mise"])
        ratio = chosen / best
        columns = {"cross_validated": chosen, "best": best, "ratio": ratio}
        return pd.DataFrame({**columns, "se": ratio * spread / 2})

    def plot(
        self, target: str | None = None, measure: str = "mise", ax: "Axes | None" = None
    ) -> "Figure":
        """Draw the paper's Figure 1: average and largest errors against T, at `reference_n`.

        Parameters
        ----------
        target : {"mean", "marginal", "pairs"}, optional
            By default a panel for each, or the first on `ax`.
        measure : {"mise", "sup", "eigen"}
            "eigen" is for marginal surfaces only.
        ax : Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda
        >>> sizes = dict(n=(20, 40), p=(2,), T=(5,), extra_T=(), reference_n=20)
        >>> study = hdfda.run_study(hdfda.StudySettings(**sizes, replications=2))
        >>> figure = study.plot("mean")
        """
        check_choice("measure", measure, _MEASURES)
        known = ["marginal"] if measure == "eigen" else list(TARGETS)
        if target is not None:
            check_choice("target", target, known)
        targets = [target] if target else known if ax is None else known[:1]
        axes = plotting.panels(1, len(targets), (3.9, 3.4)) if ax is None else [ax]
        n = self.settings.reference_n
        summary = self.summary().xs(n, level="n")
        for name, own in zip(targets, axes, strict=True):
            lines: dict[str, pd.DataFrame] = {}
            marks: dict[str, dict[int, float]] = {}
            for kind in ("max", "ave"):
                rows = summary.xs((name, f"{kind}_{measure}"), level=["target", "measure"])
                band = pd.DataFrame({"value": rows["value"], "margin": 2 * rows["se"]})
                if measure == "mise":
                    root = np.sqrt(band["value"])
                    band = band.assign(value=root, margin=band["margin"] / (2 * root))
                lines[kind] = band
                # The paper's covariance levels do not follow from its design, and are off scale.
                if (n, name) == (paper.N, "mean") and paper.P in self.settings.p:
                    marks[kind] = paper.LEVELS.get((name, f"{kind}_{measure}"), {})
            title = f"{TARGETS[name]}, n = {n}"
            drawing.errors_against_T(own, title, _MEASURES[measure], lines, marks)
        return plotting.figure_of(axes[0])

    def plot_slopes(self) -> "Figure":
        """Draw the paper's Figure 2: log errors against log n and log(n / log p), for each T.

        Examples
        --------
        >>> import hdfda
        >>> sizes = dict(n=(20, 40), p=(2,), T=(5,), extra_T=(), reference_n=20)
        >>> study = hdfda.run_study(hdfda.StudySettings(**sizes, replications=2))
        >>> figure = study.plot_slopes()
        """
        points = rate_points(self.draws[self.draws["T"].isin(self.settings.T)])
        averages = points.groupby(["target", "measure", "T", "x"])["y"].mean()
        slopes, axes = self.slopes()["slope"], plotting.panels(len(TARGETS), 2, (4.8, 3.0))
        labels = {
            "ave_mise": ("log n", "log root AveMISE"),
            "max_mise": ("log(n / log p)", "log root MaxMISE"),
        }
        panels = [(target, measure) for target in TARGETS for measure in labels]
        for key, ax in zip(panels, axes, strict=True):
            drawing.rate_lines(ax, TARGETS[key[0]], labels[key[1]], averages[key], slopes[key])
        return plotting.figure_of(axes[0])

    def _overview(self) -> pd.DataFrame:
        return self.errors()[["root_ave_mise", "root_max_mise", "bandwidth"]]

    def __repr__(self) -> str:
        s = self.settings
        sizes = {"n": s.n, "p": s.p, "T": s.all_T}
        listed = "; ".join(f"{k} = {', '.join(map(str, v))}" for k, v in sizes.items())
        return (
            f"Study: {s.replications} replications; "
            f"rho {s.rho:g}, Epanechnikov bandwidths up to {s.cap:g}, seed {s.seed}\n  {listed}"
        )
