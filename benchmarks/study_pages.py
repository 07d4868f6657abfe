"""Put the figures and tables of a study into docs/study.md and docs/regimes.md.

    hdfda study --out study --replications K
    python benchmarks/study_pages.py study --replications K

Each table replaces what stands between its two comments in a page. The prose is left alone.
"""

import argparse
import re
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from PIL import Image
from scipy.optimize import brentq

import hdfda
from hdfda.simulation.study import paper
from hdfda.simulation.study.draws import finished_replications
from hdfda.smoothing.regimes import CUTOFFS
from hdfda.smoothing.theory import COVARIANCE, MEAN

DOCS = Path(__file__).parents[1] / "docs"
# Read from the paper's Figure 2, at T = 3, 5, 10, 20, 40, 60, 100 and 140.
PAPERS_MEAN_SLOPES = [-0.37, -0.38, -0.41, -0.41, -0.44, -0.44, -0.45, -0.48]


def with_error(values: pd.Series, errors: pd.Series, digits: int) -> pd.Series:
    """Format estimates, each with its standard error in brackets."""
    form = f"{{:.{digits}f}}".format
    return values.map(form) + " (" + errors.map(form) + ")"


def markdown(table: pd.DataFrame) -> str:
    """A table of text as Markdown, with its index in front."""
    table = table.reset_index()
    rows = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)


def levels(errors: pd.DataFrame) -> pd.DataFrame:
    """Our root errors beside the paper's."""
    rows = []
    for (target, measure), theirs in paper.LEVELS.items():
        for T, level in theirs.items():
            row = errors.loc[target, paper.N, paper.P, T]
            ours, se = row[f"root_{measure}"], row[f"root_{measure}_se"]
            name = f"{target}, {measure[:3].title()}MISE"
            rows.append((name, T, f"{ours:.4f} ({se:.4f})", f"{level:.3f}", f"{ours / level:.2f}"))
    return pd.DataFrame(rows, columns=["Root of", "T", "hdfda", "Paper", "Ratio"]).set_index(
        "Root of"
    )


def growth(errors: pd.DataFrame) -> pd.DataFrame:
    """Root MaxMISE by p."""
    rows = errors.xs(paper.N, level="n").query("T in [5, 20, 100] and target != 'marginal'")
    text = with_error(rows["root_max_mise"], rows["root_max_mise_se"], 3)
    return text.unstack("p").add_prefix("p = ")


def slope_columns(slopes: pd.DataFrame, columns: dict[str, tuple[str, str]]) -> pd.DataFrame:
    """Slopes by T, for a target and measure a column."""
    text = with_error(slopes["slope"], slopes["se"], 3)
    return pd.DataFrame({name: text[key] for name, key in columns.items()})


def other_errors(study: hdfda.Study) -> pd.DataFrame:
    """Sup-norm and eigenpair errors at the paper's n and p."""
    rows = study.summary().xs((paper.N, paper.P), level=["n", "p"]).query("T in [5, 20, 100]")
    text = with_error(rows["value"], rows["se"], 3).unstack("T")
    names = {
        ("mean", "max_sup"): "means, sup norm",
        ("pairs", "max_sup"): "all surfaces, sup norm",
        ("marginal", "max_eigenvalue"): "eigenvalues",
        ("marginal", "max_eigenfunction"): "eigenfunctions, times the eigengap",
        ("marginal", "max_eigen"): "their sum, as in Proposition 10",
    }
    table = text.loc[list(names)].add_prefix("T = ")
    return table.set_axis(pd.Index(names.values(), name="Largest error of"))


def calibration(errors: pd.DataFrame) -> pd.DataFrame:
    """The constants of `regime` and of the "theory" bandwidths, beside what the study gives."""
    columns = {}
    for name, target in {"mean": MEAN, "marginal": COVARIANCE}.items():
        rows = errors.loc[name].reset_index()
        size = rows["n"] / np.log(rows["p"])
        frequency = rows["T"] if target is MEAN else np.sqrt(rows["T"] * (rows["T"] - 1))
        order = (size * frequency**target.axes) ** (-1 / (4 + target.axes))
        low, middle, high = np.quantile(rows["bandwidth"] / order, [0.05, 0.5, 0.95])
        ratio = frequency / size**0.25
        excess = rows["root_max_mise"] / rows["root_max_complete"]
        curve = np.polynomial.Polynomial.fit(np.log(ratio), np.log(excess), 3)
        crossings = [brentq(curve - np.log(level), 0, np.log(60)) for level in (1.5, 1.1)]
        columns[f"Study: {target.name}"] = [
            *(f"{np.exp(crossing):.1f}" for crossing in crossings),
            f"{middle:.2f} ({low:.2f} to {high:.2f})",
        ]
    columns["In use"] = [*(f"{c:g}" for c in CUTOFFS), f"{MEAN.constant}, {COVARIANCE.constant}"]
    names = [
        "Sparse to semi-dense",
        "Semi-dense to ultra-dense",
        "c: median (5% to 95% of designs)",
    ]
    return pd.DataFrame(columns, pd.Index(names, name="Constant"))


def blocks(study: hdfda.Study) -> dict[str, str]:
    """The text of every generated block, by name."""
    errors, slopes, losses = study.errors(), study.slopes(), study.cross_validation()
    main = {
        f"{target} {kind.title()}": (target, f"{kind}_mise")
        for target in ("mean", "marginal", "pairs")
        for kind in ("ave", "max")
    }
    rates = slope_columns(slopes, main)
    rates.insert(0, "paper's mean Ave", [f"{slope:.2f}" for slope in PAPERS_MEAN_SLOPES])
    rates["pairs at cap"] = slopes.loc[("pairs", "ave_mise"), "at_cap"].map("{:.1%}".format)
    others = {
        "mean, sup norm": ("mean", "max_sup"),
        "all surfaces, sup norm": ("pairs", "max_sup"),
        "Proposition 10": ("marginal", "max_eigen"),
    }
    losses = losses.xs(paper.N, level="n").query("T in [3, 5, 10, 20, 40, 100, 180]")
    tables = {
        "levels": levels(errors),
        "growth": growth(errors),
        "slopes": rates,
        "other-errors": other_errors(study),
        "other-slopes": slope_columns(slopes, others).loc[[3, 5, 20, 60, 140]],
        "cross-validation": with_error(losses["ratio"], losses["se"], 2)
        .unstack()
        .add_prefix("T = "),
        "calibration": calibration(errors),
    }
    ave, top = (errors[f"root_{k}_mise_se"] / errors[f"root_{k}_mise"] for k in ("ave", "max"))
    run = (
        f"The figures below are from **{study.settings.replications} replications** (the paper has "
        f"100), which took {study.cpu_seconds / 60:.0f} CPU minutes.\n"
        f"The Monte Carlo standard error of a root AveMISE is {ave.median():.1%} at the "
        f"median and {ave.max():.1%} at most; of a root MaxMISE, {top.median():.1%} and "
        f"{top.max():.1%}."
    )
    return {"run": run} | {name: markdown(table) for name, table in tables.items()}


def main() -> None:
    """Rewrite the figures, the table of errors and the pages."""
    parser = argparse.ArgumentParser(description="Refresh the docs from a study's folder.")
    parser.add_argument("folder", type=Path, help="the --out of hdfda study")
    parser.add_argument("--replications", type=int, help="default: all that are finished")
    options = parser.parse_args()
    matplotlib.use("Agg")
    folder = options.folder / "draws"
    count = options.replications or finished_replications(hdfda.StudySettings(), folder)
    study = hdfda.run_study(hdfda.StudySettings(replications=count), folder)

    for name, figure in {"study-1": study.plot(), "study-2": study.plot_slopes()}.items():
        path = DOCS / "figures" / f"{name}.png"
        figure.savefig(path, dpi=90)
        Image.open(path).convert("RGB").quantize(128).save(path, optimize=True)
    errors = study.errors().filter(regex="^root_..._mise|at_cap")
    errors.to_csv(DOCS / "figures" / "study-errors.csv", float_format="%.3g")
    texts = blocks(study)
    for page in (DOCS / "study.md", DOCS / "regimes.md"):
        page.write_text(
            re.sub(
                r"(<!-- ([a-z-]+) -->\n).*?(<!-- end -->)",
                lambda match: f"{match[1]}{texts[match[2]]}\n{match[3]}",
                page.read_text(),
                flags=re.DOTALL,
            )
        )
    print("\n\n".join(texts.values()))


if __name__ == "__main__":
    main()
