import pytest

import hdfda


@pytest.fixture(scope="session")
def pbcseq():
    return hdfda.datasets.pbcseq()


@pytest.fixture(scope="session")
def pbcseq_pca(pbcseq):
    return hdfda.fpca(hdfda.smooth(pbcseq))
