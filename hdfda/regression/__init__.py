"""Predict a number, a class or a time to an event from curves, and select among the variables."""
