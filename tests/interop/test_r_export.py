import re
import sys
from pathlib import Path

import designs
import numpy as np
import pandas as pd
import pytest
import rdata
from r_support import AWKWARD_LABELS, need_r, rscript

import hdfda
from hdfda.interop.r_export import to_rds
from hdfda.interop.r_writing import serialize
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

    pca = hdfda.fpca(hdfda.smooth(hdfda.read(tmp_path / "chicks.rds")), n_components=2)
    asked = pd.DataFrame({"subject": "chick 1", "variable": "weight", "time": [3, 7.5]})
    np.testing.assert_allclose(score.values, pca.scores.loc["chick 7"].iloc[0], rtol=1e-6)
    np.testing.assert_allclose(phi.array(), pca["weight"].eigenfunctions.T, atol=1e-6)
    np.testing.assert_allclose(fitted.values, pca.predict(asked)["fitted"], rtol=1e-6)


def test_the_writer_agrees_with_rdatas(tmp_path):
    value = {
        "matrix": np.arange(6.0).reshape(2, 3),
        "cube": np.arange(24, dtype=np.int32).reshape(2, 3, 4),
        "missing": np.ma.masked_array([1, 2], [True, False], np.int32),
        "texts": np.array(AWKWARD_LABELS),
        "µ": [None, True, -3, np.inf, "", np.empty(0), {"inner": np.array([False, True])}],
    }
    (tmp_path / "ours.rds").write_bytes(serialize(value))
    rdata.write_rds(tmp_path / "theirs.rds", value)
    ours, theirs = (rdata.read_rds(tmp_path / name) for name in ("ours.rds", "theirs.rds"))
    np.testing.assert_equal(ours, theirs)
    assert repr(ours) == repr(theirs)  # the types too
