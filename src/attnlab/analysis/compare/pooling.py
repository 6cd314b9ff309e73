"""Which runs make one row, and which columns tell rows apart."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

from attnlab.analysis.compare.comparison import Row
from attnlab.analysis.records.collect import Collection
from attnlab.config.budget import SET_BY
from attnlab.config.resolve import RESPELT_BY
from attnlab.files import digest
from attnlab.runs.stored_run import Labels, StoredRun
from attnlab.runs.stored_sweep import StoredSweep

VERSION_COLUMNS = {"code", "plugin code"}

Item = TypeVar("Item")
Metric = Callable[[list[StoredRun]], str]  # by which these runs are judged


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups: dict[Hashable, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def pools(runs: Iterable[StoredRun], across_code: bool = False) -> list[list[StoredRun]]:
    """Runs that differ in seed alone, no seed twice."""
    result = []
    for pool in grouped(runs, lambda run: (run.group, across_code or (run.code, run.parts))):
        once = [max(copies, key=lambda run: run.precedence) for copies in grouped(pool, lambda run: run.seed)]
        # Another sacreBLEU can score equal settings differently. Unfinished runs have no signature yet.
        scored = grouped((run for run in once if run.status == "finished"), _signature) or [[]]
        scored[-1] += [run for run in once if run.status != "finished"]
        result += [sorted(alike, key=lambda run: run.seed) for alike in scored]
    return result


def make_row(labels: Labels, runs: list[StoredRun], metric: str) -> Row:
    """A run whose score overflowed counts as diverged: leaving it out would flatter its variant."""
    return Row(dict(labels), [replace(run, status="diverged") if run.has_overflowed(metric) else run for run in runs])


def sweep_rows(sweep: StoredSweep, found: Collection, metric: Metric) -> list[Row]:
    """A row for each set of labels, and more where earlier code or recipes made runs under the same labels."""
    damaged = {folder.name for folder in found.damaged}
    latest = {id for row in sweep.rows for id in row.runs}
    rows = []
    for cells in grouped(sweep.cells, lambda cell: tuple(cell.labels[key] for key in sweep.axes)):
        runs = sorted((found.runs[cell.run] for cell in cells if cell.run in found.runs), key=lambda run: run.started)
        versions = [make_row(cells[0].labels, pool, metric(pool)) for pool in pools(runs, sweep.pools_code)]
        if any(run.parts for run in runs):  # an edit can be undone, so the newest version need not be the current one
            versions.sort(key=lambda row: bool(row.ids & latest))
        cells.sort(key=lambda cell: cell.run in latest)
        for cell in {cell.seed: cell for cell in cells}.values():  # a seed's earlier cells are waited for no longer
            taken = [any(run.seed == cell.seed for run in row.runs) for row in versions]
            if cell.run in found.runs or (sweep.pools_code and any(taken)):
                continue
            if not versions or taken[-1]:
                versions.append(Row(dict(cell.labels), []))
            why = "damaged" if cell.run in damaged else "not started"
            versions[-1] = replace(versions[-1], absent=[*versions[-1].absent, why])
        rows += versions
    order = {key: {value: index for index, value in enumerate(values)} for key, values in sweep.axes.items()}
    return sorted(rows, key=lambda row: [order[key].get(row.labels[key], len(order[key])) for key in order])


def without_earlier_plugins(rows: list[Row]) -> list[Row]:
    """Of the versions of a plugin under one set of labels and one version of attnlab, the last in `rows`."""

    def is_replaced(row: Row, later: Row) -> bool:
        if later.labels != row.labels or not row.runs or not row.runs[0].parts:
            return False
        return not later.runs or (later.runs[0].code == row.runs[0].code and later.runs[0].parts != row.runs[0].parts)

    return [row for at, row in enumerate(rows) if not any(is_replaced(row, later) for later in rows[at + 1 :])]


def with_columns(
    rows: list[Row], axes: list[str], across_code: bool = False, adjusted: Iterable[str] = ()
) -> tuple[list[str], list[Row]]:
    """All the columns, and the rows labelled with whatever differs between them and is not the axes' doing.

    The `adjusted` keys were tuned or matched: they belong to a row, and do not tell rows apart.
    """
    labels = {row: dict(row.labels) for row in rows}
    started = [row for row in rows if row.runs]
    twins = grouped(started, lambda row: tuple(row.labels[key] for key in axes))
    # A config group or a named variant may set any key. A plain key changes itself, and how a few others are spelt.
    plain = all("." in key for key in axes)
    same_text = not any(key.partition(".")[0] in ("data", "task", "variant", "model") for key in axes if "." not in key)
    same_text &= not any(key.startswith("data.") for key in axes)
    columns = list(axes)

    def add(key: str, value: Callable[[StoredRun], Any], among: list[list[Row]]) -> None:
        if any(len({value(_typical(row)) for row in group}) > 1 for group in among):
            columns.append(key)
            for row in rows:
                labels[row][key] = value(_typical(row)) if row.runs else ""

    for key in differing_settings(started):
        if key not in (*axes, *adjusted):
            causes = (*RESPELT_BY.get(key, ()), *SET_BY.get(key, ()))
            is_independent = plain and axes and not any(axis in causes for axis in axes)
            among = [[row for row in started if row.runs[0].uses(key)]] if is_independent else twins
            add(key, lambda run, key=key: run.value(key), among)  # type: ignore[misc]
    if not across_code:
        add("code", lambda run: run.version, [started])

    def still_alike(candidates: Iterable[Row], keys: list[str]) -> list[list[Row]]:
        return grouped(candidates, lambda row: tuple(labels[row][key] for key in keys))

    read = [row for row in started if _typical(row).data["fingerprints"]]
    data_keys = [key for key in columns if key.startswith("data.")] if same_text else columns
    add("corpus version", lambda run: digest(run.data["fingerprints"], 8), still_alike(read, data_keys))
    add("signature", _signature, still_alike((row for row in started if row.finished), columns))
    if not across_code:
        add("plugin code", lambda run: run.parts_name, still_alike(started, columns))
    add("group", lambda run: run.group[:8], still_alike(started, columns))
    return columns, [replace(row, labels=labels[row]) for row in rows]


def differing_settings(rows: list[Row]) -> list[str]:
    runs = [row.runs[0] for row in rows if row.runs]
    keys = sorted({key for run in runs for key in run.settings})
    return [key for key in keys if len({run.settings.get(key, ...) for run in runs}) > 1]


def _typical(row: Row) -> StoredRun:
    return (row.finished or row.runs)[0]


def _signature(run: StoredRun) -> str:
    return run.signatures.get("bleu", "")
