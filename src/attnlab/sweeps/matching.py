"""`sweep.match`: resizing a row until it has its baseline's number of parameters, or of FLOPs."""

from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import cache, partial
from typing import Any

from attnlab.config.compose import Composed
from attnlab.config.schema import RunConfig
from attnlab.config.size import table_parameters
from attnlab.errors import UserError
from attnlab.files import digest, read_json, write_json
from attnlab.job.isolation import count_flops, count_parameters, worker_for
from attnlab.job.job import Job
from attnlab.runs.stored_sweep import MATCHED, Match
from attnlab.sweeps.grid import takes_effect

Compose = Callable[[dict[str, Any]], Composed]  # the row, with some more keys
COUNTING = 2  # goes up when sizes are counted in another way, so that remembered ones are not used
WIDEST = 64  # times the row's own width


def match(kind: str, job: Job, baseline: Job, compose: Compose, swept: tuple[str, ...]) -> Match:
    """Remembered by the two runs' ids, so that repeating a sweep builds no model."""
    keys = [key for key in MATCHED if key not in swept]
    outputs = job.folder.parent.parent
    path = outputs / "cache" / "sizes" / f"{digest([COUNTING, kind, keys, job.identity.id, baseline.identity.id])}.json"
    with suppress(UserError, OSError, TypeError, KeyError):
        remembered = read_json(path)
        if not any(code.changed_reads(remembered) for code in (job.identity.code, baseline.identity.code)):
            return Match(**remembered["match"])
    count = count_parameters if kind == "parameters" else count_flops
    table = table_parameters(baseline.config) if kind == "parameters" else 0
    with worker_for(baseline) as worker:
        target = worker.call(count, baseline.config, baseline.corpus)
        reads = worker.call(baseline.identity.code.reads_so_far)  # a part's size may come from a file
    with worker_for(job) as worker:
        found = _search(lambda config: worker.call(count, config, job.corpus), job.config, target, compose, keys, table)
        if worker.connection.closed:  # the search took that for a width that is not valid
            raise UserError(worker.cause_of_death())
        reads |= worker.call(job.identity.code.reads_so_far, reads)
    if found.is_close:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_json(path, {"match": asdict(found), "reads": reads})
    return found


def _search(
    size_of: Callable[[RunConfig], int],
    config: RunConfig,
    target: int,
    compose: Compose,
    keys: list[str],
    table_of_baseline: int,
) -> Match:
    @cache
    def size_with(key: str, value: int) -> int:
        return size_of(compose({key: value}).config)

    unchanged = Match(None, None, size_of(config), target)
    # A large table that both rows have must not hide a difference in their layers.
    table = min(table_parameters(config), table_of_baseline)
    if Match(None, None, unchanged.size - table, target - table).is_close:
        return unchanged
    heads = config.model.heads
    for key in keys:
        own = getattr(config.model, key.partition(".")[2])
        # Not every width is valid: the heads must divide it, and rotary positions need an even width per head.
        for step in (1, heads, 2 * heads):
            with suppress(UserError):
                if not takes_effect(compose({key: own + step}), key):
                    break
                found = _nearest(partial(size_with, key), key, own, step, target)
                if found.is_close:
                    return found
                break
    return unchanged


def _nearest(size_at: Callable[[int], int], key: str, own: int, step: int, target: int) -> Match:
    """Size grows with width, so the search doubles and then bisects."""
    top = own
    while size_at(top) < target and top < WIDEST * own:
        top *= 2
    values = range(step, top + 1, step)
    above = bisect_left(values, target, key=size_at)
    value = min(values[max(0, above - 1) : above + 1], key=lambda value: abs(size_at(value) - target))
    return Match(key, value, size_at(value), target)
