"""Cross-validated model comparison."""
