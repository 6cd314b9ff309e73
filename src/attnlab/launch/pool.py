"""Running jobs side by side on this machine, each in its own process."""

import logging
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from multiprocessing.connection import wait

from attnlab.config.size import estimate_bytes
from attnlab.errors import UserError
from attnlab.job.isolation import train_job, worker_for
from attnlab.job.job import Job, record_failure
from attnlab.job.resources import free_memory, gpus, usable_cores
from attnlab.job.status import routine
from attnlab.launch.display import Display, Outlook
from attnlab.launch.job_queue import JobQueue
from attnlab.messages import score_text
from attnlab.runs.folder import inspect_run
from attnlab.workers.protocol import FINISH, STOP, Call, Failure, Notice, Progress, Result
from attnlab.workers.worker import STOP_SECONDS, Worker

log = logging.getLogger("attnlab")


@dataclass(frozen=True)
class Work:
    """What a launcher is given."""

    jobs: list[Job]
    widest: list[Job] | None = None  # the jobs that decide the number of workers, if not `jobs`
    more: Callable[[list[Job], dict[str, str]], list[Job]] | None = None  # given jobs that ended, and all failures
    outlook: Callable[[], Outlook] | None = None
    deadline: float | None = None  # no job starts after this `time.time()`

    @property
    def is_late(self) -> bool:
        return self.deadline is not None and time.time() > self.deadline


@dataclass(eq=False)
class Running:
    job: Job
    worker: Worker
    slot: str  # the device that it has leased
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
    slots = plan_slots(work.widest or work.jobs, workers, runs_per_gpu)
    waiting = JobQueue(work.jobs)
    if not waiting:
        return {}
    pool = Pool(work, waiting, slots, Display(len(waiting), len(slots), work.deadline))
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
    display: Display
    running: list[Running] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    said: set[Notice] = field(default_factory=set)

    def run(self) -> None:
        self.fill_slots()
        while self.running:
            ended = self.listen()
            if not ended:
                continue
            outcomes = [(running.job, self.release(running)) for running in ended]
            if self.work.more:  # once for all that have ended, or planning could fall behind many short jobs
                self.waiting.add(self.work.more([running.job for running in ended], self.failures))
            self.fill_slots()
            for number, (job, outcome) in enumerate(outcomes, 1):
                log.info(f"[{self.display.count(later=len(outcomes) - number)}] {job.name}: {outcome}")

    def fill_slots(self) -> None:
        while self.free and not self.work.is_late:
            job = self.waiting.take()
            if job is None:
                break
            self.start(job)
        self.display.look_ahead(self.waiting.workloads(), self.work.outlook and self.work.outlook())

    def start(self, job: Job) -> None:
        concurrent = len(self.free) + len(self.running)
        slot = self.free.pop(0)
        device = slot if job.config.device == "cuda" else job.config.device
        threads = job.config.threads or max(1, usable_cores() // concurrent)
        job = replace(job, config=replace(job.config, device=device, threads=threads), concurrent_jobs=concurrent)
        worker = worker_for(job)
        self.running.append(Running(job, worker, slot))
        worker.send(Call(train_job, (job,), is_training=True))
        worker.send(FINISH)
        self.display.begin(job.name, self.waiting.workload(job))

    def listen(self) -> list[Running]:
        """Waits for messages, and returns the jobs whose workers have ended."""
        # A pipe closes before its process has ended. Giving back a GPU can take long, and must not hold up the others.
        pipes = {running.worker.connection: running for running in self.running if not running.worker.connection.closed}
        ending = {running.worker.process.sentinel: running for running in self.running if running not in pipes.values()}
        ready = wait([*pipes, *ending])
        for pipe, running in pipes.items():
            if pipe in ready:
                for message in running.worker.messages():
                    self.receive(running, message)
        return [running for sentinel, running in ending.items() if sentinel in ready]

    def receive(self, running: Running, message: Notice | Progress | Result | Failure) -> None:
        if isinstance(message, Progress):
            self.display.update(running.job.name, message.value)
        elif isinstance(message, Failure):
            running.error = message.cause
        elif isinstance(message, Notice) and message.logger != routine.name and message not in self.said:
            self.said.add(message)
            log.log(message.level, message.text)

    def release(self, running: Running) -> str:
        """Returns what became of the job."""
        job = running.job
        state, record = inspect_run(job.folder)
        if record and state == "finished":
            metric = record["objective"]["metric"]
            outcome = f"validation {metric} {score_text(record['metrics']['validation'][metric])}"
        elif state == "diverged":
            outcome = "diverged"
        else:
            outcome = "failed"
            self.failures[job.folder.name] = running.error or running.worker.cause_of_death()
            record_failure(job, self.failures[job.folder.name])
        self.running.remove(running)
        running.worker.close()
        self.free.append(running.slot)
        self.waiting.end(job, is_done=outcome != "failed")
        self.display.end(job.name, has_finished=state == "finished")
        return outcome


def _stop_all(jobs: list[Running]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # a second Ctrl-C must not leave workers behind
    for running in jobs:
        running.worker.send(STOP)
    deadline = time.monotonic() + STOP_SECONDS
    for running in jobs:
        running.worker.close(max(0, deadline - time.monotonic()))
