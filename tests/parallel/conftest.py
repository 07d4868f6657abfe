import os
from unittest import mock

import joblib
import pytest

# The workers start with two BLAS threads, so that limiting them is hdfda's doing.
TWO_THREADS = {"distributed.nanny.pre-spawn-environ.OPENBLAS_NUM_THREADS": 2}


@pytest.fixture(scope="package")
def client():
    """Two worker processes of two threads, on loopback. A killed one is started again."""
    distributed = pytest.importorskip("distributed")
    import dask

    with (
        mock.patch.dict(os.environ),  # Dask sets its workers' variables in this process too
        dask.config.set(TWO_THREADS),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",  # of the status pages, which cannot be turned off
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def dask_backend(client):
    client.wait_for_workers(2, timeout=120)
    with joblib.parallel_config(backend="dask", client=client):
        yield client
