"""The methods of a fitted model that ask about its terms, and about its sources of variance."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from hdfda.data.status import OK
from hdfda.errors import HdfdaError, check_choice, check_level, whole
from hdfda.model import shares
from hdfda.model.comparison import Comparison
from hdfda.model.effects import SHAPES
from hdfda.model.queries import output_times
from hdfda.model.term import Term
from hdfda.results.base import Derived
from hdfda.results.labels import locate

SCALES = ("data", "latent")
KINDS = ("difference", "ratio")


class Questions(Derived):
    """A part of `Model`, which has all that these methods read."""

    def test(self: Any, term: str, change: bool = False) -> pd.DataFrame:
        """Test whether a term has any effect on each variable, at any time.

        Each variable is fitted again without the term. The subject is the unit, or its cluster, and
        the groups may differ in their variances.

        Parameters
        ----------
        term : str
            A covariate of the formula, or an interaction such as "arm:sex". The test includes
            every interaction with it.
        change : bool
            Whether to test instead that the effect changes over time, on the latent scale.

        Returns
        -------
        DataFrame
            A row a variable: statistic, p_value, q_value and status. One that cannot be tested has
            the p-value 1. ``attrs["p_value"]`` is that of one test over all the variables.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.tcell().select(variables=["CD69", "JUND"])
        >>> model = hdfda.fit(curves, "experiment", hdfda.datasets.subjects("tcell"))
        >>> (model.test("experiment")["q_value"] < 0.05).tolist()
        [True, True]
        """
        return Term.of(self.cohort(), self.design, term).test(self.status, change)

    def effect(
        self: Any,
        term: str,
        simultaneous: bool = True,
        *,
        variables: Any = None,
        kind: str = "difference",
        reference: Hashable = None,
        shape: str = "curve",
        derivative: int = 0,
        level: float = 0.95,
        times: Any = None,
        scale: str = "data",
    ) -> pd.DataFrame:
        """A term's effect on the mean at each time, averaged over everyone's other covariates.

        Parameters
        ----------
        term : str
            As for `test`. Each level is compared with the reference, and a number has its effect
            per unit. An interaction's is a difference of differences.
        simultaneous : bool
            Whether a band holds the effect at all the times at once.
        variables : labels, optional
            By default all that are fitted.
        kind : {"difference", "ratio"}
        reference : label, optional
            By default the first level: in a Categorical's own order, or else in sorted order.
        shape : {"curve", "line", "constant"}
            What the effect is taken to be over time, on the latent scale.
        derivative : {0, 1}
            With 1, the effect on the rate of change.
        level : float
        times : array of shape (R,), optional
            By default `grid`.
        scale : {"data", "latent"}

        Returns
        -------
        DataFrame
            With the columns variable, contrast, time, estimate, lower, upper and standard_error.
            A ratio's standard error is that of its logarithm.
        """
        check_choice("kind", kind, KINDS)
        check_choice("shape", shape, SHAPES)
        if derivative not in (0, 1):
            raise HdfdaError(f"derivative must be 0 or 1, not {derivative!r}.")
        if kind == "ratio" and (derivative or scale == "latent"):
            raise HdfdaError("A ratio is of two means on the data's scale. Use kind='difference'.")
        own, *where = self._asked(term, variables, times, level, scale)
        settings = kind == "ratio", shape, derivative, reference
        return own.effect(*where, level, simultaneous, *settings)

    def adjusted_means(
        self: Any,
        term: str,
        simultaneous: bool = False,
        *,
        variables: Any = None,
        level: float = 0.95,
        times: Any = None,
        scale: str = "data",
    ) -> pd.DataFrame:
        """The mean that everyone would have in each group, with their other covariates as they are.

        The arguments are those of `effect`, which gives the differences between these means. A
        number's groups are its quartiles.

        Returns
        -------
        DataFrame
            With the columns variable, group, time, mean, lower, upper and standard_error.
        """
        own, *where = self._asked(term, variables, times, level, scale)
        return own.means(*where, level, simultaneous)

    def compare(
        self: Any,
        term: str,
        *,
        kind: str = "difference",
        reference: Hashable = None,
        level: float = 0.95,
    ) -> Comparison:
        """Which variables differ with a term, when, and by how much: both tests, effects and means.

        The arguments are those of `effect`. One less the `level` is the false-discovery rate.
        """
        effects = self.effect(term, kind=kind, reference=reference, level=level)
        own = Term.of(self.cohort(), self.design, term)
        tests = self.test(term)
        if not own.is_constant:
            changes = self.test(term, change=True)[["p_value", "q_value"]].add_prefix("change_")
            tests = pd.concat([tests.iloc[:, :3], changes, tests["status"]], axis=1)
        means = self.adjusted_means(term, level=level) if len(own.names) == 1 else pd.DataFrame()
        others = tuple(name for name in self.design.levels if name not in own.names)
        parts = tests, effects, means, kind == "ratio", self.n_subjects
        return Comparison(term, others, level, *parts).labelled_like(self)

    def variance_shares(self: Any) -> pd.DataFrame:
        """The shares of each fitted variable's latent variance around the mean curve.

        The columns are formula, between_subjects, within_subjects and error. The third is that of
        replicates around their subject's course, and is zero if there are none.
        """
        cohort, chosen = self.cohort(), self._fitted(None)
        rows = [shares.variance_shares(cohort.posterior(j)) for j in chosen]
        return pd.DataFrame(rows, self.variables[chosen], shares.SOURCES)

    def within_components(self: Any, n_components: int = 3, variables: Any = None) -> pd.DataFrame:
        """The latent principal components of replicates around their subject's course.

        `hdfda.fpca` gives those between subjects.

        Parameters
        ----------
        n_components : int
        variables : labels, optional

        Returns
        -------
        DataFrame
            With the columns variable, component, time, value, and the component's share of the
            variance within subjects.
        """
        if self.curves.replicates is None:
            raise HdfdaError("The curves have no replicates. Read them with replicate=.")
        chosen, grid = self._fitted(variables), self.grid
        count = min(whole("n_components", n_components), len(grid))
        found = [shares.within_components(self.parameters[j], grid, count) for j in chosen]
        axes = [self.variables[chosen], range(1, count + 1), grid]
        table = pd.MultiIndex.from_product(axes, names=["variable", "component", "time"])
        share, values = (np.ravel([own[k] for own in found]) for k in (0, 1))
        return table.to_frame(False).assign(value=values, share=share.repeat(len(grid)))

    def _asked(
        self: Any, term: str, variables: Any, times: Any, level: float, scale: str
    ) -> tuple[Term, np.ndarray, np.ndarray]:
        check_level(level)
        check_choice("scale", scale, SCALES)
        own = Term.of(self.cohort(scale=scale), self.design, term)
        return own, self._fitted(variables), self.grid if times is None else output_times(times)

    def _fitted(self: Any, variables: Any) -> np.ndarray:
        """The positions of those `variables` that have parameters."""
        wanted = self.variables if variables is None else variables
        chosen = locate(self.variables, wanted, "variable")
        return chosen[np.array(self.statuses)[chosen] == OK]
