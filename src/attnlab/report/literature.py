"""An experiment beside published findings: its study's own figures, or those of templates/literature.txt."""

from dataclasses import dataclass
from typing import Any

from attnlab.analysis.compare.comparison import ComparedRows, Row
from attnlab.analysis.compare.pooling import differing_settings
from attnlab.languages import read_toml
from attnlab.report.latex import Latex
from attnlab.report.wording import TEMPLATES
from attnlab.runs.stored_run import HELD_OUT

DECIDED = ("better", "worse")


@dataclass(frozen=True)
class Finding:
    text: Latex
    rows: list[tuple[Row, str]]  # each with `agrees`, `disagrees`, `open` or `differs`


def findings(comparison: ComparedRows, language: str) -> list[Finding]:
    """For the rows that differ from their baseline in just the setting that a paper changed."""
    found: list[Finding] = []
    if "_at_" in comparison.metric:  # none of the papers' figures is for texts longer than those of training
        return found
    for entry in read_toml(TEMPLATES / "literature.txt", language)["finding"]:
        rows = [(row, _stance(row, entry["result"])) for row in comparison.rows if _tests(row, entry)]
        if rows:
            found.append(Finding(Latex(entry["text"]), rows))
    return found


def published_order(comparison: ComparedRows) -> dict[str, list[Row]]:
    """The rows whose published score differs from their baseline's, by how our verdict stands to that."""
    found: dict[str, list[Row]] = {}
    for row in comparison.rows:
        theirs = row.baseline.published if row.baseline and _is_judged(row) else {}
        figures = (f"{split}_{comparison.metric}" for split in reversed(HELD_OUT))
        figure = next((name for name in figures if name in row.published and name in theirs), None)
        if figure and row.published[figure] != theirs[figure]:
            difference = row.published[figure] - theirs[figure]
            result = "better" if comparison.scale.is_gain(difference) else "worse"
            found.setdefault(_stance(row, result), []).append(row)
    return found


def _is_judged(row: Row) -> bool:
    return row.verdict in (*DECIDED, "equivalent", "unclear", "too few seeds") and row.difference is not None


def _tests(row: Row, entry: dict[str, Any]) -> bool:
    if not (row.baseline and _is_judged(row)) or row.published:
        return False
    ours, theirs = row.finished[0], row.baseline.finished[0]
    key = entry["key"]
    chosen = {*row.adjusted, *row.baseline.adjusted}
    changed = [name for name in differing_settings([row, row.baseline]) if ours.uses(name) and name not in chosen]
    if changed != [key] or ours.code != theirs.code:
        return False
    if "tasks" in entry and ours.config["task"] not in entry["tasks"]:
        return False
    if entry["to"] == "less":
        return bool(ours.value(key) < theirs.value(key))
    return ours.value(key) in entry["to"] and theirs.value(key) in entry.get("from", [theirs.value(key)])


def _stance(row: Row, result: str) -> str:
    """`result` is the paper's: `better`, `worse` or `equivalent`."""
    if row.verdict == result:
        return "agrees"
    if row.verdict in ("unclear", "too few seeds"):
        return "open"
    # A paper's "about equal" and our "differs" can both be true of a small difference.
    return "disagrees" if row.verdict in DECIDED and result in DECIDED else "differs"
