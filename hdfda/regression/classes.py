"""From classes to a regression, and from its fitted values back to log odds."""

import numpy as np

_LEAST_WITHIN_SHARE = 1e-3  # of the fitted values' variance, for when the classes separate fully
_SHARPNESS_RANGE = np.log([1e-6, 2.0])


def class_scores(codes: np.ndarray) -> np.ndarray:
    """Optimal scores: uncorrelated contrasts of the K classes, of unit variance; (n, K - 1).

    The group penalty does not change when they are rotated, so any such contrasts will do.
    """
    indicators = codes[:, None] == np.arange(1, codes.max() + 1)
    return np.linalg.qr(indicators - indicators.mean(axis=0))[0] * np.sqrt(len(codes))


def log_odds_map(
    fitted: np.ndarray, held_out: np.ndarray, codes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Slopes and offsets that take fitted class scores to log odds against the first class.

    They are those of Gaussian classes with one covariance. Fitted values separate better than new
    ones will, so the evidence is scaled to what suits the `held_out` values best.
    """
    from scipy import optimize, special

    counts, n = np.bincount(codes), len(codes)
    members = codes[:, None] == np.arange(len(counts))
    means = members.T @ fitted / counts[:, None]
    within = (fitted - means[codes]).T @ (fitted - means[codes]) / n
    within += (_LEAST_WITHIN_SHARE * fitted.var(axis=0).mean() + 1e-12) * np.eye(len(within))
    slopes = np.linalg.solve(within, means.T)
    offsets, priors = -np.einsum("kq,qk->k", means, slopes) / 2, np.log(counts)
    evidence = held_out @ slopes + offsets
    # Platt's targets stop short of certainty, as the number of subjects in a class does.
    targets = (members * counts[codes, None] + 1) / (counts[codes, None] + len(counts))

    def loss(log_sharpness: float) -> float:
        logs = special.log_softmax(np.exp(log_sharpness) * evidence + priors, axis=1)
        return -float(np.vdot(targets, logs))

    sharpness = np.exp(optimize.minimize_scalar(loss, bounds=_SHARPNESS_RANGE).x)
    slopes, offsets = sharpness * slopes, sharpness * offsets + priors
    return slopes[:, 1:] - slopes[:, :1], offsets[1:] - offsets[0]
