import matplotlib
import pytest
from matplotlib import pyplot

import hdfda

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="session")
def pbcseq():
    return hdfda.datasets.pbcseq()


@pytest.fixture(scope="session")
def pbcseq_pca(pbcseq):
    return hdfda.fpca(hdfda.smooth(pbcseq))
