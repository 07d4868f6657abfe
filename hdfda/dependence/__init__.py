"""Which variables depend on one another: thresholded pairs, and networks."""
