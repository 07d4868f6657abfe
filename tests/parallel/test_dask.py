"""Whole analyses on a cluster of separate processes give the numbers that one thread gives."""

import os
import signal

import joblib
import numpy as np
import pandas as pd
import pytest

import hdfda
from hdfda import parallel
from hdfda.smoothing.tiles import reduce_pairs

pytestmark = pytest.mark.slow

STUDY = hdfda.StudySettings(
    n=(20, 40), p=(2,), T=(4,), extra_T=(9,), reference_n=20, replications=2
)


def alone(function, *arguments, **options):
    with joblib.parallel_config("sequential"):
        return function(*arguments, **options)


@pytest.fixture(scope="module")
def curves():
    return hdfda.simulate(30, 7, 6, seed=0).curves


@pytest.fixture(scope="module")
def fit(curves):
    return alone(hdfda.smooth, curves)


@pytest.fixture
def cluster(dask_backend):
    """The client. The test fails unless workers ran tasks, and nothing is left on the cluster."""

    def computed(dask_scheduler):
        return dask_scheduler.task_prefixes["run_batch"].state_counts["memory"]

    parallel.run(abs, [0], "")
    before = dask_backend.run_on_scheduler(computed)
    yield dask_backend
    assert dask_backend.run_on_scheduler(computed) > before
    assert not dask_backend.list_datasets()


def test_the_cluster_listens_on_loopback_only(client):
    import psutil

    processes = [os.getpid(), *client.run(os.getpid).values()]
    assert len(set(processes)) == 3
    sockets = [own for pid in processes for own in psutil.Process(pid).net_connections()]
    assert {own.laddr.ip for own in sockets if own.status == "LISTEN"} == {"127.0.0.1"}


def test_smooth(cluster, curves, fit):
    theirs = hdfda.smooth(curves)
    np.testing.assert_array_equal(theirs.mean, fit.mean)
    np.testing.assert_array_equal(theirs.covariance_bandwidth, fit.covariance_bandwidth)
    np.testing.assert_array_equal(theirs.covariance[3, 3], fit.covariance[3, 3])
    assert not any(cluster.run(lambda: len(parallel.worker._tasks)).values())


@pytest.mark.parametrize("bandwidth", ["cv", 0.15])
def test_norms(cluster, curves, bandwidth):
    covariance = alone(hdfda.smooth, curves, bandwidth, bandwidth).covariance
    np.testing.assert_array_equal(covariance.norms(), alone(covariance.norms))


@pytest.mark.parametrize("method", [hdfda.fpca, hdfda.multivariate_fpca, hdfda.sparse_fpca])
def test_components(cluster, fit, method):
    theirs, ours = method(fit), alone(method, fit)
    np.testing.assert_array_equal(theirs.scores, ours.scores)
    np.testing.assert_array_equal(theirs.reconstruct(), ours.reconstruct())


def test_results_stay_read_only(cluster, fit):
    own = hdfda.fpca(fit)[0]
    arrays = own.scores, own.eigenvalues, own.eigenfunctions
    assert not any(array.flags.writeable for array in arrays)


def test_threshold(cluster, fit):
    theirs, ours = hdfda.threshold(fit), alone(hdfda.threshold, fit)
    np.testing.assert_array_equal(theirs.statistic, ours.statistic)
    assert theirs.level == ours.level


def test_graph(cluster, pbcseq_pca):
    theirs, ours = hdfda.graphical_lasso(pbcseq_pca), alone(hdfda.graphical_lasso, pbcseq_pca)
    np.testing.assert_array_equal(theirs.precision, ours.precision)


def test_study(cluster):
    theirs, ours = hdfda.run_study(STUDY), alone(hdfda.run_study, STUDY)
    pd.testing.assert_frame_equal(theirs.draws, ours.draws, check_exact=True)


def test_more_fits_than_threads_can_be_tasks_of_the_same_cluster(cluster, curves):
    """As in a grid search. Each waits for its own tasks, so must give up its thread meanwhile."""
    parts = [curves.select(variables=[j, j + 1]) for j in range(6)]
    fits = joblib.Parallel(batch_size=1, timeout=120)(map(joblib.delayed(hdfda.smooth), parts))
    for part, own in zip(parts, fits, strict=True):
        np.testing.assert_array_equal(own.mean, alone(hdfda.smooth, part).mean)


def test_an_error_reads_as_it_does_locally(dask_backend, curves):
    with pytest.raises(hdfda.BandwidthError) as local:
        alone(hdfda.smooth, curves, 0.2, 0.01, "epanechnikov")
    with pytest.raises(hdfda.BandwidthError) as remote:
        hdfda.smooth(curves, 0.2, 0.01, "epanechnikov")
    assert str(remote.value) == str(local.value)
    assert "On the worker" in str(remote.value.__cause__)


def test_the_numbers_survive_a_worker_that_is_killed_midway(cluster, fit, tmp_path):
    workers, tombstone = set(cluster.run(os.getpid).values()), tmp_path / "killed"

    def reduce(tile):
        if 5 in tile.rows and os.getpid() in workers:
            try:
                with tombstone.open("x") as file:
                    file.write(str(os.getpid()))
            except FileExistsError:
                pass
            else:
                os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        return tile.surfaces.sum(axis=(2, 3))

    source = fit.covariance.source
    np.testing.assert_array_equal(reduce_pairs(source, reduce), alone(reduce_pairs, source, reduce))
    assert int(tombstone.read_text()) in workers - set(cluster.run(os.getpid).values())
