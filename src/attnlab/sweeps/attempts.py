"""A sweep's rows as attempts on their baselines: finding them in the output folder's list, or adding them to it."""

import logging
import re
import shutil
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path

from filelock import FileLock

from attnlab.job.job import Job
from attnlab.messages import shown
from attnlab.runs.attempts import (
    ATTEMPTS,
    Attempt,
    absent_rows,
    differing_keys,
    new_attempt,
    read_attempts,
    settings_of,
    write_attempts,
)
from attnlab.runs.folder import inspect_run
from attnlab.runs.records import Record, now
from attnlab.sweeps.cells import cell_name
from attnlab.sweeps.earlier_attempts import stored_sweeps, unlisted_commands
from attnlab.sweeps.plan import PlannedRow, SweepPlan

log = logging.getLogger("attnlab")

FIRST_FRESH_SEED = 10_000
BLOCK = 100  # the seeds that are kept for one command's confirmations; the last round ends at 80


def with_attempts(plan: SweepPlan, job_of: Callable[[PlannedRow], Job]) -> SweepPlan:
    """Fresh seeds are set aside now, before any score is known. So the order in which rows win changes no run."""
    top = [row for row in plan.rows if row.rung == 0]
    jobs = {row: job_of(row) for row in top}
    candidates = {}
    for row, baseline in plan.baselines(top).items():
        if baseline and jobs[row].identity.group != jobs[baseline].identity.group:
            names = [cell_name(side.labels, tuple(plan.compared)) for side in (row, baseline)]
            attempt = new_attempt(_record(jobs[row]), _record(jobs[baseline]), *names)
            varied = {plan.tuned_key} if plan.tuned_key else set()
            for on_rung in plan.line(baseline):
                varied |= differing_keys(attempt.baseline_settings, settings_of(_record(job_of(on_rung))))
            candidates[row] = replace(attempt, varied=tuple(sorted(varied)))

    first = jobs[top[0]]
    outputs = first.folder.parent.parent
    own_seeds = {seed for row in top for seed in row.seeds}
    if first.config.dry_run:
        listed = _extended(read_attempts(outputs)[0], list(candidates.values()), outputs, own_seeds)
    else:
        listed = add_to_list(list(candidates.values()), outputs, own_seeds)

    by_key = {attempt.key: attempt for attempt in reversed(listed)}
    own = {row: by_key[candidate.key] for row, candidate in candidates.items()}
    absent = absent_rows(set(own.values()), listed)
    baselines = {job.identity.group for job in jobs.values()}
    related = [
        attempt
        for attempt in listed
        if attempt.baseline in baselines or attempt in absent or any(map(attempt.counts_for, own.values()))
    ]
    return replace(plan, attempts=own, every_attempt=tuple(related), absent_rows=len(absent))


def _record(job: Job) -> Record:
    """As much of its run.json as an attempt needs. With stale=keep, the run is that of an earlier version."""
    reused = inspect_run(job.folder)[1] if job.folder.name != job.identity.id else None
    return {
        "group": job.identity.group,
        "code": reused["code"] if reused else job.identity.code.record,
        "config": {"tag": job.config.tag},
        "settings": job.identity.settings,
        "data": {"name": job.config.data.name, "fingerprints": job.corpus.fingerprints},
        "started": now(),
    }


def add_to_list(candidates: list[Attempt], outputs: Path, own_seeds: set[int]) -> list[Attempt]:
    """Returns the whole list. Two commands at once get different numbers and seeds, as each waits for the lock."""
    (outputs / "locks").mkdir(parents=True, exist_ok=True)
    with FileLock(outputs / "locks" / "attempts.lock"):
        before, damaged = read_attempts(outputs)
        if damaged:
            _keep_copy(outputs)
        after = _extended(before, candidates, outputs, own_seeds)
        if damaged or list(map(asdict, after)) != list(map(asdict, before)):
            write_attempts(outputs, after)
    return after


def _extended(listed: list[Attempt], candidates: list[Attempt], outputs: Path, own_seeds: set[int]) -> list[Attempt]:
    """What the sweeps' records know comes first: the list may be damaged, missing, or from another folder."""
    sweeps = stored_sweeps(outputs)
    known = {attempt.key: attempt for attempt in listed}
    for sweep in sweeps:
        for attempt in sweep.attempts:
            _add(known, attempt)

    used = own_seeds | _trained_seeds(outputs) | {seed for sweep in sweeps for seed in sweep.seeds}
    for command in [*unlisted_commands(sweeps, list(known.values()), outputs), candidates]:
        earlier = list(known.values())
        taken = {seed // BLOCK for seed in used} | {attempt.first_fresh_seed // BLOCK for attempt in earlier}
        block = next(block for block in count(FIRST_FRESH_SEED // BLOCK) if block not in taken)
        for row in command:
            last = max((attempt.number for attempt in earlier if attempt.counts_for(row)), default=0)
            confirms_loss = any(_met_another(row, attempt) for attempt in earlier)
            _add(known, replace(row, number=last + 1, first_fresh_seed=block * BLOCK, confirms_loss=confirms_loss))
    return list(known.values())


def _add(known: dict[tuple[str, ...], Attempt], attempt: Attempt) -> None:
    """A known attempt stays as it is, but tuning or a ladder may now vary more of its baseline's keys."""
    first = known.get(attempt.key, attempt)
    settings = first.baseline_settings or attempt.baseline_settings
    varied = tuple(sorted({*first.varied, *attempt.varied}))
    known[attempt.key] = replace(first, baseline_settings=settings, varied=varied)


def _met_another(row: Attempt, earlier: Attempt) -> bool:
    """Whether `earlier` compared this row, on either side, with anything but this version of its baseline."""
    sides = [(earlier.group, earlier.code + earlier.parts), (earlier.baseline, earlier.baseline_code)]
    return row.group in (earlier.group, earlier.baseline) and (row.baseline, row.baseline_code) not in sides


def _trained_seeds(outputs: Path) -> set[int]:
    """A run's id holds its seed."""
    names = [path.name for folder in ("runs", "replaced") for path in (outputs / folder).glob("*")]
    return {int(seed) for name in names for seed in re.findall(r"-s(\d+)-", name)}


def _keep_copy(outputs: Path) -> None:
    copy = outputs / "replaced" / f"attempts-{time.strftime('%Y%m%d-%H%M%S')}.jsonl"
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(outputs / ATTEMPTS, copy)
    log.warning(
        f"{shown(outputs / ATTEMPTS)} was damaged. It is written again from its whole lines and from the records of "
        f"the sweeps. The old list is {shown(copy)}."
    )
