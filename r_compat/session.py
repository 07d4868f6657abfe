"""Call R through rpy2, or say what to install.

R lives in a process of its own, so it can be interrupted, and neither its crashes nor rpy2's
global settings reach the caller. Arguments and answers cross as .rds files: no text of
the user's is ever part of R code.
"""

import atexit
import os
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from importlib import metadata, util
from pathlib import Path
from typing import Any

from hdfda.errors import HdfdaError
from hdfda.interop.r_format import serialize
from hdfda.io.rvalues import RValue, unserialize

_R = "R 4.5 or later, from https://cran.r-project.org or conda-forge"
_FDAPACE = 'fdapace, in R: install.packages("fdapace")'
_EVERYTHING = f"(1) {_R}; (2) rpy2: python -m pip install rpy2; (3) {_FDAPACE}"

_lock = threading.Lock()
_worker: Any = None


class RUnavailableError(HdfdaError):
    """R, rpy2 or fdapace is missing, or they do not fit together."""


class RError(HdfdaError):
    """R code stopped with an error, or R itself did."""


def call(code: str, argument: Any = None) -> RValue:
    """Apply the R function that `code` evaluates to. Calls from several threads take turns.

    `argument` is anything that `hdfda.interop.r_format.serialize` takes.
    """
    with tempfile.TemporaryDirectory(prefix="r_compat-") as folder:
        path = Path(folder, "exchange.rds")
        path.write_bytes(serialize(argument))
        with _lock:
            _request(code, path)
        answer = unserialize(path.read_bytes())
    if "error" in answer:
        raise RError(" ".join(answer["error"].values[0].split()))
    return answer["value"]


def package_version(name: str) -> str | None:
    """The version of an R package, or None if it cannot be loaded."""
    found = call(
        "function(name) if (requireNamespace(name, quietly = TRUE)) getNamespaceVersion(name)", name
    )
    return None if found.values is None else str(found.values[0])


def fdapace_version() -> str:
    """The version of fdapace, or an error that says what to install."""
    version = package_version("fdapace")
    if version is None:
        raise RUnavailableError(f"R cannot load fdapace. Install {_FDAPACE}")
    return version


def _request(code: str, path: Path) -> None:
    try:
        if _worker is None:
            _start()
        pickle.dump((code, str(path)), _worker.stdin)
        _worker.stdin.flush()
        pickle.load(_worker.stdout)
    except (EOFError, BrokenPipeError):
        _stop()
        raise RError("R stopped without an answer; it may have run out of memory.") from None
    except BaseException:  # a late answer must not be taken for that of the next call
        _stop()
        raise


def _start() -> None:
    global _worker
    if util.find_spec("rpy2") is None:
        raise RUnavailableError(f"rpy2 is not installed. A comparison needs {_EVERYTHING}")
    # -P keeps this package's folder, whose module names are common ones, off the import path.
    command = [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))]
    pipe = subprocess.PIPE
    _worker = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    try:
        failure = pickle.load(_worker.stdout)
    except EOFError:
        failure = "it stopped at once"
    if failure:
        raise RUnavailableError(_diagnosis(" ".join(failure.split())))


@atexit.register
def _stop() -> None:
    global _worker
    worker, _worker = _worker, None
    if worker is not None:
        try:
            worker.communicate(timeout=1)  # an idle R leaves by itself, and tidies its files
        except subprocess.TimeoutExpired:
            worker.kill()
            worker.communicate()


def _diagnosis(failure: str) -> str:
    home = os.environ.get("R_HOME")
    program = shutil.which("R", path=os.path.join(home, "bin") if home else None)
    if program is None:
        where = f"in R_HOME, {home}" if home else "on the PATH"
        return (
            f"There is no R {where}. Install {_R}, or set R_HOME to what 'R RHOME' prints. Then "
            f"install {_FDAPACE}"
        )
    shown = subprocess.run([program, "--version"], capture_output=True, text=True)
    version = re.search(r"R version [\d.]+", shown.stdout + shown.stderr)
    return (
        f"rpy2 {metadata.version('rpy2')} cannot start {version[0] if version else program} "
        f"({failure}). Install {_R}, and then rpy2 afresh: python -m pip install "
        "--force-reinstall --no-cache-dir rpy2. To keep an older R: python -m pip install "
        "rpy2==3.5.17"
    )
