"""Agreement with live fdapace, and the size and cause of each known difference.

Needs R, rpy2 and fdapace. Run: python benchmarks/fdapace_agreement.py [agreement | differences]
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import hdfda
import r_compat
from hdfda.interop.r_export import curve_lists
from r_compat import session
from r_compat.rows import relative_difference, signs_towards

COVID = Path(__file__).parents[2] / "shared" / "data" / "covid_wuhan.csv.gz"
FIT = """function(x) {
  fit <- suppressWarnings(fdapace::FPCA(x$curves$Ly, x$curves$Lt, x$optns))
  c(fit[c("mu", "smoothedCov", "sigma2", "lambda", "phi", "xiEst")], list(fitted = fitted(fit)))
}"""


def agreement() -> None:
    """The largest matched difference of each quantity, on each data set."""
    sets = {"pbcseq": hdfda.datasets.pbcseq(), "tcell": hdfda.datasets.tcell()}
    if COVID.exists():
        covid = hdfda.read(COVID)
        sets["covid_wuhan"] = covid.select(variables=covid.variables[::8])
    else:
        print("Skipping covid_wuhan: ../shared/data is absent.")
    sets["sparse"] = hdfda.simulate(100, 3, 5, seed=0).curves
    sets["dense"] = hdfda.simulate(20, 2, 40, seed=0).curves
    results = {name: r_compat.side_by_side(curves) for name, curves in sets.items()}
    table = pd.concat({name: result.table for name, result in results.items()}, names=["data"])
    groups = table.groupby(["quantity", "data"], sort=False)
    show("Largest difference", groups["difference"].max().unstack(sort=False))
    show("Median difference as reported", groups["as_reported"].median().unstack(sort=False))
    show("Rows", table.groupby("data", sort=False)["verdict"].value_counts().unstack(fill_value=0))
    seconds = pd.DataFrame({name: result.seconds() for name, result in results.items()}).T
    seconds.columns = ["hdfda", "fdapace"]
    show("Seconds", seconds.assign(ratio=seconds["fdapace"] / seconds["hdfda"]), "{:.3g}")


def differences() -> None:
    """Each side as it reports, while the supposed cause of a difference is varied."""
    pbcseq = hdfda.datasets.pbcseq()
    bili = pbcseq.select(pbcseq.subjects[:100], "bili").log()
    show(
        "Log bili of 100 patients, by grid points",
        pd.DataFrame({size: gaps(bili, size, nRegGrid=size) for size in (51, 53, 105, 209)}),
    )
    origins = {f"{o:,}": gaps(replace(bili, times=bili.times + o)) for o in (0, 18_000, 2_450_000)}
    show("The same, by time origin in days", pd.DataFrame(origins))
    gene = hdfda.datasets.tcell().select(variables="RB1")
    shared = {
        "defaults": gaps(gene, 10),
        "dataType = Sparse": gaps(gene, dataType="Sparse"),
    }
    show("Gene RB1 of tcell, whose 10 times are shared", pd.DataFrame(shared))


def gaps(curves: hdfda.Curves, size: int = 51, **optns: Any) -> dict[str, float]:
    """Differences between fdapace with `optns` and hdfda's textbook fit at its defaults."""
    fields = session.call(FIT, {"curves": curve_lists(curves, 0), "optns": optns or []})
    theirs = {name: value.array() for name, value in fields.items()}
    fit = hdfda.smooth(curves, **r_compat.fdapace_defaults(curves) | {"grid": size})
    pca = hdfda.fpca(fit, refine=False)
    (own,) = pca
    (sign,) = signs_towards(own.eigenfunctions[:1], theirs["phi"].T[:1])
    sides = {
        "mean": (own.mean, theirs["mu"]),
        "surface": (fit.covariance[own.variable, own.variable], theirs["smoothedCov"]),
        "noise variance": (np.array([own.noise_variance]), theirs["sigma2"]),
        "first eigenvalue": (own.eigenvalues[0], theirs["lambda"][0]),
        "first eigenfunction": (sign * own.eigenfunctions[0], theirs["phi"][:, 0]),
        "first scores": (sign * own.scores[:, 0], theirs["xiEst"][:, 0]),
        "fitted curves": (pca.reconstruct()[:, 0], theirs["fitted"]),
    }
    return {name: relative_difference(*both) for name, both in sides.items()}


def show(title: str, table: pd.DataFrame, style: str = "{:.1e}") -> None:
    """Print a table under its title."""
    print(f"\n{title}\n{table.to_string(float_format=style.format, na_rep='')}", flush=True)


if __name__ == "__main__":
    parts = {"agreement": agreement, "differences": differences}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, default="agreement")
    parts[parser.parse_args().part]()
