"""Simulation-based calibration of the samplers. See docs/calibration.md."""
