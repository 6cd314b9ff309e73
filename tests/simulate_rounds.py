"""How often seed=auto is wrong, on simulated scores: python tests/simulate_rounds.py [TABLES]"""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "src"))

from attnlab.analysis.compare.rounds import LEVELS, replay
from attnlab.verdicts.stats import Paired


def simulate(rows, correlation, tables, gap=0.0, deviation=1.0, margin=None, seeds=10):
    """For each table, each row's outcome and its differences from the baseline, which is the first row."""
    random = np.random.default_rng(0)
    for _ in range(tables):
        shared, own = random.normal(size=seeds), random.normal(size=(rows, seeds))
        scores = deviation * (correlation**0.5 * shared + (1 - correlation) ** 0.5 * own)
        scores[1:] += gap
        baseline, *others = (dict(enumerate(each)) for each in scores.tolist())
        outcomes = replay([(each, baseline) for each in others], margin, seeds)
        yield list(zip(outcomes, (scores[1:] - scores[0]).tolist(), strict=True))


def false_tables(rows, correlation, tables, **options):
    """The share with a `better` or `worse`. No margin is the worst case, since no row can then stop as equivalent."""
    found = simulate(rows, correlation, tables, **options)
    return np.mean([any(outcome.state == "differs" for outcome, _ in table) for table in found])


def at_the_margin(rows, deviation, tables):
    """The shares of rows that are called equivalent, and whose interval holds the true difference."""
    found = [row for table in simulate(rows, 0.0, tables, 1.0, deviation, margin=1.0) for row in table]
    intervals = [Paired(gaps[: each.seeds]).interval(1 - 2 * LEVELS[each.seeds]) for each, gaps in found]
    return np.mean([each.state == "equivalent" for each, _ in found]), np.mean([a < 1 < b for a, b in intervals])


if __name__ == "__main__":
    tables = int(sys.argv[1]) if sys.argv[1:] else 10_000
    for rows in (2, 3, 6, 11):
        shares = [f"{false_tables(rows, correlation, tables):.1%}" for correlation in (0.0, 0.85)]
        print(f"{rows} identical rows: false tables {shares[0]} uncorrelated, {shares[1]} correlated", flush=True)
    print(f"2 identical rows, up to 80 seeds: false tables {false_tables(2, 0.0, tables, seeds=80):.1%}")
    for deviation in (0.1, 0.5, 1.0, 2.0):
        equivalent, covered = at_the_margin(2, deviation, tables)
        print(f"At the margin, deviation {deviation} margins: equivalent {equivalent:.1%}, covered {covered:.1%}")
