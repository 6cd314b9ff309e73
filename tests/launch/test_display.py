from types import SimpleNamespace

from attnlab.launch import display


def test_time_left_counts_only_the_steps_since_resuming(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(display, "time", clock)
    view = display.Display(jobs=2)
    view.begin("a")
    for second in range(1, 11):  # a step a second, from step 50 of 100
        clock.monotonic = lambda now=second: now
        view.update("a", display.Status(50 + second, 100, None, 1.0))
    sweep, job = (task.fields["text"] for task in view.bars.tasks)
    assert sweep.endswith("0:02:20 left") and job.endswith("0:00:40 left")
