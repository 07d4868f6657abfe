"""The likelihood model of each variable. docs/methods.md states it."""
