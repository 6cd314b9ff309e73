"""Tables that no sweep asked for: runs that differ in one thing, and a leaderboard per corpus."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from attnlab.analysis.compare.comparison import UNUSED, ComparedRows, Row, describe
from attnlab.analysis.compare.pooling import Metric, grouped, make_row, pools, with_columns, without_earlier_plugins
from attnlab.analysis.records.collect import Collection
from attnlab.files import digest
from attnlab.runs.stored_run import StoredRun


def of_singles(found: Collection, metric_of: Metric) -> Iterator[ComparedRows]:
    """Variants that differ in one setting or in the code alone, where one at least belongs to no sweep's grid."""
    in_sweeps: dict[tuple[str, str, str], set[int]] = {}
    for index, sweep in enumerate(found.sweeps):
        for run in filter(None, (found.runs.get(cell.run) for cell in sweep.cells)):
            in_sweeps.setdefault((run.group, run.code, run.parts), set()).add(index)
    grids = {index for index, sweep in enumerate(found.sweeps) if sweep.axes or sweep.pools_code}

    for (key, rest), family in _families(pools(found.runs.values())).items():
        metric = metric_of([run for pool in family for run in pool])
        axes = [] if key == "code" else [key]
        rows = [make_row({key: pool[0].value(key) for key in axes}, pool, metric) for pool in family]
        name = f"{family[0][0].corpus}-{key}-{digest(sorted(map(repr, rest)), 6)}"
        current = without_earlier_plugins(rows) if axes else rows
        sweeps = [in_sweeps.get((row.runs[0].group, row.runs[0].code, row.runs[0].parts), set()) for row in current]
        if all(own & grids for own in sweeps) or set.intersection(*sweeps):
            continue
        left_out = [row for row in rows if row not in current]
        edited = list(dict.fromkeys(describe(row.labels) for row in left_out))
        columns, current = with_columns(current, axes)
        yield ComparedRows(name, "singles", columns, current, metric, edited=edited, earlier_versions=len(left_out))


def _families(every: list[list[StoredRun]]) -> dict[tuple[str, frozenset[Any]], list[list[StoredRun]]]:
    """Pools filed under (a key, all their other settings), so that no pair of them needs to be looked at."""
    described = [
        pool[0].settings | {"code": pool[0].code, "test set": pool[0].data["fingerprints"].get("test")}
        for pool in every
    ]
    keys = sorted({key for settings in described for key in settings} - {"test set", "task", "data.name"})

    def varies(key: str, members: Iterable[int]) -> bool:
        """A plugin's code comes with the setting that names its part, so it counts only where code is compared."""
        return len({(described[at].get(key, ...), key == "code" and every[at][0].parts) for at in members}) > 1

    families: dict[tuple[str, frozenset[Any]], list[int]] = {}
    for key in (key for key in keys if varies(key, range(len(every)))):
        for index, settings in enumerate(described):
            families.setdefault((key, frozenset(item for item in settings.items() if item[0] != key)), []).append(index)
    return {
        (key, rest): [every[index] for index in members]
        for (key, rest), members in families.items()
        if varies(key, members)
    }


def leaderboards(found: Collection, metric_of: Metric) -> Iterator[ComparedRows]:
    every = [make_row({}, pool, metric_of(pool)) for pool in pools(found.runs.values())]
    for rows in grouped(every, lambda row: (row.runs[0].corpus, row.runs[0].config["task"])):
        metric = metric_of([run for row in rows for run in row.runs])
        boards: dict[tuple[Any, ...], list[Row]] = {}
        for row in sorted(rows, key=lambda row: not row.finished):
            evaluation = (row.finished or row.runs)[0].evaluation(metric)
            if boards and not row.finished:  # it lacks a signature, and joins the board that it is most like
                evaluation = max(boards, key=lambda board: sum(a == b for a, b in zip(board, evaluation, strict=True)))
            boards.setdefault(evaluation, []).append(row)
        for board in boards.values():
            name = f"leaderboard-{board[0].runs[0].corpus}"
            columns, labelled = with_columns(board, [])
            table = ComparedRows(name, "leaderboard", columns, list(map(_with_unused, labelled)), metric)
            yield replace(table, rows=sorted(table.rows, key=table.standing))


def _with_unused(row: Row) -> Row:
    return replace(row, labels=row.labels | {key: UNUSED for key in row.labels if row.runs[0].ignores(key)})
