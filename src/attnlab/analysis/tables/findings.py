"""What a comparison shows: as messages, in no language yet."""

from collections import Counter
from collections.abc import Iterator

from attnlab.analysis.compare.comparison import ComparedRows, Row
from attnlab.analysis.compare.pooling import grouped
from attnlab.analysis.tables.fairness import extra_parameters
from attnlab.analysis.tables.ladders import budgets, ladder_findings
from attnlab.analysis.tables.numbers import show_difference, show_margin, show_number, show_p, show_share, show_summary
from attnlab.analysis.tables.wording import ENGLISH, Message, Words, joined
from attnlab.config.build import show
from attnlab.runs.stored_run import StoredRun

TESTED = ("better", "worse", "equivalent", "unclear")
MEANINGLESS = ("nothing learnt", "at the ceiling")
SAID_TOGETHER = (*MEANINGLESS, "too few seeds", "failed", "baseline failed")  # in one sentence for all their rows


def title(comparison: ComparedRows) -> Message:
    corpora = [corpus_name(runs) for runs in grouped(comparison.every_run, lambda run: run.corpus)]
    keys = [key for key in comparison.columns if key != "code"] or comparison.columns
    study = comparison.sweep.record.get("study") if comparison.sweep and comparison.kind == "sweep" else None
    if study:
        kind = "study"
    elif keys or comparison.kind == "leaderboard":
        kind = comparison.kind
    else:
        kind = "seeds"
    values = {"keys": keys, "study": study, "corpus": corpora, "task": comparison.every_run[0].config["task"]}
    return Message(f"title.{kind}", values)


def corpus_name(runs: list[StoredRun]) -> Message | str:
    """With a flag only if it is true of all these runs."""
    flag = next((flag for flag in ("synthetic", "subset") if all(run.data.get(flag) for run in runs)), None)
    return Message(flag, {"corpus": runs[0].corpus}) if flag else runs[0].corpus


def verdict(row: Row, words: Words = ENGLISH) -> str:
    """As tables and plots show it."""
    diverged = row.counts["diverged"]
    return Message(f"verdict.{row.verdict}", {"k": diverged, "n": diverged + row.n}).say(words) if row.verdict else ""


def confirmation(row: Row, words: Words = ENGLISH) -> str:
    """As tables show it. Empty if the row had no win to confirm."""
    if row.judgement.is_confirmed is None:
        return ""
    if _is_being_confirmed(row):
        return words["confirmed.not yet"]
    return words["confirmed.yes" if row.judgement.is_confirmed else "confirmed.no"]


def _is_being_confirmed(row: Row) -> bool:
    return bool(row.judgement.first_stage) and row.judgement.progress in ("waiting", "failed")


def unscored(counts: Counter[str]) -> list[Message]:
    """The runs that gave no score, such as "1 failed"."""
    return [Message(f"status.{status}", {"count": n}) for status, n in sorted(counts.items()) if status != "finished"]


def findings(comparison: ComparedRows) -> list[Message]:
    """Any row that cheats, the winner, and then a sentence for each verdict."""
    found = [_finding(comparison, row) for row in comparison.rows if row.sees_future]
    found += ladder_findings(comparison)
    for ranking in comparison.rankings:
        current = [row for row in ranking if not row.is_replaced]
        if current:
            found += _winner(comparison, current)
        if current and ranking[0].is_replaced and not _is_ahead(comparison, current[0], ranking[0]):
            found.append(Message("finding.ahead but replaced", {"variant": ranking[0].name}))
    if not comparison.rankings:
        found.append(Message("finding.nothing", {"metric": comparison.metric}))
    for row in comparison.rows:
        if row.verdict not in ("", "baseline", "sees the future", *SAID_TOGETHER):
            found.append(_finding(comparison, row))
    for word in SAID_TOGETHER:
        names = [row.name for row in comparison.rows if row.verdict == word]
        if names:
            found.append(Message(f"finding.{word}", {"variant": names, "metric": comparison.metric}))
    return found


def _winner(comparison: ComparedRows, ranking: list[Row]) -> Iterator[Message]:
    best, *rivals = ranking
    tested = [row for row in ranking if row.baseline]
    if not best.can_win or (tested and all(row.verdict in MEANINGLESS for row in tested)):
        return
    metric = comparison.metric
    level = [row for row in rivals if comparison.standing(row) == comparison.standing(best)]
    tied = [row.name for row in level if row.ids != best.ids]
    ahead = [row.name for row in rivals if row.verdict == "diverged" and _is_ahead(comparison, row, best)]
    among = Message("finding.among stable") if ahead else ""
    if tied:
        yield Message("finding.tied", {"variant": [best.name, *tied], "among": among})
    else:
        score = show_summary(best.summary(f"test_{metric}"), metric)
        values = {"variant": best.name, "score": score, "metric": metric, "n": best.n, "among": among}
        yield Message("finding.winner" if rivals else "finding.score", values)
    if ahead:
        yield Message("finding.ahead but diverged", {"variant": ahead, "winner": best.name})


def _is_ahead(comparison: ComparedRows, row: Row, other: Row) -> bool:
    """By the validation score alone."""
    return comparison.standing(row)[-1] <= comparison.standing(other)[-1]


def _finding(comparison: ComparedRows, row: Row) -> Message:
    """The verdict, then under which conditions it was reached."""
    difference, low, high = show_difference(row.judgement, comparison.metric)
    values = {
        "variant": row.name,
        "baseline": row.baseline and row.baseline.name,
        "metric": comparison.metric,
        "budget": budgets(row),
        "difference": difference,
        "low": low,
        "high": high,
        "p": show_p(row.judgement.p_adjusted),
        "margin": show_margin(comparison.scale),
        "attempt": _attempt_number(row),
        "k": row.counts["diverged"],
        "n": row.counts["diverged"] + row.n,
    }
    said = [Message(f"finding.{_sentence(row)}", values)]
    if row.verdict not in TESTED or _is_being_confirmed(row):
        return said[0]
    if row.judgement.is_paired:
        # Without the baseline's diverged seeds, the interval rules nothing out.
        if row.verdict == "unclear" and low and row.baseline and row.baseline.can_win:
            said.append(_ruled_out(comparison, low, high))
        said.append(_evidence(row))
    said += _conditions(row)
    return joined(said)


def _sentence(row: Row) -> str:
    """Which sentence says the verdict."""
    judgement = row.judgement
    if row.verdict == "not comparable" and row.baseline and row.baseline.sees_future:
        return "baseline sees the future"
    if _is_being_confirmed(row):
        return "unconfirmed loss" if _lost_at_first(row) else "unconfirmed"
    if row.verdict == "unclear" and judgement.is_paired and judgement.p_adjusted is None:
        return "mid-round"
    if row.verdict not in TESTED or judgement.interval:
        return row.verdict
    if row.verdict != "unclear":
        return f"always {row.verdict}"
    return "constant" if judgement.is_paired else "untested"


def _evidence(row: Row) -> Message:
    values = {"n": len(row.judgement.differences), "attempt": _attempt_number(row)}
    if row.judgement.is_confirmed is None:
        return Message("finding.seeds", values)
    key = "finding.confirmed" if row.judgement.is_confirmed else "finding.not confirmed"
    return Message(f"{key} loss" if _lost_at_first(row) else key, values)


def _lost_at_first(row: Row) -> bool:
    return row.judgement.first_stage is not None and row.judgement.first_stage.word == "worse"


def _attempt_number(row: Row) -> int | None:
    """With --baseline, the attempt can be the baseline."""
    attempt = row.attempt or (row.baseline.attempt if row.baseline else None)
    return attempt.number if attempt else None


def _conditions(row: Row) -> Iterator[Message]:
    if row.adjusted:
        yield Message("finding.adjusted", {"settings": [f"{key}={show(value)}" for key, value in row.adjusted.items()]})
    extra = extra_parameters(row)
    if extra:
        yield Message("finding.larger" if extra > 0 else "finding.smaller", {"share": show_share(abs(extra))})
    elif row.match and row.baseline:
        ours, theirs = (show_number(side.mean("parameters"), "parameters") for side in (row, row.baseline))
        yield Message("finding.size", {"ours": ours, "theirs": theirs})


def _ruled_out(comparison: ComparedRows, low: str, high: str) -> Message:
    """What lies outside the interval, in terms of gain and loss."""
    good, bad = (low, high) if comparison.direction == "lower" else (high, low)
    gaining = "-" if comparison.direction == "lower" else "+"
    sizes = {"gain": good.lstrip("+-"), "loss": bad.lstrip("+-")}
    if not good.startswith(gaining):
        return Message("finding.rules out no gain", sizes)
    if bad.startswith(gaining):
        return Message("finding.rules out no loss", sizes)
    return Message("finding.rules out both", sizes)
