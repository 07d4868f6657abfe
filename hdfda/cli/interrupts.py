"""Let Ctrl-C and SIGTERM unwind a command, so that it cleans up."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

STOPS = {signal.SIGINT: "interrupted", signal.SIGTERM: "terminated"}


@contextmanager
def interrupting() -> Iterator[list[signal.Signals]]:
    """Raise KeyboardInterrupt at either signal. The list that is given fills with those that came.

    A library may turn that exception into another, so the list is what tells of a stop.
    """
    received: list[signal.Signals] = []
    report, undo = sys.unraisablehook, ExitStack()

    def interrupt(number: int, _: object) -> None:
        received.append(signal.Signals(number))
        raise KeyboardInterrupt

    def repeat(dropped: Any) -> None:
        """Python drops an exception in a finalizer or a C callback, as in Numba's compiler."""
        if received and dropped.exc_type is KeyboardInterrupt:
            timer = threading.Timer(0.01, _thread.interrupt_main, received[-1:])
            undo.callback(timer.cancel)
            timer.start()
        else:
            report(dropped)

    with undo:
        if threading.current_thread() is threading.main_thread():  # no other gets signals
            for number in STOPS:
                if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
                    undo.callback(signal.signal, number, signal.signal(number, interrupt))
            undo.callback(setattr, sys, "unraisablehook", report)
            sys.unraisablehook = repeat
        yield received
