"""Standard errors and p-values on plain arrays, with independent units such as subjects."""
