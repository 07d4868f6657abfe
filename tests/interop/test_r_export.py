import re
import sys
from pathlib import Path

import designs
import numpy as np
import pandas as pd
import pytest
from r_support import AWKWARD_LABELS, need_r, rscript
from rdata.conversion import convert_python_to_r_data
from rdata.unparser import unparse_data

import hdfda
from hdfda.interop.r_export import to_rds
from hdfda.interop.r_format import serialize
from hdfda.io.rvalues import unserialize
from r_compat import session

MANUAL = Path(__file__).parents[2] / "docs" / "r.md"
LARGE_IDS = [2**53 + 1 + i for i in range(7)]


@pytest.fixture(scope="module")
def pca():
    curves = hdfda.Curves.from_long(designs.with_awkward_variables(designs.ragged_table()))
    return hdfda.fpca(hdfda.smooth(curves), 2)  # fdapace's fitted curves are cut to the components


def labelled_curves(subjects):
    values = np.random.default_rng(0).normal(size=(7, 7, 4))
    values[0, 1], values[2, :, 1] = np.nan, np.nan
    return hdfda.Curves.from_array(values, [0, 0.1, 1 / 3, 1], subjects, AWKWARD_LABELS)


def manual_block(start):
    blocks = re.findall(r"```r\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)
    (block,) = (block for block in blocks if block.startswith(start))
    return block


@pytest.mark.parametrize("subjects", [AWKWARD_LABELS, LARGE_IDS, range(-3, 4)])
@pytest.mark.parametrize("through_r", [False, True])
def test_curves_come_back_unchanged(tmp_path, subjects, through_r):
    curves, path = labelled_curves(subjects), tmp_path / "curves.rds"
    to_rds(curves, path)
    if through_r:
        need_r()
        session.call("function(path) saveRDS(lapply(readRDS(path), as.list), path)", str(path))
    pd.testing.assert_frame_equal(hdfda.read(path).to_long(), curves.to_long(), check_exact=True)


def test_values_are_written_as_rdata_writes_them():
    texts = np.array(["a", None, "\u03b2", ""], dtype=object)
    counts = np.ma.array([1, 2, -3], mask=[False, True, False])
    plain = [None, True, 3, 0.5, "x", texts, counts, counts > 0, np.array([np.nan, -np.inf]), []]
    # With one attribute each, since rdata refers back to a name that it has already written.
    for value in (plain, np.arange(6.0).reshape(2, 3), {"a": 1.0, "\u03b2": plain}):
        assert serialize(value) == unparse_data(convert_python_to_r_data(value))
    with pytest.raises(OverflowError):
        serialize(2**31)


def test_a_file_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(hdfda.HdfdaError, match=r"absent.*No such file"):
        to_rds(labelled_curves(range(7)), tmp_path / "absent" / "curves.rds")


def test_fields_hold_the_model(pca, tmp_path):
    to_rds(pca, tmp_path / "fits.rds")
    fits = unserialize((tmp_path / "fits.rds").read_bytes())
    assert fits.names == pca.variables.tolist()
    for own, fitted in zip(pca, pca.reconstruct().swapaxes(0, 1), strict=True):
        fit = fits[own.variable]
        assert fit["status"].values[0] == own.status
        assert fit["sigma2"].values[0] == own.noise_variance
        np.testing.assert_array_equal(fit["lambda"].array(), own.eigenvalues)
        scores, phi = fit["xiEst"].array(), fit["phi"].array()
        np.testing.assert_allclose(fit["mu"].array() + scores @ phi.T, fitted, atol=1e-12)
    assert hdfda.read(tmp_path / "fits.rds").to_long().equals(pca.fit.curves.to_long())


def test_r_reads_the_export(pca, tmp_path):
    need_r()
    to_rds(pca, tmp_path / "fits.rds")
    code = """function(path) {
      fits <- readRDS(path)
      b <- fits$b
      stopifnot(inherits(b, "FPCA"), isSymmetric(b$fittedCov), ncol(fits$constant$phi) == 0)
      list(b$mu + b$phi %*% b$xiEst["11", ], b$inputData$Ly[[which(b$inputData$Lid == 11L)]])
    }"""
    fitted, values = session.call(code, str(tmp_path / "fits.rds")).values
    i, j = pca.subjects.get_loc(11), pca.variables.get_loc("b")
    np.testing.assert_allclose(fitted.values, pca.reconstruct()[i, j], atol=1e-12)
    np.testing.assert_array_equal(values.values, pca.fit.curves.select([11], "b").values)


def test_fdapace_predicts_our_scores_from_the_export(tmp_path):
    need_r("fdapace")
    pca = hdfda.fpca(hdfda.smooth(hdfda.datasets.tcell().select(variables="RB1")), refine=False)
    to_rds(pca, tmp_path / "fit.rds", "RB1")
    code = """function(path) {
      loadNamespace("fdapace")
      fit <- readRDS(path)
      list(predict(fit, fit$inputData$Ly, fit$inputData$Lt)$scores, fitted(fit))
    }"""
    scores, fitted = session.call(code, str(tmp_path / "fit.rds")).values
    np.testing.assert_allclose(scores.array(), pca["RB1"].scores, rtol=0, atol=1e-6)
    np.testing.assert_allclose(fitted.array(), pca.reconstruct()[:, 0], rtol=1e-12)


def test_refusals(pca, tmp_path):
    with pytest.raises(hdfda.HdfdaError, match="must be a FPCA"):
        to_rds(pca.fit, tmp_path / "x.rds")
    with pytest.raises(hdfda.LabelError, match="no variable 'z'"):
        to_rds(pca, tmp_path / "x.rds", "z")
    with pytest.raises(hdfda.DataError, match="as text they are equal"):
        to_rds(hdfda.Curves.from_array(np.eye(2), [0, 1], [1, "1"]), tmp_path / "x.rds")
    assert not list(tmp_path.iterdir())


def test_the_manuals_fdapace_example(pbcseq, tmp_path):
    need_r("fdapace")
    pca = hdfda.fpca(hdfda.smooth(pbcseq.select(variables="bili").log()))
    to_rds(pca, tmp_path / "fits.rds")
    shown = rscript(manual_block("library(fdapace)") + "cat(dim(curves))", tmp_path)
    assert shown.split() == ["312", str(len(pca.grid))]


def test_the_manuals_reticulate_example(tmp_path):
    need_r("reticulate")
    ending = 'saveRDS(list(scores["chick 7", 1], phi, answer$fitted), "out.rds")'
    ending += "\nstopifnot(identical(answer$subject, asked$subject))"
    code = manual_block("library(reticulate)") + ending + '\nsaveRDS(chicks, "chicks.rds")'
    rscript(code, tmp_path, RETICULATE_PYTHON=sys.executable)
    score, phi, fitted = unserialize((tmp_path / "out.rds").read_bytes()).values

    pca = hdfda.fpca(hdfda.fit(hdfda.read(tmp_path / "chicks.rds")), n_components=2)
    asked = pd.DataFrame({"subject": "chick 1", "variable": "weight", "time": [3, 7.5]})
    np.testing.assert_allclose(score.values, pca.scores.loc["chick 7"].iloc[0], rtol=1e-6)
    np.testing.assert_allclose(phi.array(), pca["weight"].eigenfunctions.T, atol=1e-6)
    np.testing.assert_allclose(fitted.values, pca.predict(asked)["fitted"], rtol=1e-6)


def test_one_result_always_gives_the_same_bytes(pca, tmp_path):
    to_rds(pca, tmp_path / "a.rds")
    to_rds(pca, tmp_path / "b.rds")
    assert (tmp_path / "a.rds").read_bytes() == (tmp_path / "b.rds").read_bytes()


@pytest.mark.parametrize("case", ["absent curves", "narrow domain", "trapezoid", "latent"])
def test_fdapaces_other_methods(pbcseq, tmp_path, case):
    need_r("fdapace")
    curves = pbcseq.select(pbcseq.subjects[:30], "chol" if case == "absent curves" else "bili")
    if case == "trapezoid":
        curves = hdfda.datasets.tcell().select(variables="RB1")
    fit = hdfda.smooth(curves, grid=21, domain=(100, 2000) if case == "narrow domain" else None)
    options = {"scale": "latent"} if case == "latent" else {"refine": False}
    pca = hdfda.fpca(fit, scores="trapezoid" if case == "trapezoid" else "pace", **options)
    to_rds(pca, tmp_path / "fit.rds", pca.variables[0], keep_absent=False)
    code = """function(path) {
      loadNamespace("fdapace")
      fit <- readRDS(path)
      methods <- lapply(c("FPC", "FPC1", "DPC"), function(own) list(method = own))
      stopifnot(sapply(methods, function(own) is.finite(sum(fdapace::FPCAder(fit, own)$phiDer))))
      band <- fitted(fit, ciOptns = list(alpha = 0.05, cvgMethod = "interval"))
      aic <- fdapace::SelectK(fit, "AIC")
      list(aic$K, aic$criterion, band$cvgUpper - band$fitted, rownames(fit$xiEst))
    }"""
    count, aic, reach, subjects = session.call(code, str(tmp_path / "fit.rds")).values

    own, sample, K = pca.components[0], pca.scored()[0].sample(), int(count.values[0])
    observed = np.flatnonzero(sample.counts)
    assert list(subjects.values) == list(pca.subjects[observed].astype(str))
    deviance = 0
    for i, own_reach in zip(observed, reach.array(), strict=True):
        times, values = sample.times[sample.subject == i], sample.values[sample.subject == i]
        phi = np.array([np.interp(times, own.grid, row) for row in own.model.eigenfunctions]).T
        residuals, prior = values - np.interp(times, own.grid, own.mean), own.model.eigenvalues
        noise = own.noise_variance * np.eye(len(times))
        cut = phi[:, :K] * prior[:K] @ phi[:, :K].T + noise
        deviance += np.linalg.slogdet(cut)[1] + residuals @ np.linalg.solve(cut, residuals)
        gain = np.linalg.solve(phi * prior @ phi.T + noise, phi * prior).T[: own.n_components]
        error = np.diag(own.eigenvalues) - gain @ (phi * prior)[:, : own.n_components]
        variance = np.diag(own.eigenfunctions.T @ error @ own.eigenfunctions)
        if case == "trapezoid":
            variance = variance + ((own.scores[i] - gain @ residuals) @ own.eigenfunctions) ** 2
        np.testing.assert_allclose(own_reach, 1.959964 * np.sqrt(variance), rtol=1e-5)
    np.testing.assert_allclose(aic.values, deviance + 2 * K)


def test_the_manuals_way_to_predict_at_new_times(pbcseq, tmp_path):
    need_r("fdapace")
    curves = pbcseq.select(pbcseq.subjects[:60], "bili").log()
    pca = hdfda.fpca(hdfda.smooth(curves), refine=False)
    to_rds(pca, tmp_path / "fits.rds")
    ending = 'saveRDS(list(Ly = Ly, Lt = Lt), "new.rds"); cat(format(new$scores, digits = 15))'
    theirs = np.array(rscript(manual_block("library(fdapace)") + ending, tmp_path).split(), float)
    new = hdfda.read(tmp_path / "new.rds").to_long()
    assert not np.isin(new["time"], curves.times).any()
    new = hdfda.Curves.from_long(new.assign(variable="bili", value=np.exp(new["value"]))).log()
    np.testing.assert_allclose(theirs, pca.transform(new).to_numpy().ravel("F"), rtol=1e-5)
