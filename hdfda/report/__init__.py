"""What ``hdfda analyze`` writes: tables, plots, a summary and the page report.html."""
