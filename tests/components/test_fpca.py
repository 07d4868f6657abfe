import naive
import numpy as np
import pandas as pd
import pytest
from designs import ragged_curves, ragged_table, shared_file, with_awkward_variables
from numpy.testing import assert_allclose

import hdfda
from hdfda.components import noise

both_methods = pytest.mark.parametrize("refine", [False, True])


def analyse(table, **options):
    return hdfda.fpca(hdfda.smooth(hdfda.Curves.from_long(table)), **options)


def test_textbook_eigenpairs_solve_the_integral_equation():
    grid = np.linspace(0, 1, 21) ** 1.5
    fit = hdfda.smooth(ragged_curves(), 0.2, 0.2, grid=grid)
    own = hdfda.fpca(fit, 3, refine=False)["a"]
    applied = np.trapezoid(fit.covariance["a", "a"] * own.eigenfunctions[:, None], grid)
    assert_allclose(applied, own.eigenvalues[:, None] * own.eigenfunctions, atol=1e-12)


@both_methods
def test_eigenfunctions_are_orthonormal_and_agree_between_grids(refine):
    curves = hdfda.simulate(150, 1, 10, seed=0).curves
    values = []
    for grid in (51, 101, np.linspace(*np.sqrt(curves.domain), 70) ** 2):
        own = hdfda.fpca(hdfda.smooth(curves, 0.04, 0.05, grid=grid), 3, refine=refine)[0]
        products = own.eigenfunctions * own.eigenfunctions[:, None]
        assert_allclose(np.trapezoid(products, own.grid), np.eye(3), atol=1e-10)
        values.append(own.eigenvalues)
    assert_allclose(values[1:], [values[0]] * 2, rtol=0.03)


@pytest.mark.parametrize("kernel", naive.KERNELS)
def test_the_textbook_noise_variance_equals_the_naive_twin(kernel, monkeypatch):
    curves = hdfda.simulate(60, 1, 8, seed=1).curves
    rows = naive.observations(curves.to_long(), 0, kernel, 0.1, "observation")
    expected = naive.noise_variance(rows, 0.25, kernel)
    fit = hdfda.smooth(curves, 0.1, 0.25, kernel)
    assert_allclose(hdfda.fpca(fit, refine=False)[0].noise_variance, expected, rtol=1e-9)
    monkeypatch.setattr(noise, "_MOST_EXACT_PAIRS", 0)
    assert_allclose(hdfda.fpca(fit, refine=False)[0].noise_variance, expected, rtol=0.01)


def test_a_negative_noise_estimate_is_replaced_openly():
    rng = np.random.default_rng(0)
    table = hdfda.Curves.from_array(
        rng.normal(size=(60, 1)) + rng.normal(0, 0.05, (60, 6)), rng.uniform(size=(60, 6))
    ).to_long()
    # Many single observations at the mean pull the variance below the products' level.
    singles = pd.DataFrame({"subject": range(60, 360), "time": np.linspace(0, 1, 300)})
    own = analyse(pd.concat([table, singles.assign(variable=0, value=0.0)]), refine=False)[0]
    assert own.noise_method.startswith("likelihood, as the diagonal gave -")
    assert 0 < own.noise_variance < 0.05


def test_textbook_scores_and_intervals_are_equation_17_with_all_eigenpairs():
    curves = ragged_curves()
    pca = hdfda.fpca(hdfda.smooth(curves, 0.2, 0.15), n_components=2, refine=False)
    model = pca["b"].model
    parts = model.grid, model.mean, model.eigenvalues, model.eigenfunctions, model.noise_variance
    assert len(model.eigenvalues) > 2
    public = hdfda.score_curves(curves.select(variables="b"), *parts)
    phi = naive.on_times([0.37], model.grid, model.eigenfunctions)[:, 0]
    for label, rows in curves.to_long().query("variable == 'b'").groupby("subject"):
        i = curves.subjects.get_loc(label)
        scores, covariance = naive.pace(rows["time"], rows["value"].to_numpy(), *parts)
        assert_allclose(public[i], scores, atol=1e-10)
        assert_allclose(pca["b"].scores[i], scores[:2], atol=1e-10)
        at = pd.DataFrame({"subject": [label], "variable": "b", "time": 0.37})
        row = pca.predict(at, interval="observation").iloc[0]
        variance = phi @ covariance @ phi + (phi[2:] @ scores[2:]) ** 2 + model.noise_variance
        assert_allclose(row["upper"] - row["fitted"], 1.959963985 * np.sqrt(variance))
    assert not pca["b"].scores[~pca["b"].observed].any()


def test_trapezoid_scores_are_equation_16():
    table = hdfda.simulate(20, 1, 15, seed=0).curves.to_long()
    table = pd.concat([table, table.iloc[::7].assign(value=0.0)])  # repeats are averaged
    own = analyse(table, n_components=3, scores="trapezoid")[0]
    for i, rows in table.groupby(["subject", "time"], as_index=False).mean().groupby("subject"):
        residuals = rows["value"].to_numpy() - np.interp(rows["time"], own.grid, own.mean)
        integrands = residuals * naive.on_times(rows["time"], own.grid, own.eigenfunctions)
        assert_allclose(own.scores[i], np.trapezoid(integrands, rows["time"].to_numpy()))


def test_trapezoid_scores_of_sparse_curves_are_refused(pbcseq_pca):
    with pytest.raises(hdfda.DataError, match=r"'albumin' is too sparse.*scores='pace'"):
        hdfda.fpca(pbcseq_pca.fit, scores="trapezoid")


def test_the_truth_is_recovered_and_refining_helps():
    truth = hdfda.simulate(200, 4, 10, seed=0)
    fit = hdfda.smooth(truth.curves)
    textbook, refined = (hdfda.fpca(fit, refine=refine) for refine in (False, True))
    errors = [
        np.mean((pca.reconstruct() - truth.trajectories(fit.grid)) ** 2)
        for pca in (textbook, refined)
    ]
    assert errors[1] < errors[0] < 0.14  # knowing the model gives 0.096
    assert_allclose(refined.summary()["noise_variance"], 0.25, rtol=0.15)
    found = np.mean([own.eigenvalues[:4] for own in refined], 0)
    assert_allclose(found[:3], truth.eigenvalues[:3], rtol=0.2)
    # The last two are a sine and its cosine, which the model draws together: see docs/model.md.
    assert_allclose(found[2:].sum(), truth.eigenvalues[2:].sum(), rtol=0.1)
    assert found[3] < 0.9 * found[2]
    assert refined.summary()["components"].between(4, 6).all()


@both_methods
@pytest.mark.parametrize("name", ["ragged", "pbcseq", "tcell"])
def test_order_units_and_origins_leave_the_fitted_curves_the_same(name, refine):
    curves = ragged_curves(n=50) if name == "ragged" else getattr(hdfda.datasets, name)()
    table = curves.select(variables=curves.variables[:3]).to_long()
    base = analyse(table, refine=refine)
    spread = base.reconstruct().std(axis=(0, 2))[:, None]

    def check(other, factor=1.0, offset=0.0):
        assert_allclose(
            ((other.reconstruct() - offset) / factor - base.reconstruct()) / spread, 0, atol=1e-5
        )

    check(analyse(table.sample(frac=1, random_state=0), refine=refine))
    shifted = analyse(table.assign(time=table["time"] + 2_450_000), refine=refine)
    check(shifted)
    assert_allclose(shifted.scores / base.scores.std(), base.scores / base.scores.std(), atol=1e-4)
    in_days = analyse(table.assign(time=table["time"] * 365), refine=refine)
    check(in_days)
    eigenvalues = [pca.eigenvalue_table()["eigenvalue"] for pca in (in_days, base)]
    assert_allclose(eigenvalues[0], 365 * eigenvalues[1], rtol=1e-5)
    check(analyse(table.assign(value=table["value"] * 1e-9), refine=refine), 1e-9)
    # Zero means something to the model of a positive variable, so only others are free of a shift.
    table["value"] -= table.groupby("variable")["value"].transform("mean")
    base, offset = (
        analyse(table, refine=refine),
        500 * table.groupby("variable")["value"].std().min(),
    )
    check(analyse(table.assign(value=offset + 1000 * table["value"]), refine=refine), 1000, offset)


@both_methods
def test_a_change_of_sign_only_mirrors_the_fitted_curves(refine):
    table = ragged_table(n=50)
    base, mirrored = (
        analyse(table.assign(value=sign * table["value"]), refine=refine) for sign in (1, -1)
    )
    assert_allclose(-mirrored.reconstruct(), base.reconstruct(), atol=1e-5)


@both_methods
def test_a_subject_scores_the_same_alone_in_a_batch_and_in_the_fit(pbcseq, refine):
    pca = hdfda.fpca(hdfda.smooth(pbcseq), refine=refine)
    assert_allclose(pca.transform(pbcseq), pca.scores, rtol=1e-9, atol=1e-9)
    table = pbcseq.to_long()
    for label in (1, 10, 41):  # 10 has a single visit, and 41 no cholesterol
        alone = hdfda.Curves.from_long(table[table["subject"] == label])
        assert_allclose(
            pca.transform(alone).loc[label], pca.scores.loc[label], rtol=1e-7, atol=1e-7
        )


def test_predict_agrees_with_reconstruct_and_keeps_the_rows(pbcseq_pca):
    pca = pbcseq_pca
    at = pd.DataFrame(
        {"subject": [2, 1, 1], "variable": ["bili", "ast", "ast"], "time": pca.grid[[3, 0, 40]]},
        index=["x", "y", "z"],
    )
    answer = pca.predict(at)
    assert answer.index.equals(at.index)
    assert_allclose(answer["fitted"], pca.reconstruct()[[1, 0, 0], [3, 2, 2], [3, 0, 40]])
    assert answer["after_last_visit"].tolist() == [False, False, True]
    assert (pca.predict(at, level=0.5)["upper"] < answer["upper"]).all()
    assert (pca.predict(at, interval="observation")["lower"] < answer["lower"]).all()


def test_times_outside_the_domain_are_named_clipped_or_dropped(pbcseq_pca):
    pca = pbcseq_pca
    at = pd.DataFrame({"subject": 1, "variable": "bili", "time": [5152, 6000.5]})
    with pytest.raises(hdfda.DataError, match=r"outside the fitted domain.*6000\.5"):
        pca.predict(at)
    assert pca.predict(at, outside="clip")["fitted"].nunique() == 1
    assert len(pca.predict(at, outside="drop")) == 1

    def scores(times, **options):
        new = hdfda.Curves.from_lists({"bili": [[3.0] * len(times)]}, [times])
        return pca.transform(new, **options)

    with pytest.raises(hdfda.DataError, match=r"'bili', subject 0, time 6000\.5"):
        scores([0, 6000.5])
    assert_allclose(scores([0, 6000.5], outside="clip"), scores([0, 5152]))
    assert_allclose(scores([0, 6000.5], outside="drop"), scores([0]))


def test_unknown_labels_are_errors(pbcseq_pca):
    with pytest.raises(hdfda.LabelError, match="no subject 999"):
        pbcseq_pca.predict(pd.DataFrame({"subject": [999], "variable": "bili", "time": 0}))
    with pytest.raises(hdfda.LabelError, match="no fitted variable 'a'"):
        pbcseq_pca.transform(ragged_curves())


def test_a_narrower_domain_serves_fitting_and_scoring_alike():
    curves = ragged_curves(n=60)
    pca = hdfda.fpca(hdfda.smooth(curves, domain=(0.1, 0.9)), refine=False)
    inside = hdfda.Curves.from_long(curves.to_long().query("0.1 <= time <= 0.9"))
    assert_allclose(pca.transform(curves), pca.scores, atol=1e-10)
    assert_allclose(pca.transform(inside), pca.scores.loc[inside.subjects], atol=1e-10)


def test_a_narrower_domain_only_cuts_the_models_output():
    curves = ragged_curves(n=60)
    narrow, whole = (hdfda.fpca(hdfda.smooth(curves, domain=own)) for own in [(0.1, 0.9), None])
    assert_allclose(narrow.transform(curves), narrow.scores, atol=1e-10)
    at = curves.to_long().query("0.1 <= time <= 0.9")
    pd.testing.assert_frame_equal(narrow.predict(at), whole.predict(at))


@both_methods
def test_the_number_of_components(refine):
    rng = np.random.default_rng(0)
    times = np.linspace(0, 1, 12)
    values = rng.normal(size=(80, 1)) + 0.05 * rng.normal(size=(80, 1)) * (times - 0.5)
    fit = hdfda.smooth(hdfda.Curves.from_array(values + rng.normal(0, 1e-3, values.shape), times))
    assert hdfda.fpca(fit, 1, refine=refine)[0].scores.shape == (80, 1)
    assert hdfda.fpca(fit, {0: 2}, refine=refine)[0].eigenfunctions.shape == (2, len(fit.grid))
    assert hdfda.fpca(fit, 0.9, refine=refine)[0].n_components == 1
    with pytest.warns(hdfda.HdfdaWarning, match="fewer positive eigenvalues"):
        hdfda.fpca(fit, 60, refine=refine)
    for bad in (0, -1, 2.5, "all", True):
        with pytest.raises(hdfda.HdfdaError, match="n_components must be"):
            hdfda.fpca(fit, bad)


@both_methods
def test_variables_with_no_components_are_listed_and_the_rest_go_on(refine):
    curves = hdfda.Curves.from_long(with_awkward_variables(ragged_table(n=40)))
    pca = hdfda.fpca(hdfda.smooth(curves.select(subjects=curves.subjects[::2])), refine=refine)
    summary = pca.summary()
    assert set(summary.index[summary["components"] == 0]) == {"baseline", "constant", "odd", "once"}
    assert "never observed: 'odd'" in repr(pca)
    assert pca.fit.mean_table()["odd"].isna().all()
    assert np.isfinite(pca.reconstruct()).all()
    at = pd.DataFrame({"subject": 0, "variable": ["constant", "once"], "time": 0.5})
    answer = pca.predict(at)
    assert answer.loc[0, ["fitted", "lower", "upper"]].tolist() == [0.1] * 3
    assert answer.loc[1, "upper"] - answer.loc[1, "lower"] > 1
    with pytest.raises(hdfda.DataError, match="'odd': it was never observed"):
        pca.predict(at.assign(variable="odd"))
    for figure in (pca.plot(), pca.plot_fitted()):
        assert "constant" in [text.get_text() for ax in figure.axes for text in ax.texts]


def test_a_subject_of_zero_weight_is_scored_but_does_not_shape_the_model():
    table = ragged_table(n=40)
    weights = np.ones((table["subject"].nunique(), 3))
    weights[0] = 0
    spoiled = table.assign(
        value=table["value"] + 3 * (table["subject"] == 0)
    )  # not so far as to be doubted
    plain, other = (
        hdfda.fpca(hdfda.smooth(hdfda.Curves.from_long(data), weights=weights), 1)["a"]
        for data in (table, spoiled)
    )
    assert_allclose(other.eigenvalues, plain.eigenvalues)
    assert other.scores[0, 0] > plain.scores[0, 0] + 1


def test_score_covariances_average_over_the_subjects_with_both_curves():
    pca = hdfda.fpca(hdfda.smooth(ragged_curves(n=60)), 1)
    both = pca["a"].observed & pca["c"].observed
    assert not both.all()
    expected = np.mean(pca["a"].scores[both] * pca["c"].scores[both])
    assert_allclose(pca.score_covariance().loc["a_pc1", "c_pc1"], expected)


@pytest.mark.parametrize("name", ["pbcseq", "tcell", "covid_wuhan", "eeg", "icu2012"])
@pytest.mark.slow
def test_real_data_give_finite_curves_that_follow_the_observations(name):
    curves = hdfda.read(shared_file(f"{name}.csv.gz"))
    curves = curves.select(subjects=curves.subjects[:400])
    pca = hdfda.fpca(hdfda.smooth(curves))
    assert np.isfinite(pca.fit.covariance.norms()).all()
    assert np.isfinite(pca.reconstruct()).all()
    rows = pca.predict(curves.to_long())
    assert np.isfinite(rows[["lower", "upper"]].to_numpy()).all()
    misfit = ((rows["value"] - rows["fitted"]) ** 2).groupby(rows["variable"]).mean()
    unexplained = (misfit / rows.groupby("variable")["value"].var(ddof=0)).dropna()
    assert unexplained.max() < 1.05
    assert unexplained.median() < 0.5
