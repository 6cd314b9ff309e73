"""Progress: live bars in a terminal, and a plain line now and then anywhere else."""

import math
import sys
import time
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from datetime import timedelta

from rich.console import Console, RenderableType
from rich.progress import BarColumn, Progress, TaskID, TextColumn
from rich.table import Table
from rich.text import Text

from attnlab.job.status import Status
from attnlab.launch.time_left import Forecast

PLAIN_SECONDS = 30


@dataclass(frozen=True)
class Outlook:
    rows: list[tuple[str, str, str]]  # the name, the stage, and the difference with its interval
    fewest: int  # runs that have not ended yet
    most: int
    in_series: int = 0  # of the runs that are not planned yet, the most that must each wait for the one before


class _Bars(Progress):
    """Progress bars under the rows of an adaptive sweep."""

    rows: Iterable[tuple[str, ...]] = ()

    def get_renderables(self) -> Iterable[RenderableType]:
        if self.rows:
            table = Table.grid(padding=(0, 2))
            for row in self.rows:
                table.add_row(*map(Text, row))
            yield table
        yield from super().get_renderables()


class Display:
    """A line for each running job and, in a sweep, one for them all."""

    def __init__(self, jobs: int | None = None, slots: int = 1, deadline: float | None = None) -> None:
        """No job starts after `deadline`, which is a `time.time()`."""
        console = Console(stderr=True)
        columns = TextColumn("{task.description}", markup=False), BarColumn(20), TextColumn("{task.fields[text]}")
        self.bars = _Bars(*columns, console=console, transient=True, refresh_per_second=2)
        self.is_live = console.is_terminal and not console.is_dumb_terminal
        self.jobs = jobs
        self.ended = 0
        self.most = jobs  # an adaptive sweep may need more than `jobs`
        self.in_series = 0  # of those, the most that must wait for one another
        closes = math.inf if deadline is None else deadline - time.time() + time.monotonic()
        self.forecast = Forecast(slots, closes)
        self.may_stop_early = False
        self.running: dict[str, TaskID] = {}
        self.fractions: dict[str, float] = {}
        self.printed = time.monotonic()
        self.overall = self.bars.add_task("sweep", total=jobs, text="") if jobs else None

    def __enter__(self) -> "Display":
        if self.is_live:
            self.bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.is_live:
            self.bars.stop()

    def count(self, later: int = 0) -> str:
        """As it was before the last `later` jobs ended."""
        return f"{self.ended - later}/{self.jobs}" + (f" to {self.most}" if self.most != self.jobs else "")

    def look_ahead(self, waiting: list[Hashable], outlook: Outlook | None = None) -> None:
        """`waiting` has the workloads of the jobs that are planned and have not begun."""
        self.forecast.waiting = waiting
        if outlook:
            self.bars.rows = outlook.rows
            self.in_series = outlook.in_series
            self.jobs = self.ended + outlook.fewest
            self.most = self.ended + outlook.most
        self._update_overall()

    def begin(self, name: str, workload: Hashable = None) -> None:
        self.running[name] = self.bars.add_task(name, total=1, text="starting")
        self.forecast.begin(name, time.monotonic(), workload)

    def update(self, name: str, status: Status) -> None:
        now = time.monotonic()
        done = status.step / status.total
        pace = self.forecast.running[name]
        pace.observe(now, status)
        self.may_stop_early |= status.may_stop_early
        loss = "" if status.loss is None else f"  loss {status.loss:.3f}"
        left = _time_left([pace.training_left], status.may_stop_early, " to train") if done < 1 else "  scoring"
        text = f"step {status.step:,}/{status.total:,}{loss}  {status.tokens_per_second:,.0f} tokens/s{left}"
        self.bars.update(self.running[name], completed=done, text=text)
        self.fractions[name] = done
        self._update_overall()
        if not self.is_live and now - self.printed > PLAIN_SECONDS:
            self.printed = now
            for row in self.bars.rows:
                print("  ".join(row).strip(), file=sys.stderr)
            for task in self.bars.tasks:
                print(f"{task.description}  {task.fields['text']}".strip(), file=sys.stderr)

    def end(self, name: str, has_finished: bool) -> None:
        self.bars.remove_task(self.running.pop(name))
        self.forecast.end(name, time.monotonic(), has_finished)
        self.fractions.pop(name, None)
        self.ended += 1

    def _update_overall(self) -> None:
        if self.overall is not None and self.jobs and self.most:
            now = time.monotonic()
            planned = self.ended + len(self.running) + len(self.forecast.waiting)
            cases = (self.jobs - planned, 0), (self.most - planned, self.in_series)
            left = _time_left([self.forecast.left(now, *case) for case in cases], self.may_stop_early)
            done = self.ended + sum(self.fractions.values())
            unit = "run" if self.most == 1 else "runs"
            self.bars.update(self.overall, completed=done, total=self.most, text=f"{self.count()} {unit}{left}")


def _time_left(estimates: list[float | None], is_limit: bool, purpose: str = "") -> str:
    """A range, if there are the least and the most seconds."""
    times = list(dict.fromkeys(str(timedelta(seconds=round(left))) for left in estimates if left is not None))
    if not times:
        return ""
    amount = f"at most {times[-1]}" if is_limit else " to ".join(times)
    return f"  {amount} left{purpose}"
