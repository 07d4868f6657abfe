"""The variables that are conditioned on together, and the joint model's parameters among them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hdfda.arrays import Frozen
from hdfda.joint.estimation import estimate, parts_of
from hdfda.joint.links import strongest_links
from hdfda.joint.pairs import same_time_correlations
from hdfda.joint.projections import Projections
from hdfda.joint.scales import Scales
from hdfda.model.cohort import Cohort
from hdfda.model.parameters import Parameters

# A visit costs the cube of its variables, so beyond this many each is conditioned on its nearest.
MOST_VARIABLES = 80
FEW_VARIABLES = 16  # so many cost too little to be worth screening
_SERVED, _MEMBERS, _PARTNERS = 20, 44, 12

_PRIOR_VARIANCES = np.array([0.0, 0.003, 0.02, 0.1, 0.4])  # a correlation's prior mixes these
_MIXTURE_STEPS = 100
_LEAST_EIGENVALUE = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Neighbourhood(Frozen):
    """The joint distribution of k variables.

    Attributes
    ----------
    members : ndarray of shape (k,)
        Their positions in the model.
    n_served : int
        The first so many are predicted from this neighbourhood. The others only inform them.
    scales : Scales
    correlations : ndarray of shape (2, k, k)
        Of the curves at equal times, and of the errors at a visit, as the pairs show them.
    estimates : tuple of ndarray
        Each scale's own matrix. Empty if all scales have the `correlations`.
    leverage : float
        Their effective number of parameters, over the observations that they were fitted to.
    iterations : int
    converged : bool
    """

    members: np.ndarray
    n_served: int
    scales: Scales
    correlations: np.ndarray
    estimates: tuple[np.ndarray, ...] = ()
    leverage: float = 0.0
    iterations: int = 0
    converged: bool = True

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        members: np.ndarray,
        n_served: int,
        projections: Projections | None = None,
    ) -> "Neighbourhood":
        """With the shrunken correlations of the pairs, from any `projections` that are at hand."""
        projections = projections or Projections(cohort, members.tolist())
        pairs = same_time_correlations(projections, members.tolist())
        correlations = np.array([_definite(_shrunk(*own)) for own in pairs])
        return cls(members, n_served, Scales.of(cohort, members), correlations)

    def refined(self, cohort: Cohort) -> "Neighbourhood":
        """With a matrix of its own for each scale."""
        weights = np.mean([cohort.weights(j) for j in self.members], axis=0)
        parts = parts_of([cohort.posterior(j) for j in self.members], self.scales, weights)
        # Variables that move as one can still differ in their fitted factors, which then cannot
        # hold all that they share. So the slow process, the same for all, starts with half of it.
        start = self.scales.start(self._own(cohort.parameters), self.correlations, shared=0.5)
        found = estimate(parts, self.scales, start)
        return Neighbourhood(
            self.members, self.n_served, self.scales, self.correlations, tuple(found[0]), *found[3:]
        )

    def matrices(self, parameters: Sequence[Parameters | None]) -> list[np.ndarray]:
        """Each scale's, given the `parameters` of all the model's variables."""
        return list(self.estimates) or self.scales.start(self._own(parameters), self.correlations)

    def at_equal_times(self, parameters: Sequence[Parameters | None]) -> dict[str, np.ndarray]:
        """The (k, k) correlations, averaged over time, of the whole curves and at each scale."""
        scales, members, found = self.scales, self._own(parameters), {}
        loadings = np.stack([scales.loadings(own, scales.times).T for own in members], axis=1)
        matrix = scales.joined(self.matrices(parameters))
        for name, columns in zip(scales.names, scales.columns, strict=True):
            loads = loadings[columns].reshape(-1, len(scales.times))
            rows = scales.layout.rows[columns]
            products = loads @ loads.T * matrix[rows.ravel()][:, rows.ravel()]
            found[name] = products.reshape(*rows.shape, *rows.shape).sum(axis=(0, 2))
        found = {"curve": np.sum(list(found.values())[:-1], axis=0)} | found
        return {k: x / np.sqrt(np.outer(x.diagonal(), x.diagonal())) for k, x in found.items()}

    def _own(self, parameters: Sequence[Parameters | None]) -> list[Parameters]:
        return [own for j in self.members if (own := parameters[j])]


def strong_links(projections: Projections, positions: np.ndarray) -> tuple[np.ndarray, ...]:
    """The k variables with a link that stands out from chance, and their (k, m) partners and z."""
    from scipy.special import ndtri

    partners, strengths = strongest_links(projections, positions.tolist(), _PARTNERS)
    strengths = strengths * (strengths > -ndtri(0.025 / len(positions)))  # 1 in 10 by chance
    is_linked = strengths[:, 0] > 0
    return positions[is_linked], partners[is_linked], strengths[is_linked]


def overlapping(
    positions: np.ndarray, partners: np.ndarray, strengths: np.ndarray
) -> list[tuple[np.ndarray, int]]:
    """The members of each neighbourhood among `strong_links`, and how many of them it serves.

    It grows along the strongest links, first by variables that none serves yet and then by any. So
    each variable has its strongest partners beside it, whichever neighbourhood serves those.
    """
    is_open, found = np.zeros(max(positions.max(), partners.max()) + 1, bool), []
    is_open[positions] = True
    row = np.zeros(len(is_open), int)
    row[positions] = np.arange(len(positions))
    seeds = iter(positions[np.argsort(-strengths[:, 0], kind="stable")])
    while is_open.any():
        served: list[int] = []
        pull = np.zeros(len(is_open))
        while len(served) < _SERVED and is_open.any():
            j = int(np.argmax(pull * is_open))
            j = j if pull[j] * is_open[j] else next(own for own in seeds if is_open[own])
            served.append(j)
            is_open[j] = False
            pull[partners[row[j]]] += strengths[row[j]] ** 2
        pull[served] = 0.0
        around = np.argsort(-pull, kind="stable")[: _MEMBERS - len(served)]
        found.append((np.append(served, around[pull[around] > 0]), len(served)))
    return found


def _shrunk(estimates: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The pairs' posterior means, under the mixture of normal priors that is likeliest for all."""
    pairs = np.nonzero(np.triu(np.isfinite(variances) & (variances > 0), 1))
    totals, shrunk = _PRIOR_VARIANCES[:, None] + variances[pairs], np.zeros_like(estimates)
    if len(pairs[0]):
        logs = -0.5 * (estimates[pairs] ** 2 / totals + np.log(totals))
        evidence, chances = np.exp(logs - logs.max(axis=0)), np.ones_like(logs)
        for _ in range(_MIXTURE_STEPS):
            chances = chances.mean(axis=1, keepdims=True) * evidence + 1e-300
            chances /= chances.sum(axis=0)
        shrunk[pairs] = _PRIOR_VARIANCES @ (chances / totals) * estimates[pairs]
    return np.clip(shrunk + shrunk.T, -1, 1) + np.eye(len(shrunk))


def _definite(correlations: np.ndarray) -> np.ndarray:
    """Raise the least eigenvalues. The most negative one shows how large the noise in them is."""
    values, axes = np.linalg.eigh(correlations)
    root = axes * np.sqrt(np.maximum(values, max(_LEAST_EIGENVALUE, -values[0])))
    root /= np.linalg.norm(root, axis=1, keepdims=True)
    return root @ root.T
