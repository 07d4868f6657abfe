"""The result of planning: errors over a grid of n and T, and the advice that they give."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hdfda import plotting
from hdfda.data.status import set_aside_lines
from hdfda.errors import HdfdaError, check_choice
from hdfda.plotting.planning import errors_against_n
from hdfda.results.base import Result
from hdfda.results.labels import listing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

ERRORS = {"mean": "Mean", "covariance": "Covariance", "curves": "Subjects' fitted curves"}


@dataclass(frozen=True, eq=False, repr=False)
class Plan(Result):
    """Errors of simulated studies with other numbers of subjects and visits.

    An error is a root mean square over the times at which a variable is observed. Those of the
    mean and of subjects' curves are in standard deviations between subjects. That of the
    covariance is a share of the covariance's own size.

    Attributes
    ----------
    subjects : Index
        The real subjects, whose visits were borrowed.
    variables : Index
        Those that were simulated.
    present_T : float
        Their real average number of observations, in a curve that is not absent.
    n, T : ndarray of shape (a,) and (b,)
    squared_errors : ndarray of shape (replications, a, b, p, 3)
        Of the mean, the covariance and the curves.
    set_aside : dict
        Why each variable that could not be simulated has no component.
    seed : int
    """

    subjects: pd.Index
    variables: pd.Index
    present_T: float
    n: np.ndarray
    T: np.ndarray
    squared_errors: np.ndarray
    set_aside: dict[str, str]
    seed: int

    def table(self, by_variable: bool = False) -> pd.DataFrame:
        """The errors of each design.

        Parameters
        ----------
        by_variable : bool
            Whether each variable gets its own rows, in place of their root mean square.

        Returns
        -------
        DataFrame
            One row an n and T. The columns are mean, covariance and curves, each with its "_se".

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.simulate(n=20, p=1, T=5, seed=0).curves
        >>> pca = hdfda.fpca(hdfda.smooth(curves, grid=11), refine=False)
        >>> plan = hdfda.plan(pca, n=[20, 40], T=[5, 10], replications=2)
        >>> plan.table().shape
        (4, 6)
        """
        squares, levels = self.squared_errors, {"n": self.n, "T": self.T}
        if by_variable:
            levels["variable"] = self.variables
        else:
            squares = squares.mean(axis=3)
        errors, terms = _root_mean(squares)
        columns = {}
        for k, name in enumerate(ERRORS):
            columns[name] = errors[..., k].ravel()
            columns[f"{name}_se"] = (errors * _standard_error(terms))[..., k].ravel()
        index = pd.MultiIndex.from_product(list(levels.values()), names=list(levels))
        return pd.DataFrame(columns, index)

    def advice(self) -> pd.DataFrame:
        """For each estimate, how its error changes with twice the subjects or twice the visits.

        Both give twice the observations. The changes are measured from the simulated design
        nearest the real one to its neighbours, and scaled to a doubling. `better` is "no clear
        difference" if their gap is within the Monte Carlo error, at the 5% level. The columns
        that end in "se" are the changes' standard errors, which more replications reduce.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.simulate(n=20, p=1, T=5, seed=0).curves
        >>> pca = hdfda.fpca(hdfda.smooth(curves, grid=11), refine=False)
        >>> plan = hdfda.plan(pca, n=[20, 40], T=[5, 10], replications=2)
        >>> plan.advice().index.tolist()
        ['mean', 'covariance', 'curves']
        """
        from scipy.special import stdtrit

        if min(len(self.n), len(self.T)) < 2:
            raise HdfdaError("Advice compares designs. Plan with at least two n and two T.")
        errors, terms = _root_mean(self.squared_errors.mean(axis=3))
        logs = np.log(errors) + terms  # (replications, a, b, 3)
        i, next_i = _nearest_step(self.n, len(self.subjects))
        j, next_j = _nearest_step(self.T, self.present_T)
        subjects = (logs[:, next_i, j] - logs[:, i, j]) / np.log2(self.n[next_i] / self.n[i])
        visits = (logs[:, i, next_j] - logs[:, i, j]) / np.log2(self.T[next_j] / self.T[j])
        gap = subjects - visits
        is_clear = abs(gap.mean(axis=0)) > stdtrit(len(gap) - 1, 0.975) * _standard_error(gap)
        better = np.where(gap.mean(axis=0) < 0, "more subjects", "more visits")
        columns = {
            "error": errors[i, j],
            "twice_the_subjects": np.expm1(subjects.mean(axis=0)),
            "twice_the_visits": np.expm1(visits.mean(axis=0)),
            "better": np.where(is_clear, better, "no clear difference"),
            "subjects_se": np.exp(subjects.mean(axis=0)) * _standard_error(subjects),
            "visits_se": np.exp(visits.mean(axis=0)) * _standard_error(visits),
        }
        return pd.DataFrame(columns, pd.Index(list(ERRORS), name="estimate"))

    def plot(self, estimate: str | None = None, ax: "Axes | None" = None) -> "Figure":
        """Draw errors against n, with a line for each T.

        Parameters
        ----------
        estimate : {"mean", "covariance", "curves"}, optional
            By default a panel for each, or the mean's on `ax`.
        ax : Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.simulate(n=20, p=1, T=5, seed=0).curves
        >>> pca = hdfda.fpca(hdfda.smooth(curves, grid=11), refine=False)
        >>> plan = hdfda.plan(pca, n=[20, 40], T=[5, 10], replications=2)
        >>> figure = plan.plot("curves")
        """
        if estimate is not None:
            check_choice("estimate", estimate, ERRORS)
        names = [estimate] if estimate else list(ERRORS) if ax is None else ["mean"]
        axes = plotting.panels(1, len(names), (3.6, 3.2)) if ax is None else [ax]
        table = self.table()
        for name, own in zip(names, axes, strict=True):
            errors, margins = table[name].unstack("T"), 2 * table[f"{name}_se"].unstack("T")
            errors_against_n(own, ERRORS[name], errors, margins, len(self.subjects))
        return plotting.figure_of(axes[0])

    def _overview(self) -> pd.DataFrame:
        return self.table()

    def __repr__(self) -> str:
        lines = [
            f"Plan: {len(self.squared_errors)} simulated studies of each of "
            f"{self.n.size * self.T.size} sizes; now n = {len(self.subjects):,}, "
            f"T = {self.present_T:.3g}",
            f"  variables: {listing(self.variables)}",
            *set_aside_lines(pd.Index(list(self.set_aside)), list(self.set_aside.values())),
        ]
        if min(len(self.n), len(self.T)) > 1:
            lines += [
                f"  {name}: error {row.twice_the_subjects:+.0%} (se {row.subjects_se:.0%}) with "
                f"twice the subjects, {row.twice_the_visits:+.0%} (se {row.visits_se:.0%}) with "
                f"twice the visits: {row.better}"
                for name, row in self.advice().iterrows()
            ]
        return "\n".join(lines)


def _root_mean(squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The root of the mean over replications, and each one's first-order part in its logarithm."""
    mean = squares.mean(axis=0)
    return np.sqrt(mean), (squares / mean - 1) / 2


def _standard_error(terms: np.ndarray) -> np.ndarray:
    return terms.std(axis=0, ddof=1) / np.sqrt(len(terms))


def _nearest_step(levels: np.ndarray, present: float) -> tuple[int, int]:
    """The position of the level nearest `present`, and of the next larger one, or else smaller."""
    here = int(np.argmin(abs(np.log(levels / present))))
    return here, here + 1 if here + 1 < len(levels) else here - 1
