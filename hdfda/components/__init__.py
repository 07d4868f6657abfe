"""Functional principal components of each variable by itself (section 4.1 of the paper)."""
