"""The joint model of all the variables."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hdfda import plotting
from hdfda.data.curves import Curves
from hdfda.data.status import set_aside_lines
from hdfda.joint.neighbourhoods import Neighbourhood
from hdfda.joint.prediction import predictor
from hdfda.model.result import Model
from hdfda.plotting.matrices import correlation_map
from hdfda.results.base import Derived
from hdfda.results.wording import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class JointModel(Derived):
    """How the latent curves of a `model`, and their errors, depend on each other.

    Attributes
    ----------
    model : Model
    neighbourhoods : tuple of Neighbourhood
        One for up to 80 variables with links. They hold no subject.
    """

    model: Model
    neighbourhoods: tuple[Neighbourhood, ...]

    _origin = "model"

    @property
    def grid(self) -> np.ndarray:
        """The usual times of output."""
        return self.model.grid

    @property
    def converged(self) -> bool:
        """Whether the last step of the fit promised next to nothing."""
        return all(own.converged for own in self.neighbourhoods)

    def predict(
        self,
        at: pd.DataFrame,
        curves: Curves | None = None,
        interval: str = "curve",
        *,
        level: float = 0.95,
        covariates: pd.DataFrame | None = None,
        outside: str = "error",
        scale: str = "data",
    ) -> pd.DataFrame:
        """Subjects' curves at any times, each from all the subject's variables.

        Parameters
        ----------
        at : DataFrame
            With the columns subject, variable and time. If the curves have replicates, a column
            replicate asks for one of them.
        curves : Curves, optional
            Other subjects than the fitted ones.
        interval : {"curve", "observation"}
            With "observation" every column is of the measurement, and so also uses the errors of
            that visit's other tests.
        level : float
            The intervals' coverage.
        covariates : DataFrame, optional
            Those of the subjects of `curves`, indexed by subject, if the model has a formula.
        outside : {"error", "clip", "drop"}
            What to do with a time beyond the fitted domain.
        scale : {"data", "latent"}

        Returns
        -------
        DataFrame
            `at`, with the conditional mean as fitted; and median, lower, upper and
            after_last_visit.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 2, 6, rho=0.9, seed=0).curves)
        >>> joint = hdfda.joint_model(model)
        >>> at = model.curves.to_long()
        >>> widths = [own.predict(at).eval("upper - lower").mean() for own in (joint, model)]
        >>> bool(widths[0] < widths[1])
        True
        """
        cohort, query = self.model.query(at, curves, interval, level, covariates, outside, scale)
        return query.answer(predictor(self.neighbourhoods, self.model, cohort, query))

    def correlations(self) -> pd.DataFrame:
        """The latent correlation of each pair at equal times, at each time scale.

        Returns
        -------
        DataFrame
            With the columns variable_1, variable_2, curve and one a scale; the strongest first.
            "curve" is of all the scales but "error", which belongs to one visit. "subject" is the
            lasting part: the level, line and factors. "slow", "medium", "fast", "smooth" and
            "rhythm" fade with time. Of many variables, it has the pairs in a neighbourhood.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 2, 6, rho=0.9, seed=0).curves)
        >>> joint = hdfda.joint_model(model)
        >>> bool(joint.correlations().at[0, "curve"] > 0.5)
        True
        """
        names = ["variable_1", "variable_2"]
        tables = [pd.DataFrame(columns=names, dtype=int).assign(curve=0.0)]
        for own in self.neighbourhoods:
            pairs = np.triu_indices(own.n_served, 1, len(own.members))
            ends = dict(zip(names, np.sort(own.members[np.array(pairs)], axis=0), strict=True))
            each = own.at_equal_times(self.model.parameters)
            tables.append(pd.DataFrame(ends | {name: x[pairs] for name, x in each.items()}))
        table = pd.concat(tables).drop_duplicates(names)
        table = table.assign(**{end: self.variables[table[end]] for end in names})
        order = np.argsort(-abs(table["curve"].to_numpy()), kind="stable")
        return table.iloc[order].reset_index(drop=True)

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """Draw the `correlations` at each scale.

        Of many variables, they are those of the first neighbourhood, which has the strongest link.

        Parameters
        ----------
        ax : Axes, optional
            For the correlations of the whole curves alone.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.simulate(40, 2, 6, rho=0.9, seed=0).curves)
        >>> joint = hdfda.joint_model(model)
        >>> figure = joint.plot()
        """
        if not self.neighbourhoods:
            return plotting.figure_of(plotting.note(plotting.panel(ax, ""), "no link"))
        first = self.neighbourhoods[0]
        each = first.at_equal_times(self.model.parameters)
        labels = [self.label(name) for name in self.variables[first.members]]
        return correlation_map(each, labels, ax)

    def _overview(self) -> pd.DataFrame:
        return self.correlations()

    def __repr__(self) -> str:
        lines, each = [f"JointModel: {self._sizes}"], self.neighbourhoods
        if each and each[0].estimates:
            slow, medium, fast = (
                f"{float(f'{x:.3g}'):,g}" for x in np.log(2) / each[0].scales.rates
            )
            ended = "converged" if self.converged else "did NOT converge"
            lines += [
                f"  scales: {', '.join(each[0].scales.names)}",
                f"  slow, medium and fast parts fade by half in {slow}, {medium} and {fast}",
                f"  {len(each[0].members)} variables are linked; {ended} in "
                f"{counted(each[0].iterations, 'iteration')}",
            ]
        else:
            linked = counted(sum(own.n_served for own in each), "variable")
            lines.append(f"  {linked} with links, in {counted(len(each), 'neighbourhood')}")
        return "\n".join(lines + set_aside_lines(self.variables, self.model.statuses))
