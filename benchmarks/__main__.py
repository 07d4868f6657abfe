"""Measure hdfda beside its peers, and write the tables and the plot of docs/speed.md.

A peer that is absent is skipped, and its figures stay as they were. A peer that gives another
answer where it should give the same fails the run.
"""

import argparse
import os
import sys
import time
import traceback
from pathlib import Path

from benchmarks.speed import dask, functions, graph, model, page, peers, scale, surfaces
from benchmarks.speed.bench import Bench, DisagreementError, SkipError

SECTIONS = {
    "defaults": peers.against_fdapace,
    "lme4": model.against_lme4,
    "limma": model.against_limma,
    "release": model.against_release,
    "first": model.first_run,
    "largest": model.largest,
    "products": surfaces.against_products,
    "pairs": surfaces.against_fdapace,
    "fdars": peers.against_fdars,
    "pflm": peers.against_pflm,
    "dense": peers.against_scikit_fda,
    "graph": graph.against_gglasso,
    "growth": scale.growth,
    "memory": scale.memory,
    "import": scale.importing,
    "reading": functions.reading,
    "functions": functions.every_function,
    "commands": functions.every_command,
    "backends": dask.backends,
    "dask": dask.cost_and_plan,
}
THREAD_LIMITS = [
    "LOKY_MAX_CPU_COUNT",
    "OPENBLAS_NUM_THREADS",
    "OMP_NUM_THREADS",
    "RAYON_NUM_THREADS",
]


def main(arguments: list[str] | None = None) -> int:
    """Run the sections that were asked for. The status is 1 if any failed."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"default: all of {', '.join(SECTIONS)}")
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--quick", action="store_true", help="tiny cases, to see that all runs")
    size.add_argument("--full", action="store_true", help="also the cases that take minutes")
    parser.add_argument(
        "--one-core", action="store_true", help="processor time on one thread, for a busy machine"
    )
    parser.add_argument("--docs", type=Path, help="the pages to update (docs; none with --quick)")
    options = parser.parse_args(arguments)
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no section {', '.join(sorted(unknown))}; use {', '.join(SECTIONS)}")
    if options.one_core:
        os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"))
    docs = options.docs or (None if options.quick else Path(__file__).parents[1] / "docs")

    bench, status = Bench(options.quick, options.full, options.one_core), 0
    for name in options.sections or SECTIONS:
        print(f"\n## {name}\n", flush=True)
        start = time.perf_counter()
        try:
            rows = list(SECTIONS[name](bench))
        except SkipError as reason:
            print(f"Skipped: {reason}")
        except Exception as reason:  # the other sections are still worth their time
            print(f"FAILED: {reason}", flush=True)
            if not isinstance(reason, DisagreementError):
                traceback.print_exc()
            status = 1
        else:
            text = f"{page.table(rows)}\n\n{bench.conditions()}"
            print(f"{text}\n({time.perf_counter() - start:.0f} s)", flush=True)
            if docs:
                page.update(docs, name, text, rows)
    return status


if __name__ == "__main__":
    sys.exit(main())
