"""Groups of subjects with like curves, and of variables with like courses."""
