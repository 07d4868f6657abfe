import pytest

import hdfda


@pytest.fixture
def read_text(tmp_path):
    def read(text, **options):
        (tmp_path / "data.csv").write_text(text, encoding="utf-8")
        return hdfda.read(tmp_path / "data.csv", **options)

    return read
