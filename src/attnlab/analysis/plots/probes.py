"""What each run saved for a few probe inputs: sample outputs and attention weights."""

import logging
import zlib
from typing import Any
from zipfile import BadZipFile

import numpy as np

from attnlab.analysis.compare.comparison import ComparedRows, Row
from attnlab.analysis.plots.panels import Drawn
from attnlab.analysis.plots.run_plots import attention_figure, attention_title
from attnlab.analysis.tables.tables import Column, Table
from attnlab.analysis.tables.wording import ENGLISH, Message, Words
from attnlab.errors import UserError
from attnlab.files import read_json
from attnlab.runs.records import ATTENTION, PROBES

log = logging.getLogger(__name__)

MOST_VARIANTS = 8
KINDS = ("encoder", "decoder", "cross")


def sample_table(comparison: ComparedRows, words: Words = ENGLISH) -> Table | None:
    """A line for each probe input, a column for each variant."""
    outputs = {row: {str(probe["input"]): str(probe["output"]) for probe in _probes(row)} for row in _shown(comparison)}
    inputs = list(dict.fromkeys(text for by_input in outputs.values() for text in by_input))
    columns = [Column(row.name, [own.get(text, "") for text in inputs]) for row, own in outputs.items() if own]
    return Table("samples", words["table.samples"], [Column(words["input"], inputs), *columns]) if inputs else None


def attention_maps(comparison: ComparedRows, words: Words) -> Drawn:
    """For the first probe input."""
    for row in _shown(comparison):
        run, probes = row.finished[0], _probes(row)
        if not (probes and (run.folder / ATTENTION).exists()):
            continue
        try:
            with (run.folder / ATTENTION).open("rb") as file, np.load(file, allow_pickle=False) as saved:
                maps = {
                    kind: (saved[f"0.{kind}"], probes[0]["maps"][kind]) for kind in KINDS if kind in probes[0]["maps"]
                }
            for kind, (weights, tokens) in maps.items():
                title = f"{row.name}: {attention_title(kind, words)}"
                figure = attention_figure(
                    weights, tokens["queries"], tokens["keys"], title, words, tokens.get("layers")
                )
                values = {"variant": row.name, "seed": run.seed, "attention": Message(f"attention.{kind}")}
                yield f"attention-{comparison.rows.index(row) + 1}-{kind}", Message("plot.attention", values), figure
        except (OSError, EOFError, KeyError, TypeError, ValueError, BadZipFile, zlib.error) as error:
            log.warning("%s is damaged (%s), so its maps are left out.", run.folder / ATTENTION, error)


def _shown(comparison: ComparedRows) -> list[Row]:
    """In a large table: the first baseline and the best on validation."""
    rows = [row for row in comparison.rows if row.finished and comparison.kind != "leaderboard"]
    baseline = [row for row in rows if row.verdict == "baseline"][:1]
    kept = list(dict.fromkeys(baseline + sorted(rows, key=comparison.standing)))[:MOST_VARIANTS]
    return [row for row in rows if row in kept]


def _probes(row: Row) -> list[dict[str, Any]]:
    path = row.finished[0].folder / PROBES
    try:
        probes = read_json(path) if path.exists() else []
        return [
            {"input": probe["input"], "output": probe["output"], "maps": probe.get("maps") or {}} for probe in probes
        ]
    except (UserError, KeyError, TypeError):
        log.warning("%s is damaged, so its samples are left out.", path)
        return []
