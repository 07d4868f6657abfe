"""What ``hdfda analyze`` writes: tables, plots and a summary."""
