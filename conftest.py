"""What the tests and the examples in docstrings both need."""

from importlib.util import find_spec

import matplotlib
import pytest
from matplotlib import pyplot

matplotlib.use("Agg")


@pytest.hookimpl(tryfirst=True)  # before -m selects by the marks
def pytest_collection_modifyitems(items):
    """Put the examples in the slow tier, since most fit a model of their own."""
    for item in items:
        if isinstance(item, pytest.DoctestItem):
            item.add_marker(pytest.mark.slow)
            item.add_marker(pytest.mark.filterwarnings("ignore::hdfda.HdfdaWarning"))
            if "skfda" in item.dtest.docstring and not find_spec("skfda"):
                item.add_marker(pytest.mark.skip(reason="needs scikit-fda"))


@pytest.fixture(autouse=True)
def _tidy(request):
    """Run an example in an empty folder, and close the figures of any test."""
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
    yield
    pyplot.close("all")
