"""Running jobs side by side on this machine, each in its own process."""

import logging
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection, wait
from typing import TYPE_CHECKING, Any

from filelock import Timeout

from attnlab.config.size import estimate_bytes
from attnlab.errors import UserError
from attnlab.job.plan import Job
from attnlab.job.resources import free_memory, gpus, usable_cores
from attnlab.job.status import Status
from attnlab.launch.display import Display
from attnlab.launch.job_queue import JobQueue
from attnlab.messages import IN_CHECKOUT, score_text
from attnlab.runs.folder import amend_record, inspect_run, lock_for
from attnlab.runs.records import RUN, read_record
from attnlab.source.snapshot import PACKAGE

if TYPE_CHECKING:
    from attnlab.sweeps.outlook import Outlook

log = logging.getLogger("attnlab")
CAN_FORK = sys.platform == "linux"  # macOS has fork, but its system libraries do not survive it
STOP_SECONDS = 60  # for saving, before a worker is killed


@dataclass(frozen=True)
class Work:
    """What a launcher is given."""

    jobs: list[Job]
    widest: list[Job] | None = None  # the jobs that decide the number of workers, if not `jobs`
    more: Callable[[list[Job], dict[str, str]], list[Job]] | None = None  # given jobs that ended, and all failures
    outlook: "Callable[[], Outlook] | None" = None
    deadline: float | None = None  # no job starts after this `time.time()`

    @property
    def is_late(self) -> bool:
        return self.deadline is not None and time.time() > self.deadline


@dataclass(eq=False)
class Worker:
    job: Job
    process: Any
    slot: str  # the device that it has leased
    connection: Connection
    error: str | None = None


def plan_slots(jobs: list[Job], workers: int | None, runs_per_gpu: int) -> list[str]:
    """A device for each worker. Finished jobs count too, so a resumed sweep gets the thread count that it had."""
    for name, value in (("workers", workers), ("runs_per_gpu", runs_per_gpu)):
        if value is not None and value < 1:
            raise UserError(f"hydra.launcher.{name}={value} is not valid: it must be at least 1.")
    devices = {job.config.device for job in jobs}
    if devices == {"cpu"}:
        by_cores = usable_cores() // max(job.config.threads or 1 for job in jobs)
        by_memory = int(free_memory() // max(estimate_bytes(job.config) for job in jobs))
        slots = ["cpu"] * max(1, min(by_cores, by_memory))
    elif devices == {"cuda"}:
        slots = [f"cuda:{card}" for card in range(len(gpus(jobs[0].config.output_dir)))] * runs_per_gpu
    else:  # one named card, Apple's GPU, or a mixture
        slots = ["cuda"] * runs_per_gpu
    return [slots[index % len(slots)] for index in range(min(workers or len(slots), len(jobs)))]


def run_jobs(work: Work, workers: int | None = None, runs_per_gpu: int = 1) -> dict[str, str]:
    """Returns the cause of each failure, by run id."""
    slots, waiting = plan_slots(work.widest or work.jobs, workers, runs_per_gpu), JobQueue(work.jobs)
    if not waiting:
        return {}
    pool = Pool(work, waiting, slots, start_server(waiting.jobs), Display(len(waiting), len(slots), work.deadline))
    stop_signal = signal.SIGINT

    def stop(number: int, _: object) -> None:
        nonlocal stop_signal
        stop_signal = signal.Signals(number)
        raise KeyboardInterrupt

    handlers = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with pool.display:
            pool.run()
    except KeyboardInterrupt:
        _stop_all(pool.running)
        log.info("Stopped. The work so far is saved. Repeat the command to continue.")
        raise SystemExit(128 + stop_signal) from None
    except Exception:  # in choosing the next jobs
        _stop_all(pool.running)
        raise
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return pool.failures


@dataclass
class Pool:
    work: Work
    waiting: JobQueue
    free: list[str]  # slots
    context: Any
    display: Display
    running: list[Worker] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    said: set[tuple[int, str]] = field(default_factory=set)

    def run(self) -> None:
        self.fill_slots()
        while self.running:
            if not (ended := self.listen()):
                continue
            outcomes = [self.release(worker) for worker in ended]
            if self.work.more:  # once for all that have ended, or planning could fall behind many short jobs
                self.waiting.add(self.work.more([worker.job for worker in ended], self.failures))
            self.fill_slots()
            for later, worker, outcome in zip(range(len(ended))[::-1], ended, outcomes, strict=True):
                log.info(f"[{self.display.count(later)}] {worker.job.name}: {outcome}")

    def fill_slots(self) -> None:
        concurrent = len(self.free) + len(self.running)
        while self.free and not self.work.is_late and (job := self.waiting.take()):
            slot = self.free.pop(0)
            config = replace(
                job.config,
                device=slot if job.config.device == "cuda" else job.config.device,
                threads=job.config.threads or max(1, usable_cores() // concurrent),
            )
            ours, theirs = self.context.Pipe()
            job = replace(job, config=config, concurrent_jobs=concurrent)
            process = self.context.Process(target=_work, args=(job, theirs))
            process.start()
            self.running.append(Worker(job, process, slot, ours))
            theirs.close()
            self.display.begin(job.name, self.waiting.workload(job))
        self.display.look_ahead(self.waiting.workloads(), self.work.outlook and self.work.outlook())

    def listen(self) -> list[Worker]:
        """Waits for messages, and returns the workers that have ended."""
        # A pipe closes before its process has ended. Giving back a GPU can take long, and must not hold up the others.
        watched = {each.process.sentinel if each.connection.closed else each.connection: each for each in self.running}
        ready = wait(list(watched))
        ended = [worker for key, worker in watched.items() if key in ready and worker.connection.closed]
        for worker in (each for key, each in watched.items() if key in ready and each not in ended):
            for message in _messages(worker.connection):
                self.receive(worker, message)
        return ended

    def receive(self, worker: Worker, message: Status | str | tuple[int, str]) -> None:
        if isinstance(message, Status):
            self.display.update(worker.job.name, message)
        elif isinstance(message, str):
            worker.error = message
        elif message not in self.said:
            self.said.add(message)
            log.log(*message)

    def release(self, worker: Worker) -> str:
        """Returns what became of its job."""
        self.running.remove(worker)
        self.free.append(worker.slot)
        outcome = _collect(worker, self.failures)
        self.waiting.end(worker.job, is_done=outcome != "failed")
        self.display.end(worker.job.name, has_finished=outcome not in ("failed", "diverged"))
        return outcome


def export_source_path() -> None:
    """In a checkout that is not installed, new Python processes must be told where attnlab is."""
    paths = [each for each in os.environ.get("PYTHONPATH", "").split(os.pathsep) if each]
    if IN_CHECKOUT and str(PACKAGE.parent) not in paths:
        os.environ["PYTHONPATH"] = os.pathsep.join([str(PACKAGE.parent), *paths])


def _work(job: Job, connection: Connection) -> None:
    from attnlab.launch.worker import work  # the launcher itself never imports torch

    work(job, connection)


def start_server(jobs: list[Job]) -> Any:
    """The context that makes workers. On Linux they fork from a server, which does their slow imports once."""
    export_source_path()
    if not CAN_FORK:
        return multiprocessing.get_context("spawn")
    from multiprocessing import forkserver

    context = multiprocessing.get_context("forkserver")
    classifies = any(job.corpus.labels for job in jobs)
    may_compile = any(job.config.train.compile or job.config.device != "cpu" for job in jobs)
    context.set_forkserver_preload(
        ["attnlab.launch.preload", *["sklearn.metrics"] * classifies, *["torch._dynamo"] * may_compile]
    )
    # Ctrl-C reaches the whole process group, and must not break off the server's imports.
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        forkserver.ensure_running()
    finally:
        signal.signal(signal.SIGINT, handler)
    return context


def _messages(connection: Connection) -> Iterator[Any]:
    """Those that have arrived. The connection is closed after the worker's last one."""
    try:
        while connection.poll():
            yield connection.recv()
    except (EOFError, OSError):
        connection.close()


def _collect(worker: Worker, failures: dict[str, str]) -> str:
    """What became of a job whose process has ended."""
    worker.process.join()
    code, folder = worker.process.exitcode, worker.job.folder
    worker.process.close()
    state, record = inspect_run(folder)
    if record and state == "finished":
        metric = record["objective"]["metric"]
        return f"validation {metric} {score_text(record['metrics']['validation'][metric])}"
    if state == "diverged":
        return state
    killed = "was killed, perhaps for lack of memory (try hydra.launcher.workers=1)"
    failures[folder.name] = worker.error or f"Its process {killed if code == -9 else f'ended with code {code}'}."
    with suppress(Timeout, UserError), lock_for(folder).acquire(timeout=0):
        if read_record(folder / RUN)["status"] == "running":
            amend_record(folder, status="failed", error=failures[folder.name])
    return "failed"


def _stop_all(running: list[Worker]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # a second Ctrl-C must not leave workers behind
    for worker in running:
        with suppress(OSError):
            worker.connection.send("stop")
    deadline = time.monotonic() + STOP_SECONDS
    for worker in running:
        worker.process.join(max(0, deadline - time.monotonic()))
        if worker.process.is_alive():
            worker.process.kill()
