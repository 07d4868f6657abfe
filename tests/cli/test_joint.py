import pandas as pd
from designs import ragged_table
from numpy.testing import assert_allclose

import hdfda
from hdfda.cli import main
from hdfda.components.joint.fit import multivariate_fpca


def analyze(folder, *options):
    ragged_table(variables=["a", "$b^$"]).to_csv(folder / "data.csv", index=False)
    return main(["analyze", str(folder / "data.csv"), "--out", str(folder / "out"), *options])


def test_both_analyses_write_what_the_library_gives(tmp_path, capsys):
    assert not analyze(tmp_path, "--joint", "--sparse-selection", "1", "--joint-components", "2")
    assert "JointFPCA: 1 of 2 variables" in capsys.readouterr().out
    joint, out = (
        multivariate_fpca(hdfda.smooth(hdfda.read(tmp_path / "data.csv")), 2),
        tmp_path / "out",
    )
    assert_allclose(pd.read_csv(out / "joint_scores.csv", index_col="subject"), joint.scores)
    fitted = pd.read_csv(out / "joint_fitted.csv", index_col=["subject", "variable"])
    assert_allclose(fitted.loc[3], joint.reconstruct()[3])
    assert_allclose(
        hdfda.load(out / "joint.hdfda").transform(joint.componentwise.fit.curves), joint.scores
    )
    assert pd.read_csv(out / "sparse_variables.csv")["selected"].sum() == 1
    for name in ("joint_eigenfunctions", "subjects_joint_scores", "sparse_eigenfunctions"):
        assert (out / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_an_unknown_rule_is_one_line_and_writes_nothing(tmp_path, capsys):
    assert analyze(tmp_path, "--sparse-selection", "lasso")
    assert "Unknown selection 'lasso'" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
