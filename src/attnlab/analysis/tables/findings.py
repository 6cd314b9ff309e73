"""What a comparison shows: as messages, in no language yet."""

from collections import Counter

from attnlab.analysis.compare.comparison import ComparedRows, Row
from attnlab.analysis.compare.pooling import grouped
from attnlab.analysis.tables.fairness import extra_parameters
from attnlab.analysis.tables.numbers import show_difference, show_margin, show_number, show_p, show_share, show_summary
from attnlab.analysis.tables.wording import Message
from attnlab.config.build import show
from attnlab.runs.stored_run import StoredRun


def title(comparison: ComparedRows) -> Message:
    corpora = [corpus_name(runs) for runs in grouped(comparison.every_run, lambda run: run.corpus)]
    keys = [key for key in comparison.columns if key != "code"] or comparison.columns
    study = comparison.sweep.record.get("study") if comparison.sweep and comparison.kind == "sweep" else None
    kind = "study" if study else comparison.kind if keys or comparison.kind == "leaderboard" else "seeds"
    values = {"keys": keys, "study": study, "corpus": corpora, "task": comparison.every_run[0].config["task"]}
    return Message(f"title.{kind}", values)


def corpus_name(runs: list[StoredRun]) -> Message | str:
    """With a flag only if it is true of all these runs."""
    flag = next((flag for flag in ("synthetic", "subset") if all(run.data.get(flag) for run in runs)), None)
    return Message(flag, {"corpus": runs[0].corpus}) if flag else runs[0].corpus


def verdict(row: Row) -> Message | None:
    diverged = row.counts["diverged"]
    return Message(f"verdict.{row.verdict}", {"k": diverged, "n": diverged + row.n}) if row.verdict else None


def unscored(counts: Counter[str]) -> list[Message]:
    """The runs that gave no score, such as "1 failed"."""
    return [Message(f"status.{status}", {"count": n}) for status, n in sorted(counts.items()) if status != "finished"]


def findings(comparison: ComparedRows) -> list[Message]:
    """Any row that cheats, the winner, and then a sentence for each verdict."""
    metric = comparison.metric
    found = [_finding(comparison, row) for row in comparison.rows if row.sees_future]
    for best, *rivals in comparison.rankings:
        if not best.can_win:
            continue
        level = [row for row in rivals if comparison.standing(row) == comparison.standing(best)]
        ahead = [
            row for row in rivals if row.counts["diverged"] and not row.sees_future and _is_ahead(comparison, row, best)
        ]
        among = Message("finding.among stable") if ahead else ""
        if tied := [row.name for row in level if row.ids != best.ids]:
            found.append(Message("finding.tied", {"variant": [best.name, *tied], "among": among}))
        else:
            score = show_summary(best.summary(f"test_{metric}"), metric)
            values = {"variant": best.name, "score": score, "metric": metric, "n": best.n, "among": among}
            found.append(Message("finding.winner" if rivals else "finding.score", values))
        if ahead:
            found.append(
                Message("finding.ahead but diverged", {"variant": [row.name for row in ahead], "winner": best.name})
            )
    if not comparison.rankings:
        found.append(Message("finding.nothing", {"metric": metric}))
    for row in comparison.rows:
        if row.verdict not in ("", "baseline", "too few seeds", "sees the future"):
            found.append(_finding(comparison, row))
    if few := [row.name for row in comparison.rows if row.verdict == "too few seeds"]:
        found.append(Message("finding.too few seeds", {"variant": few}))
    return found


def _is_ahead(comparison: ComparedRows, row: Row, other: Row) -> bool:
    """By the validation score alone."""
    return comparison.standing(row)[-1] <= comparison.standing(other)[-1]


def _finding(comparison: ComparedRows, row: Row) -> Message:
    """The verdict, then under which conditions it was reached."""
    difference, low, high = show_difference(row, comparison.metric)
    values = {
        "variant": row.name,
        "baseline": row.baseline and row.baseline.name,
        "metric": comparison.metric,
        "difference": difference,
        "confidence": f"{row.test.confidence:.1%}".replace(".0", "") if row.test else "",
        "low": low,
        "high": high,
        "p": show_p(row.p_adjusted),
        "margin": show_margin(comparison),
        "k": row.counts["diverged"],
        "n": row.counts["diverged"] + row.n,
    }
    if row.verdict not in ("better", "worse", "equivalent", "unclear"):
        return Message(f"finding.{row.verdict}", values)
    key = row.verdict if row.test else "untested" if row.verdict == "unclear" else f"always {row.verdict}"
    if row.verdict == "unclear" and comparison.max_seeds:
        key = "mid-round" if row.p_adjusted is None else key if row.test else "constant"
    said = [Message(f"finding.{key}", values)]
    if row.verdict == "unclear" and row.test and comparison.max_seeds:
        said.append(_ruled_out(comparison, low, high))
    if comparison.max_seeds:
        said.append(Message("finding.seeds", {"n": row.pairs}))
    if row.adjusted:
        said.append(
            Message("finding.adjusted", {"settings": [f"{key}={show(value)}" for key, value in row.adjusted.items()]})
        )
    if extra := extra_parameters(row):
        said.append(Message(f"finding.{'larger' if extra > 0 else 'smaller'}", {"share": show_share(abs(extra))}))
    elif row.match and row.baseline:
        ours, theirs = (show_number(each.mean("parameters"), "parameters") for each in (row, row.baseline))
        said.append(Message("finding.size", {"ours": ours, "theirs": theirs}))
    while said[1:]:
        said[:2] = [Message("finding.and", {"first": said[0], "second": said[1]})]
    return said[0]


def _ruled_out(comparison: ComparedRows, low: str, high: str) -> Message:
    """What lies outside the interval, in terms of gain and loss."""
    good, bad = (low, high) if comparison.direction == "lower" else (high, low)
    gaining = "-" if comparison.direction == "lower" else "+"
    sizes = {"gain": good.lstrip("+-"), "loss": bad.lstrip("+-")}
    kind = "no gain" if not good.startswith(gaining) else "no loss" if bad.startswith(gaining) else "both"
    return Message(f"finding.rules out {kind}", sizes)
