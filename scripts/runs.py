"""The same as `attnlab runs`, without installing: python scripts/runs.py --help"""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parent.parent / "src")
    from attnlab.cli import run

    raise SystemExit(run("runs"))
