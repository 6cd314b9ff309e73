"""The commands that repeat a comparison, and those that would settle its open verdicts."""

from dataclasses import dataclass, replace
from itertools import count, islice

from attnlab.analysis.compare.comparison import ComparedRows, Row
from attnlab.analysis.compare.pooling import VERSION_COLUMNS, grouped
from attnlab.analysis.tables.commands import (
    earlier_commands,
    exact_sweeps,
    needs_other_plugins,
    one_sweep,
    own_overrides,
    row_command,
    sweep_command,
    without,
)
from attnlab.analysis.tables.obstacles import ancestors, changed_inputs, obstacles
from attnlab.analysis.tables.repeating import code_change, has_current_code
from attnlab.analysis.tables.wording import Message
from attnlab.config.build import show
from attnlab.config.overrides import written
from attnlab.messages import shell_word
from attnlab.runs.records import ENOUGH_SEEDS
from attnlab.runs.stored_sweep import StoredSweep
from attnlab.verdicts.rounds import LEVELS

MANY_SEEDS = 10


@dataclass(frozen=True)
class Advice:
    sentences: list[Message]
    commands: list[str]


def commands(comparison: ComparedRows) -> list[str]:
    """The commands that repeat a comparison. A leaderboard has none of its own."""
    rows, sweep = comparison.rows + comparison.discarded, comparison.sweep
    if not sweep:
        return list(dict.fromkeys(map(row_command, rows))) if comparison.kind == "singles" else []
    if sweep.is_adaptive:
        whole = sweep_command(one_sweep(sweep, rows), None if sweep.max_seeds else sweep.seeds)
        return [whole, *(row_command(row) for row in rows if needs_other_plugins(sweep, row))]
    return exact_sweeps(sweep, rows)


def to_repeat(comparison: ComparedRows) -> Advice:
    """All the commands that a comparison needs, and whatever keeps them from planning exactly its runs."""
    own, sweep = commands(comparison), comparison.sweep
    if not own:
        return Advice([], [])
    runs = [run for row in comparison.rows + comparison.discarded for run in row.runs] or comparison.tuning_runs
    sentences = obstacles([*ancestors(runs), *runs])
    if sweep and sweep.is_adaptive and (sweep.hidden_rows or sweep.hides_seeds):
        sentences.append(Message("repeat.whole sweep"))
    return Advice(sentences, [*earlier_commands(runs), *own])


def before_adding(comparison: ComparedRows) -> list[Message]:
    """Why a further command would not reuse the finished runs."""
    current = _current_versions(comparison)
    found = changed_inputs([run for row in comparison.rows if row in current for run in row.runs])
    change = code_change(comparison.every_run)
    count = sum(run.status == "finished" for run in comparison.runs)
    if change and count and not (comparison.sweep and comparison.sweep.pools_code):
        found += [change, Message("advice.trains again", {"count": count})]
    return found


def advice(comparison: ComparedRows) -> Advice | None:
    """How to get the seeds that would settle open verdicts. None if they have all run."""
    if comparison.sweep and comparison.sweep.hides_seeds:  # the seeds that it lacks may have run
        return None
    if comparison.sweep and comparison.max_seeds:
        found = _for_rounds(comparison, comparison.sweep) if comparison.is_as_launched else None
    else:
        found = _for_failed(comparison) or _for_listed_seeds(comparison)
    found = _for_later_attempt(comparison, found or _for_lost_baseline(comparison))
    if not (found and found.commands):
        return found
    return Advice([*before_adding(comparison), *found.sentences], found.commands)


def _for_failed(comparison: ComparedRows) -> Advice | None:
    """An earlier version that failed is not worth another try."""
    current = _current_versions(comparison)
    failed = [row for row in comparison.rows if row in current and row.counts["failed"] and not row.n]
    if not failed or comparison.kind == "leaderboard":
        return None
    is_whole = comparison.kind == "sweep"
    return Advice([Message("advice.failed")], commands(comparison if is_whole else replace(comparison, rows=failed)))


def _for_listed_seeds(comparison: ComparedRows) -> Advice | None:
    for open_verdict, wanted in (("unclear", MANY_SEEDS), ("too few seeds", ENOUGH_SEEDS)):
        rows = [side for row in comparison.rows if row.verdict == open_verdict for side in (row.baseline, row) if side]
        # A verdict takes finished runs, so a seed that diverged is replaced. Past ten seeds, none is added.
        needed = {row: min(wanted + row.counts["diverged"], MANY_SEEDS) for row in rows}
        short = [row for row in needed if row.n + row.counts["diverged"] < needed[row]]
        if not short or any(map(_always_diverged, rows)):
            continue
        most, sweep = max(needed[row] for row in short), comparison.sweep
        seeds = {
            row: _extended(sweep.seeds, most) if sweep else _extended([run.seed for run in row.runs], needed[row])
            for row in short
        }
        listed = ",".join(map(str, seeds[short[0]]))
        if sweep and sweep.max_seeds:  # a list of seeds makes another sweep, so no command adds to this table
            return Advice([Message("advice.list seeds", {"seeds": listed})], [])
        current = _current_versions(comparison)
        if not current.intersection(short):
            return Advice([Message("advice.restore", {"variants": [row.name for row in short], "seeds": listed})], [])
        has_versions = VERSION_COLUMNS & set(comparison.columns) or comparison.other_code
        by_code = [Message("advice.code")] if has_versions else []
        overrides = as_one_sweep(comparison) if open_verdict == "unclear" else None
        if overrides:
            return Advice([*by_code, Message("advice.auto")], [sweep_command(overrides, None)])
        if sweep:
            plans = [(one_sweep(sweep, comparison.rows + comparison.discarded), seeds[short[0]])]
        else:
            plans = [(own_overrides(row.runs[0]), seeds[row]) for row in short if row in current]
        sentence = Message("advice.replace diverged" if most > wanted else f"advice.{open_verdict}")
        return Advice([*by_code, sentence], list(dict.fromkeys(sweep_command(*plan) for plan in plans)))
    return None


def _for_later_attempt(comparison: ComparedRows, found: Advice | None) -> Advice | None:
    """Listed seeds cannot confirm a win, so the command that can is added to the other advice."""
    is_later = comparison.earlier_versions or any(row.attempt and row.attempt.number > 1 for row in comparison.rows)
    is_tested = any(row.judgement.p_adjusted is not None for row in comparison.rows)
    overrides = as_one_sweep(comparison) if is_later and is_tested and not comparison.max_seeds else None
    found_so_far = found or Advice([], [])
    if not overrides or sweep_command(overrides, None) in found_so_far.commands:
        return found
    sentences = [*found_so_far.sentences, Message("advice.confirm")]
    return Advice(sentences, [*found_so_far.commands, sweep_command(overrides, None)])


def _current_versions(comparison: ComparedRows) -> set[Row]:
    """The rows that a command would add to. Of a plugin's versions, that is the one which was used last."""
    asked = {id for row in comparison.sweep.rows for id in row.runs} if comparison.sweep else set()

    def recency(row: Row) -> tuple[bool, bool, str]:
        started = max((run.started for run in row.runs), default="")
        return not row.runs or has_current_code(row.runs), bool(row.ids & asked), started

    others = [key for key in comparison.columns if key not in VERSION_COLUMNS]
    twins = grouped(comparison.rows, lambda row: tuple(row.labels[key] for key in others))
    return {max(versions, key=recency) for versions in twins}


def _for_lost_baseline(comparison: ComparedRows) -> Advice | None:
    """More seeds do not help a baseline that always diverges."""
    row = next(
        (row for row in comparison.rows if row.finished and row.baseline and _always_diverged(row.baseline)), None
    )
    if row is None:
        return None
    key = str(comparison.compared)
    sentences = [Message("advice.other baseline", {"option": shell_word(f"{key}={show(row.labels[key])}")})]
    overrides = as_one_sweep(comparison)
    if not overrides or "optimizer.lr" in comparison.columns or (comparison.sweep and comparison.sweep.tune):
        return Advice(sentences, [])
    return Advice([*sentences, Message("advice.tune")], [sweep_command([*overrides, "sweep.tune=optimizer.lr"], None)])


def _always_diverged(row: Row) -> bool:
    return not row.n and row.counts["diverged"] >= ENOUGH_SEEDS


def _for_rounds(comparison: ComparedRows, sweep: StoredSweep) -> Advice | None:
    states = {row.judgement.progress for row in comparison.rows}
    overrides = one_sweep(sweep, comparison.rows)
    has_failed = any(run.status == "failed" for run in comparison.every_run)
    if "waiting" in states or has_failed:
        return Advice([Message("advice.failed" if has_failed else "advice.go on")], [sweep_command(overrides, None)])
    further = next((seeds for seeds in LEVELS if seeds > max(sweep.max_seeds or 0, MANY_SEEDS - 1)), None)
    if "open" not in states or further is None:
        return None
    overrides = [*without(overrides, "sweep.max_seeds"), f"sweep.max_seeds={further}"]
    return Advice([Message("advice.more rounds", {"seeds": further})], [sweep_command(overrides, None)])


def as_one_sweep(comparison: ComparedRows) -> list[str] | None:
    """The arguments of a sweep that has these rows. None if there is none, as with two versions of the code."""
    key = str(comparison.compared)
    if comparison.sweep:
        is_axis = comparison.kind == "sweep" and key in comparison.sweep.axes
        if not is_axis:
            return None
        # The advice makes another sweep, which cannot have this one's name.
        return without(one_sweep(comparison.sweep, comparison.rows + comparison.discarded), "sweep.name")
    if comparison.columns != [key] or not all(key in run.config for run in comparison.runs):
        return None
    runs = [row.runs[0] for row in sorted(comparison.rows, key=lambda row: row.verdict != "baseline")]
    others = [without(own_overrides(run), key, "seed") for run in runs]
    plugins = {typed for overrides in others for typed in overrides if typed.startswith("plugins=")}
    if len(plugins) > 1 or len({frozenset(overrides) - plugins for overrides in others}) > 1:
        return None
    return [*without(others[0], "plugins"), *plugins, f"{key}={','.join(written(run.config[key]) for run in runs)}"]


def _extended(seeds: list[int], wanted: int) -> list[int]:
    return [*seeds, *islice((seed for seed in count() if seed not in seeds), max(0, wanted - len(seeds)))]
