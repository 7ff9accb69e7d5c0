"""What the tests share. The oracles use none of the package's code."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
