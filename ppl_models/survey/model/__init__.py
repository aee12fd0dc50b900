"""The survey model's distribution, graphs and implied quantities."""
