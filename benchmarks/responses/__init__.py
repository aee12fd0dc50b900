"""Checks of the response types: calibration, coverage, reference values and speed."""
