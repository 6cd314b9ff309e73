"""Sample outputs: the first test examples with their references, or else the probe inputs, which have none."""

from contextlib import suppress
from dataclasses import dataclass

from attnlab.analysis.compare.comparison import ComparedRows, Row
from attnlab.analysis.plots.probes import sample_table
from attnlab.analysis.tables.wording import Words
from attnlab.errors import UserError
from attnlab.files import read_json
from attnlab.metrics.own_metrics import stored_texts
from attnlab.runs.records import INPUTS
from attnlab.runs.stored_run import StoredRun

EXAMPLES = 3


@dataclass(frozen=True)
class Samples:
    caption: str
    examples: list[list[tuple[str, str]]]  # for each, lines of a label and a text


def samples(comparison: ComparedRows, words: Words) -> Samples | None:
    found = _with_references(_contrasting(comparison), words)
    if found:
        return found
    table = sample_table(comparison, words)
    if not table:
        return None
    shown = {words["input"], *(row.name for row in _contrasting(comparison))}
    labels = [column.header for column in table.columns]
    examples = [[line for line in zip(labels, row, strict=True) if line[0] in shown] for row in table.rows]
    return Samples(words["samples.probes"], examples)


def _contrasting(comparison: ComparedRows) -> list[Row]:
    """The baseline, and the best and the worst on validation."""
    ranking = comparison.rankings[0] if comparison.rankings else []
    baseline = [row for row in ranking if row.verdict == "baseline"][:1]
    return list(dict.fromkeys(baseline + ranking[:1] + ranking[-1:]))


def _with_references(rows: list[Row], words: Words) -> Samples | None:
    texts_of = {row: stored_texts(row.finished[0], "test") for row in rows}
    stored = {row: texts for row, texts in texts_of.items() if texts}
    if not stored:
        return None
    first = next(iter(stored))
    _, references = stored[first]
    inputs = _inputs(first.finished[0])
    examples = [
        [(words["input"], text) for text in inputs[at : at + 1]]
        + [(words["reference"], reference)]
        + [(row.name, outputs[at]) for row, (outputs, own) in stored.items() if own == references]
        for at, reference in enumerate(references[:EXAMPLES])
    ]
    return Samples(words["samples.test" if inputs else "samples.no inputs"], examples)


def _inputs(run: StoredRun) -> list[str]:
    """A format 1 run may lack them."""
    with suppress(UserError, TypeError):
        return [str(text) for text in read_json(run.folder / INPUTS)]
    return []
