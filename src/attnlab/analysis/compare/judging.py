"""Giving a table's rows their baselines and their verdicts. The tests themselves are in `attnlab.verdicts`."""

from dataclasses import replace
from typing import Any

from attnlab.analysis.compare.bootstrap import add_test_set_noise
from attnlab.analysis.compare.comparison import ComparedRows, Row
from attnlab.analysis.compare.ladders import with_speedups
from attnlab.analysis.compare.pooling import VERSION_COLUMNS, grouped
from attnlab.analysis.records.filters import matches
from attnlab.runs.records import ENOUGH_SEEDS
from attnlab.verdicts.confirmation import judge_and_confirm
from attnlab.verdicts.listed import judge_listed
from attnlab.verdicts.samples import sample_of
from attnlab.verdicts.verdict import Sample, Verdict

Label = tuple[str, Any]  # a column and one of its values


def keep_best(comparison: ComparedRows, key: str) -> ComparedRows:
    """Leave each variant only its best value of `key`, chosen on validation."""
    others = [column for column in comparison.columns if column != key]
    kept: set[Row] = set()
    for candidates in grouped(comparison.rows, lambda row: tuple(row.labels[column] for column in others)):
        scored = grouped((row for row in candidates if row.finished), comparison.evaluation)
        kept.update(min(rivals, key=comparison.standing) for rivals in scored or [candidates])
    return replace(
        comparison,
        chosen=key,
        rows=[row for row in comparison.rows if row in kept],
        discarded=[row for row in comparison.rows if row not in kept],
        is_as_launched=comparison.is_as_launched and len(kept) == len(comparison.rows),
    )


def typed_baselines(comparison: ComparedRows, typed: str | None) -> list[Label]:
    """The labels that `--baseline` names in this table."""
    if not typed:
        return []
    fingerprint = typed.removeprefix("code=")
    versions = {
        row.labels.get("code") for row in comparison.rows if row.runs and fingerprint in row.runs[0].fingerprints
    }
    return [
        (key, value)
        for key, value in _candidates(comparison)
        if matches(value, typed.removeprefix(f"{key}=")) or (key == "code" and value in versions)
    ]


def with_baseline(comparison: ComparedRows, typed: str | None) -> ComparedRows:
    """The baseline is the one that was typed, else the sweep's own, else the first row."""
    candidates = _candidates(comparison)
    if not candidates:
        return comparison
    declared = comparison.sweep.baseline if comparison.sweep else {}
    asked = typed_baselines(comparison, typed)
    key, value = [*asked, *(label for label in candidates if label in declared.items()), *candidates][0]
    is_other = bool(asked and declared) and (key, value) not in declared.items()
    return replace(
        comparison, compared=key, baseline_value=value, is_as_launched=comparison.is_as_launched and not is_other
    )


def judged(comparison: ComparedRows) -> ComparedRows:
    """Each row with its verdict against the baseline of its stratum."""
    baselines = _baselines(comparison)
    verdicts: dict[Row, Verdict] = {}
    for rung in grouped(comparison.rows, lambda row: row.rung):
        verdicts |= _verdicts(comparison, rung, baselines)

    rows: dict[Row | None, Row] = {}
    for row in sorted(comparison.rows, key=lambda row: baselines.get(row) is not row):  # the baselines come first
        verdict = verdicts[row]
        # A table has the seeds that its rounds asked for, but it never hides one that diverged.
        runs = [run for run in row.runs if not verdict.seeds or run.seed in verdict.seeds or run.status == "diverged"]
        rows[row] = replace(row, runs=runs, judgement=verdict, baseline=rows.get(baselines.get(row)))
    in_order = with_speedups(comparison, baselines, {row: rows[row] for row in comparison.rows})
    return replace(comparison, rows=add_test_set_noise(in_order, comparison.metric))


def _verdicts(comparison: ComparedRows, rows: list[Row], every_baseline: dict[Row, Row | None]) -> dict[Row, Verdict]:
    """Of the rows of one rung. A comparison that is no ladder has only one."""
    samples = {row: _sample(row, comparison.metric) for row in rows}
    baselines = {row: every_baseline[row] for row in rows if row in every_baseline}
    if comparison.max_seeds:
        seeds = range(comparison.max_seeds)
        of_wins, of_losses = {}, {}
        for row, baseline in baselines.items():
            # With --baseline, an attempt can be the baseline. Then the row's loss is that attempt's win.
            our_win, our_loss = _fresh_seeds(row, len(seeds))
            their_win, their_loss = _fresh_seeds(baseline, len(seeds))
            of_wins[row] = our_win or their_loss
            of_losses[row] = our_loss or their_win
        hidden = _hidden_rows(comparison, rows[0].rung) + comparison.absent_rows
        return judge_and_confirm(samples, baselines, comparison.scale, seeds, of_wins, hidden, of_losses)
    added = {row: _added_seeds(comparison, row) for row in rows}
    return judge_listed(
        samples, baselines, comparison.scale, added, comparison.earlier_versions + comparison.absent_rows
    )


def _fresh_seeds(row: Row | None, count: int) -> tuple[range, range]:
    """Those that confirm its win, and those that confirm its loss."""
    if not (row and row.attempt):
        return range(0), range(0)
    return row.attempt.fresh_seeds(count), row.attempt.fresh_seeds_of_loss(count)


def _candidates(comparison: ComparedRows) -> list[Label]:
    """The labels that could name the baseline, the likeliest first."""
    if comparison.kind == "leaderboard":
        return []
    columns = [key for key in _comparable_columns(comparison) if key == "code" or comparison.kind != "code"]
    rows = comparison.rows
    if columns and columns[0] not in (comparison.sweep.axes if comparison.sweep else ()):  # the oldest comes first
        rows = sorted(rows, key=lambda row: min((run.started for run in row.runs), default="~"))
    if columns and columns[0] in VERSION_COLUMNS:  # a version that crashed has nothing to compare with
        crashed = {row.labels[columns[0]] for row in rows if row.counts["failed"] or not row.finished}
        rows = sorted(rows, key=lambda row: row.labels[columns[0]] in crashed)
    return [(key, row.labels[key]) for key in columns for row in rows]


def _comparable_columns(comparison: ComparedRows) -> list[str]:
    """The columns that vary. Those whose values were scored alike come first: corpora, say, cannot be compared.

    A study's variants come before the keys of its grid, which give the conditions under which they are compared.
    """
    scored_alike = grouped((row for row in comparison.rows if row.finished), comparison.evaluation)

    def never_alike(key: str) -> bool:
        return len(scored_alike) > 1 and all(len({row.labels[key] for row in rows}) == 1 for rows in scored_alike)

    varying = [key for key in comparison.columns if len({row.labels[key] for row in comparison.rows}) > 1]
    return sorted(
        (key for key in varying if key not in (comparison.chosen, comparison.ladder)),
        key=lambda key: (never_alike(key), key != "variant"),
    )


def _baselines(comparison: ComparedRows) -> dict[Row, Row | None]:
    if not comparison.compared:
        return {}
    baselines: dict[Row, Row | None] = {}
    for stratum in comparison.strata:
        baseline = next((row for row in stratum if row.labels[comparison.compared] == comparison.baseline_value), None)
        for row in stratum:
            # A second test of a pair that seed=auto has judged would be a way round its confirmation.
            if row is baseline or not (baseline and row.auto_sweeps & baseline.auto_sweeps):
                baselines[row] = baseline
    return baselines


def _sample(row: Row, metric: str) -> Sample:
    return sample_of(row.runs, metric, tuning_failed=bool(row.search and row.search.state == "failed"))


def _hidden_rows(comparison: ComparedRows, rung: int) -> int:
    """Rows that --where or --best-over leave out count in Holm's adjustment, or hiding them would give verdicts."""
    discarded = sum(row.rung == rung for row in comparison.discarded)
    return discarded + (comparison.sweep.hidden_on(rung) if comparison.sweep else 0)


def _added_seeds(comparison: ComparedRows, row: Row) -> set[int]:
    """Those that the row got after its first results were known."""
    if comparison.sweep:
        return {run.seed for run in row.runs}.difference(comparison.sweep.first_seeds)
    return {run.seed for run in sorted(row.runs, key=lambda run: run.started)[ENOUGH_SEEDS:]}
