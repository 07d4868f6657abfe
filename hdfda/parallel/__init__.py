"""Run independent tasks on all cores, or on a cluster, with a progress bar on long work.

Threads are the default. ``joblib.parallel_config`` changes their number, or the backend.
"""

from hdfda.parallel.dispatch import run, stream
from hdfda.parallel.settings import blas_for

__all__ = ["blas_for", "run", "stream"]
