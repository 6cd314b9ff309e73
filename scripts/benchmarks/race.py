"""Contenders take turns, each in its own process, so that a slow minute of the machine hits them all alike."""

import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import psutil
import torch

from attnlab.job.environment import peak_memory_mb
from attnlab.training.machine import pick_device, wait_for

Work = Callable[[], float]  # does one round, and returns how much that was: tokens, sentences or FLOP


@dataclass(frozen=True)
class Conditions:
    device: str
    precision: str
    threads: int
    rounds: int
    steps: int  # a round
    output_dir: str
    extra: tuple[str, ...]  # further overrides for every attnlab run
    counts_cpu_time: bool = False
    beside: Path | None = None  # another checkout, whose commands are timed too
    run: Path | None = None  # for the cases that search

    def overrides(self, *own: str) -> list[str]:
        shared = [f"device={self.device}", f"train.precision={self.precision}", f"threads={self.threads}"]
        return [*own, *shared, f"output_dir={self.output_dir}", *self.extra]


@dataclass(frozen=True)
class Result:
    rates: list[float]  # a second, in each round
    memory_mb: float  # the peak, less what the imports take

    @property
    def rate(self) -> float:
        return statistics.median(self.rates)

    def __str__(self) -> str:
        return f"{self.rate:,.0f} ({min(self.rates):,.0f} to {max(self.rates):,.0f})"


def race(
    contenders: dict[str, Callable[[Conditions], Work]], conditions: Conditions, warm_up: int = 2
) -> dict[str, Result]:
    with ExitStack() as stack:
        context = multiprocessing.get_context("spawn")
        lanes = {name: stack.enter_context(ProcessPoolExecutor(1, context)) for name in contenders}
        before = {name: lanes[name].submit(_enter, make, conditions).result() for name, make in contenders.items()}
        rounds = [
            {name: lane.submit(_round, conditions.counts_cpu_time).result() for name, lane in lanes.items()}
            for _ in range(warm_up + conditions.rounds)
        ][warm_up:]
    return {name: Result([each[name][0] for each in rounds], rounds[-1][name][1] - before[name]) for name in lanes}


def print_table(title: str, header: list[str], rows: Iterable[Iterable[object]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n{title}\n", *(f"| {' | '.join(map(str, line))} |" for line in lines), sep="\n", flush=True)


_entered: list[tuple[Work, torch.device]] = []  # in a contender's process


def _enter(make: Callable[[Conditions], Work], conditions: Conditions) -> float:
    torch.set_num_threads(conditions.threads)
    device = pick_device(conditions.device)
    # Before the set-up, because the steps reuse the memory that the self-check has taken.
    in_use = torch.cuda.memory_allocated() if device.type == "cuda" else psutil.Process().memory_info().rss
    _entered.append((make(conditions), device))
    return in_use / 2**20


def _round(counts_cpu_time: bool) -> tuple[float, float]:
    work, device = _entered[0]
    clock = time.process_time if counts_cpu_time else time.perf_counter
    started = clock()
    amount = work()
    wait_for(device)
    rate = amount / (clock() - started)
    return rate, torch.cuda.max_memory_allocated() / 2**20 if device.type == "cuda" else peak_memory_mb()
