"""Write results and curves for R, in fdapace's layouts. R itself is not needed."""

import gzip
import os
from collections.abc import Hashable
from functools import partial
from itertools import compress, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hdfda.components.components import Components
from hdfda.components.result import FPCA
from hdfda.components.seen import Scored
from hdfda.data.curves import Curves
from hdfda.data.sample import Sample
from hdfda.disk import replacing
from hdfda.errors import DataError, HdfdaError, check_type
from hdfda.interop.r_format import serialize
from hdfda.io.rvalues import RValue
from hdfda.results.labels import listing, position

FDAPACE_KERNELS = {
    "gaussian": "gauss",
    "epanechnikov": "epan",
    "quartic": "quar",
    "rectangular": "rect",
    "gausvar": "gausvar",
}


def to_rds(
    result: FPCA | Curves,
    path: str | os.PathLike[str],
    variable: Hashable | None = None,
    *,
    keep_absent: bool = True,
) -> None:
    """Write an .rds file that R reads with ``readRDS``: a list with an entry a variable.

    Parameters
    ----------
    result : FPCA or Curves
        An FPCA gives objects of fdapace's class "FPCA", on which its ``fitted``, ``predict`` and
        plots work. Curves give lists with Lid, Ly and Lt.
    path : path
    variable : label, optional
        Write this variable's entry alone, not inside a list.
    keep_absent : bool
        Whether every subject has a row or an entry in every variable, in one order. If not, a
        variable has only its observed subjects, as fdapace's ``SelectK`` needs for AIC and BIC.

    Examples
    --------
    >>> import hdfda
    >>> hdfda.to_rds(hdfda.datasets.pbcseq(), "bili.rds", variable="bili")
    >>> hdfda.read("bili.rds").counts.shape
    (312, 1)
    """
    if isinstance(result, Curves):
        build: Any = partial(curve_lists, result, keep_absent=keep_absent)
    else:
        check_type("result", result, FPCA, "hdfda.fpca(fit)")
        build = partial(_fpca_object, result, result.scored(), keep_absent=keep_absent)
    if variable is None:
        entries = [build(j) for j in range(len(result.variables))]
        content = RValue(entries, {"names": label_texts(result.variables)})
    else:
        content = build(position(result.variables, variable))
    packed = gzip.compress(serialize(content), compresslevel=1, mtime=0)
    try:
        with replacing(Path(path).expanduser().resolve()) as staged:
            staged.write_bytes(packed)
    except OSError as error:
        raise HdfdaError(f"Cannot write {path}: {error.strerror or error}.") from None


def curve_lists(curves: Curves, j: int, keep_absent: bool = True) -> dict[str, Any]:
    """The variable at position `j` as ``MakeFPCAInputs`` lays it out; an absent curve is empty."""
    sample = curves.sample(j)
    return _lists(sample, curves.subjects, keep_absent | (sample.counts > 0))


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


def _lists(sample: Sample, subjects: pd.Index, kept: np.ndarray) -> dict[str, Any]:
    ends = list(compress(pairwise([0, *np.cumsum(sample.counts).tolist()]), kept))
    return {
        "Lid": _ids(subjects)[kept],
        "Ly": [sample.values[start:stop] for start, stop in ends],
        "Lt": [sample.times[start:stop] for start, stop in ends],
    }


def _ids(subjects: pd.Index) -> np.ndarray:
    """Integers if R's 32 bits hold them all. Text keeps every digit of larger ones."""
    if subjects.dtype.kind in "iu" and subjects.min() > -(2**31) and subjects.max() < 2**31:
        return subjects.to_numpy(dtype=np.int32)
    return label_texts(subjects)


def _fpca_object(pca: FPCA, scored: Scored, j: int, keep_absent: bool) -> RValue:
    own, fit = pca.components[j], pca.fit
    # fdapace's methods need observations that are within the grid, and on the model's scale.
    sample = scored[j].sample()
    kept = keep_absent | (sample.counts > 0)
    bandwidth = fit.covariance_bandwidth
    bandwidths = fit.mean_bandwidth[j], bandwidth[(j,) * bandwidth.ndim]
    covariance = own.model.covariance()
    spread = np.sqrt(covariance.diagonal())
    fields = {
        "sigma2": float(own.noise_variance),
        "rho": 0.0,  # no ridge beyond the noise, as with methodRho = "vanilla"
        "lambda": own.eigenvalues,
        "phi": own.eigenfunctions.T,
        "xiEst": _named_rows(own.scores[kept], pca.subjects[kept]),
        "xiVar": list(_score_errors(own, sample)[kept]),
        # With the grid's own points in it, fdapace's interpolation onto this loses nothing.
        "obsGrid": np.union1d(sample.times, own.grid),
        "workGrid": own.grid,
        "mu": own.mean,
        "smoothedCov": covariance if pca.scale == "latent" else fit.covariance.source.marginals[j],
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
        "inputData": _lists(sample, pca.subjects, kept),
        "selectK": own.n_components,
        "status": own.status,
    }
    return RValue(list(fields.values()), {"names": np.array(list(fields)), "class": "FPCA"})


def _score_errors(own: Components, sample: Sample) -> np.ndarray:
    """The scores' conditional covariances, (n, d, d); for trapezoid scores, plus squared bias."""
    d = own.n_components
    means, covariances = own.model.posterior(sample)
    if own.score_method == "pace":
        return covariances[:, :d, :d]
    bias = own.scores - means[:, :d]
    return covariances[:, :d, :d] + bias[:, :, None] * bias[:, None, :]


def _named_rows(matrix: np.ndarray, labels: pd.Index) -> RValue:
    attributes = {"dim": np.array(matrix.shape), "dimnames": [label_texts(labels), None]}
    return RValue(matrix.ravel(order="F"), attributes)
