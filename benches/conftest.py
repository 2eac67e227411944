"""Lets the benchmarks import the modules beside them, as they can when run as scripts."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))
