"""The command that shows whether the verdicts of a single budget last."""

from attnlab.analysis.compare.comparison import ComparedRows
from attnlab.analysis.compare.pooling import differing_settings
from attnlab.analysis.tables.advice import as_one_sweep
from attnlab.analysis.tables.commands import sweep_command
from attnlab.config.budget import LADDER_DIVISORS
from attnlab.config.overlays import LENGTHS


def ladder_command(comparison: ComparedRows) -> str:
    """Empty if there is no such ladder. It keeps the seeds, so that these runs become its top rung."""
    settled = [row for row in comparison.rows if row.verdict in ("better", "worse", "equivalent")]
    if comparison.ladder or not settled or _varies_the_length(comparison):
        return ""
    shortest = min(run.figures["steps"] or 0 for row in settled for run in row.finished)
    overrides = as_one_sweep(comparison)
    if not overrides or shortest < LADDER_DIVISORS[0]:
        return ""
    seeds = comparison.sweep.seeds if comparison.sweep else sorted({run.seed for run in comparison.runs})
    return sweep_command([*overrides, "sweep.ladder=train.max_steps"], None if comparison.max_seeds else seeds)


def _varies_the_length(comparison: ComparedRows) -> bool:
    keys = {*comparison.columns, comparison.sweep and comparison.sweep.tune}
    if keys & {"variant", "ablation"}:  # their keys would replace those of a ladder
        keys.update(differing_settings(comparison.rows))
    return not keys.isdisjoint(LENGTHS)
