"""Train one run, or a sweep: python src/main.py --help"""

from attnlab.cli import run

if __name__ == "__main__":
    raise SystemExit(run("train"))
