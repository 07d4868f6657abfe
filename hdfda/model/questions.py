"""The methods of a fitted model that ask about its terms, and about its sources of variance."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hdfda.data.status import OK
from hdfda.errors import HdfdaError, check_choice, check_level, whole
from hdfda.model import shares
from hdfda.model.base import SCALES, ModelBase
from hdfda.model.comparison import Comparison
from hdfda.model.effects import SHAPES
from hdfda.model.queries import output_times
from hdfda.model.term import Term
from hdfda.results.labels import Labels, locate

KINDS = ("difference", "ratio")


class Questions(ModelBase):
    """A part of `Model`, which has all that these methods read."""

    def test(self, term: str, change: bool = False) -> pd.DataFrame:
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
        self,
        term: str,
        simultaneous: bool = True,
        *,
        variables: Labels = None,
        kind: str = "difference",
        reference: Hashable = None,
        shape: str = "curve",
        derivative: int = 0,
        level: float = 0.95,
        times: ArrayLike | None = None,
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

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables="albumin")
        >>> model = hdfda.fit(curves, "sex", hdfda.datasets.subjects("pbcseq"))
        >>> model.effect("sex", times=[0, 1826])["contrast"].tolist()
        ['m vs f', 'm vs f']
        """
        check_choice("kind", kind, KINDS)
        check_choice("shape", shape, SHAPES)
        if derivative not in (0, 1):
            raise HdfdaError(f"derivative must be 0 or 1, not {derivative!r}.")
        if kind == "ratio" and (derivative or scale == "latent"):
            raise HdfdaError("A ratio is of two means on the data's scale. Use kind='difference'.")
        own, chosen, grid = self._asked(term, variables, times, level, scale)
        settings = kind == "ratio", shape, derivative, reference
        return own.effect(chosen, grid, level, simultaneous, *settings)

    def adjusted_means(
        self,
        term: str,
        simultaneous: bool = False,
        *,
        variables: Labels = None,
        level: float = 0.95,
        times: ArrayLike | None = None,
        scale: str = "data",
    ) -> pd.DataFrame:
        """The mean that everyone would have in each group, with their other covariates as they are.

        `effect` gives the differences between these means.

        Parameters
        ----------
        term : str
            One covariate of the formula. A number's groups are its quartiles.
        simultaneous, variables, level, times, scale
            As for `effect`.

        Returns
        -------
        DataFrame
            With the columns variable, group, time, mean, lower, upper and standard_error.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables="albumin")
        >>> model = hdfda.fit(curves, "sex", hdfda.datasets.subjects("pbcseq"))
        >>> model.adjusted_means("sex", times=[0])["group"].tolist()
        ['f', 'm']
        """
        own, chosen, grid = self._asked(term, variables, times, level, scale)
        return own.means(chosen, grid, level, simultaneous)

    def compare(
        self,
        term: str,
        *,
        kind: str = "difference",
        reference: Hashable = None,
        level: float = 0.95,
    ) -> Comparison:
        """Which variables differ with a term, when, and by how much: both tests, effects and means.

        Parameters
        ----------
        term, kind, reference
            As for `effect`.
        level : float
            Of the bands. One less it is the false-discovery rate.

        Returns
        -------
        Comparison

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables="albumin")
        >>> model = hdfda.fit(curves, "sex", hdfda.datasets.subjects("pbcseq"))
        >>> model.compare("sex").effects["contrast"].unique().tolist()
        ['m vs f']
        """
        effects = self.effect(term, kind=kind, reference=reference, level=level)
        own = Term.of(self.cohort(), self.design, term)
        tests = self.test(term)
        if not own.is_constant:
            changes = self.test(term, change=True)[["p_value", "q_value"]].add_prefix("change_")
            tests = pd.concat([tests.iloc[:, :3], changes, tests["status"]], axis=1)
        means = self.adjusted_means(term, level=level) if len(own.names) == 1 else pd.DataFrame()
        others = tuple(name for name in own.design.levels if name not in own.names)
        parts = tests, effects, means, kind == "ratio", self.n_subjects
        return Comparison(term, others, level, *parts).labelled_like(self)

    def variance_shares(self) -> pd.DataFrame:
        """The shares of each fitted variable's latent variance around the mean curve.

        The columns are formula, between_subjects, within_subjects and error. The third is that of
        replicates around their subject's course, and is zero if there are none.

        Examples
        --------
        >>> import hdfda
        >>> model = hdfda.fit(hdfda.datasets.pbcseq().select(variables="albumin"))
        >>> model.variance_shares().loc["albumin"].idxmax()
        'between_subjects'
        """
        cohort, chosen = self.cohort(), self._fitted(None)
        rows = [shares.variance_shares(cohort.posterior(j)) for j in chosen]
        return pd.DataFrame(rows, self.variables[chosen], shares.SOURCES)

    def within_components(self, n_components: int = 3, variables: Labels = None) -> pd.DataFrame:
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

        Examples
        --------
        >>> import hdfda
        >>> table = hdfda.simulate(40, 1, 8, seed=0).curves.to_long()
        >>> table["subject"], table["trial"] = divmod(table["subject"], 4)
        >>> model = hdfda.fit(hdfda.Curves.from_long(table, replicate="trial"))
        >>> model.within_components(2)["component"].unique().tolist()
        [1, 2]
        """
        if self.curves.replicates is None:
            raise HdfdaError("The curves have no replicates. Read them with replicate=.")
        chosen, grid = self._fitted(variables), self.grid
        count = min(whole("n_components", n_components), len(grid))
        found = [shares.within_components(own, grid, count) for own in self._parameters_at(chosen)]
        axes = [self.variables[chosen], range(1, count + 1), grid]
        table = pd.MultiIndex.from_product(axes, names=["variable", "component", "time"])
        share, values = (np.ravel([own[k] for own in found]) for k in (0, 1))
        return table.to_frame(False).assign(value=values, share=share.repeat(len(grid)))

    def _asked(
        self, term: str, variables: Labels, times: ArrayLike | None, level: float, scale: str
    ) -> tuple[Term, np.ndarray, np.ndarray]:
        check_level(level)
        check_choice("scale", scale, SCALES)
        own = Term.of(self.cohort(scale=scale), self.design, term)
        return own, self._fitted(variables), self.grid if times is None else output_times(times)

    def _fitted(self, variables: Labels) -> np.ndarray:
        """The positions of those `variables` that have parameters."""
        wanted = self.variables if variables is None else variables
        chosen = locate(self.variables, wanted, "variable")
        return chosen[np.array(self.statuses)[chosen] == OK]
