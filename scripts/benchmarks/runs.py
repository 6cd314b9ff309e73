"""Whole commands, as a user starts them."""

import contextlib
import io
import math
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import psutil
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import attnlab
from attnlab.errors import UserError
from attnlab.job.resources import usable_cores
from attnlab.runs.records import RUN, Record, read_history, read_record
from benchmarks.race import Conditions, print_table

MAIN = Path(__file__).resolve().parents[2] / "src" / "main.py"
SWEEP = ("-m", "model.pe=sin,rel,none", "seed=0,1,2")
TEN_ROWS = ("-m", "model.pe=sin,rope,rel,learned,none", "model.norm=pre,post", "seed=auto")
SHORT_RUNS = ("model.d_model=32", "model.d_ff=64", "model.layers=1", "train.max_steps=150", "data.limit_eval=100")
TRIAL_STEPS, TRAINING_SECONDS = 100, 52  # a short run tells how many steps make a run of about one minute


def trained(overrides: list[str]) -> attnlab.Run:
    with contextlib.redirect_stdout(io.StringIO()):
        return attnlab.train(overrides)


def timed(arguments: list[str], output_dir: str) -> tuple[float, list[Record]]:
    """The command's seconds, and the runs that are there afterwards."""
    started = time.perf_counter()
    command = [sys.executable, str(MAIN), *arguments, f"output_dir={output_dir}"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    seconds = time.perf_counter() - started
    if done.returncode:
        raise UserError(f"{' '.join(arguments)} failed:\n{done.stderr}")
    return seconds, [read_record(path) for path in Path(output_dir).glob(f"runs/*/{RUN}")]


def launcher(conditions: Conditions) -> None:
    """The default nine-run sweep on all cores, once with each launcher, and then repeated."""
    rows = []
    for name in ("local", "basic"):
        with tempfile.TemporaryDirectory() as scratch:
            arguments = [*SWEEP, f"hydra/launcher={name}", f"device={conditions.device}", *conditions.extra]
            rows.append((name, timed(arguments, scratch)[0], timed(arguments, scratch)[0]))
    print_table(
        "The default sweep",
        ["hydra/launcher", "Seconds", "Against local", "Seconds to repeat"],
        ([name, f"{first:.0f}", f"{first / rows[0][1]:.2f}", f"{again:.1f}"] for name, first, again in rows),
    )


def overhead(conditions: Conditions) -> None:
    """Where the time of a one-minute run goes, from a cold start with no cache, and inside a sweep."""
    rows = []
    for corpus in ("grammar", "shakespeare"):
        arguments = [each for each in conditions.overrides(f"data={corpus}") if not each.startswith("output_dir=")]
        with tempfile.TemporaryDirectory() as scratch:
            (trial,) = timed([*arguments, f"train.max_steps={TRIAL_STEPS}"], scratch)[1]
        steps = 20 * math.ceil(TRAINING_SECONDS * TRIAL_STEPS / trial["train_seconds"] / 20)
        with tempfile.TemporaryDirectory() as scratch:
            began = time.time()
            seconds, (run,) = timed([*arguments, f"train.max_steps={steps}"], scratch)
            rows.append([corpus, "cold", steps, *_shares(run, scratch, began, began + seconds)])
        with tempfile.TemporaryDirectory() as scratch:
            # From the end of one run to the end of the next, so the time between two jobs counts too.
            sweep = ["-m", *arguments, f"train.max_steps=1,{steps}", "hydra.launcher.workers=1"]
            runs = sorted(timed(sweep, scratch)[1], key=lambda run: run["updated"])
            began, ended = (datetime.fromisoformat(run["updated"]).timestamp() for run in runs)
            rows.append([corpus, "in a sweep", steps, *_shares(runs[1], scratch, began, ended)])
    parts = ["Training steps", "Final scoring", "Before the first step", "Validating and saving", "Finishing"]
    print_table("A whole run, in seconds", ["data", "Start", "Steps", "All", *parts, "Share of the last three"], rows)


def _shares(run: Record, output_dir: str, began: float, ended: float) -> list[str]:
    """TensorBoard's file has the time of day of each logged line, and metrics.jsonl the training time up to it."""
    folder = Path(output_dir, "runs", run["id"])
    logged = EventAccumulator(str(folder / "tensorboard")).Reload().Scalars("train_loss")
    history, training, scoring = read_history(folder), run["train_seconds"], run["decode_seconds"]
    before, until_last = (logged[at].wall_time - began - history[at]["seconds"] for at in (0, -1))
    outside = ended - began - training - scoring
    seconds = (ended - began, training, scoring, before, until_last - before, outside - until_last)
    return [*(f"{each:.1f}" for each in seconds), f"{outside / (ended - began):.1%}"]


def busy_cores(conditions: Conditions) -> None:
    """How busy the cores are during a seed=auto sweep of ten rows, from a cold start with no cache."""
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        arguments = [*conditions.overrides(*TEN_ROWS, *SHORT_RUNS), f"output_dir={scratch}"]
        started = time.perf_counter()
        command = psutil.Popen([sys.executable, str(MAIN), *arguments], stdout=output, stderr=output)
        used: dict[int, float] = {}
        while command.poll() is None:
            used |= _cpu_seconds(command)
            time.sleep(0.1)
        seconds, runs = time.perf_counter() - started, len([*Path(scratch).glob(f"runs/*/{RUN}")])
        if command.returncode:
            output.seek(0)
            raise UserError(f"{' '.join(arguments)} failed:\n{output.read()}")
    cpu, cores = sum(used.values()), usable_cores()
    print_table(
        "A sweep with seed=auto",
        ["Runs", "Seconds", "CPU seconds", "Cores", "Cores busy"],
        [[runs, f"{seconds:.0f}", f"{cpu:.0f}", cores, f"{cpu / seconds / cores:.1%}"]],
    )


def _cpu_seconds(command: psutil.Process) -> dict[int, float]:
    """By process id. A worker counts when it has ended, in the time of the server that it was forked from."""
    found = {}
    with contextlib.suppress(psutil.Error):
        found[command.pid] = sum(command.cpu_times()[:2])
        for child in command.children():
            found[child.pid] = sum(child.cpu_times()[:4])
    return found
