"""Escaped HTML blocks and number formats."""
