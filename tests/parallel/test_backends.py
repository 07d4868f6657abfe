"""What `run` and `stream` promise, on every kind of worker."""

import os
import subprocess
import sys
import threading
import time
import warnings

import joblib
import numpy as np
import pytest
from scipy.linalg import lapack
from threadpoolctl import threadpool_info, threadpool_limits

import hdfda
from hdfda import parallel

LOKY, DASK = (pytest.param(name, marks=pytest.mark.slow) for name in ("loky", "dask"))


@pytest.fixture(params=["sequential", "threading", LOKY, DASK])
def backend(request):
    if request.param == "dask":
        request.getfixturevalue("dask_backend")
        yield "dask"
    else:
        options = {"inner_max_num_threads": 2} if request.param == "loky" else {}
        with joblib.parallel_config(request.param, n_jobs=2, **options):
            yield request.param


@pytest.mark.parametrize("count", [0, 1, 2, 101])
def test_results_come_in_order(backend, count):
    def task(i):
        time.sleep(0.02 * (i == 0))
        return i * i

    expected = [i * i for i in range(count)]
    assert parallel.run(task, range(count), "") == expected
    assert list(parallel.stream(task, range(count), "")) == expected


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_first_item_to_fail_is_reported_not_the_fastest(backend):
    def task(i):
        time.sleep(0.2 * (i == 2))
        if i >= 2:
            raise hdfda.LabelError(f"item {i}") if i == 2 else ZeroDivisionError()
        return i

    seen = []
    with pytest.raises(hdfda.LabelError, match=r"^item 2$"):
        seen.extend(parallel.stream(task, range(8), ""))
    assert seen == [0, 1]


def test_warnings_meet_the_callers_filters(backend):
    def task(i):
        time.sleep(0.002)  # so that a worker's threads overlap
        warnings.warn(f"item {i}", hdfda.HdfdaWarning, stacklevel=1)

    with pytest.warns(hdfda.HdfdaWarning) as caught:
        parallel.run(task, range(40), "")
    ours = [own for own in caught if own.category is hdfda.HdfdaWarning]
    assert sorted(str(own.message) for own in ours) == sorted(f"item {i}" for i in range(40))
    assert {own.lineno for own in ours} == {task.__code__.co_firstlineno + 2}
    warnings.simplefilter("error", hdfda.HdfdaWarning)
    with pytest.raises(hdfda.HdfdaWarning, match="item 0"):
        parallel.run(task, range(4), "")


def test_numpys_error_state_goes_with_the_task(backend):
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        parallel.run(np.reciprocal, np.array([1.0, 2.0, 0.0]), "")


def test_blas_has_one_thread_in_a_task_and_gets_its_own_back(backend):
    def blas_threads(_=None):
        return {own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        before = blas_threads()
        assert parallel.run(blas_threads, range(8), "") == [{1}] * 8
        assert blas_threads() == before


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_stream_waits_for_its_reader(backend, tmp_path):
    results = parallel.stream(lambda i: (tmp_path / str(i)).touch(), range(200), "")
    next(results)
    time.sleep(0.3)
    results.close()
    assert 1 <= len(list(tmp_path.iterdir())) <= 32


def test_a_call_inside_a_task_stays_on_its_worker(backend):
    def place(_):
        time.sleep(0.003)
        return os.getpid(), threading.get_ident()

    def outer(_):
        return {place(None), *parallel.run(place, range(4), "")}

    assert [len(places) for places in parallel.run(outer, range(4), "")] == [1] * 4


@pytest.mark.parametrize("backend", [LOKY, DASK], indirect=True)
@pytest.mark.parametrize("call", [parallel.run, parallel.stream])
def test_what_a_task_closes_over_goes_to_each_process_once(backend, call, tmp_path):
    def note(event):
        with open(tmp_path / event, "a") as log:
            print(os.getpid(), file=log)

    def arrive(values):
        note("unpickled")
        return values

    class Factors:
        def __reduce__(self):
            note("pickled")
            return arrive, (np.arange(1e5),)

    def task(i):
        time.sleep(0.005)
        return factors[i], os.getpid()

    factors = Factors()
    values, workers = zip(*call(task, range(100), ""), strict=True)
    assert values == tuple(range(100))
    assert os.getpid() not in workers
    assert (tmp_path / "pickled").read_text().split() == [str(os.getpid())]
    assert sorted(map(int, (tmp_path / "unpickled").read_text().split())) == sorted(set(workers))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems import hdfda in each process")
def test_a_backend_without_generators():
    code = """
import os, joblib
from hdfda import parallel
with joblib.parallel_config("multiprocessing", n_jobs=2):
    results = list(parallel.stream(lambda i: (i, os.getpid()), range(20), ""))
assert [i for i, worker in results if worker != os.getpid()] == list(range(20))
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.slow
def test_a_job_without_a_terminal_imports_no_slow_library():
    code = """
import sys, hdfda.api
assert hdfda.parallel.run(abs, [-1, -2, -3], "") == [1, 2, 3]
assert not {"numba", "tqdm"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True, stderr=subprocess.DEVNULL)


@pytest.mark.parametrize("backend", ["threading", LOKY], indirect=True)
def test_a_limit_on_threads_does_not_hold_back_processes(backend):
    places = parallel.run(lambda _: (os.getpid(), threading.get_ident()), range(4), "", 1)
    assert ((os.getpid(), threading.get_ident()) in places) == (backend == "threading")


def test_threads_work_at_the_same_time():
    together = threading.Barrier(2, timeout=30)
    with joblib.parallel_config(n_jobs=2):
        assert sorted(parallel.run(lambda _: together.wait(), range(2), "")) == [0, 1]


def test_long_work_shows_its_progress_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(parallel.dispatch, "_PROGRESS_DELAY_SECONDS", 0)
    assert parallel.run(abs, [-1, -2, -3], "Sums") == [1, 2, 3]
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert parallel.run(abs, [-1, -2, -3], "Sums") == [1, 2, 3]
    assert "Sums" in capsys.readouterr().err


def test_small_solvers_keep_blas_on_one_thread(monkeypatch):
    seen, factor = set(), lapack.dpotrf

    def spy(*arguments, **options):
        seen.update(own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas")
        return factor(*arguments, **options)

    monkeypatch.setattr(lapack, "dpotrf", spy)
    X = np.random.default_rng(0).normal(size=(30, 8))
    with threadpool_limits(2, "blas"):
        hdfda.solvers.group_lasso(X, X[:, 0], 2, 0.1)
        hdfda.solvers.group_graphical_lasso(X.T @ X / 30, 2, 0.1)
        assert seen == {1}
        with parallel.blas_for(5000):
            spy(np.eye(2))
    assert seen == {1, 2}
