"""Some subjects' observations, matched to a model's variables, design and depths."""

import hashlib
import warnings
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd

from hdfda import parallel
from hdfda.data.curves import Curves
from hdfda.data.sample import Sample
from hdfda.errors import HdfdaWarning
from hdfda.model.covariates import Changes
from hdfda.model.depths import Depths, depth_of
from hdfda.model.families import Count
from hdfda.model.parameters import Parameters
from hdfda.model.posterior import Posterior
from hdfda.model.queries import sample_of
from hdfda.results.labels import listing

Answer = TypeVar("Answer")

# A fit spends as long in Python as in the compiled loops over so many observations. Threads share
# only the loops, and any beyond that ratio slow each other down.
_ROWS_A_THREAD = 400


@dataclass(frozen=True, eq=False)
class Cohort:
    """The n subjects that a model is fitted to, or conditioned on.

    Attributes
    ----------
    curves : Curves
        The observations that were not doubted.
    variables : Index
        The model's.
    parameters : tuple of Parameters or None
    domain : (float, float)
    terms : ndarray of shape (n, n_terms)
    depths : Depths or None
    given_weights : ndarray of shape (p, n), or None
    is_latent : bool
        Whether results are to be on the latent scale.
    constant, changes
        As in `Observations`, but on the data's clock.
    """

    curves: Curves
    variables: pd.Index
    parameters: tuple[Parameters | None, ...]
    domain: tuple[float, float]
    terms: np.ndarray
    depths: Depths | None
    given_weights: np.ndarray | None
    is_latent: bool
    constant: tuple[int, ...] = ()
    changes: Changes | None = None

    @property
    def threads(self) -> int:
        """The most that work on each variable gains from."""
        return 1 + len(self.curves.times) // (_ROWS_A_THREAD * len(self.variables))

    def sample(self, j: int) -> Sample:
        """The observations of the model's variable at position `j`."""
        return sample_of(self.curves, self.variables[j], self.domain)

    def at_usual_depth(self, j: int) -> Sample:
        """Those observations, with counts scaled to the depth that means and curves refer to."""
        sample = self.sample(j)
        depth = depth_of(self._depths_of(j), sample.subject, sample.times, sample.replicate)
        return sample.with_values(sample.values / depth)

    def weights(self, j: int) -> np.ndarray:
        """The subjects' weights in that variable, with a mean of 1 over those that count; (n,)."""
        if self.given_weights is None:
            return np.ones(len(self.terms))
        weights = self.given_weights[j]
        return weights / weights[weights > 0].mean() if weights.any() else weights

    def for_each(
        self,
        task: Callable[[int], Answer],
        positions: Sequence[int],
        label: str,
        kind: Callable[[int], Hashable],
        fits: bool = True,
    ) -> list[Answer]:
        """Run a `task` of a variable's position, in parallel, and only once for twins.

        Twins are of one `kind`, with the same observations and weights, as most rare taxa are.
        A task that `fits` spends enough in compiled loops to keep one more thread busy.
        """
        firsts: dict[Hashable, int] = {}
        twins = [firsts.setdefault((kind(j), self._digest(j)), j) for j in positions]
        distinct = list(firsts.values())
        answers = dict(
            zip(distinct, parallel.run(task, distinct, label, self.threads + fits), strict=True)
        )
        return [answers[j] for j in twins]

    def _digest(self, j: int) -> bytes:
        digest = hashlib.sha256()
        rows = self.sample(j)
        for own in (
            rows.subject,
            rows.times,
            rows.values,
            rows.censored,
            rows.replicate,
            self.weights(j),
        ):
            digest.update(b"" if own is None else own.tobytes())
        return digest.digest()

    def posterior(self, j: int) -> Posterior:
        """What these observations say of the curves of that variable, which must be fitted."""
        parameters, sample = self.parameters[j], self.sample(j)
        assert parameters is not None
        family = parameters.transformation.family
        if not (admitted := family.admits(sample.values)).all():
            row = np.argmin(admitted)
            warnings.warn(
                f"Variable {listing([self.variables[j]])} was fitted as {family.name}, and cannot "
                f"be {sample.values[row]:.10g}, as it is for subject "
                f"{listing([self.curves.subjects[sample.subject[row]]])} at time "
                f"{sample.times[row]:.10g}. Such values were not used. Correct them, or fit again "
                "with another family.",
                HdfdaWarning,
                stacklevel=2,
            )
        settings = self.terms, self.weights(j), self._depths_of(j), self.is_latent
        return Posterior.of(
            parameters, sample.where(admitted), *settings, self.constant, self.changes
        )

    def _depths_of(self, j: int) -> Depths | None:
        """The depths, if that variable was fitted as a count."""
        own = self.parameters[j]
        return self.depths if own and isinstance(own.transformation.family, Count) else None
