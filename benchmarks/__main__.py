"""python -m benchmarks [NAME...] prints each benchmark's figures as JSON."""

import importlib
import json
import sys
import tempfile
from pathlib import Path

NAMES = ("english", "scoring", "training", "ranks", "nightly", "review")

if __name__ == "__main__":
    for name in sys.argv[1:] or NAMES:
        with tempfile.TemporaryDirectory() as work:
            figures = importlib.import_module(f"benchmarks.{name}").run(Path(work))
        rounded = json.loads(json.dumps(figures), parse_float=lambda text: float(f"{float(text):.4g}"))
        print(json.dumps({name: rounded}, indent=2), flush=True)
