"""The sections of ``python -m benchmarks``. Each yields the rows of one table."""
