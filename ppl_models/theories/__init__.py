"""Theories of choice under risk, and their parameters and functional forms."""
