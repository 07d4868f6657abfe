"""Functional thresholding of the cross surfaces, with or without common factors."""
