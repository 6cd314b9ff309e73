"""A comparison as tables of plain text, ready for any markup, and as the full-precision rows of table.csv."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from statistics import fmean
from typing import Any

from attnlab.analysis.compare import ladders
from attnlab.analysis.compare.comparison import TIMES, TO_EQUAL_LOSS, ComparedRows, Row
from attnlab.analysis.compare.history import idea_name
from attnlab.analysis.compare.ladders import lines as ladder_lines
from attnlab.analysis.compare.lengths import AT_LENGTH, by_length, length_metric, training_length
from attnlab.analysis.compare.pooling import differing_settings
from attnlab.analysis.tables.findings import confirmation, unscored, verdict
from attnlab.analysis.tables.numbers import show_difference, show_number, show_p, show_speedup, show_summary
from attnlab.analysis.tables.wording import ENGLISH, Message, Words, figure_name
from attnlab.config.build import show
from attnlab.runs.stored_run import HELD_OUT, StoredRun

log = logging.getLogger(__name__)

CLASS_SCORES = ("precision", "recall", "f1")


@dataclass(frozen=True)
class Column:
    header: str
    cells: list[str]
    numeric: bool = False


@dataclass(frozen=True)
class Table:
    name: str  # its kind, such as `scores`, `details` or `history`
    caption: str
    columns: list[Column]
    variants: list[Row] = field(default_factory=list)  # the one that each line is about, if the lines are variants

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))


def tables(comparison: ComparedRows, words: Words = ENGLISH) -> list[Table]:
    """The scores with their verdicts, then whichever other tables have something to say."""
    makers = score_table, ladder_table, length_table, detail_table, tuning_table, change_table, published_table
    found = [make(comparison, words) for make in makers]
    found += [history_table(comparison, history, words) for history in comparison.histories]
    if comparison.kind != "leaderboard":
        found += [class_table(row, words) for row in comparison.winners]
    return [table for table in found if table]


def score_table(comparison: ComparedRows, words: Words = ENGLISH) -> Table:
    metric, rows = comparison.metric, comparison.rows

    def column(word: str, cell: Callable[[Row], str], numeric: bool = True) -> Column:
        return Column(words[word], [cell(row) for row in rows], numeric)

    def noise(row: Row) -> str:
        return " … ".join(show_number(end, metric, "+") for end in row.test_set_noise or ())

    def other_runs(row: Row) -> str:
        return ", ".join(count.say(words) for count in unscored(row.counts) if count.key != "status.diverged")

    ranked = comparison.rankings[0] if comparison.kind == "leaderboard" and comparison.rankings else []
    ranks = {row: str(rank) for rank, row in enumerate(ranked, 1) if row.can_win}
    is_repeated = any(attempt.number > 1 for attempt in comparison.attempts)
    columns = [
        column("rank", lambda row: ranks.get(row, "")),
        *_label_columns(comparison, words),
        column("version", lambda row: _version(comparison, row, words), numeric=False),
        *(Column(key, [_adjusted(row, key) for row in rows], True) for key in _adjusted_keys(comparison)),
        column("n", lambda row: str(row.n)),
        *(_summary_column(rows, f"{split}_{metric}", words) for split in HELD_OUT),
        column("difference", lambda row: show_difference(row.judgement, metric)[0]),
        column("interval", lambda row: _interval(row, metric)),
        column("test-set noise", noise),
        column("p", lambda row: show_p(row.judgement.p_adjusted)),
        column("verdict", lambda row: verdict(row, words), numeric=False),
        column("attempt", lambda row: str(row.attempt.number) if row.attempt and is_repeated else ""),
        column("confirmed", lambda row: confirmation(row, words), numeric=False),
        column("other runs", other_runs, numeric=False),
    ]
    return Table("scores", words["table.scores"], _filled(columns), rows)


def ladder_table(comparison: ComparedRows, words: Words = ENGLISH) -> Table | None:
    rows = [row for line in ladders.lines(comparison) for row in line]
    if not rows:
        return None

    def means(figure: str) -> list[str]:
        return [f"{row.mean(figure):.3g}" if row.mean(figure) else "" for row in rows]

    columns = [
        *_label_columns(replace(comparison, rows=rows), words),
        Column(words["train_flops"], means("train_flops"), True),
        Column(words["passes"], means("epochs"), True),
        Column(words["speedup"], [show_speedup(row.speedup) for row in rows], True),
        Column(words["time_speedup"], [show_speedup(row.time_speedup) for row in rows], True),
        Column(words["trend"], [words[f"trend.{row.climb.trend}"] if row.climb else "" for row in rows]),
    ]
    return Table("ladder", words["table.ladder"], _filled(columns), rows)


def length_table(comparison: ComparedRows, words: Words = ENGLISH) -> Table | None:
    metric = length_metric(comparison)
    scores = {row: by_length(row, metric) for row in comparison.rows}

    def cell(row: Row, length: float) -> str:
        summary = scores[row].get(length)
        return ("* " if summary and length == training_length(row) else "") + show_summary(summary, metric)

    lengths = sorted({length for summaries in scores.values() for length in summaries})
    columns = [Column(str(length), [cell(row, length) for row in scores], True) for length in lengths]
    caption = Message("table.lengths", {"metric": metric}).say(words)
    return Table("lengths", caption, _label_columns(comparison, words) + columns, list(scores)) if columns else None


def detail_table(comparison: ComparedRows, words: Words = ENGLISH) -> Table | None:
    rows = comparison.rows
    others = [name for name in _figures(comparison, "test_") if name != f"test_{comparison.metric}"]
    left_out = ("test_perplexity_at_", "test_bleu_lowercase", *(f"test_{name}_at_" for name in AT_LENGTH))
    others = [name for name in others if not name.startswith(left_out)]
    means = [*_figures(comparison, "best_"), *_figures(comparison, "final_"), *others, *_costs(comparison)]
    columns = _filled([
        Column(figure_name(name, words), [show_number(comparison.figure(row, name), name) for row in rows], True)
        for name in means
    ])  # fmt: skip
    if comparison.sweep and comparison.sweep.match == "flops" and comparison.kind == "sweep":
        columns.append(Column(words["flops"], [f"{row.match.size:,}" if row.match else "" for row in rows], True))
    labels = _label_columns(comparison, words)
    return Table("details", words["table.details"], labels + columns, rows) if columns else None


def tuning_table(comparison: ComparedRows, words: Words = ENGLISH) -> Table | None:
    """The validation score of each value that `sweep.tune` tried."""
    rows = [row for row in comparison.rows if row.trials]
    if not rows or not comparison.sweep:
        return None

    def score(run: StoredRun, metric: str) -> str:
        number = run.figures.get(f"validation_{metric}")
        if number is None:
            return words["diverged"] if run.status in ("finished", "diverged") else "–"
        return show_number(number, metric)

    def cell(row: Row, value: float) -> str:
        if value not in row.trials:
            return ""
        runs = [row.trials[value], *(run for (own, _), run in sorted(row.repeats.items()) if own == value)]
        scores = " / ".join(score(run, row.tuned_by) for run in runs)
        is_chosen = row.search and row.search.value == value and row.search.state != "diverged"
        return f"* {scores}" if is_chosen else scores

    values = sorted({value for row in rows for value in row.trials})
    columns = [Column(show(value), [cell(row, value) for row in rows], True) for value in values]
    caption = Message("table.tuning", {"key": comparison.sweep.tune, "metric": rows[0].tuned_by}).say(words)
    return Table("tuning", caption, [Column(words["variant"], [row.name for row in rows]), *columns], rows)


def change_table(comparison: ComparedRows, words: Words = ENGLISH) -> Table | None:
    """What a name such as `ablation=no_warmup` or `model=modern` stood for in these runs."""
    pairs = [(row, row.baseline) for row in comparison.rows if row.runs and row.baseline and row.baseline.runs]
    if "." in str(comparison.compared) or not any(differing_settings(list(pair)) for pair in pairs):
        return None

    def changes(row: Row, baseline: Row) -> str:
        keys = [key for key in differing_settings([row, baseline]) if row.runs[0].uses(key)]
        return ", ".join(f"{key}={show(row.runs[0].value(key))}" for key in keys)

    names = Column(words["variant"], [row.name for row, _ in pairs])
    settings = Column(words["settings"], [changes(*pair) for pair in pairs])
    return Table("changes", words["table.changes"], [names, settings], [row for row, _ in pairs])


def published_table(comparison: ComparedRows, words: Words = ENGLISH) -> Table | None:
    lines, rows = [], []
    for name in dict.fromkeys(name for row in comparison.rows for name in row.published):
        for row in (row for row in comparison.rows if name in row.published):
            theirs, ours, deviation = _against_published(comparison, row, name)
            numbers = f"{theirs:,.10g}", show_number(ours, name), show_number(deviation, name, "+")
            lines.append((row.name, figure_name(name, words), *numbers))
            rows.append(row)
    table = _from_lines("published", words, ("variant", "figure"), ("published", "ours", "deviation"), lines)
    return table and replace(table, variants=rows)


def history_table(comparison: ComparedRows, history: list[Row], words: Words = ENGLISH) -> Table:
    metric = comparison.metric

    def column(word: str, cell: Callable[[Row], str], numeric: bool = False) -> Column:
        return Column(words[word], [cell(row) for row in history], numeric)

    def version(row: Row) -> str:
        name = row.runs[0].revision
        return name if row.is_replaced else Message("version.marked", {"name": name}).say(words)

    columns = [
        column("version", version),
        column("attempt", lambda row: str(row.attempt and row.attempt.number), numeric=True),
        column("difference", lambda row: show_difference(row.judgement, metric)[0], numeric=True),
        column("interval", lambda row: _interval(row, metric), numeric=True),
        column("verdict", lambda row: verdict(row, words)),
        column("confirmed", lambda row: confirmation(row, words)),
    ]
    caption = Message("table.history", {"idea": idea_name(history), "metric": metric}).say(words)
    return Table("history", caption, _filled(columns), history)


def class_table(row: Row, words: Words = ENGLISH) -> Table | None:
    if not row.finished[0].classifies:
        return None
    try:
        lines = [
            (
                str(seeds[0]["label"]),
                *(show_number(fmean(seed[score] for seed in seeds), score) for score in CLASS_SCORES),
                f"{seeds[0]['support']:,.0f}",
            )
            for seeds in zip(*(run.record["details"]["test"]["per_class"] for run in row.finished), strict=True)
        ]
    except (KeyError, TypeError, ValueError) as error:
        log.warning("No scores by class for %s and its other seeds: %s is wrong.", row.finished[0].folder, error)
        return None
    return _from_lines("classes", words, ("class",), (*CLASS_SCORES, "support"), lines, variant=row.name)


def csv_rows(comparison: ComparedRows) -> list[dict[str, Any]]:
    scores = [name for split in HELD_OUT for name in _figures(comparison, f"{split}_")]
    scores = list(dict.fromkeys([*(f"{split}_{comparison.metric}" for split in HELD_OUT), *scores]))
    means = [*_figures(comparison, "best_"), *_figures(comparison, "final_"), *_costs(comparison)]
    tops = {row: rungs[-1] for rungs in ladder_lines(comparison) for row in rungs}
    lines = []
    for row in comparison.rows:
        line: dict[str, Any] = {
            key: "null" if row.labels[key] is None else row.labels[key] for key in comparison.columns
        }
        line |= {key: _adjusted_value(row, key) for key in _adjusted_keys(comparison)}
        line["n"] = row.n
        for name in scores:
            summary = row.summary(name)
            line |= {f"{name}_mean": summary and summary.mean, f"{name}_std": summary and summary.std}
        low, high = row.judgement.interval or (None, None)
        line |= {
            "difference": row.difference,
            "interval_low": low,
            "interval_high": high,
            "p_adjusted": row.judgement.p_adjusted,
            "verdict": verdict(row),
            "diverged": row.counts["diverged"],
            "failed": row.counts["failed"],
            "unfinished": row.counts.total() - row.n - row.counts["diverged"] - row.counts["failed"],
        }
        if comparison.kind == "sweep" and comparison.sweep and comparison.sweep.keeps_attempts:
            attempt = tops.get(row, row).attempt
            line["attempt"] = attempt.number if attempt else None
            line["confirmed"] = row.judgement.is_confirmed
        if comparison.ladder:
            line |= _ladder_columns(row)
        if any(other.judgement.relative for other in comparison.rows):
            relative = row.judgement.relative
            shares = (relative.value, *(relative.interval or ())) if relative else ()
            line |= dict(zip_longest(("relative_difference", "relative_low", "relative_high"), shares))
        if any(other.test_set_noise for other in comparison.rows):
            line |= dict(zip_longest(("test_set_noise_low", "test_set_noise_high"), row.test_set_noise or ()))
        if row.match and comparison.sweep and comparison.sweep.match == "flops":
            line["flops"] = row.match.size
        line |= {name: comparison.figure(row, name) for name in means}
        for name in row.published:
            headers = (f"{word}_{name}" for word in ("published", "ours", "deviation"))
            line |= dict(zip(headers, _against_published(comparison, row, name), strict=True))
        lines.append(line)
    return lines


def _ladder_columns(row: Row) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for name, speedup in (("speedup", row.speedup), ("time_speedup", row.time_speedup)):
        columns[name] = speedup and speedup.value
        columns[f"{name}_low"] = speedup and speedup.low
        columns[f"{name}_high"] = speedup and speedup.high
    columns["trend"] = row.climb.trend if row.climb else None
    return columns | {"train_flops": row.mean("train_flops"), "epochs": row.mean("epochs")}


def _against_published(comparison: ComparedRows, row: Row, name: str) -> tuple[float, float | None, float | None]:
    ours = comparison.figure(row, name)
    return row.published[name], ours, None if ours is None else ours - row.published[name]


def _interval(row: Row, metric: str) -> str:
    return " … ".join(filter(None, show_difference(row.judgement, metric)[1:]))


def _version(comparison: ComparedRows, row: Row, words: Words) -> str:
    """Empty unless the table has a replaced version."""
    if not any(other.is_replaced for other in comparison.rows):
        return ""
    return words["version.replaced" if row.is_replaced else "version.current"]


def _adjusted_keys(comparison: ComparedRows) -> list[str]:
    return list(dict.fromkeys(key for row in comparison.rows for key in row.adjusted))


def _adjusted_value(row: Row, key: str) -> Any:
    """What a row that was left as it is has for the key, if it uses it."""
    return row.adjusted.get(key, row.runs[0].value(key) if row.runs and row.runs[0].uses(key) else None)


def _adjusted(row: Row, key: str) -> str:
    value = _adjusted_value(row, key)
    return "" if value is None else show(value)


def _costs(comparison: ComparedRows) -> list[str]:
    costs = ["parameters"]
    if any(row.mean("active_parameters") != row.mean("parameters") for row in comparison.rows):
        costs.append("active_parameters")
    costs += TIMES
    if comparison.equal_loss:
        costs.append(TO_EQUAL_LOSS)
    return costs


def _figures(comparison: ComparedRows, prefix: str) -> list[str]:
    names = Counter(name for row in comparison.rows for run in row.finished[:1] for name in run.figures)
    return [name for name in names if name.startswith(prefix)]


def _label_columns(comparison: ComparedRows, words: Words) -> list[Column]:
    if not comparison.columns or len(comparison.columns) > 3:
        return [Column(words["variant"], [row.name for row in comparison.rows])]
    return [Column(key, [show(row.labels[key]) for row in comparison.rows]) for key in comparison.columns]


def _summary_column(rows: list[Row], figure: str, words: Words) -> Column:
    return Column(figure_name(figure, words), [show_summary(row.summary(figure), figure) for row in rows], True)


def _filled(columns: list[Column]) -> list[Column]:
    return [column for column in columns if any(column.cells)]


def _from_lines(
    name: str, words: Words, texts: tuple[str, ...], numbers: tuple[str, ...], lines: list[Any], **values: str
) -> Table | None:
    columns = [
        Column(words[key], [line[at] for line in lines], key in numbers) for at, key in enumerate(texts + numbers)
    ]
    return Table(name, Message(f"table.{name}", values).say(words), columns) if lines else None
