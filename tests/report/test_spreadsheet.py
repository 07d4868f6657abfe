import numpy as np
import pandas as pd
import pytest

from hdfda.report import spreadsheet


@pytest.mark.parametrize("extra", [{}, {"note": "a, b", "count": 3}])
def test_a_table_that_is_written_in_parts_reads_back_whole(tmp_path, monkeypatch, extra):
    monkeypatch.setattr(spreadsheet, "_CELLS_AT_ONCE", 1)
    values = np.random.default_rng(0).normal(size=(2500, 5))
    values[1234, 2] = np.nan
    index = pd.Index([f"s{i}" for i in range(2500)], name="subject")
    table = pd.DataFrame(values, index, list("abcde")).assign(**extra)
    spreadsheet.write_csv(table, tmp_path / "table.csv")
    assert "nan" not in (tmp_path / "table.csv").read_text()
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "table.csv", index_col=0), table)
