"""The observations that curves are scored from, with what a likelihood model makes of them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hdfda.data.curves import Curves
from hdfda.data.sample import Sample
from hdfda.model.cohort import Cohort
from hdfda.model.posterior import Posterior
from hdfda.model.queries import is_inside, sample_of


@dataclass(frozen=True, eq=False)
class Seen:
    """One variable of n subjects.

    Attributes
    ----------
    subjects : Index
    domain : (float, float)
        The ends of the components' grid.
    recorded : Sample
        The observations within `domain`. Counts are at the usual depth.
    posterior : Posterior or None
        Given all the observations, also those beyond `domain`. None with no likelihood model.
    """

    subjects: pd.Index
    domain: tuple[float, float]
    recorded: Sample
    posterior: Posterior | None

    @property
    def observed(self) -> np.ndarray:
        """Whether each subject has an observation that its scores rest on, of shape (n,)."""
        return (self.posterior.sample if self.posterior else self.recorded).counts > 0

    def sample(self) -> Sample:
        """`recorded`; or on the latent scale, the conditional means of the latent values."""
        if not (self.posterior and self.posterior.is_latent):
            return self.recorded
        signal, errors = self.posterior.at_observations()
        values = signal.mean + signal.deviation + errors
        return _in_time_order(self.posterior.sample, values, self.domain)

    def covariate_effects(self, grid: np.ndarray) -> np.ndarray | float:
        """What a formula adds to each subject's (n, R) curve. Components are of what it leaves."""
        return self.posterior.covariate_effects(grid) if self.posterior else 0.0

    def within_family(self, values: np.ndarray) -> np.ndarray:
        """The `values`, held to what the likelihood model says that the variable can be."""
        if self.posterior is None:
            return values
        family = self.posterior.output.family
        return np.clip(values, family.least, family.most)


@dataclass(frozen=True, eq=False)
class Scored:
    """The subjects to score. ``scored[j]`` is what was `Seen` of the variable at position j.

    Attributes
    ----------
    curves : Curves
        The observations that were not doubted.
    variables : Index
        The fitted ones, some of which `curves` may lack.
    domain : (float, float)
    cohort : Cohort or None
        The same subjects under the likelihood model, if there is one.
    are_new : bool
        False for the fitted subjects, whose scores are known.
    """

    curves: Curves
    variables: pd.Index
    domain: tuple[float, float]
    cohort: Cohort | None
    are_new: bool = False

    def __getitem__(self, j: int) -> Seen:
        if self.cohort is None or self.cohort.parameters[j] is None:
            sample = sample_of(self.curves, self.variables[j], self.domain)
            return Seen(self.curves.subjects, self.domain, sample, None)
        posterior = self.cohort.posterior(j)
        rows = posterior.sample
        values = rows.values / posterior.depth(rows.subject, rows.times, rows.replicate)
        sample = _in_time_order(rows, values, self.domain)
        return Seen(self.curves.subjects, self.domain, sample, posterior)


def _in_time_order(rows: Sample, values: np.ndarray, domain: tuple[float, float]) -> Sample:
    """The `values` at a model's `rows`, which have each replicate together, cut to `domain`."""
    sample = Sample(rows.n_subjects, rows.subject, rows.times, values)
    if rows.replicate is not None:
        sample = sample.reordered(np.lexsort((rows.times, rows.subject)))
    return sample.where(is_inside(sample.times, *domain))
