"""Share variances across variables, so that few subjects test as if they were more."""

import numpy as np

_FEWEST = 4  # variables; James and Stein's estimator shrinks no fewer


def moderated(
    variances: np.ndarray, freedom: np.ndarray, overlaps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Draw log variances towards a variable's own scale plus a pattern that all variables share.

    This is limma's empirical Bayes step, but free of each variable's unit. How far they are drawn
    depends on how much of their scatter around that sum chance explains.

    Parameters
    ----------
    variances, freedom : ndarray of shape (p, D)
        Of D statistics of each variable, and their degrees of freedom. NaN where it lacks one.
    overlaps : ndarray of shape (p, D)
        The sum of each statistic's squared correlations with those of its variable.

    Returns
    -------
    variances, freedom : ndarray of shape (p, D)
    """
    from scipy.special import digamma, polygamma

    def bias(freedom: np.ndarray) -> np.ndarray:
        return digamma(freedom / 2) - np.log(freedom / 2)

    is_there = ~np.isnan(variances)
    logs = np.where(is_there, np.log(variances) - bias(freedom), 0.0)
    weights = np.where(is_there, 1 / overlaps, 0.0)
    independent = weights.sum(axis=1, keepdims=True)  # how many statistics they are worth
    counts, pattern = is_there.sum(axis=0), np.zeros(logs.shape[1])
    for _ in range(10):  # one pass is exact unless some are lacking
        scales = np.sum(weights * (logs - pattern), axis=1, keepdims=True) / independent
        pattern = np.sum(logs - scales, axis=0, where=is_there) / np.maximum(counts, 1)
    rest = logs - scales - pattern

    chance = np.sum(polygamma(1, freedom / 2) * (1 - 1 / independent), axis=0, where=is_there)
    scatter = np.sum(rest**2, axis=0, where=is_there) + 1e-12
    explained = np.minimum(chance / scatter, 1.0) * np.maximum(counts - _FEWEST + 1, 0)
    explained /= np.maximum(counts, 1)
    freedom = freedom / (1 - explained * (1 - 1 / independent))
    return np.where(is_there, np.exp(logs - explained * rest + bias(freedom)), np.nan), freedom
