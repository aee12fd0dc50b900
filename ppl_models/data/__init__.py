"""Immutable validated data, identification and the design check. No file access."""
