from dataclasses import replace

import joblib
import naive
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

import hdfda
from hdfda.simulation.study import draws, measures, oracle, paper
from hdfda.simulation.study.result import Study
from hdfda.simulation.study.run import run_study
from hdfda.simulation.study.settings import StudySettings

TINY = StudySettings(n=(20, 40), p=(2, 3), T=(4,), extra_T=(9,), reference_n=20, replications=3)


@pytest.fixture(scope="module")
def study():
    return run_study(TINY)


def best_errors(drawn, **changes):
    return measures.best_errors(drawn.curves, drawn.dependence, StudySettings(**changes))


def integral(values, grid):
    for _ in range(values.ndim):
        values = np.trapezoid(values, grid)
    return values


@pytest.mark.parametrize(("n", "T"), [(50, 3), (60, 30)])
def test_errors_are_those_of_the_exact_estimator(n, T):
    drawn, grid = hdfda.simulate(n, 12, T, rho=0.8, seed=T), np.linspace(0, 1, 101)
    errors = best_errors(drawn)
    for pair in ([0, 1], [3, 11], [9, 10]):  # within a tile, and across two
        j, k = pair
        bandwidths = errors["mean"]["bandwidth"][pair], errors["pairs"]["bandwidth"][pair][:, pair]
        curves = drawn.curves.select(variables=pair)
        fit = hdfda.smooth(curves, *bandwidths, kernel="epanechnikov", grid=grid)
        off_mean = fit.mean[0] - drawn.mean(grid)[j]
        own, cross = (fit.covariance[j, i] - drawn.covariance(j, i, grid) for i in pair)
        exact = [integral(off**2, grid) for off in (off_mean, own, cross)]
        ours = errors["mean"]["mise"][j], *errors["pairs"]["mise"][[j, k], j]
        assert_allclose(np.sqrt(ours), np.sqrt(exact), rtol=0.025)
        assert errors["marginal"]["sup"][j] == pytest.approx(abs(own).max(), rel=0.1)


def test_the_best_mean_matches_a_naive_search():
    drawn, grid = hdfda.simulate(60, 1, 8, seed=0), np.linspace(0, 1, 101)
    times, values = drawn.curves.times, drawn.curves.values
    fits = [
        naive.local_line(times, values, 1.0, grid, bandwidth, "epanechnikov")
        for bandwidth in np.geomspace(0.03, 0.3, 30)
    ]
    least = min(integral((fit - drawn.mean(grid)[0]) ** 2, grid) for fit in fits)
    assert best_errors(drawn)["mean"]["mise"][0] == pytest.approx(least, rel=0.05)


@pytest.mark.parametrize(("n", "T", "rho"), [(30, 3, 0.5), (80, 15, 0.9)])
def test_ending_the_search_early_changes_nothing(monkeypatch, n, T, rho):
    drawn = hdfda.simulate(n, 23, T, rho, seed=1)
    early = best_errors(drawn)
    monkeypatch.setattr(oracle, "_HOPELESS", np.inf)
    for target, errors in best_errors(drawn).items():
        assert_array_equal(errors["mise"], early[target]["mise"])


def test_candidates_that_leave_a_window_empty_are_passed_over():
    sample = hdfda.simulate(200, 1, 10, seed=0).curves.sample(0)
    gapped = sample.where(abs(sample.times - 0.5) > 0.2)
    candidates = np.array([0.5, 0.25, 0.15, 0.07])

    def choice(own):
        return oracle.best_means(oracle.node_sums(own).sum(axis=1)[:, None], candidates)[0].step

    assert choice(sample) == 3
    assert choice(gapped) < 2


def test_the_sparsest_design_allowed_gives_finite_numbers():
    sparsest = replace(TINY, n=(10, 11), reference_n=10, T=(2,), extra_T=(), cap=0.2)
    for settings in (sparsest, replace(sparsest, n=(10, 12), p=(2,), replications=2, cap=0.5)):
        result = run_study(settings)
        assert np.isfinite(result.draws["value"]).all()
        assert np.isfinite(result.slopes()).all(axis=None)


def test_the_mean_is_near_the_papers_level():
    for T, level in paper.LEVELS["mean", "ave_mise"].items():
        curves = hdfda.simulate(paper.N, 150, T, seed=T).curves
        totals = np.stack([oracle.node_sums(curves.sample(j)).sum(axis=1) for j in range(150)], 1)
        best, _ = oracle.best_means(totals, StudySettings().candidates(4))
        assert np.sqrt(best.ise.mean()) == pytest.approx(level, rel=0.15)


def test_eigen_errors_of_known_perturbations():
    truth = hdfda.simulate(1, 1, 1)
    basis, values = truth.eigenfunctions(oracle.GRID), truth.eigenvalues
    assert_allclose(
        measures.eigen_errors((basis.T * values * 1.2) @ basis), [0.05, 0, 0.05], atol=1e-7
    )
    turned = basis.copy()
    turned[:2] = np.array([[0.96, 0.28], [-0.28, 0.96]]) @ basis[:2]
    error = (1 / 4 - 1 / 9) * np.hypot(0.04, 0.28)
    assert_allclose(
        measures.eigen_errors((turned.T * values) @ turned), [0, error, error], atol=1e-9
    )
    assert measures.eigen_errors(0 * basis.T @ basis)[0] == 0.25


def test_fully_observed_errors_have_their_closed_form():
    drawn = hdfda.simulate(40, 400, 1, rho=0, seed=0)
    errors, values = measures.complete_errors(drawn.scores, drawn.dependence), drawn.eigenvalues
    assert errors["mean"].mean() == pytest.approx(values.sum() / 40, rel=0.15)
    assert errors["pairs"].mean() == pytest.approx(values.sum() ** 2 / 39, rel=0.05)


def test_smaller_p_averages_over_runs_of_neighbours():
    pairs = np.array([[1.0, 2, 9], [2, 3, 4], [9, 4, 5]])
    errors = {"pairs": {"mise": pairs}, "mean": {"mise": np.array([1.0, 7, 2])}}
    rows = {row[:3]: row[3] for row in measures._reduced(errors, (2, 3))}
    assert rows[2, "pairs", "max_mise"] == (3 + 5) / 2
    assert rows[2, "pairs", "ave_mise"] == (8 + 16) / 8
    assert rows[3, "pairs", "max_mise"] == 9
    assert rows[2, "mean", "ave_mise"] == (4 + 4.5) / 2


def test_slopes_and_their_errors_on_made_up_draws(study):
    rates = np.array([-0.3, -0.5, -0.4])
    rows = study.draws
    size = rows["n"] / np.where(rows["measure"].str.startswith("max"), np.log(rows["p"]), 1)
    error = rows["replication"] * size ** rates[rows["replication"] - 1]
    made_up = rows.assign(value=error ** np.where(rows["measure"].str.endswith("mise"), 2, 1))
    slopes = Study(TINY, made_up, 0.0).slopes()
    assert set(slopes.index.get_level_values("T")) == {4}
    assert_allclose(slopes["slope"], -0.4)
    # Clustering gives the error of an average of three slopes, times a small-sample factor.
    plain = rates.std(ddof=1) / np.sqrt(3)
    assert slopes["se"].between(plain, 1.15 * plain).all()


def test_tables_agree_with_the_draws(study):
    cell = study.draws.query("target == 'pairs' and n == 40 and p == 3 and T == 4")
    values = cell.loc[cell["measure"] == "max_mise", "value"]
    row = study.errors().loc["pairs", 40, 3, 4]
    assert row["root_max_mise"] == pytest.approx(values.mean() ** 0.5)
    assert row["root_max_mise_se"] == pytest.approx(values.sem() / 2 / values.mean() ** 0.5)
    errors = study.errors()
    assert not errors.isna().any(axis=None)
    assert set(errors.xs(9, level="T").index.get_level_values("n")) == {20}
    assert (errors["max_mise"] >= errors["ave_mise"]).all()
    assert (errors["max_mise"].xs(3, level="p") >= errors["max_mise"].xs(2, level="p")).all()
    assert study.cross_validation()["ratio"].between(0.9, 1.6).all()


def test_any_number_of_workers_gives_the_same_numbers(study):
    with joblib.parallel_config(n_jobs=3):
        pd.testing.assert_frame_equal(run_study(TINY).draws, study.draws, check_exact=True)


def test_an_interrupted_run_resumes_without_repeating_work(tmp_path, monkeypatch, study):
    calls = []

    def measure(settings, *draw):
        calls.append(draw)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return measures.measure_draw(settings, *draw)

    monkeypatch.setattr(draws, "measure_draw", measure)
    with joblib.parallel_config(n_jobs=1):
        with pytest.raises(KeyboardInterrupt):
            run_study(replace(TINY, replications=2), tmp_path)
        assert draws.finished_replications(TINY, tmp_path) == 1
        resumed = run_study(TINY, tmp_path)
    assert calls[4:] == [(2, 9), (3, 4), (3, 9)]
    pd.testing.assert_frame_equal(resumed.draws, study.draws, check_exact=True)
    with pytest.raises(hdfda.HdfdaError, match="other settings"):
        run_study(replace(TINY, rho=0.1), tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"n": (100,)}, "two different values of n"),
        ({"n": (50, 60)}, "reference_n is 100"),
        ({"n": (2, 100)}, "n must be a whole number of at least 10"),
        ({"p": (1,)}, "p must be a whole"),
        ({"p": ()}, "needs a p"),
        ({"T": (1,)}, "T must be a whole"),
        ({"T": (2.5,)}, "T must be a whole"),
        ({"T": (10**4,)}, "over the limit"),
        ({"p": (10**5,)}, "over the limit"),
        ({"replications": 1}, "replications"),
        ({"rho": float("nan")}, "correlation"),
        ({"cap": 0.01}, "cap"),
        ({"seed": -1}, "seed"),
    ],
)
def test_impossible_settings_are_refused(changes, message):
    with pytest.raises(hdfda.HdfdaError, match=message):
        StudySettings(**changes)


def test_plots_draw_the_tables(study):
    ax = pyplot.subplots()[1]
    study.plot("mean", ax=ax)
    drawn = {line.get_label(): line.get_ydata() for line in ax.lines}
    assert_allclose(drawn["Max, p = 3"], study.errors().loc[("mean", 20, 3), "root_max_mise"])
    slope = study.slopes().loc[("mean", "ave_mise", 4), "slope"]
    assert study.plot_slopes().axes[0].lines[1].get_label() == f"T = 4: {slope:.2f}"
    with pytest.raises(hdfda.HdfdaError, match="Unknown target"):
        study.plot("mean", "eigen")
