"""Dependence between the latent curves of different variables."""
