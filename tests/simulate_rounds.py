"""How often seed=auto is wrong, on simulated scores: python tests/simulate_rounds.py [TABLES]"""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "src"))

from attnlab.verdicts.rounds import judge_in_rounds
from attnlab.verdicts.scales import Scale
from attnlab.verdicts.verdict import Sample


def simulate(rows, correlation, tables, gap=0.0, deviation=1.0, margin=None, seeds=10):
    """For each table, the verdicts against the baseline, which is the first row."""
    random = np.random.default_rng(0)
    for _ in range(tables):
        shared, own = random.normal(size=seeds), random.normal(size=(rows, seeds))
        scores = deviation * (correlation**0.5 * shared + (1 - correlation) ** 0.5 * own)
        scores[1:] += gap
        samples = {row: Sample(dict(enumerate(own))) for row, own in enumerate(scores.tolist())}
        verdicts = judge_in_rounds(samples, dict.fromkeys(samples, 0), Scale(margin=margin), range(seeds))
        yield list(verdicts.values())[1:]


def false_tables(rows, correlation, tables, **options):
    """The share with a `better` or `worse`. No margin is the worst case, since no row can then stop as equivalent."""
    found = simulate(rows, correlation, tables, **options)
    return np.mean([any(verdict.word in ("better", "worse") for verdict in table) for table in found])


def at_the_margin(rows, deviation, tables):
    """The shares of rows that are called equivalent, and whose interval holds the true difference."""
    found = [row for table in simulate(rows, 0.0, tables, 1.0, deviation, margin=1.0) for row in table]
    return np.mean([verdict.word == "equivalent" for verdict in found]), _covered(found, 1.0)


def coverage(gap, tables, **options):
    """The share of intervals that hold the true difference, which is `gap` standard deviations."""
    return _covered([row for table in simulate(2, 0.0, tables, gap, **options) for row in table], gap)


def _covered(verdicts, truth):
    return np.mean([verdict.interval[0] < truth < verdict.interval[1] for verdict in verdicts])


if __name__ == "__main__":
    tables = int(sys.argv[1]) if sys.argv[1:] else 10_000
    for rows in (2, 3, 6, 11):
        shares = [f"{false_tables(rows, correlation, tables):.1%}" for correlation in (0.0, 0.85)]
        print(f"{rows} identical rows: false tables {shares[0]} uncorrelated, {shares[1]} correlated", flush=True)
    print(f"2 identical rows, up to 80 seeds: false tables {false_tables(2, 0.0, tables, seeds=80):.1%}")
    for deviation in (0.1, 0.5, 1.0, 2.0):
        equivalent, covered = at_the_margin(2, deviation, tables)
        print(f"At the margin, deviation {deviation} margins: equivalent {equivalent:.1%}, covered {covered:.1%}")
    for gap in (0, 0.5, 1, 2, 3, 5):
        shares = [f"{coverage(gap, tables, margin=margin):.1%}" for margin in (None, 1.0, 2.0)]
        print(f"A gap of {gap} deviations, with no margin or one of 1 or 2 deviations: covered {', '.join(shares)}")
