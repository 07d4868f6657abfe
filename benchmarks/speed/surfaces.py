"""All covariance surfaces, against the bare matrix products and against fdapace."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import hdfda
from benchmarks.speed.bench import Bench, Row, SpeedUp, agree, duration, relative_gap, rounded

N, R, BANDWIDTH = 100, 51, 0.2
SAMPLED_PAIRS = {5: 20, 20: 10, 100: 2}  # by T


def default_norms(curves: hdfda.Curves) -> np.ndarray:
    """Smoothing, tuning included, and the norm of every surface."""
    return hdfda.smooth(curves).covariance.norms()


def against_products(bench: Bench) -> Iterator[Row]:
    """The time of smoothing and all norms over that of 9 n (pR)^2 operations."""
    p, side = bench.size((150, 2000), (4, 100))
    square = np.random.default_rng(0).normal(size=(side, side))
    rate = 2 * side**3 / bench.measure(np.matmul, square, square.copy()).seconds
    bare = 9 * N * (p * R) ** 2 / rate
    cases = [*((T, None) for T in SAMPLED_PAIRS), (100, 201)]
    for T, bins in bench.size(cases, [(20, None)]):
        curves, on_shared_times = (_curves(p, T, shared) for shared in (False, True))
        separate, shared = (
            bench.measure(_all_norms, own, bins) for own in (curves, on_shared_times)
        )
        yield {
            "Case": f"T = {T}, bins={bins}" if bins else f"T = {T}",
            "Products": duration(bare),
            "Separate times": separate,
            "Over the products": rounded(separate.seconds / bare),
            "Shared times": shared,
            "Separate, all defaults": "" if bins else bench.measure(default_norms, curves),
        }


def against_fdapace(bench: Bench) -> Iterator[Row]:
    """The time of all surfaces, with fdapace's scaled up from a sample of the pairs."""
    bench.need_r("fdapace")
    p = bench.size(150, 4)
    for T, pairs in bench.size(SAMPLED_PAIRS, {20: 1}).items():
        curves = _curves(p, T, shared=False)
        ours = bench.measure(_all_norms, curves)
        sample = curves.select(variables=curves.variables[: pairs + 1])
        fit = _smooth(sample)
        theirs = bench.measure(_lwls2d, sample, fit.grid, answer=lambda x: x, once=True)
        seconds, surfaces = theirs.answer
        first, *others = sample.variables
        gap = relative_gap(np.vstack([fit.covariance[first, k] for k in others]), surfaces)
        theirs = theirs._replace(seconds=seconds / pairs * p * (p + 1) / 2)
        yield {
            "T": T,
            "hdfda": ours,
            "Pairs timed": pairs,
            "fdapace, scaled to all": theirs,
            "Speed-up": SpeedUp(f"fdapace, all surfaces, T = {T}", theirs.seconds / ours.seconds),
            # fdapace's windows have a slack of 1e-6.
            "Gap": agree(f"fdapace's surfaces at T = {T}", gap, 1e-6),
        }


def _curves(p: int, T: int, shared: bool) -> hdfda.Curves:
    return hdfda.simulate(N, p, T, seed=0, shared_times=shared).curves


def _smooth(curves: hdfda.Curves, bins: int | None = None) -> hdfda.Smoothed:
    return hdfda.smooth(curves, BANDWIDTH, BANDWIDTH, "epanechnikov", grid=R, bins=bins)


def _all_norms(curves: hdfda.Curves, bins: int | None = None) -> np.ndarray:
    return _smooth(curves, bins).covariance.norms()


def _lwls2d(curves: hdfda.Curves, grid: np.ndarray) -> tuple[float, np.ndarray]:
    """The seconds of fdapace, and its surfaces of the first variable with each other one."""
    with tempfile.TemporaryDirectory() as folder:
        curves.to_long().to_csv(Path(folder, "data.csv"), index=False)
        np.savetxt(Path(folder, "grid"), grid)
        script = Path(__file__).with_name("fdapace_pairs.R")
        subprocess.run(["Rscript", script, folder, str(BANDWIDTH)], capture_output=True, check=True)
        return float(np.loadtxt(Path(folder, "seconds"))), np.loadtxt(Path(folder, "surfaces"))
