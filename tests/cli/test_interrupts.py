"""A command that is told to stop cleans up, and prints one line."""

import signal
import subprocess
import sys

import pytest

from hdfda.cli.running import run_command

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
STOPS = [(signal.SIGINT, "interrupted", 130), (signal.SIGTERM, "terminated", 143)]


def python(code, *arguments):
    # A shell starts its background jobs with Ctrl-C ignored.
    start = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    done = subprocess.run([sys.executable, "-c", start + code, *arguments], capture_output=True)
    return done.returncode, done.stderr.decode()


@pytest.mark.parametrize(("number", "word", "status"), STOPS)
def test_a_signal_while_the_libraries_load(number, word, status):
    code = f"""
import runpy, sys
def at_numpy(event, arguments):
    if event == "import" and arguments[0] == "numpy":
        signal.raise_signal({number})
sys.addaudithook(at_numpy)
runpy.run_module("hdfda", run_name="__main__")
"""
    assert python(code, "--version") == (status, f"hdfda: {word}\n")


def test_sigterm_while_the_files_are_written(tmp_path):
    code = """
import pathlib, sys
from hdfda.cli.running import run_command
from hdfda.report.folder import write_folder
stop = lambda _: signal.raise_signal(signal.SIGTERM)
sys.exit(run_command("hdfda", lambda: write_folder(pathlib.Path(sys.argv[1]), [], texts=stop)))
"""
    assert python(code, tmp_path / "out") == (143, "hdfda: terminated\n")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "command",
    [
        # As when it comes inside the import of a compiled module.
        "try: signal.raise_signal(signal.SIGINT)\n    except BaseException: raise ImportError",
        # As when it comes inside a callback of Numba's compiler.
        "weakref.finalize(set(), signal.raise_signal, signal.SIGINT)\n"
        "    for _ in range(3000): time.sleep(0.01)",
    ],
)
def test_a_signal_that_a_library_disguises_or_drops(command):
    code = f"""
import sys, time, weakref
from hdfda.cli.running import run_command
def command():
    {command}
sys.exit(run_command("hdfda", command))
"""
    assert python(code) == (130, "hdfda: interrupted\n")


def test_a_caller_gets_its_handlers_back():
    def handlers():
        return signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM), sys.unraisablehook

    before = handlers()
    assert run_command("hdfda", lambda: 7 * (handlers() != before)) == 7
    assert handlers() == before
