"""Time left, against simulated runs whose true end is known."""

import heapq
import re
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from rich.console import Console

from attnlab.job.plan import Planner
from attnlab.job.status import Status
from attnlab.launch import display
from attnlab.launch.display import Outlook
from attnlab.launch.time_left import workload
from attnlab.runs.composer import Composer
from tiny import TINY


@dataclass(frozen=True)
class Script:
    """A run's course, in seconds."""

    steps: int = 200
    step: float = 0.1
    slow_start: float = 0  # more for each of the first three steps
    validation: float = 0.5  # ten of them
    scoring: float = 2
    resumed: int = 0
    diverges: bool = False

    def events(self, now):
        for step in range(self.resumed + 1, 4 if self.diverges else self.steps + 1):
            now += self.step + self.slow_start * (step - self.resumed <= 3)
            now += self.validation * (step % (self.steps // 10) == 0)
            is_typical = self.validation < self.step * self.steps / 30 or step >= self.steps // 10
            yield now, Status(step, self.steps, None, 1.0, is_typical)
        yield now + self.scoring * (not self.diverges), None


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now, time=lambda: clock.now)
    monkeypatch.setattr(display, "time", clock)
    monkeypatch.setattr(display, "PLAIN_SECONDS", float("inf"))
    return clock


def simulate(clock, scripts, slots=1, imports=8, deadline=None):
    """The moments at which the first line showed a time left, each with that time, and when the last step was."""
    view = display.Display(len(scripts) if scripts[1:] else None, slots, deadline)
    waiting, events, shown, last_step = list(enumerate(scripts)), [], [], 0
    while True:
        while waiting and len(view.running) < slots and clock.now <= (deadline or clock.now):
            number, script = waiting.pop(0)
            view.begin(str(number), (script.steps, script.step))
            for when, status in script.events(max(clock.now, imports) + 1):
                heapq.heappush(events, (when, number, status is None, status))
        view.look_ahead([(script.steps, script.step) for _, script in waiting])
        if not events:
            return shown, last_step
        if found := re.search(r"(\d+):(\d+):(\d+) left", view.bars.tasks[0].fields["text"]):
            shown.append((clock.now, 3600 * int(found[1]) + 60 * int(found[2]) + int(found[3])))
        clock.now, number, has_ended, status = heapq.heappop(events)
        if has_ended:
            view.end(str(number), has_finished=not scripts[number].diverges)
        else:
            view.update(str(number), status)
            last_step = clock.now


def assert_early_and_right(shown, end, by):
    """Each estimate in the first three quarters is within a factor of two, and the first comes by this share."""
    assert shown[0][0] < by * end
    assert all(0.5 <= left / (end - now) <= 2 for now, left in shown if now < 0.75 * end or now == shown[0][0])


@pytest.mark.parametrize(
    "script",
    [
        Script(steps=1000),
        Script(steps=2000, slow_start=20),  # it compiles
        Script(steps=1000, validation=30),  # each validation decodes
        Script(steps=2000, resumed=1500),
        Script(steps=300, step=20),
    ],
)
def test_the_time_left_of_one_run(clock, script):
    assert_early_and_right(*simulate(clock, [script]), by=0.3)


@pytest.mark.parametrize(
    ("scripts", "slots", "by"),
    [
        ([Script()] * 30, 2, 0.15),
        ([Script()] * 40, 12, 0.35),
        ([Script(steps=20, step=0.05, validation=0, scoring=0.2)] * 60, 2, 0.2),  # far shorter than the imports
        ([Script(scoring=100)] * 12, 2, 0.2),
        ([Script(steps=50), Script(steps=50), Script(steps=1500)] * 6, 2, 0.4),
        ([Script(diverges=True)] * 2 + [Script()] * 20, 2, 0.2),
        ([Script(resumed=190)] * 2 + [Script()] * 20, 2, 0.2),
        ([Script(steps=500, step=10)] * 3, 2, 0.05),  # long before a run has ended
    ],
)
def test_the_time_left_of_a_sweep(clock, scripts, slots, by):
    assert_early_and_right(simulate(clock, scripts, slots)[0], clock.now, by)


def test_the_time_left_ends_with_the_sweeps_minutes(clock):
    assert_early_and_right(simulate(clock, [Script()] * 100, 2, deadline=180)[0], clock.now, by=0.3)


def test_runs_are_expected_to_take_equally_long_only_if_they_are_alike(outputs):
    composer, planner = Composer(), Planner()
    alike = ["seed=0", "seed=1", "optimizer.lr=0.1", "model.pe=rope"]
    others = ["train.max_steps=60", "model.layers=4", "model.d_ff=4096", "decode.beam=8", "train.batch_size=256"]
    found = [workload(planner.plan(composer.compose([*TINY, outputs, key]))) for key in alike + others]
    assert len(set(found[: len(alike)])) == 1 and len(set(found)) == 1 + len(others)


@pytest.mark.parametrize(("slots", "times"), [(1, "0:03:00 to 0:09:00"), (12, "0:01:00 to 0:03:00")])
def test_an_adaptive_sweep_shows_its_rows_and_a_range_of_times(clock, slots, times):
    view = display.Display(4, slots)
    view.begin("a")
    view.update("a", Status(1, 10, None, 1.0))
    clock.now = 60
    view.end("a", has_finished=True)
    view.look_ahead([None], Outlook([("pe=[red]", "seed 2 of 3", "+1.00 bleu")], fewest=3, most=9, in_series=3))
    console = Console(width=100)
    with console.capture() as shown:
        console.print(view.bars.get_renderable())
    assert "pe=[red]  seed 2 of 3  +1.00 bleu" in shown.get() and f"1/4 to 10 runs  {times} left" in shown.get()
