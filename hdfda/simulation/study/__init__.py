"""The simulation study of section 5 of the paper: how errors depend on n, T and p."""
