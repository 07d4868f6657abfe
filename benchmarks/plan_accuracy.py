"""Compare the errors that `plan` promises from a pilot with those of real larger studies.

Run ``python benchmarks/plan_accuracy.py [VALUES ...]``; all take about a minute.
"""

import argparse
import warnings

import numpy as np

import hdfda

PILOT, STUDY, PILOTS, REPLICATIONS, STUDIES = 200, 400, 6, 16, 100
TIMES, NOISE = np.linspace(0, 1, 6), 0.5


def _expected_yes(curves: np.ndarray) -> np.ndarray:
    from scipy.special import ndtr

    return ndtr((curves - 1) / NOISE)


# What is observed of a latent value, and its expectation given the latent curve
VALUES = {
    "gaussian": (lambda latent, rng: latent, lambda curves: curves),
    "lognormal": (lambda latent, rng: np.exp(latent), lambda curves: np.exp(curves + NOISE**2 / 2)),
    "count": (
        lambda latent, rng: rng.poisson(np.exp(latent / 2)).astype(float),
        lambda curves: np.exp(curves / 2 + NOISE**2 / 8),
    ),
    "yes/no": (lambda latent, rng: (latent > 1).astype(float), _expected_yes),
}


def study(n: int, values: str, rng: np.random.Generator) -> tuple[hdfda.FPCA, np.ndarray]:
    """The analysis of n subjects with latent levels of variance 1, and their true levels."""
    observe, expect = VALUES[values]
    levels = rng.normal(size=(n, 1))
    table = observe(levels + NOISE * rng.normal(size=(n, len(TIMES))), rng)
    return hdfda.fpca(hdfda.smooth(hdfda.Curves.from_array(table, TIMES))), expect(levels)


def real_errors(values: str, rng: np.random.Generator) -> np.ndarray:
    """Of the mean, the covariance and the curves, in the units of `Plan`."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    levels = VALUES[values][1](nodes)
    mean = np.average(levels, weights=weights)
    variance = np.average((levels - mean) ** 2, weights=weights)
    squares = []
    for _ in range(STUDIES):
        pca, truth = study(STUDY, values, rng)
        own, at = pca[0], abs(pca.grid[:, None] - TIMES).argmin(axis=0)
        errors = [
            own.mean[at] - mean,
            (own.model.covariance()[np.ix_(at, at)] - variance) / variance**0.5,
            (own.mean + own.scores @ own.eigenfunctions)[:, at] - truth,
        ]
        squares.append([np.mean(error**2) / variance for error in errors])
    return np.sqrt(np.mean(squares, axis=0))


def promised_errors(values: str, rng: np.random.Generator) -> np.ndarray:
    """The same from each pilot, of shape (PILOTS, 3)."""
    pilots = (study(PILOT, values, rng)[0] for _ in range(PILOTS))
    plans = (
        hdfda.plan(pca, STUDY, len(TIMES), None, REPLICATIONS, k) for k, pca in enumerate(pilots)
    )
    return np.vstack([plan.table()[["mean", "covariance", "curves"]] for plan in plans])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("values", nargs="*", default=list(VALUES), help=", ".join(VALUES))
    warnings.simplefilter("ignore", hdfda.HdfdaWarning)
    np.set_printoptions(precision=3)
    for values in parser.parse_args().values:
        rng = np.random.default_rng(0)
        real, promised = real_errors(values, rng), promised_errors(values, rng)
        print(f"{values}: real {real}; promised {np.sqrt(np.mean(promised**2, axis=0))}")
        print(f"  from {promised.min(axis=0)} to {promised.max(axis=0)}", flush=True)
