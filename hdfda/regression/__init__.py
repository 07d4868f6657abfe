"""Predict a number or a class from curves, with a group lasso across the variables."""
