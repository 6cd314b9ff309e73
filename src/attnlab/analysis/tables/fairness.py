"""Notes on whether a comparison is fair: the rows' sizes, their learning rates, and what the self-check found."""

from collections.abc import Iterator

from attnlab.analysis.compare.comparison import ComparedRows, Row
from attnlab.analysis.compare.pooling import differing_settings, grouped
from attnlab.analysis.tables.numbers import show_share
from attnlab.analysis.tables.wording import Message
from attnlab.config.build import show
from attnlab.verdicts.tuning import MOST_VALUES, TUNING_SEED

OTHER_SIZE = 0.05  # a difference in parameters that is worth a note
RATE = "optimizer.lr"


def extra_parameters(row: Row) -> float | None:
    """As a share of the baseline's, where that is large enough to matter."""
    ours, theirs = row.mean("parameters"), row.baseline and row.baseline.mean("parameters")
    if not (ours and theirs and row.baseline):
        return None
    active = row.baseline.mean("active_parameters") or theirs  # a large table must not hide a difference in the layers
    return ours / theirs - 1 if abs(ours - theirs) > OTHER_SIZE * active else None


def fairness_notes(comparison: ComparedRows) -> Iterator[Message]:
    sweep = comparison.sweep if comparison.kind == "sweep" else None
    if sweep and sweep.tune:
        yield from _tuning(comparison, sweep.tune)
    if sweep and sweep.match:
        yield Message(f"note.matched {sweep.match}")
        matches = {row: row.match for row in comparison.rows if row.match}
        far = [_sized(row, match.size / match.target - 1) for row, match in matches.items() if not match.is_close]
        if far:
            yield Message("note.unmatched", {"variants": far})
    if not (sweep and sweep.match == "parameters"):
        extras = {row: extra_parameters(row) for row in comparison.rows}
        sized = [_sized(row, extra) for row, extra in extras.items() if extra]
        if sized:
            yield Message("note.sizes", {"variants": sized})
    is_rate_chosen = RATE in (comparison.chosen, sweep and sweep.tune, *comparison.columns)
    if not is_rate_chosen and any(map(_shares_rate_with_other_design, comparison.rows)):
        yield Message("note.shared rate")
    edges = list(_at_the_edge(comparison))
    if edges:
        yield Message("note.chosen edge", {"key": comparison.chosen, "variants": edges})


def check_notes(comparison: ComparedRows) -> Iterator[Message]:
    for kind in ("future", "cache", "warnings"):
        said = [(text, row) for row in comparison.rows for run in row.runs for text in run.check.get(kind, [])]
        for same in grouped(dict.fromkeys(said), lambda pair: pair[0]):
            yield Message(f"note.check {kind}", {"variants": [row.name for _, row in same], "text": same[0][0]})


def _tuning(comparison: ComparedRows, key: str) -> Iterator[Message]:
    yield Message("note.tuned", {"key": key, "seed": TUNING_SEED})
    doubtful = [row.name for row in comparison.rows if row.repeats]
    if doubtful:
        yield Message("note.tuned again", {"variants": doubtful})
    for state in ("edge", "diverged", "failed", "waiting", None):
        names = [row.name for row in comparison.rows if (row.search.state if row.search else None) == state]
        if names:
            yield Message(f"note.tuning {state or 'skipped'}", {"key": key, "variants": names, "most": MOST_VALUES})


def _sized(row: Row, extra: float) -> str:
    return f"{row.name} ({show_share(extra, '+')})"


def _shares_rate_with_other_design(row: Row) -> bool:
    if not (row.runs and row.baseline and row.baseline.runs):
        return False
    keys = differing_settings([row, row.baseline])
    design = [key for key in keys if key == "optimizer.name" or (key.startswith("model.") and "dropout" not in key)]
    return bool(design) and RATE not in keys


def _at_the_edge(comparison: ComparedRows) -> Iterator[str]:
    """The rows whose best value under --best-over is the lowest or the highest that they tried."""
    key = comparison.chosen
    if not key:
        return
    for row in comparison.rows:
        own = row.labels[key]
        tried = [
            other.labels[key]
            for other in comparison.discarded
            if other.runs and other.labels | {key: own} == row.labels
        ]
        is_numeric = all(type(value) in (int, float) for value in (own, *tried))
        if row.finished and is_numeric and not min(tried, default=own) < own < max(tried, default=own):
            yield row.name if show(own) in row.name else f"{row.name} ({show(own)})"
