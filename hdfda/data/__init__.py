"""Observations: the `Curves` container, its transformations, and the screening of its values."""
