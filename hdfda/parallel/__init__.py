"""Run independent tasks on all cores, or on Dask, with a progress bar on long work.

Threads are the default. ``joblib.parallel_config`` changes their number, or the backend.
"""

from hdfda.parallel.blas import blas_for
from hdfda.parallel.dispatch import run, stream

__all__ = ["blas_for", "run", "stream"]
