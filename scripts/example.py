"""The same as `attnlab example`, without installing: python scripts/example.py --help"""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parent.parent / "src")
    from attnlab.cli import run

    raise SystemExit(run("example"))
