"""Small designs of every response type."""

from benchmarks.responses.designs import build_designs

DESIGNS = build_designs(count=8, list_lengths=[5, 3, 4], steps=6)
