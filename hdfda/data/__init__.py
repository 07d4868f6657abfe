"""Observations: the `Curves` container, file readers and the bundled data sets."""
