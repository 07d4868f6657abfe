"""hdfda leaves the process as it found it, and takes no more of the machine than it was given."""

import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
import rdata.parser
from scipy import linalg  # noqa: F401  (so that its BLAS is among those counted)
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

import hdfda
from hdfda import parallel


def blas_threads(_=None):
    """Of the libraries that can have several. The one that comes with the solver SCS cannot."""
    each = (own for own in threadpool_info() if own.get("threading_layer") != "disabled")
    return {own["num_threads"] for own in each if own["user_api"] == "blas"}


def overlapping(call):
    """Run ``call(pause)`` here and on a second thread, which starts later and ends later."""
    second_began, first_ended, second = threading.Event(), threading.Event(), []

    def first_pause():
        second.append(pool.submit(call, second_pause))
        assert second_began.wait(30)

    def second_pause():
        second_began.set()
        assert first_ended.wait(30)

    with ThreadPoolExecutor() as pool:
        first = call(first_pause)
        first_ended.set()
    return first, second[0].result()


def test_overlapping_calls_keep_one_blas_thread_and_give_the_others_back():
    def call(pause):
        return parallel.run(lambda _: pause() or blas_threads(), [0], "")

    with threadpool_limits(2, "blas"):
        assert overlapping(call) == ([{1}], [{1}])
        assert blas_threads() == {2}


class LimitedByThread(threading.local):
    """Stands for MKL, where each thread has its own limit."""

    user_api, internal_api, prefix, filepath, num_threads = "blas", "mkl", "mkl_rt", "a", 4

    def info(self, **_):
        names = "user_api", "internal_api", "prefix", "filepath", "num_threads"
        return {name: getattr(self, name) for name in names}

    def set_num_threads(self, count):
        self.num_threads = count


def test_a_blas_with_a_limit_for_each_thread(monkeypatch):
    def call(pause):
        with joblib.parallel_config(n_jobs=2):
            inside = parallel.run(lambda i: (i or pause(), mkl.num_threads)[1], range(3), "")
        return inside, mkl.num_threads

    mkl, controller = LimitedByThread(), ThreadpoolController()
    controller.lib_controllers = [mkl]
    monkeypatch.setattr(parallel.blas, "ThreadpoolController", lambda: controller)
    monkeypatch.setattr(parallel.blas, "_blas", parallel.blas._blas.__wrapped__)
    assert overlapping(call) == (([1, 1, 1], 4),) * 2


@pytest.mark.parametrize(("n_jobs", "is_alone"), [(None, True), (2, False)])
@pytest.mark.parametrize("outer", ["threading", pytest.param("loky", marks=pytest.mark.slow)])
def test_a_worker_of_joblib_starts_no_threads_unless_asked(outer, n_jobs, is_alone):
    def works_alone():
        with joblib.parallel_config(n_jobs=n_jobs):
            threads = parallel.run(lambda _: threading.get_ident(), range(4), "")
        return set(threads) == {threading.get_ident()}

    assert joblib.Parallel(2, outer)([joblib.delayed(works_alone)()] * 2) == [is_alone] * 2


def test_overlapping_reads_of_r_files_leave_the_warning_filters(tmp_path, monkeypatch, pbcseq):
    own, parse, path = threading.local(), rdata.parser.parse_data, tmp_path / "curves.rds"
    hdfda.to_rds(pbcseq.select(pbcseq.subjects[:5], "bili"), path)

    def pausing(*arguments, **options):
        own.pause()
        warnings.warn("of another part of the program", stacklevel=1)
        return parse(*arguments, **options)

    def call(pause):
        own.pause = pause
        return hdfda.read(path)

    monkeypatch.setattr(rdata.parser, "parse_data", pausing)
    with pytest.warns(UserWarning, match="another part") as caught:  # noqa: PT031
        before = list(warnings.filters)
        overlapping(call)
        assert warnings.filters == before
    assert len(caught) == 2


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_leaves_no_thread_and_no_start_method(is_terminal):
    code = f"""
import multiprocessing, sys, threading
from hdfda import parallel
sys.stderr.isatty = lambda: {is_terminal}
parallel.dispatch._PROGRESS_DELAY_SECONDS = 0
parallel.run(abs, range(3), "")
assert threading.active_count() == 1
multiprocessing.set_start_method("spawn")
"""
    subprocess.run([sys.executable, "-c", code], check=True)
