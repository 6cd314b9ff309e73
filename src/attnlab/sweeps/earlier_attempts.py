"""Attempts that no list has, such as those of a format 1 folder without one. They are worked out from the runs."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from attnlab.runs.attempts import Attempt, new_attempt
from attnlab.runs.code import DIGITS
from attnlab.runs.records import DAMAGED, RUN, SWEEP, read_record
from attnlab.runs.stored_run import Labels, StoredRun, parse_run
from attnlab.runs.stored_sweep import StoredSweep, parse_sweep
from attnlab.sweeps.cells import cell_name

Versions = list[tuple[Labels, StoredRun]]  # one run for each version of each row, the oldest first


def stored_sweeps(outputs: Path) -> list[StoredSweep]:
    sweeps = []
    for path in sorted((outputs / "sweeps").glob(f"*/{SWEEP}")):
        with suppress(*DAMAGED):
            sweeps.append(parse_sweep(read_record(path)))
    return sweeps


def unlisted_commands(sweeps: list[StoredSweep], listed: list[Attempt], outputs: Path) -> list[list[Attempt]]:
    """The rows that each command brought, the oldest command first.

    A sweep with listed seeds can also gain a row from a command that does not name the baseline.
    """
    known = {(attempt.baseline, attempt.version) for attempt in listed}
    commands: list[list[Attempt]] = []
    for sweep in sweeps:
        if sweep.pools_code or (sweep.is_adaptive and sweep.keeps_attempts):
            continue
        # The second versions of all rows are taken to come from one command, and so on.
        by_edit: dict[int, list[Attempt]] = defaultdict(list)
        edits: dict[tuple[str, str], int] = defaultdict(int)
        for attempt in _attempts(sweep, _versions(sweep, outputs)):
            edits[attempt.baseline, attempt.name] += 1
            if (attempt.baseline, attempt.version) not in known:
                by_edit[edits[attempt.baseline, attempt.name]].append(attempt)
        commands += by_edit.values()
    return sorted(commands, key=lambda rows: min(row.time for row in rows))


def _versions(sweep: StoredSweep, outputs: Path) -> Versions:
    found: dict[tuple[object, ...], tuple[Labels, StoredRun]] = {}
    for cell in sweep.cells:
        version = (*cell.labels.values(), cell.run[-DIGITS:])  # an id ends with its version of the code
        run = None if version in found else _read(outputs, cell.run)
        if run:
            found[version] = cell.labels, run
    # An attempt has the group of the row before tuning, which is that of the first value tried.
    for row in sweep.rows:
        untuned = _read(outputs, row.trials.runs.get(row.trials.start, "")) if row.trials else None
        for labels, run in found.values():
            if untuned and labels == row.labels:
                run.record["group"] = untuned.group
    return sorted(found.values(), key=lambda pair: pair[1].started)


def _attempts(sweep: StoredSweep, versions: Versions) -> list[Attempt]:
    """As in the table, the compared key is the first one that has a pair of rows with the same test set."""
    for key in sorted(sweep.axes, key=lambda key: (key not in sweep.baseline, key != "variant")):
        value = sweep.baseline.get(key, sweep.axes[key][0])
        found = []
        for labels, run in versions:
            baselines = [other for own, other in versions if own == labels | {key: value} and _compares(run, other)]
            if baselines:
                names = cell_name(labels, (key,)), cell_name({key: value}, (key,))
                found.append(new_attempt(run.record, baselines[-1].record, *names))
        if found:
            return found
    return []


def _compares(run: StoredRun, baseline: StoredRun) -> bool:
    ours, theirs = ((side.code, side.config["task"], side.data["fingerprints"].get("test")) for side in (run, baseline))
    return ours == theirs and run.record["group"] != baseline.record["group"]


def _read(outputs: Path, id: str) -> StoredRun | None:
    with suppress(*DAMAGED):
        return parse_run(read_record(outputs / "runs" / id / RUN), outputs / "runs" / id)
    return None
