"""The list of all rows that were judged against each baseline. It lies in the output folder, and only ever grows."""

import json
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from attnlab.errors import UserError
from attnlab.files import digest, write_atomically
from attnlab.runs.records import FORMAT, Record

ATTEMPTS = "attempts.jsonl"


@dataclass(frozen=True)
class Attempt:
    """One version of one row against one baseline. The new rows of a command share their `number`."""

    number: int  # on its baseline, from 1
    name: str  # such as `model.pe=mine`
    group: str  # of the row before tuning
    code: str  # the `fingerprint` in its runs' records
    parts: str  # and their `parts`
    plugins: tuple[str, ...]
    tag: str
    corpus: str
    baseline_name: str
    baseline: str  # its group before tuning. An edit to the code does not make another baseline
    baseline_code: str  # its `fingerprint` and its `parts`
    first_fresh_seed: int  # the seeds from here on are kept for its confirmation
    time: str
    confirms_loss: bool = False  # the row has met other baselines, so its loss is a later win of this one
    # A later command can add to these two without being another attempt.
    baseline_settings: tuple[str, ...] = field(default=(), compare=False)  # as `key=value`, with its data
    varied: tuple[str, ...] = field(default=(), compare=False)  # the baseline's keys that tuning or a ladder has set

    @property
    def version(self) -> tuple[str, str, str]:
        return self.group, self.code, self.parts

    @property
    def key(self) -> tuple[str, ...]:
        """A command that brings a known key is no new attempt."""
        return self.baseline, self.baseline_code, *self.version

    def fresh_seeds(self, count: int) -> range:
        """Empty for a first attempt, which needs no confirmation."""
        if self.number == 1:
            return range(0)
        return range(self.first_fresh_seed, self.first_fresh_seed + count)

    def fresh_seeds_of_loss(self, count: int) -> range:
        """Empty unless `worse` must be confirmed."""
        if not self.confirms_loss:
            return range(0)
        return range(self.first_fresh_seed, self.first_fresh_seed + count)

    def shares_baseline(self, other: "Attempt") -> bool:
        """A baseline that was tuned, or put on a ladder, is the same one at every value of those keys."""
        if self.baseline == other.baseline:
            return True
        if not (self.baseline_settings and other.baseline_settings):
            return False
        return differing_keys(self.baseline_settings, other.baseline_settings) <= {*self.varied, *other.varied}

    def counts_for(self, other: "Attempt") -> bool:
        """Swapping a row and its baseline does not restart the count."""
        return self.shares_baseline(other) or (self.group, self.baseline) == (other.baseline, other.group)


def absent_rows(own: Collection[Attempt], listed: Iterable[Attempt]) -> set[Attempt]:
    """The other rows of the commands that brought `own`. Each was a chance to win, so Holm's adjustment counts it."""
    commands = {attempt.first_fresh_seed for attempt in own}
    return {attempt for attempt in listed if attempt.first_fresh_seed in commands and attempt not in own}


def settings_of(run: Record) -> tuple[str, ...]:
    data = digest((run.get("data") or {}).get("fingerprints"))
    return (f"data={data}", *(f"{key}={json.dumps(value)}" for key, value in sorted(run["settings"].items())))


def differing_keys(ours: Iterable[str], theirs: Iterable[str]) -> set[str]:
    return {setting.partition("=")[0] for setting in set(ours) ^ set(theirs)}


def new_attempt(run: Record, baseline: Record, name: str, baseline_name: str) -> Attempt:
    """From the records of two runs. It has no number and no seeds yet."""
    return Attempt(
        number=0,
        name=name,
        group=run["group"],
        code=run["code"]["fingerprint"],
        parts=run["code"].get("parts") or "",
        plugins=tuple(run["code"].get("entry_points") or ()),
        tag=run["config"].get("tag") or "",
        corpus=str((run.get("data") or {}).get("name")),
        baseline_name=baseline_name,
        baseline=baseline["group"],
        baseline_code=baseline["code"]["fingerprint"] + (baseline["code"].get("parts") or ""),
        first_fresh_seed=0,
        time=str(run.get("started")),
        baseline_settings=settings_of(baseline),
    )


def parse_attempt(record: Record) -> Attempt:
    texts = ("name", "group", "code", "parts", "tag", "corpus", "baseline_name", "baseline", "baseline_code", "time")
    return Attempt(
        number=int(record["number"]),
        plugins=tuple(map(str, record["plugins"])),
        first_fresh_seed=int(record["first_fresh_seed"]),
        confirms_loss=bool(record.get("confirms_loss")),
        baseline_settings=tuple(map(str, record.get("baseline_settings", ()))),
        varied=tuple(map(str, record.get("varied", ()))),
        **{name: str(record[name]) for name in texts},
    )


def read_attempts(outputs: Path) -> tuple[list[Attempt], int]:
    """The attempts of an output folder, the oldest first, and the number of lines that are damaged."""
    path = outputs / ATTEMPTS
    try:
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except FileNotFoundError:
        return [], 0
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
    attempts = []
    damaged = 0
    for line in filter(str.strip, lines):
        try:
            record = json.loads(line)
            if record["format"] > FORMAT:
                raise UserError(f"A later version of attnlab wrote {path}. Upgrade attnlab.")
            attempts.append(parse_attempt(record))
        except (KeyError, TypeError, ValueError, OverflowError, RecursionError):
            damaged += 1
    return attempts, damaged


def write_attempts(outputs: Path, attempts: Iterable[Attempt]) -> None:
    """The caller holds the lock, and has only added to the list. A crash leaves no half line."""
    lines = [json.dumps({"format": FORMAT} | asdict(attempt)) + "\n" for attempt in attempts]
    write_atomically(outputs / ATTEMPTS, "".join(lines).encode())


def attempts_beside(runs: Iterable[Path]) -> list[Attempt]:
    """From the lists of the output folders that hold these run folders."""
    attempts = []
    for outputs in dict.fromkeys(run.parent.parent for run in runs):
        with suppress(UserError):  # the next sweep reports it
            attempts += read_attempts(outputs)[0]
    return attempts
