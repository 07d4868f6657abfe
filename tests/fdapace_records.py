"""Answers recorded from fdapace, so that agreement is checked where it is not installed.

With R, rpy2 and fdapace, record them again by: python tests/fdapace_records.py
Each file keeps its curves too, so it does not depend on a generator of random numbers.
"""

import lzma
from pathlib import Path
from unittest import mock

import designs
import numpy as np
import pandas as pd

import hdfda
import r_compat
from hdfda.interop.r_export import curve_lists
from hdfda.interop.r_format import serialize
from hdfda.io.rfiles import table_of
from hdfda.io.rvalues import unserialize
from r_compat import session

FOLDER = Path(__file__).parent / "r_compat" / "recorded"
OPTIONS = {
    "pbcseq": {},
    "tcell": {},
    "sparse": {"kernel": "quartic", "mean_bandwidth": 0.2, "covariance_bandwidth": 0.4},
    "dense": {"kernel": "epanechnikov"},
    "awkward": {},
}

_DEFAULT_FIT = """function(x) {
  fit <- fdapace::FPCA(x$Ly, x$Lt)
  c(fit[c("workGrid", "mu", "smoothedCov", "sigma2", "lambda")], list(fitted = fitted(fit)))
}"""


def load(name):
    return unserialize((FOLDER / f"{name}.rds").read_bytes())


def curves_of(name):
    return hdfda.Curves.from_long(table_of(load(name)["curves"], name))


def replay(name, check_settings=True):
    """A context in which the recorded answers stand in for R."""
    record = load(name)
    exchanges = iter(record["exchanges"].values)

    def call(code, request):
        if request == "fdapace":
            return record["version"]
        exchange = next(exchanges)
        for sent, kept in zip(request["optns"], exchange["optns"].values, strict=True):
            then = {key: value.values[0] for key, value in kept.items()}
            assert sent == then or not check_settings, "The settings changed: record again."
        return exchange["answer"]

    return mock.patch.object(session, "call", call)


def _designs():
    pbcseq, tcell = hdfda.datasets.pbcseq(), hdfda.datasets.tcell()
    ragged = designs.ragged_table(variables=["a"]).drop_duplicates(["subject", "time"])
    rng = np.random.default_rng(0)
    # Subjects that come back vary more than those seen once, which makes the diagonal's estimate
    # of the noise negative. The units are large, where fdapace's floor of 1e-6 does most harm.
    values = 1e4 * (rng.normal(size=(24, 1)) + rng.normal(scale=0.1, size=(24, 4)))
    values[12:] = [0.0, np.nan, np.nan, np.nan]
    negative = hdfda.Curves.from_array(values, rng.uniform(size=(24, 4)))
    awkward = [
        ragged.assign(time=2000 + ragged["time"]),
        ragged.assign(time=2000 + ragged["time"], variable="constant", value=2.0),
        ragged.drop_duplicates("subject").assign(variable="once"),
        negative.to_long().assign(variable="negative"),
    ]
    return {
        "pbcseq": pbcseq.select(pbcseq.subjects[:100], ["bili", "chol"]),
        "tcell": tcell.select(variables=tcell.variables[:2]),
        "sparse": hdfda.simulate(50, 2, 5, seed=0).curves,
        "dense": hdfda.simulate(20, 2, 40, seed=0).curves,
        "awkward": hdfda.Curves.from_long(pd.concat(awkward)),
    }


def _record(name, curves):
    exchanges, live = [], session.call

    def call(code, request):
        answer = live(code, request)
        if request != "fdapace":
            exchanges.append({"optns": request["optns"], "answer": answer})
        return answer

    with mock.patch.object(session, "call", call):
        print(name, r_compat.side_by_side(curves, **OPTIONS[name]))
    lists = {str(label): curve_lists(curves, j) for j, label in enumerate(curves.variables)}
    record = {"version": session.fdapace_version(), "curves": lists, "exchanges": exchanges}
    if name == "pbcseq":
        record["default_fit"] = live(_DEFAULT_FIT, lists["bili"])
    (FOLDER / f"{name}.rds").write_bytes(lzma.compress(serialize(record)))


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, curves in _designs().items():
        _record(name, curves)
