"""The ``hdfda`` command."""

import argparse
import atexit
import gc
from collections.abc import Sequence

from hdfda import __version__
from hdfda.cli.running import ERROR_STATUS, run_command


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if arguments is None:  # the process is ours
        # The libraries' own objects never die, and searching them for cycles, during the run and
        # again at exit, would take a quarter of a short command's time.
        gc.set_threshold(*gc.get_threshold()[:2], 1000)
        atexit.register(gc.freeze)
    return run_command("hdfda", lambda: _run(arguments))


def _run(arguments: Sequence[str] | None) -> int | None:
    # Imported here, where Ctrl-C is handled, since they take half a second to load.
    from hdfda.cli import analyze, impute, plot, predict, study

    parser = argparse.ArgumentParser(
        prog="hdfda",
        description="Smoothing and FPCA for high-dimensional functional data.",
        epilog="To try it on bundled data: hdfda analyze pbcseq --out results",
    )
    parser.add_argument("--version", action="version", version=f"hdfda {__version__}")
    parser.set_defaults(run=lambda _: parser.exit(ERROR_STATUS, parser.format_help()))
    subparsers = parser.add_subparsers(metavar="COMMAND")
    for command in (analyze, impute, plot, predict, study):
        command.add_parser(subparsers)  # which sets `run` to a function of the options
    options = parser.parse_args(arguments)
    return options.run(options)
