"""Speed and accuracy, each measured beside its baseline in one run."""

import sys
from pathlib import Path

# Benchmarks share the tests' `support` package.
sys.path.append(str(Path(__file__).parents[1] / "test"))
