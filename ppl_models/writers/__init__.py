"""Write tables as CSV, Stata, Excel, LaTeX or Word files."""
