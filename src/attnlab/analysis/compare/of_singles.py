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
    in_rounds = {index for index, sweep in enumerate(found.sweeps) if sweep.max_seeds and sweep.keeps_attempts}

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
        current = [
            replace(row, auto_sweeps=frozenset(found.sweeps[index].name for index in own & in_rounds))
            for row, own in zip(current, sweeps, strict=True)
        ]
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
    lower = _on_lower_rungs(found)
    every = [make_row({}, pool, metric_of(pool)) for pool in pools(found.runs.values())]
    every = [row for row in every if not row.ids <= lower]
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
            labelled = [_with_unused(row, board) for row in labelled]
            table = ComparedRows(name, "leaderboard", columns, labelled, metric)
            yield replace(table, rows=sorted(table.rows, key=table.standing))


def _on_lower_rungs(found: Collection) -> set[str]:
    """The ids of the runs that sweeps use only below the highest rung that has a finished run."""
    lower: set[str] = set()
    others: set[str] = set()
    finished = {id for id, run in found.runs.items() if run.status == "finished"}
    for sweep in found.sweeps:
        key = sweep.ladder.key if sweep.ladder else ""
        top = max((row.rung for row in sweep.rows if finished.intersection(row.runs)), default=None)
        below = {row.labels[key] for row in sweep.rows if key and top is not None and row.rung < top}
        for cell in sweep.cells:
            if key and cell.labels[key] in below:
                lower.add(cell.run)
            else:
                others.add(cell.run)
    return lower - others


def _with_unused(row: Row, board: list[Row]) -> Row:
    run = row.runs[0]
    labels = dict(row.labels)
    for key, value in row.labels.items():
        if run.ignores(key) or (value is None and key not in run.config):  # or an option of a part that it lacks
            labels[key] = UNUSED
    relatives = [other.runs[0] for other in board]
    versions = {other.parts for other in relatives if other.plugins == run.plugins or other.group == run.group}
    if "plugin code" in labels and len(versions) == 1:  # its parts are named, and they were never edited
        labels["plugin code"] = ""
    return replace(row, labels=labels)
