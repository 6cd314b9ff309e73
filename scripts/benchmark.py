"""attnlab's own training and decoding code beside its peers: python scripts/benchmark.py --help"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "src"))

if __name__ == "__main__":
    from attnlab.cli import guarded

    def main() -> int:
        from benchmarks.command import main

        return main(sys.argv[1:])

    raise SystemExit(guarded(main))
