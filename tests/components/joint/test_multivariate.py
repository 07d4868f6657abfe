from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
from designs import ragged_table, shared_file, with_awkward_variables
from matplotlib import pyplot
from numpy.testing import assert_allclose

import hdfda
from hdfda.components.joint.fit import multivariate_fpca, sparse_fpca
from hdfda.components.joint.moments import Moments
from hdfda.simulation.design import EIGENVALUES, observe

BOTH = pytest.mark.parametrize("method", [multivariate_fpca, sparse_fpca])
COVARIANCES = pytest.mark.parametrize("covariance", ["model", "smoothed"])


@pytest.fixture(scope="module")
def related():
    return hdfda.simulate(100, 10, 5, rho=0.8, seed=0)


@pytest.fixture(scope="module")
def pca(related):
    return hdfda.fpca(hdfda.smooth(related.curves, domain=(0, 1)))


@pytest.fixture(scope="module")
def joint(pca):
    return multivariate_fpca(pca)


@pytest.fixture(scope="module")
def awkward():
    curves = hdfda.Curves.from_long(with_awkward_variables(ragged_table()))
    return hdfda.fpca(hdfda.smooth(curves))


def inner(joint, left, right):
    """Weighted inner products of (a, p, R) and (b, p, R) functions."""
    return np.trapezoid(left[:, None] * right, joint.grid) @ joint.weights


def everywhere(result, step=1):
    labels = [result.subjects, result.variables, result.grid[::step]]
    return pd.MultiIndex.from_product(labels, names=["subject", "variable", "time"]).to_frame(False)


@BOTH
@COVARIANCES
def test_eigenfunctions_are_orthonormal_and_scores_are_inner_products(pca, method, covariance):
    result = method(pca, covariance=covariance)
    functions, d = result.eigenfunctions, result.n_components
    assert functions.shape == (d, 10, len(result.grid))
    assert_allclose(inner(result, functions, functions), np.eye(d), atol=1e-9)
    assert (np.diff(result.eigenvalues) <= 0).all()
    assert result.explained[:-1].sum() < 0.9 <= result.explained.sum() <= 1
    # The part of each fitted curve that its variable's own components span
    centred, steps = result.reconstruct(), np.trapezoid(np.eye(len(result.grid)), result.grid)
    for j, own in enumerate(pca):
        basis = own.model.eigenfunctions
        centred[:, j] = (centred[:, j] - own.link.centre) * steps @ basis.T @ basis
    assert_allclose(result.scores, inner(result, centred, functions), atol=1e-9)
    assert_allclose(result.summary()[result.names].sum(), 1)


def test_smoothed_route_solves_the_eigenproblem_of_all_the_surfaces():
    fit = hdfda.smooth(hdfda.simulate(60, 3, 12, seed=1).curves, 0.05, 0.05, grid=21)
    result = multivariate_fpca(fit, 3, weights=[1.0, 2.0, 0.5])
    assert result.covariance_method == "smoothed"
    steps = np.trapezoid(np.eye(21), fit.grid)
    roots = np.sqrt(np.outer([1.0, 2.0, 0.5], steps).ravel())
    stacked = fit.covariance.to_array().transpose(0, 2, 1, 3).reshape(63, 63)
    values, vectors = np.linalg.eigh(stacked * np.outer(roots, roots))
    # The basis leaves out each variable's directions of negative variance, which costs a little.
    assert_allclose(result.eigenvalues, values[:-4:-1], rtol=0.02)
    overlaps = result.eigenfunctions.reshape(3, -1) * roots @ vectors[:, :-4:-1]
    assert_allclose(abs(overlaps.diagonal()), 1, atol=0.01)


@pytest.mark.slow
def test_dense_noise_free_curves_approach_pca_of_the_stacked_curves():
    grid = np.linspace(0, 1, 81)
    values = hdfda.simulate(40, 3, 2, rho=0.7, seed=2).trajectories(grid) * [[1], [10], [0.1]]
    curves = hdfda.Curves.from_array(values, grid)

    def errors(result):
        roots = np.sqrt(np.outer(result.weights, np.trapezoid(np.eye(81), grid)).ravel())
        left, sizes, right = np.linalg.svd((values - values.mean(0)).reshape(40, -1) * roots, False)
        overlaps = np.sum(result.eigenfunctions.reshape(3, -1) * roots * right[:3], axis=1)
        scores = left[:, :3] * sizes[:3] * np.sign(overlaps)
        found = result.scores.to_numpy()
        return [
            abs(result.eigenvalues * 40 / sizes[:3] ** 2 - 1).max(),
            (1 - abs(overlaps)).max(),
            abs(found - found.mean(axis=0) - scores).max() / sizes[0] * np.sqrt(40),
        ]

    fits = [hdfda.smooth(curves, h, h, grid=grid) for h in (0.08, 0.03, 0.01)]
    model = hdfda.fit(curves)
    pcas = [hdfda.fpca(fit, refine=model) for fit in [*fits, hdfda.smooth(curves, grid=grid)]]
    wide, middle, narrow, usual = np.array([errors(multivariate_fpca(pca, 3)) for pca in pcas])
    assert (narrow < middle).all()
    assert (middle < wide).all()
    assert (narrow < [0.02, 0.001, 0.05]).all()
    assert max(usual) < 0.02


def test_the_iterative_solver_agrees_with_the_dense_one():
    rng = np.random.default_rng(0)
    rows, rest = 1e-8 * rng.normal(size=(20, 300)), np.diag(1e-16 * rng.uniform(size=300))
    values, vectors = Moments(rows, rest).leading(5)
    exact, axes = np.linalg.eigh(rows.T @ rows + rest)
    assert_allclose(values, exact[:-6:-1], rtol=1e-9)
    assert_allclose(abs(vectors @ axes[:, :-6:-1]), np.eye(5), atol=1e-7)


def test_sparse_curves_do_not_weaken_the_leading_eigenvalue():
    simulation = hdfda.simulate(1500, 2, 3, rho=0.8, seed=0)
    result = multivariate_fpca(hdfda.smooth(simulation.curves), 1, weights="equal")
    actual = np.linalg.eigvalsh(np.cov(simulation.scores.reshape(1500, -1).T))[-1]
    assert result.eigenvalues[0] == pytest.approx(actual, rel=0.08)


def test_related_variables_improve_the_curves_and_intervals_cover(related, pca, joint):
    truth = related.trajectories(joint.grid)
    assert np.mean((joint.reconstruct() - truth) ** 2) < 0.8 * np.mean(
        (pca.reconstruct() - truth) ** 2
    )
    answer = joint.predict(everywhere(joint))
    assert_allclose(answer["fitted"], joint.reconstruct().ravel(), atol=1e-10)
    assert (
        0.92 < np.mean(answer["lower"].le(truth.ravel()) & answer["upper"].ge(truth.ravel())) < 0.97
    )
    noisy = joint.predict(everywhere(joint), interval="observation")
    values = pd.Series(truth.ravel() + np.random.default_rng(0).normal(0, 0.5, truth.size))
    assert 0.94 < values.between(noisy["lower"], noisy["upper"]).mean() < 0.96


def test_independent_curves_with_shared_errors_are_no_worse():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(100, 6, 4)) * np.sqrt(EIGENVALUES)
    curves = observe(scores, 6, rng, True, 0.25)
    curves = replace(curves, values=curves.values + np.tile(rng.normal(scale=0.45, size=600), 6))
    pca = hdfda.fpca(hdfda.smooth(curves))
    truth = hdfda.Simulation(curves, scores, np.eye(6), 0.0).trajectories(pca.grid)
    errors = [np.mean((x.reconstruct() - truth) ** 2) for x in (multivariate_fpca(pca), pca)]
    assert errors[0] < errors[1]


def test_a_curve_never_observed_is_predicted_from_the_others(pca, joint):
    new = hdfda.simulate(200, 10, 5, rho=0.8, seed=1)
    others = new.curves.select(variables=[j for j in range(10) if j != 4])
    truth = new.trajectories(joint.grid)[:, 4]
    fitted = joint.reconstruct(others)[:, 4]
    assert np.mean((fitted - truth) ** 2) < 0.6 * np.mean((joint.mean[4] - truth) ** 2)
    at = pd.DataFrame({"subject": range(200), "variable": 4, "time": 0.5})
    assert_allclose(joint.predict(at, others)["fitted"], fitted[:, 25])
    # With heavy tails, a curve that turns out erratic may get a wider interval than an unseen one.
    joint = multivariate_fpca(
        hdfda.fpca(pca.fit, refine=hdfda.fit(pca.fit.curves, family="gaussian"))
    )
    absent, seen = (joint.predict(at, curves) for curves in (others, new.curves))
    ratios = (seen["upper"] - seen["lower"]) / (absent["upper"] - absent["lower"])
    assert ratios.median() < 0.9
    assert ratios.quantile(0.99) < 1  # not all, as its own model and the joint one differ a little
    prior = np.sqrt(joint.componentwise[4].model.covariance()[25, 25])
    assert (absent["upper"] - absent["fitted"]).median() < 1.96 * prior


def test_a_subject_gets_the_same_scores_alone_in_a_batch_and_from_the_fit(related, joint):
    assert_allclose(joint.transform(related.curves), joint.scores, atol=1e-10)
    alone = joint.transform(related.curves.select(subjects=[7]))
    assert_allclose(alone.loc[7], joint.transform().loc[7], atol=1e-10)


def test_a_given_number_of_components_cuts_the_curves_and_widens_the_intervals(pca, joint):
    cut = multivariate_fpca(pca, 3)
    assert_allclose(cut.scores, joint.scores.to_numpy()[:, :3], atol=1e-8)
    expansion = cut.mean + np.tensordot(cut.scores, cut.eigenfunctions, 1)
    assert_allclose(cut.reconstruct(), expansion, atol=1e-10)
    short, full = (x.predict(everywhere(joint, 10)) for x in (cut, joint))
    assert_allclose(short["fitted"], expansion[:, :, ::10].ravel(), atol=1e-10)
    assert (short["upper"] - short["lower"] >= full["upper"] - full["lower"]).all()
    half = multivariate_fpca(pca, 0.5).explained
    assert half[:-1].sum() < 0.5 <= half.sum()


@BOTH
def test_units_time_origin_and_row_order_change_nothing(method):
    table = ragged_table(n=40)
    units = {"a": 1e4, "b": 1.0, "c": 1e-3}
    changed = table.assign(
        value=table["value"] * table["variable"].map(units), time=365 * table["time"] + 2450000
    )
    plain, other = (
        method(hdfda.smooth(hdfda.Curves.from_long(x))) for x in (table, changed.iloc[::-1])
    )
    assert_allclose(other.eigenvalues, 365 * plain.eigenvalues, rtol=1e-4)
    assert_allclose(other.scores / np.sqrt(365), plain.scores, atol=1e-4)
    assert_allclose(
        other.reconstruct() / np.c_[list(units.values())], plain.reconstruct(), atol=1e-4
    )


def test_the_number_of_workers_changes_nothing(pca, joint):
    with joblib.parallel_config(n_jobs=3):
        assert np.array_equal(multivariate_fpca(pca).scores, joint.scores)


def test_subjects_of_zero_weight_do_not_shape_the_components():
    curves = hdfda.simulate(60, 3, 6, rho=0.8, seed=3).curves
    weights = np.repeat(np.arange(60)[:, None] < 45, 3, axis=1) * 1.0
    table = curves.to_long()
    table.loc[table["subject"] >= 45, "value"] *= -3
    results = [
        multivariate_fpca(hdfda.smooth(x, 0.05, 0.08, weights=weights), 2, covariance="model")
        for x in (curves, hdfda.Curves.from_long(table))
    ]
    assert_allclose(results[0].eigenfunctions, results[1].eigenfunctions, atol=1e-8)


def test_a_wild_curve_moves_the_other_variables_only_so_far(related, joint):
    table = related.curves.select(subjects=[0]).to_long()
    wild = table.assign(value=table["value"] + 1e4 * (table["variable"] == 4))
    before, after = (joint.reconstruct(hdfda.Curves.from_long(x))[0] for x in (table, wild))
    assert abs(np.delete(after - before, 4, axis=0)).max() < 3


@BOTH
@COVARIANCES
def test_variables_with_no_component_are_marked_and_stop_nothing(awkward, method, covariance):
    result = method(awkward, covariance=covariance)
    summary = result.summary()
    assert summary.loc["constant", "status"] == "constant"
    assert not summary.loc[["constant", "once", "baseline"], "selected"].any()
    assert not result.eigenfunctions[:, ~summary["selected"]].any()
    assert np.isfinite(summary.drop(columns="status").to_numpy(float)).all()
    answer = result.predict(everywhere(result, 25))
    assert np.isfinite(answer[["fitted", "lower", "upper"]]).all(axis=None)
    assert_allclose(answer.loc[answer["variable"] == "constant", "fitted"], 0.1)
    assert "constant: 'constant'" in repr(result)
    assert "constant" in result.plot(1).get_supxlabel()


@BOTH
def test_one_variable_gives_its_own_components(method):
    pca = hdfda.fpca(hdfda.smooth(hdfda.simulate(80, 1, 10, seed=0).curves))
    result = method(pca, 1, weights="equal")
    assert result.scores.shape == (80, 1)
    assert abs(np.corrcoef(result.scores.to_numpy()[:, 0], pca[0].scores[:, 0])[0, 1]) > 0.99
    assert result.plot_scores().get_ylabel() == "subjects"


def test_tables_and_plots(joint):
    assert_allclose(joint.eigenfunction_table().loc[3, "pc2"], joint.eigenfunctions[1, 3])
    assert_allclose(joint.eigenvalue_table()["eigenvalue"], joint.eigenvalues)
    ax = pyplot.subplots()[1]
    assert joint.plot(2, ax=ax) is ax.figure
    assert ax.get_yticklabels()[0].get_text().split()[0] == str(joint.summary()["pc2"].idxmax())
    assert_allclose(joint.plot_scores().lines[0].get_xydata(), joint.scores.to_numpy()[:, :2])
    with pytest.raises(hdfda.LabelError, match="no component 0"):
        joint.plot(0)


@BOTH
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 100}, "100 subjects give at most 99"),
        ({"n_components": 0}, "whole number of at least 1"),
        ({"weights": "flat"}, "Unknown weights 'flat'"),
        ({"weights": [1, 2]}, "2 entries for 10 variables"),
        ({"weights": [-1.0] + [1] * 9}, "weight of variable 0 is -1.0"),
        ({"covariance": "raw"}, "Unknown covariance 'raw'"),
    ],
)
def test_bad_options_are_refused(pca, method, options, message):
    with pytest.raises(hdfda.HdfdaError, match=message):
        method(pca, **options)


def test_curves_in_place_of_a_fit_and_data_with_no_variation_are_refused(related):
    with pytest.raises(hdfda.HdfdaError, match=r"hdfda\.smooth"):
        multivariate_fpca(related.curves)
    flat = hdfda.Curves.from_array(np.ones((5, 2, 4)), np.arange(4))
    with pytest.raises(hdfda.DataError, match="No variable varies"):
        multivariate_fpca(hdfda.smooth(flat))


def test_the_first_component_of_pbcseq_is_the_severity_of_the_disease(pbcseq_pca):
    result = multivariate_fpca(pbcseq_pca)
    levels = pd.Series(result.eigenfunctions[0].mean(axis=1), result.variables)
    assert levels["bili"] * levels["protime"] > 0 > levels["bili"] * levels["albumin"]
    status = pd.read_csv(shared_file("pbcseq_subjects.csv"), index_col="subject")["status"]
    assert abs(result.transform()["pc1"].corr(status == 2)) > 0.5


def test_one_subjects_absurd_values_do_not_make_a_component():
    table = hdfda.simulate(150, 6, 8, seed=2, shared_times=True).curves.to_long()
    clean = hdfda.multivariate_fpca(hdfda.smooth(hdfda.Curves.from_long(table)))
    rows = table.query("subject == 3 and variable == 0").index
    table.loc[rows[:5], "value"] = 300.0
    spoilt = hdfda.multivariate_fpca(hdfda.smooth(hdfda.Curves.from_long(table)))
    assert_allclose(spoilt.eigenvalues[:2], clean.eigenvalues[:2], rtol=0.1)
    assert spoilt.variances[0] < 1.5 * clean.variances[0]
