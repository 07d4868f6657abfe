"""The joint model of all the variables."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hdfda import plotting
from hdfda.data.curves import Curves
from hdfda.data.ordering import picked
from hdfda.data.status import set_aside_lines
from hdfda.joint.conditioning import Conditioner
from hdfda.joint.neighbourhoods import Neighbourhood
from hdfda.model.cohort import Cohort
from hdfda.model.posterior import Belief, Fitted, Posterior
from hdfda.model.prediction import drawn, predicted
from hdfda.model.queries import Query, Request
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

        The arguments and the result are those of `Model.predict`. With ``interval="observation"``
        every column is of the measurement, so it also uses the errors of that visit's other tests.
        """
        cohort, query = self.model.query(at, curves, interval, level, covariates, outside, scale)
        return query.answer(self.predictor(cohort, query))

    def correlations(self) -> pd.DataFrame:
        """The latent correlation of each pair at equal times, at each time scale.

        Returns
        -------
        DataFrame
            With the columns variable_1, variable_2, curve and one a scale; the strongest first.
            "curve" is of all the scales but "error", which belongs to one visit. "subject" is the
            lasting part: the level, line and factors. "slow", "medium", "fast", "smooth" and
            "rhythm" fade with time. Of many variables, it has the pairs in a neighbourhood.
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
        """Draw the `correlations` at each scale, or on `ax` the first.

        Of many variables, they are those of the first neighbourhood, which has the strongest link.
        """
        if not self.neighbourhoods:
            return plotting.figure_of(plotting.note(plotting.panel(ax, ""), "no link"))
        first = self.neighbourhoods[0]
        each = first.at_equal_times(self.model.parameters)
        labels = [self.label(name) for name in self.variables[first.members]]
        return correlation_map(each, labels, ax)

    def predictor(
        self, cohort: Cohort, query: Query, draws: int = 0, seed: int = 0
    ) -> Callable[[int, Request], np.ndarray]:
        """What `Query.answer` takes: each variable's four usual rows, and one for each draw."""
        told = self._messages(cohort, query, draws, seed)

        def predict(j: int, request: Request) -> np.ndarray:
            if self.model.parameters[j] is None:
                return np.full((4 + draws, 1), self.model.constants[j])
            belief = self._belief(posterior := cohort.posterior(j), request, told[j])
            values = drawn(
                posterior, request, belief, told[j][4:], np.random.default_rng([seed, j])
            )
            return np.vstack([predicted(posterior, request, belief), values])

        return predict

    def _messages(
        self, cohort: Cohort, query: Query, draws: int, seed: int
    ) -> dict[int, np.ndarray]:
        """By variable, what `Conditioner.at` gives for its rows of the `query`."""
        request, told = query.request, np.zeros((4 + draws, len(query.variable)))
        order, told[1] = np.concatenate([np.empty(0, int), *query.by_variable.values()]), 1.0
        if draws:
            told[4:, order] = np.random.default_rng(seed).standard_normal(told[4:].shape)
        for own in self.neighbourhoods:
            variable = pd.Index(own.members[: own.n_served]).get_indexer(query.variable)
            if not len(rows := order[variable[order] >= 0]):
                continue
            where = request.subject[rows], variable[rows], request.times[rows]
            settings = picked(request.replicate, rows), request.with_noise, draws, seed
            told[:, rows] = Conditioner(own, cohort).at(*where, *settings)
        return {j: told[:, rows] for j, rows in query.by_variable.items()}

    def _belief(self, posterior: Posterior, request: Request, told: np.ndarray) -> Belief:
        """One variable's latent curves at the rows of a `request`, given its `_messages`."""
        signal = posterior.signal(*request[:3])
        signal = posterior.told(signal, request.subject, told[:4])
        belief = posterior.belief(signal, *request[:2])
        # A fit misses new observations by more than its own, by twice its leverage: Mallows' Cp.
        excess = 2 * max((own.leverage for own in self.neighbourhoods), default=0.0)
        return belief._replace(
            curve_doubt=(1 + excess) * belief.curve_doubt + excess * belief.variance,
            observation_doubt=(1 + excess) * belief.observation_doubt + excess * belief.variance,
        )

    def on_grid(self, cohort: Cohort, grid: np.ndarray) -> Iterator[tuple[int, Fitted]]:
        """Each fitted variable's position, and its curves given all the variables."""
        rest = dict(enumerate(cohort.parameters))
        for own in self.neighbourhoods:
            told = Conditioner(own, cohort).on_grid(grid)
            for k, j in enumerate(own.members[: own.n_served].tolist()):
                del rest[j]
                yield j, cohort.posterior(j).on_grid(grid, told[..., k], True)
        yield from ((j, cohort.posterior(j).on_grid(grid, None, True)) for j in rest if rest[j])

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
