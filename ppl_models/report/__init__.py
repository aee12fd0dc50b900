"""HTML pages and terminal text."""
