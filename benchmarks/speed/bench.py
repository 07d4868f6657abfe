"""Time a job in a process of its own, and check answers against a peer's."""

import importlib.metadata
import multiprocessing
import pickle
import platform
import re
import resource
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import cloudpickle
import joblib
import numpy as np
from threadpoolctl import threadpool_info

from benchmarks.peer import r_version

Value = TypeVar("Value")
Row = dict[str, object]

# A job is repeated until it has had this long, or this many runs. The quickest run counts.
_SECONDS, _MOST_RUNS = 1.0, 30
# A first run may import things, so it gets a second one unless it is longer than this.
_LONG_SECONDS = 3.0


class SkipError(Exception):
    """A section lacks its peer or its data."""


class DisagreementError(Exception):
    """A peer's answer is not ours, where it should be."""


class Measurement(NamedTuple):
    """A job's time and answer, its process's peak memory, and how much of that it added."""

    seconds: float
    peak_bytes: float
    added_bytes: float = 0.0
    answer: Any = None

    def __str__(self) -> str:
        return f"{duration(self.seconds)}, {volume(self.peak_bytes)}"


class SpeedUp(NamedTuple):
    """A peer's time over ours, which is drawn in the plot too."""

    label: str
    value: float

    def __str__(self) -> str:
        return rounded(self.value)


@dataclass
class Bench:
    """The options of a run, and the peers of the section under way."""

    quick: bool = False
    full: bool = False
    one_core: bool = False
    peers: list[str] = field(default_factory=list)

    def size(self, usual: Value, quick: Value) -> Value:
        """The value for this kind of run."""
        return quick if self.quick else usual

    def need(self, package: str) -> None:
        """Skip the section unless the Python `package` is installed."""
        try:
            self.peers.append(f"{package} {importlib.metadata.version(package)}")
        except importlib.metadata.PackageNotFoundError:
            raise SkipError(f"{package} is not installed. Install '.[benchmarks]'.") from None

    def need_r(self, package: str) -> None:
        """Skip the section unless R has the `package`."""
        if (version := r_version(package)) is None:
            raise SkipError(f"{package} needs Rscript on the path, with the package installed.")
        self.peers.append(f"{package} {version}")

    def measure(
        self,
        job: Callable[..., object],
        *inputs: object,
        answer: Callable[[Any], object] = lambda result: None,
        warm_up: Callable[[], object] = lambda: None,
        once: bool = False,
    ) -> Measurement:
        """Time ``job(*inputs)`` in a new process, and bring back `answer` of its result.

        Each run gets a fresh copy of `inputs`, so that it finds nothing cached in them.
        """
        packed = cloudpickle.dumps((job, answer, warm_up)), cloudpickle.dumps(inputs)
        if self.quick:  # its figures mean nothing, so they need no process of their own
            return _measure(*packed, True, self.one_core)
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["hdfda", __name__])
        with ProcessPoolExecutor(1, context) as process:
            return process.submit(_measure, *packed, once, self.one_core).result()

    def conditions(self) -> str:
        """A sentence on how the section that has just ended was measured."""
        blas = max(
            (own for own in threadpool_info() if own["user_api"] == "blas"),
            key=lambda own: "numpy" in own["filepath"],  # SciPy brings one too
        )
        kernel = f"{blas['internal_api']} {blas['version']}, {blas.get('architecture')} kernel"
        cores = f"{joblib.cpu_count()} cores"
        clock = "Processor time on one core" if self.one_core else f"Wall time on {cores}"
        parts, self.peers = [f"{clock} ({_processor()})", kernel, *self.peers], []
        return f"*{'; '.join(parts)}.*"


def agree(what: str, gap: float, tolerance: float) -> str:
    """The `gap` between two answers, as a cell of a table; an error if it is too wide."""
    if not gap <= tolerance:
        raise DisagreementError(f"{what}: the gap is {gap:.2g}, over the {tolerance:g} allowed.")
    return f"{gap:.0e}"


def relative_gap(ours: np.ndarray, theirs: np.ndarray) -> float:
    """The largest difference, as a share of the peer's largest value."""
    return float(np.abs(ours - theirs).max() / np.abs(theirs).max())


def rounded(value: float, digits: int = 2) -> str:
    """A few significant digits, without an exponent."""
    return f"{float(f'{value:.{digits}g}'):,.10g}"


def duration(seconds: float) -> str:
    """A time in a unit that suits it."""
    for least, unit, name in [(5400, 3600, "h"), (180, 60, "min"), (0.1, 1, "s")]:
        if seconds >= least:
            return f"{rounded(seconds / unit)} {name}"
    return f"{rounded(seconds * 1e3)} ms"


def volume(size: float) -> str:
    """A number of bytes in a unit that suits it."""
    for unit, name in [(1e9, "GB"), (1e6, "MB")]:
        if size >= unit:
            return f"{rounded(size / unit)} {name}"
    return f"{rounded(size / 1e3)} kB"


def peak_bytes() -> float:
    """The most memory that this process, or one that it ran, has had."""
    both = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    peak = max(resource.getrusage(who).ru_maxrss for who in both)
    return peak * (1 if sys.platform == "darwin" else 1024)


def _processor_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _measure(functions: bytes, inputs: bytes, once: bool, one_core: bool) -> Measurement:
    warnings.simplefilter("ignore")
    job, answer, warm_up = pickle.loads(functions)
    clock = _processor_seconds if one_core else time.perf_counter
    warm_up()
    before = peak_bytes()

    def run() -> tuple[float, object]:
        arguments, start = pickle.loads(inputs), clock()
        result = job(*arguments)
        return clock() - start, result

    seconds, result = run()
    times, peak = [seconds], peak_bytes()
    if not once and seconds < _LONG_SECONDS:
        times.append(run()[0])
        times += [run()[0] for _ in range(min(int(_SECONDS / times[1]) - 1, _MOST_RUNS))]
    return Measurement(min(times), peak, peak - before, answer(result))


def _processor() -> str:
    path = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.+)", path.read_text()) if path.exists() else []
    return names[0] if names else platform.machine()
