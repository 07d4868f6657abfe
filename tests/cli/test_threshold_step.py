import pandas as pd
from designs import ragged_table

import hdfda
from hdfda.cli import main


def test_the_step_writes_what_the_library_gives(tmp_path, capsys):
    table = ragged_table(n=40, variables=["a", "b", r"$\c$"])
    table.to_csv(tmp_path / "data.csv", index=False)
    options = ["--grid", "11", "--threshold-fdr", "0.2", "--factors", "1"]
    assert main(["analyze", str(tmp_path / "data.csv"), "--out", str(tmp_path), *options]) == 0
    fit = hdfda.smooth(hdfda.Curves.from_long(table), grid=11)
    sparse = hdfda.threshold(fit, level="fdr", q=0.2, n_factors=1)
    assert repr(sparse) in capsys.readouterr().out
    written = pd.read_csv(tmp_path / "threshold_pairs.csv")
    pd.testing.assert_frame_equal(written, sparse.table(), check_dtype=False)
    for name in ["threshold.png", "threshold_path.csv", "threshold_loadings.csv"]:
        assert (tmp_path / name).stat().st_size
