"""Write results and curves for R, in fdapace's layouts. R itself is not needed."""

import gzip
import os
from collections.abc import Hashable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hdfda.components.result import FPCA
from hdfda.components.seen import Scored
from hdfda.data.curves import Curves
from hdfda.data.labels import listing, position
from hdfda.errors import DataError, check_type
from hdfda.interop.r_writing import serialize
from hdfda.io.rvalues import RValue

FDAPACE_KERNELS = {
    "gaussian": "gauss",
    "epanechnikov": "epan",
    "quartic": "quar",
    "rectangular": "rect",
    "gausvar": "gausvar",
}


def to_rds(
    result: FPCA | Curves, path: str | os.PathLike[str], variable: Hashable | None = None
) -> None:
    """Write an .rds file that R reads with ``readRDS``: a list with an entry a variable.

    Parameters
    ----------
    result : FPCA or Curves
        An FPCA gives objects of fdapace's class "FPCA", on which its ``fitted``, ``predict`` and
        plots work. Curves give lists with Lid, Ly and Lt. Every subject has a row or an entry
        in every variable, in one order.
    path : path
    variable : label, optional
        Write this variable's entry alone, not inside a list.
    """
    if isinstance(result, Curves):
        build: Any = partial(curve_lists, result)
    else:
        check_type("result", result, FPCA, "hdfda.fpca(fit)")
        build = partial(_fpca_object, result, result.scored())
    if variable is None:
        entries = [build(j) for j in range(len(result.variables))]
        content = RValue(entries, {"names": label_texts(result.variables)})
    else:
        content = build(position(result.variables, variable))
    Path(path).write_bytes(gzip.compress(serialize(content), compresslevel=1, mtime=0))


def curve_lists(curves: Curves, j: int) -> dict[str, Any]:
    """The variable at position `j` as ``MakeFPCAInputs`` lays it out; an absent curve is empty."""
    sample = curves.sample(j)
    ends = list(pairwise([0, *np.cumsum(sample.counts).tolist()]))
    return {
        "Lid": _ids(curves.subjects),
        "Ly": [sample.values[start:stop] for start, stop in ends],
        "Lt": [sample.times[start:stop] for start, stop in ends],
    }


def label_texts(labels: pd.Index) -> np.ndarray:
    """Labels as the strings that R needs for names."""
    texts = np.array([str(label) for label in labels.tolist()], dtype=object)
    if len(set(texts)) < len(texts) or "\0" in "".join(texts):
        unfit = pd.Index(texts).duplicated(keep=False) | ["\0" in text for text in texts]
        raise DataError(
            f"R cannot keep the labels {listing(labels[unfit])}: as text they are equal, or hold "
            "a null character. Rename them."
        )
    return texts


def _ids(subjects: pd.Index) -> np.ndarray:
    """Integers if R's 32 bits hold them all. Text keeps every digit of larger ones."""
    if subjects.dtype.kind in "iu" and subjects.min() > -(2**31) and subjects.max() < 2**31:
        return subjects.to_numpy(dtype=np.int32)
    return label_texts(subjects)


def _fpca_object(pca: FPCA, scored: Scored, j: int) -> RValue:
    own, fit = pca.components[j], pca.fit
    d, sample = own.n_components, scored[j].recorded
    bandwidth = fit.covariance_bandwidth
    bandwidths = fit.mean_bandwidth[j], bandwidth[(j,) * bandwidth.ndim]
    covariance = own.model.covariance()
    spread = np.sqrt(covariance.diagonal())
    fields = {
        "sigma2": float(own.noise_variance),
        "lambda": own.eigenvalues,
        "phi": own.eigenfunctions.T,
        "xiEst": _named_rows(own.scores, pca.subjects),
        "xiVar": list(own.model.posterior(sample).covariance[:, :d, :d])
        if own.score_method == "pace"
        else None,
        # With the grid's own points in it, fdapace's interpolation onto this loses nothing.
        "obsGrid": np.union1d(sample.times, own.grid),
        "workGrid": own.grid,
        "mu": own.mean,
        "smoothedCov": fit.covariance.source.marginals[j],
        "FVE": float(own.explained.sum()),
        "cumFVE": np.cumsum(own.explained),
        "fittedCov": covariance,
        "fittedCorr": covariance / np.outer(spread, spread) if spread.all() else None,
        "optns": {
            "userBwMu": float(bandwidths[0]),
            "userBwCov": float(bandwidths[1]),
            "kernel": FDAPACE_KERNELS[fit.kernel],
            "nRegGrid": len(own.grid),
            "methodXi": "CE" if own.score_method == "pace" else "IN",
            "dataType": "Sparse",
            "methodMuCovEst": "smooth",
            "methodRho": "vanilla",
            "outPercent": np.array([0.0, 1.0]),
            "error": True,
            **dict.fromkeys(["lean", "shrink", "usergrid", "verbose"], False),
        },
        "bwMu": float(bandwidths[0]),
        "bwCov": float(bandwidths[1]),
        "inputData": curve_lists(fit.curves, j),
        "selectK": d,
        "status": own.status,
    }
    return RValue(list(fields.values()), {"names": np.array(list(fields)), "class": "FPCA"})


def _named_rows(matrix: np.ndarray, labels: pd.Index) -> RValue:
    attributes = {"dim": np.array(matrix.shape), "dimnames": [label_texts(labels), None]}
    return RValue(matrix.ravel(order="F"), attributes)
