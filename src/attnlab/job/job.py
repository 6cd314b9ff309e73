"""A run that is planned: everything that a process needs to train it."""

import logging
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import Timeout

from attnlab.config.schema import RunConfig
from attnlab.data.corpus import Corpus
from attnlab.errors import UserError
from attnlab.runs import own_config
from attnlab.runs.folder import DONE, amend_record, lock_for, move_aside
from attnlab.runs.identity import Identity
from attnlab.runs.plugins import loaded_plugins
from attnlab.runs.records import CODE, RUN, read_record

log = logging.getLogger("attnlab")


@dataclass(frozen=True)
class Job:
    """Frozen at planning, so editing a YAML file in mid-sweep changes nothing."""

    config: RunConfig
    corpus: Corpus
    identity: Identity
    folder: Path
    overrides: tuple[str, ...]
    state: str  # from `inspect_run`, when it was planned
    concurrent_jobs: int = 1
    name: str = ""  # in the sweep's display
    rank: int = 0  # in a sweep, lower ones start first
    training: str | None = None  # equal for jobs that can share one training; None if this one cannot
    forced_at: str = ""  # with `force`, when the command began: no earlier training may be shared
    config_files: dict[str, str] = field(default_factory=dict)  # the text of the user's own, by name

    @property
    def is_done(self) -> bool:
        return self.state in DONE and not self.config.force

    @property
    def copies(self) -> dict[str, bytes]:
        """What the run keeps of the user's files, by path within its folder."""
        configs = {f"{CODE}/{own_config.FOLDER}/{name}": text.encode() for name, text in self.config_files.items()}
        return self.identity.code.stored | configs


def clear_the_way(job: Job) -> Job:
    """Apply `force` and `tag` to what is there already. Done once, so a requeued job resumes like any other."""
    is_forced = job.config.force
    job = replace(job, config=replace(job.config, force=False))
    if job.state == "new" or not (is_forced or _takes_tag(job)):
        return job
    try:
        with lock_for(job.folder).acquire(timeout=1):
            if is_forced:
                log.info(f"Moved the earlier run to {move_aside(job.folder)}")
                return replace(job, folder=job.folder.with_name(job.identity.id), state="new")
            recorded = read_record(job.folder / RUN)["config"]
            if recorded.get("tag") != job.config.tag:
                amend_record(job.folder, config=recorded | {"tag": job.config.tag})
            return job
    except Timeout as error:
        raise UserError(f"Another process is working on {job.folder.name}. Stop it, or wait for it.") from error


def record_failure(job: Job, cause: str) -> None:
    """For a job whose process could not do so itself."""
    with suppress(Timeout, UserError), lock_for(job.folder).acquire(timeout=0):
        if read_record(job.folder / RUN)["status"] == "running":
            amend_record(job.folder, status="failed", error=cause)


def _takes_tag(job: Job) -> bool:
    """Beside a plugin, the tag names that plugin's version. The baseline, which all versions share, keeps its own."""
    if loaded_plugins() and not job.identity.code.plugins:
        return False
    return bool(job.config.tag) and job.is_done and job.folder.name == job.identity.id
