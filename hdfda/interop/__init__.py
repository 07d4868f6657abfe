"""Exchange with other tools: saved files, R, scikit-learn and scikit-fda."""
