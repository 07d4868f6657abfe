"""What smoothed means and surfaces are used for. Each takes a fit and returns a frozen result."""
