"""``hdfda study``: the paper's simulations, as tables and figures."""

import argparse
import sys
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from hdfda.errors import whole
from hdfda.report.folder import check_folder, write_folder
from hdfda.report.section import Section
from hdfda.simulation.study import paper
from hdfda.simulation.study.draws import finished_replications
from hdfda.simulation.study.result import TARGETS, Study
from hdfda.simulation.study.run import run_study
from hdfda.simulation.study.settings import QUICK, StudySettings

_LISTS = {
    "--n": "numbers of subjects",
    "--p": "numbers of variables",
    "--T": "numbers of observations a curve",
}


def add_parser(subparsers: Any) -> None:
    """Describe the command and its options."""
    about = "repeat the paper's simulations of how errors depend on n, T and p"
    details = (
        "Repeat the paper's simulations of how errors depend on n, T and p. The full study takes "
        "about two CPU hours. Run the same command again to resume it."
    )
    parser = subparsers.add_parser("study", help=about, description=details)
    parser.set_defaults(run=run)
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="where to write (default: study, or study-quick)"
    )
    parser.add_argument("--quick", action="store_true", help="a small study, of about a minute")
    parser.add_argument("--workers", type=int, metavar="W", help="processes (default: one a core)")
    group = parser.add_argument_group("design", "The defaults are the paper's, or --quick's.")
    for name, meaning in _LISTS.items():
        group.add_argument(name, type=int, nargs="+", help=meaning)
    group.add_argument("--reference-n", type=int, metavar="N", help="the n of Figure 1")
    group.add_argument("--replications", type=int, metavar="K", help="may change on resuming")
    group.add_argument("--rho", type=float, help="correlation of neighbouring variables (0.5)")
    group.add_argument("--cap", type=float, metavar="H", help="the widest bandwidth tried (0.5)")
    group.add_argument("--seed", type=int, help="default: 0")


def run(options: argparse.Namespace) -> None:
    """Run or resume the study, write the folder, and print the summary."""
    from joblib import parallel_config

    settings = _settings(options)
    workers = -1 if options.workers is None else whole("--workers", options.workers, 1)
    out = options.out or Path("study-quick" if options.quick else "study")
    check_folder(out, command="study")
    try:
        with parallel_config(backend="loky", n_jobs=workers, inner_max_num_threads=1):
            study = run_study(settings, out / "draws")
    except KeyboardInterrupt:
        done = finished_replications(settings, out / "draws")
        report = f", or add --replications {done} to report on those finished" if done > 1 else ""
        print(f"Run the same command to resume{report}.", file=sys.stderr)
        raise
    section = study_section(study)
    names = write_folder(out, [section], command="study")
    print(section.summary)
    print(f"\nThe draws took {study.cpu_seconds:,.0f} CPU seconds.")
    print(f"Wrote {len(names)} files to {out}; start with figure1.png and figure2.png.")


def study_section(study: Study) -> Section:
    """Everything that the command writes."""
    tables = {
        "errors": study.errors(),
        "slopes": study.slopes(),
        "cross_validation": study.cross_validation(),
        "measures": study.summary(),
    }
    figures: dict[str, Any] = {
        "figure1": study.plot,
        "figure2": study.plot_slopes,
        "sup_norm": partial(study.plot, measure="sup"),
        "eigenpairs": partial(study.plot, measure="eigen"),
    }
    n = study.settings.reference_n
    p = min(study.settings.p, key=lambda p: abs(p - paper.P))
    levels = tables["errors"].xs((n, p), level=["n", "p"])[["root_ave_mise", "root_max_mise"]]
    levels = _by_T(levels.rename(columns=lambda name: name.removeprefix("root_")).stack())
    if (n, p) == (paper.N, paper.P):
        levels["paper's mean ave"] = pd.Series(paper.LEVELS["mean", "ave_mise"])
    slopes = tables["slopes"].query("measure in ['ave_mise', 'max_mise']")
    rates = _by_T(slopes["slope"].map("{:.2f}".format) + slopes["se"].map(" ({:.2f})".format), 1)
    rates["pairs at cap"] = slopes.loc[("pairs", "ave_mise"), "at_cap"].map("{:.0%}".format)
    losses = tables["cross_validation"]["ratio"].groupby("target").mean() - 1
    parts = [
        repr(study),
        f"Root MISE at the best bandwidths, n = {n}, p = {p}\n"
        + levels.to_string(float_format="{:.3f}".format, na_rep=""),
        "Slopes of log root MISE (standard errors). Theory: -0.40 for sparse means, -0.33 for\n"
        f"sparse surfaces, and -0.50 for both when dense.\n{rates.to_string()}",
        f"Cross-validation changes the root MISE by {losses['mean']:+.0%} for means, and by "
        f"{losses['marginal']:+.0%} for marginal surfaces.",
    ]
    return Section("\n\n".join(parts), tables, figures)


def _settings(options: argparse.Namespace) -> StudySettings:
    base = QUICK if options.quick else StudySettings()
    given = {field.name: getattr(options, field.name, None) for field in fields(base)}
    changes: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if options.T:
        changes["extra_T"] = ()
    if options.n and options.reference_n is None:
        changes["reference_n"] = min(options.n, key=lambda n: abs(n - base.reference_n))
    return replace(base, **changes)


def _by_T(values: pd.Series, measure_level: int = 2) -> pd.DataFrame:
    """A row a T, and a column such as "mean ave" for each target and measure."""
    table = values.unstack([0, measure_level])
    return pd.DataFrame(
        {f"{t} {kind}": table[t, f"{kind}_mise"] for t in TARGETS for kind in ("ave", "max")}
    )
