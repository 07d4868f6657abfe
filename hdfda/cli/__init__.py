"""The ``hdfda`` command."""

import argparse
from collections.abc import Sequence

from hdfda import __version__
from hdfda.cli import analyze, plot, predict, study
from hdfda.cli.running import ERROR_STATUS, run_command

# Each has add_parser(subparsers), which sets the default `run` to a function of the options.
COMMANDS = (analyze, plot, predict, study)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    parser = argparse.ArgumentParser(
        prog="hdfda",
        description="Smoothing and FPCA for high-dimensional functional data.",
        epilog="To try it on bundled data: hdfda analyze pbcseq --out results",
    )
    parser.add_argument("--version", action="version", version=f"hdfda {__version__}")
    parser.set_defaults(run=lambda _: parser.exit(ERROR_STATUS, parser.format_help()))
    subparsers = parser.add_subparsers(metavar="COMMAND")
    for command in COMMANDS:
        command.add_parser(subparsers)
    options = parser.parse_args(arguments)
    return run_command("hdfda", lambda: options.run(options))
