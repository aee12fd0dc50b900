"""Compare the speed of ppl-models with nutpie, Stan and JAGS."""

from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
