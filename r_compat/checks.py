"""How each quantity of one variable is compared.

The two differ in one convention. hdfda solves the eigenproblem under the trapezoid rule. fdapace
weighs all grid points alike, and then normalises by the trapezoid rule. What depends on that is
compared under one rule at a time; the difference that a user would see is `as_reported`.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hdfda import FPCA, Components, Smoothed, score_curves
from hdfda.components.counts import count_components
from hdfda.components.noise import diagonal_noise_variance
from hdfda.smoothing.grid import trapezoid_weights
from r_compat.reference import Answer
from r_compat.rows import Finding, relative_difference, signs_towards

_SHARE_COMPARED = 0.99


def check_mean(fit: Smoothed, answers: dict[str, Answer]) -> Finding:
    """The local linear smoother on the grid."""
    pace = answers["pace"]
    return Finding(
        relative_difference(fit.mean[0], answers["mean"]["on_grid"]),
        np.nan if pace.error else relative_difference(fit.mean[0], pace["mu"]),
    )


def check_surface(ours: np.ndarray, theirs: np.ndarray) -> Finding:
    """A covariance surface, in which the two sides have no convention to match."""
    difference = relative_difference(ours, theirs)
    return Finding(difference, difference)


def eigenpairs_by(
    weights: np.ndarray, surface: np.ndarray, grid: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """All eigenvalues, (R,), and eigenfunctions, (R, R), under the quadrature `weights`."""
    roots = np.sqrt(np.broadcast_to(weights, grid.shape))
    values, vectors = np.linalg.eigh(surface * np.outer(roots, roots))
    functions = vectors.T[::-1] / roots
    return values[::-1], functions / np.sqrt(functions**2 @ trapezoid_weights(grid))[:, None]


@dataclass(frozen=True, eq=False)
class VariableChecks:
    """hdfda's textbook fit of one variable, beside fdapace's answers for it."""

    pca: FPCA
    answers: dict[str, Answer]

    def marginal_surface(self) -> Finding:
        """The smoothed covariance of the variable with itself."""
        return check_surface(self.surface, self.theirs["smoothedCov"])

    def noise_variance(self) -> Finding:
        """The estimate from the diagonal, before either side replaces a negative one."""
        as_reported = relative_difference(self.ours.noise_variance, self.theirs["sigma2"].item())
        if "diagonal" not in self.answers:
            return Finding(as_reported, as_reported)
        theirs = self.answers["diagonal"]
        if theirs.error:
            return Finding(note=f"negative in fdapace, which cannot show it: {theirs.error}")
        ours = diagonal_noise_variance(self.pca.fit.covariance.source, 0)
        return Finding(
            relative_difference(np.nan if ours is None else ours, theirs["sigma2"].item()),
            as_reported,
            "negative: fdapace goes on with 1e-6, hdfda with the likeliest value",
        )

    def eigenvalues(self) -> Finding:
        """Each side's eigenvalues, against the other's surface under the same rule."""
        pairs = [(a[0][: self.count], b[0][: self.count]) for a, b in self._eigenpairs]
        return _under_both_rules([relative_difference(a, b) for a, b in pairs])

    def eigenfunctions(self) -> Finding:
        """The same for the eigenfunctions, whose signs are arbitrary."""
        pairs = [(a[1][: self.count], b[1][: self.count]) for a, b in self._eigenpairs]
        return _under_both_rules(
            [relative_difference(a * signs_towards(a, b)[:, None], b) for a, b in pairs]
        )

    def pace_scores(self) -> Finding:
        """Conditional expectations, with hdfda's scorer given fdapace's model."""
        ours = self._scores_under(self._scored, "pace")
        return Finding(
            relative_difference(ours, self._scored["xiEst"]),
            relative_difference(self.reported_scores, self.theirs["xiEst"][:, : self.count]),
            self._scoring_note,
        )

    def trapezoid_scores(self) -> Finding:
        """Integrals of the centred curves, with hdfda's scorer given fdapace's model."""
        answer = self.answers["trapezoid"]
        ours = self._scores_under(answer, "trapezoid")
        return Finding(relative_difference(ours, answer["xiEst"]))

    def fitted_curves(self) -> Finding:
        """The whole chain: hdfda's own mean, surface, noise and scorer, under fdapace's rule.

        Curves are compared about each side's mean, as fdapace's is only a spline of it.
        """
        theirs, grid, seen = self._scored, self.pca.grid, self.ours.observed
        values, functions = (part[: len(theirs["lambda"])] for part in self._by_their_rule)
        noise = theirs["sigma2"].item() if "diagonal" in self.answers else self.ours.noise_variance
        residuals = self.pca.fit.covariance.source.residuals
        scores = score_curves(residuals, grid, 0 * grid, np.maximum(values, 0), functions, noise)
        return Finding(
            relative_difference(scores[seen] @ functions, theirs["fitted"] - self.theirs["mu"]),
            relative_difference(self.pca.reconstruct()[seen, 0], self.theirs["fitted"]),
            self._scoring_note,
        )

    @property
    def ours(self) -> Components:
        """The components from hdfda."""
        return self.pca.components[0]

    @property
    def theirs(self) -> Answer:
        """The fields of fdapace's FPCA object."""
        return self.answers["pace"]

    @property
    def surface(self) -> np.ndarray:
        """The smoothed surface from hdfda, of shape (R, R)."""
        return self.pca.fit.covariance[self.ours.variable, self.ours.variable]

    @property
    def count(self) -> int:
        """How many components both sides would report."""
        return min(self.ours.n_components, count_components(self.theirs["lambda"], _SHARE_COMPARED))

    @property
    def signs(self) -> np.ndarray:
        """The signs that turn hdfda's components towards fdapace's, of shape (count,)."""
        theirs = self.theirs["phi"].T[: self.count]
        return signs_towards(self.ours.eigenfunctions[: self.count], theirs)

    @property
    def reported_scores(self) -> np.ndarray:
        """Our own scores of the subjects that have a curve, with fdapace's signs."""
        return self.ours.scores[self.ours.observed, : self.count] * self.signs

    @property
    def _scored(self) -> Answer:
        return self.answers.get("direct", self.theirs)

    @property
    def _scoring_note(self) -> str:
        if self._scored is self.theirs:
            return ""
        if "diagonal" in self.answers:
            return "by fdapace's scorer, with 1% of the largest variance as both sides' noise"
        drift = relative_difference(self.theirs["xiEst"], self._scored["xiEst"])
        return f"by fdapace's scorer; FPCA()$xiEst is {drift:.1e} off its own model's scores"

    @cached_property
    def _by_their_rule(self) -> tuple[np.ndarray, np.ndarray]:
        grid = self.pca.grid
        return eigenpairs_by(grid[1] - grid[0], self.surface, grid)

    @cached_property
    def _eigenpairs(self) -> list[tuple[tuple[np.ndarray, np.ndarray], ...]]:
        """Ours and theirs: under our rule, under fdapace's, and each under its own."""
        grid = self.pca.grid
        ours = self.ours.eigenvalues, self.ours.eigenfunctions
        theirs = self.theirs["lambda"], self.theirs["phi"].T
        by_our_rule = eigenpairs_by(trapezoid_weights(grid), self.theirs["smoothedCov"], grid)
        return [(ours, by_our_rule), (self._by_their_rule, theirs), (ours, theirs)]

    def _scores_under(self, answer: Answer, method: str) -> np.ndarray:
        """Score under fdapace's model. Its mean is exact at the observed times, not on a grid."""
        curves = self.pca.fit.curves
        mean = self.answers["mean"]["at_times"][np.unique(curves.times, return_inverse=True)[1]]
        grid, noise = self.pca.grid, answer["sigma2"].item()
        centred = replace(curves, values=curves.values - mean)
        model = grid, 0 * grid, answer["lambda"], answer["phi"].T, noise
        return score_curves(centred, *model, method=method)[self.ours.observed]


def _under_both_rules(differences: list[float]) -> Finding:
    *matched, as_reported = differences
    return Finding(max(matched), as_reported)
