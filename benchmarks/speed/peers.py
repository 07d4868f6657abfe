"""Smoothing and FPCA, against the packages that fit one variable at a time."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import subspace_angles

import hdfda
from benchmarks import peer
from benchmarks.speed.bench import Bench, Measurement, Row, SpeedUp, agree, relative_gap, rounded

N, R, COMPONENTS = 100, 51, 4
TRUE_NOISE_VARIANCE = 0.25  # of `simulate`
# How many variables of each data set fdapace gets without --full
REAL = {"pbcseq": 7, "tcell": 58, "covid_wuhan": 12, "icu2012": 5}


def default_fit(curves: hdfda.Curves) -> hdfda.FPCA:
    """The model and its principal components, with every choice left to them."""
    return hdfda.fpca(hdfda.fit(curves))


def warm_up() -> None:
    """Load the compiled loops, which a process does once."""
    default_fit(hdfda.simulate(20, 1, 5, seed=0).curves)


def against_fdapace(bench: Bench) -> Iterator[Row]:
    """Our default fit and fdapace's untuned one, on the same variables of real data."""
    bench.need_r("fdapace")
    for name, count in bench.size(REAL, {"tcell": 2}).items():
        if (table := peer.real_table(name)) is None:
            continue
        by_size = table.groupby("variable").size().sort_values(kind="stable").index
        count = len(by_size) if bench.full else count
        chosen = by_size[((np.arange(count) + 0.5) * len(by_size) / count).astype(int)]
        sample = table[table["variable"].isin(chosen)]
        theirs = bench.measure(peer.fdapace, sample, answer=_seconds_by_variable, once=True)
        theirs = theirs._replace(seconds=sum(theirs.answer.values()))
        # A variable that fdapace fails on has no time, so we do not fit it either.
        fitted = sample[sample["variable"].isin(theirs.answer)]
        ours = bench.measure(default_fit, hdfda.Curves.from_long(fitted), warm_up=warm_up)
        yield {
            "Data": f"`{name}`",
            "Variables": f"{len(theirs.answer)} of {len(by_size)}",
            "hdfda": ours,
            "fdapace": theirs,
            "Speed-up": SpeedUp(f"fdapace, default, {name}", theirs.seconds / ours.seconds),
        }


def against_fdars(bench: Bench) -> Iterator[Row]:
    """The textbook fit at one Gaussian bandwidth."""
    bench.need("fdars")
    for T, p in bench.size([(5, 1), (5, 20), (20, 1), (20, 20)], [(5, 2)]):
        simulation = hdfda.simulate(N, p, T, seed=0)
        curves, grid = simulation.curves, np.linspace(*simulation.curves.domain, R)
        job = partial(_textbook, bandwidth=0.1, kernel="gaussian")
        ours = bench.measure(job, curves, answer=hdfda.FPCA.reconstruct)
        theirs = bench.measure(_fdars, _lists(curves), grid.tolist(), 0.1, answer=lambda x: x)
        # Its smoother is another, so only the step from a model to scores can be the same.
        first = theirs.answer[0]
        model = first["mean"], first["eigenvalues"], first["eigenfunctions"].T, first["sigma2"]
        scores = hdfda.score_curves(curves.select(variables=[0]), grid, *model)
        fitted = ours.answer, np.stack([fit["fitted"] for fit in theirs.answer], axis=1)
        errors = [np.mean((own - simulation.trajectories(grid)) ** 2) for own in fitted]
        yield _compared("fdars", f"T = {T}, p = {p}", ours, theirs) | {
            "Gap": agree("fdars's scores", relative_gap(scores, first["scores"]), 1e-9),
            "Error, ours over theirs": rounded(errors[0] / errors[1]),
        }


def against_pflm(bench: Bench) -> Iterator[Row]:
    """The textbook fit at one Epanechnikov bandwidth, with the times rounded to the grid."""
    bench.need("pflm")
    bandwidth, grid = 0.2, np.linspace(0, 1, R)
    for T in bench.size([5, 20], [5]):
        table = hdfda.simulate(N, 1, T, seed=0).curves.to_long()
        table["time"] = grid[np.rint(table["time"] * (R - 1)).astype(int)]
        curves = hdfda.Curves.from_long(table.drop_duplicates(["subject", "time"]))
        job = partial(_textbook, bandwidth=bandwidth, kernel="epanechnikov")
        ours = bench.measure(job, curves, answer=lambda pca: pca.fit)
        theirs = bench.measure(_pflm, *_lists(curves)[0], bandwidth, answer=lambda x: x)
        # It keeps each observation's product with itself, which reaches this far.
        far = np.abs(grid[:, None] - grid) > 2 * bandwidth
        (name,) = curves.variables
        gap = max(
            relative_gap(ours.answer.mean[0], theirs.answer.mu),
            relative_gap(ours.answer.covariance[name, name][far], theirs.answer.cov[far]),
        )
        row = _compared("pflm", f"T = {T}", ours, theirs)
        yield row | {"Gap": agree("pflm's mean and surface", gap, 1e-9)}


def against_scikit_fda(bench: Bench) -> Iterator[Row]:
    """Dense curves on one even grid, which scikit-fda does not smooth."""
    bench.need("scikit-fda")
    for n, T in bench.size([(100, 51), (100, 256), (1000, 256), (20, 3000)], [(30, 51)]):
        times, random = np.linspace(0, 1, T), np.random.default_rng(0)
        waves = np.array([wave(2 * np.pi * k * times) for k in (1, 2) for wave in (np.sin, np.cos)])
        values = random.normal(size=(n, 4)) / [2, 3, 4, 5] @ waves + random.normal(0, 0.1, (n, T))
        curves = hdfda.Curves.from_array(values[:, None], times)
        job = partial(_textbook, bandwidth=0.02, kernel="gaussian")
        ours = bench.measure(job, curves, answer=lambda pca: pca.scores)
        theirs = bench.measure(_scikit_fda, values, times, answer=lambda x: x, warm_up=_warm_skfda)
        angle = subspace_angles(
            *(np.asarray(own.answer - own.answer.mean(axis=0)) for own in (ours, theirs))
        )
        yield _compared("scikit-fda", f"n = {n}, T = {T}", ours, theirs) | {
            "1 - correlation": agree("scikit-fda's scores", 1 - np.cos(angle.max()), 0.01),
            "hdfda's default": bench.measure(default_fit, curves, warm_up=warm_up),
        }


def _compared(name: str, case: str, ours: Measurement, theirs: Measurement) -> Row:
    speed_up = SpeedUp(f"{name}, {case}", theirs.seconds / ours.seconds)
    return {"Case": case, "hdfda": ours, name: theirs, "Speed-up": speed_up}


def _textbook(curves: hdfda.Curves, bandwidth: float, kernel: str) -> hdfda.FPCA:
    fit = hdfda.smooth(curves, bandwidth, bandwidth, kernel, grid=R)
    return hdfda.fpca(fit, COMPONENTS, refine=False)


def _seconds_by_variable(fits: dict[object, peer.PeerFit]) -> dict[object, float]:
    return {variable: fit.seconds for variable, fit in fits.items()}


def _lists(curves: hdfda.Curves) -> list[list[list[np.ndarray]]]:
    """For each variable, its subjects' times and their values."""
    samples = map(curves.sample, range(len(curves.variables)))
    return [
        [np.split(x, np.cumsum(own.counts)[:-1]) for x in (own.times, own.values)]
        for own in samples
    ]


def _fdars(variables: list[Any], grid: list[float], bandwidth: float) -> list[dict[str, Any]]:
    from fdars.pace_fpca import irreg_fdata_from_lists, pace_fpca

    settings = COMPONENTS, bandwidth, TRUE_NOISE_VARIANCE, grid
    return [pace_fpca(irreg_fdata_from_lists(*lists), *settings) for lists in variables]


def _pflm(times: list[np.ndarray], values: list[np.ndarray], bandwidth: float) -> Any:
    from pflm.fpca import FunctionalPCA, FunctionalPCAMuCovParams

    model = FunctionalPCA(mu_cov_params=FunctionalPCAMuCovParams(bandwidth, bandwidth))
    return model.fit(times, values, method_select_num_pcs=COMPONENTS).smoothed_model_result_reg_


def _scikit_fda(values: np.ndarray, times: np.ndarray) -> np.ndarray:
    from skfda import FDataGrid
    from skfda.preprocessing.dim_reduction import FPCA

    return FPCA(COMPONENTS).fit_transform(FDataGrid(values, times))


def _warm_skfda() -> None:
    _scikit_fda(np.eye(9), np.arange(9.0))
