"""A dense, slow twin of the likelihood model, written from docs/methods.md. It shares no code.

Each subject has one covariance matrix, and is conditioned on one observation after another.
"""

import numpy as np
from scipy import stats
from scipy.interpolate import BSpline


def functions(basis, latent, times):
    """The values of the model's functions, with a row each."""
    inside, knots = np.clip(times, 0, 1), np.r_[0, 0, 0, basis.knots, 1, 1, 1]
    splines = BSpline(knots, np.eye(len(knots) - 4), 3)(inside).T
    steps = [1.0 * (times > own) for own in basis.breaks]
    bends = [step * (inside - own) for step, own in zip(steps, basis.breaks, strict=True)]
    return latent.functions @ np.vstack([np.ones(len(times)), inside, *steps, *bends, splines])


def moments(basis, latent, terms, times, replicate):
    """One subject's latent mean, the covariance of its curve, and its errors' variances."""
    log_noise, log_scale, line, *rest = functions(basis, latent, times)
    effects, factors = np.split(np.array(rest), [latent.n_terms])
    between, within = np.split(factors, [latent.n_between])
    lag, kernel = abs(times[:, None] - times), latent.kernel
    process = latent.processes[0] ** 2 * np.exp(-kernel.rate * lag)
    for size, speed, angle in zip(latent.processes[1:], kernel.speeds, kernel.angles, strict=True):
        decay, frequency = speed * np.cos(angle), speed * np.sin(angle)
        wave = np.cos(frequency * lag) + decay / frequency * np.sin(frequency * lag)
        process += size**2 * np.exp(-decay * lag) * wave
    own = np.exp(log_scale[:, None] + log_scale) * process + within.T @ within
    own += np.sum(latent.levels[1:] ** 2)
    covariance = (
        latent.levels[0] ** 2
        + np.outer(line, line)
        + between.T @ between
        + own * (replicate[:, None] == replicate)
    )
    return terms @ effects, covariance, latent.least_noise + (latent.noise * np.exp(log_noise)) ** 2


def condition(mean, covariance, noise, lower, upper, counts=None):
    """The log probability of the first rows' intervals, and all rows' moments given them."""
    mean, covariance, total = mean.copy(), covariance.copy(), 0.0
    for k, (low, high) in enumerate(zip(lower, upper, strict=True)):
        before = stats.norm(mean[k], np.sqrt(covariance[k, k] + noise[k]))
        if counts is not None:
            z = before.mean() + before.std() * np.linspace(-12, 12, 4001)
            density = stats.poisson.pmf(counts[k], np.exp(z - low)) * before.pdf(z)
            total += np.log(density.sum() * (z[1] - z[0]))
            centre = np.average(z, weights=density)
            variance = np.average((z - centre) ** 2, weights=density)
        elif low == high:
            total += before.logpdf(low)
            centre, variance = low, 0.0
        else:
            total += np.log(before.cdf(high) - before.cdf(low))
            ends = (np.array([low, high]) - before.mean()) / before.std()
            centre, variance = stats.truncnorm(*ends, before.mean(), before.std()).stats()
        gain = covariance[k] / before.var()
        mean += gain * (centre - before.mean())
        covariance -= np.outer(gain, gain) * (before.var() - variance)
    return total, mean, covariance


def subjects(seen):
    """Each subject's position, times, replicates, and intervals with any Poisson counts."""
    sample = seen.sample
    replicate = np.zeros(len(sample)) if sample.replicate is None else sample.replicate
    for i in np.unique(sample.subject):
        rows = sample.subject == i
        yield i, sample.times[rows], replicate[rows], sample.values[:, rows]


def mapped(values, nodes, latent):
    """Linear between the nodes, and beyond them."""
    slopes = np.diff(latent) / np.diff(nodes)
    beyond = slopes[0] * np.minimum(values - nodes[0], 0) + slopes[-1] * np.maximum(
        values - nodes[-1], 0
    )
    return np.interp(values, nodes, latent) + beyond


def log_likelihood(seen, latent, nodes, at_nodes):
    """On the data's scale, so with the transformation's Jacobian."""
    total = 0.0
    for i, times, replicate, ends in subjects(seen):
        mean, covariance, noise = moments(seen.basis, latent, seen.terms[i], times, replicate)
        lower, upper = mapped(ends[:2], nodes, at_nodes)
        if latent.tails:
            shape = covariance + np.diag(noise)
            own = stats.multivariate_t(mean, shape, df=1 / latent.tails).logpdf(lower)
        else:
            own = condition(mean, covariance, noise, lower, upper, *ends[2:])[0]
        cells = np.searchsorted(nodes[1:-1], ends[0, ends[0] == ends[1]])
        total += seen.weights[i] * own + np.log(np.diff(at_nodes) / np.diff(nodes))[cells].sum()
    return total
