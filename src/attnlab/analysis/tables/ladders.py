"""What a ladder shows, and the budget of any verdict: as messages, in no language yet."""

from collections.abc import Iterator
from statistics import fmean

from attnlab.analysis.compare.comparison import ComparedRows, Row, describe
from attnlab.analysis.compare.ladders import lines
from attnlab.analysis.tables.numbers import show_factor
from attnlab.analysis.tables.wording import ENGLISH, Message, joined
from attnlab.verdicts.ladder import Climb, counted_flops
from attnlab.verdicts.scales import ACROSS_VOCABULARIES
from attnlab.verdicts.speedup import SpeedUp
from attnlab.verdicts.trend import DIFFERS


def budget(row: Row) -> Message:
    """How long a row with finished runs was trained."""
    run = row.finished[0]
    if run.config.get("train.epochs"):
        length = _amount("train.epochs", run.config["train.epochs"])
    else:
        length = _amount("train.max_steps", run.config.get("train.max_steps") or run.figures["steps"] or 0)
    return Message("budget.at most", {"length": length}) if run.config.get("train.patience") else length


def budgets(row: Row) -> Message | str:
    """That of a row, and its baseline's if that is another."""
    if not (row.finished and row.baseline and row.baseline.finished):
        return ""
    ours, theirs = budget(row), budget(row.baseline)
    return ours if ours == theirs else Message("budget.two", {"ours": ours, "theirs": theirs})


def line_name(comparison: ComparedRows, row: Row) -> str:
    """A row's name without its rung."""
    return describe({key: value for key, value in row.labels.items() if key != comparison.ladder})


def ladder_findings(comparison: ComparedRows) -> Iterator[Message]:
    """For each variant: its speed-up on the highest rung that has one, its trend, and the rungs that are left out."""
    for line in lines(comparison):
        climb = line[-1].climb
        if climb and any(row.runs for row in line):
            said = [
                *_speed(comparison, line, climb),
                _trend(comparison, line, climb),
                *_left_out(comparison, line, climb),
            ]
            yield Message("finding.ladder", {"text": joined(said)})


def ladder_notes(comparison: ComparedRows) -> Iterator[Message]:
    if not comparison.ladder:
        return
    yield Message("note.ladder", {"key": comparison.ladder})
    climbs = {row: row.climb for row in comparison.rows if row.climb and row.climb.speedups}
    if any(climb.loss == ACROSS_VOCABULARIES for climb in climbs.values()):
        yield Message("note.ladder bytes")
    untimed = [line_name(comparison, row) for row, climb in climbs.items() if not climb.time_speedups]
    if untimed:
        yield Message("note.ladder machines", {"variants": untimed})
    if climbs and not all(counted_flops(run) for row in comparison.rows for run in row.finished):
        yield Message("note.ladder estimated")


def _amount(key: str, value: float) -> Message:
    unit = f"budget.{key}" if f"budget.{key}" in ENGLISH else "budget.other"
    return Message(unit, {"key": key, "value": f"{value:,.10g}"})


def _rung(comparison: ComparedRows, row: Row) -> Message:
    key = str(comparison.ladder)
    return _amount(key, row.labels[key])


def _span(comparison: ComparedRows, bottom: Row, top: Row) -> Message:
    """Such as "from 200 to 3,200 steps"."""
    low = _rung(comparison, bottom)
    return Message(
        "ladder.span",
        {"low": low if low.key == "budget.other" else low.values["value"], "high": _rung(comparison, top)},
    )


def _speed(comparison: ComparedRows, line: list[Row], climb: Climb) -> Iterator[Message]:
    measured = [row for row in line if row.speedup]
    row = (measured or line)[-1]
    top = line[-1]
    values: dict[str, object] = {"variant": line_name(comparison, row)}
    if top.attempt and top.attempt.fresh_seeds(comparison.max_seeds or 0):
        # The lower rungs are never confirmed, so they must not stand in for the top one.
        values |= {"attempt": top.attempt.number, "rung": _rung(comparison, top)}
        if top.judgement.is_confirmed is False and top.judgement.progress in ("done", "open"):
            yield Message("ladder.not confirmed", values)
            return
        if row is not top:
            yield Message("ladder.only the top", values)
            return
    if not row.speedup or not row.baseline:
        yield Message(f"ladder.{_obstacle(line, climb)}", values)
        return
    values |= {
        "baseline": line_name(comparison, row.baseline),
        "rung": _rung(comparison, row),
        "compute": _factor(row.speedup, "compute"),
        "time": Message("ladder.and time", {"time": _factor(row.time_speedup, "time")}) if row.time_speedup else "",
    }
    yield Message("ladder.speed", values)
    if row.speedup.bound:
        yield Message("ladder.bound")


def _obstacle(line: list[Row], climb: Climb) -> str:
    """A loss that rises before any text was read twice is not the corpus's fault."""
    if climb.obstacle == "rises":
        passes = [run.figures["epochs"] or 0 for row in line for run in row.finished]
        return "rises" if max(passes) > 1 else "does not fall"
    return climb.obstacle or "too noisy"


def _factor(speedup: SpeedUp, resource: str) -> Message:
    """A speed-up of 0.8 is said as "1.25 times more". One whose interval contains 1 has no direction."""
    limits = [limit for limit in (speedup.low, speedup.high) if limit]
    if len(limits) == 2 and limits[0] <= 1 <= limits[1]:
        return Message(f"ladder.unclear {resource}", {"low": show_factor(limits[0]), "high": show_factor(limits[1])})
    value = speedup.value or fmean(limits)
    is_less = value >= 1
    if not is_less:
        value = 1 / value
        limits = [1 / limit for limit in reversed(limits)]
    factor: Message | str = show_factor(value)
    interval = []
    if speedup.bound:
        is_beyond = is_less == (speedup.bound == "more than")
        factor = Message("ladder.more than" if is_beyond else "ladder.less than", {"factor": factor})
    elif limits:
        interval.append(Message("ladder.interval", {"low": show_factor(limits[0]), "high": show_factor(limits[1])}))
    said = Message(f"ladder.{'less' if is_less else 'more'} {resource}", {"factor": factor})
    return joined([said, *interval])


def _trend(comparison: ComparedRows, line: list[Row], climb: Climb) -> Message:
    differing = [row for row in line if row.verdict in DIFFERS]
    if not climb.is_complete:
        return Message("ladder.incomplete")
    if climb.trend == "unclear":
        return Message(
            "ladder.unclear" if differing else "ladder.no difference", {"span": _span(comparison, line[0], line[-1])}
        )
    first = differing[0]
    if climb.trend == "reverses":
        last = [row for row in differing if row.verdict != first.verdict][-1]
        rungs = {"low": _rung(comparison, first), "high": _rung(comparison, last)}
        return Message(f"ladder.reverses from {first.verdict}", rungs)
    values = {"effect": Message(f"ladder.{first.verdict}"), "span": _span(comparison, first, line[-1])}
    return Message(f"ladder.{climb.trend}", values)


def _left_out(comparison: ComparedRows, line: list[Row], climb: Climb) -> Iterator[Message]:
    for number, row in enumerate(line):
        if number in climb.counted:
            continue
        has_diverged = any(side and side.counts["diverged"] for side in (row, row.baseline))
        if has_diverged:
            yield Message("ladder.left out diverged", {"rung": _rung(comparison, row)})
        elif climb.is_complete and row.verdict and row.judgement.is_confirmed is not False:
            why = Message(f"verdict.{row.verdict}")
            yield Message("ladder.left out", {"rung": _rung(comparison, row), "verdict": why})
    top = line[-1]
    if top.speedup and top.judgement.is_confirmed:
        yield Message("ladder.fresh seeds", {"fresh": len(top.judgement.differences), "n": len(climb.seeds)})
    elif climb.speedups and any(line[number].n != len(climb.seeds) for number in climb.counted):
        yield Message("ladder.seeds", {"n": len(climb.seeds)})
