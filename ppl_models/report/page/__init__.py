"""HTML: the report, and the summaries that Jupyter shows."""
