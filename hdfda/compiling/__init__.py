"""Compile inner loops with Numba, which is slow to import and so waits for the first call."""

from hdfda.compiling.functions import compiled, inner

__all__ = ["compiled", "inner"]
