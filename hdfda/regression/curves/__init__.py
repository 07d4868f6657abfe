"""One curve regressed on others, and the correlation of two curves over time."""
