"""The survey model's samplers."""
