"""Run a command so that a person sees messages, not tracebacks."""

import io
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from hdfda.cli.interrupts import STOPS, interrupting
from hdfda.cli.messages import with_options
from hdfda.errors import HdfdaError, HdfdaWarning

ERROR_STATUS = 2
_SIGNAL_STATUS = 128  # plus the signal's number, as shells report it

# matplotlib warns of each letter in each figure.
_NO_GLYPH = (
    "The plots' font lacks some letters of the labels. Name one that has them as font.family in "
    "a matplotlibrc file."
)
_LEFT_OUT = "The result's outliers() lists them. "  # in the warning of `Screening.warn`


def run_command(program: str, command: Callable[[], int | None]) -> int:
    """Call `command`, print its warnings and any error on one line each, and return a status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack a label's letters
        sys.stdout.reconfigure(errors="backslashreplace")

    shown = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        text = _NO_GLYPH if "missing from font" in str(message) else str(message)
        text = text.replace(_LEFT_OUT, "")  # a command has no result to ask
        if text not in shown:
            shown.add(text)
            print(f"{program}: warning: {with_options(text)}", file=sys.stderr)

    with interrupting() as received, warnings.catch_warnings():
        warnings.showwarning = show
        try:
            return command() or 0
        except (Exception, KeyboardInterrupt) as error:
            if received or isinstance(error, KeyboardInterrupt):
                number = received[0] if received else signal.SIGINT
                line, status = STOPS[number], _SIGNAL_STATUS + number
            elif isinstance(error, HdfdaError | OSError):
                line, status = f"error: {with_options(str(error))}", ERROR_STATUS
            elif isinstance(error, MemoryError):
                advice = "Use fewer variables (--variables) or a coarser grid (--grid)."
                line, status = f"error: out of memory. {error} {advice}", ERROR_STATUS
            else:
                raise
            print(f"{program}: {line}", file=sys.stderr)
            return status


@contextmanager
def noting_warnings() -> Iterator[list[str]]:
    """Gather the texts of hdfda's own warnings. They are still shown as they come.

    The exception is the one on what was left out, which the smoother and the model may each give.
    The last is shown once, at the end, and is not gathered, since the report has its own account.
    """
    texts, show = [], warnings.showwarning
    left_out: list[Any] = []

    def note(message: Warning | str, *details: Any) -> None:
        if _LEFT_OUT in str(message):
            left_out.append(
                (str(message).replace(_LEFT_OUT, "outliers.csv lists them. "), *details)
            )
            return
        if isinstance(message, HdfdaWarning):
            texts.append(with_options(str(message)))
        show(message, *details)

    with warnings.catch_warnings():
        warnings.showwarning = note  # type: ignore[assignment]
        yield texts
    if left_out:
        show(*left_out[-1])
