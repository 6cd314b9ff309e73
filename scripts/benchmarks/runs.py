"""Whole commands, as a user starts them."""

import contextlib
import io
import tempfile
from datetime import datetime
from pathlib import Path

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import attnlab
from attnlab.job.resources import usable_cores
from attnlab.runs.records import RUN, Record, read_history, read_record
from benchmarks.race import Conditions, print_table
from benchmarks.timing import TRAIN, time_command

SWEEP = ("-m", "model.pe=sin,rel,none", "seed=0,1,2")
TEN_ROWS = ("-m", "model.pe=sin,rope,rel,learned,none", "model.norm=pre,post", "seed=auto")
SHORT_RUNS = ("model.d_model=32", "model.d_ff=64", "model.layers=1", "train.max_steps=150", "data.limit_eval=100")
OVERHEAD_RUNS = ("train.max_steps=1,100", "train.eval_every=10")  # ten validations, as a long run has by default


def trained(overrides: list[str]) -> attnlab.Run:
    with contextlib.redirect_stdout(io.StringIO()):
        return attnlab.train(overrides)


def timed(arguments: list[str], output_dir: str) -> tuple[float, list[Record]]:
    """The command's seconds, and the runs that are there afterwards."""
    seconds = time_command(TRAIN, [*arguments, f"output_dir={output_dir}"]).seconds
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
    """The seconds that a run in a sweep spends outside training, and their share of a run of one minute."""
    rows = []
    for corpus in ("grammar", "shakespeare"):
        arguments = [key for key in conditions.overrides(f"data={corpus}") if not key.startswith("output_dir=")]
        with tempfile.TemporaryDirectory() as scratch:
            # From the end of one run to the end of the next, so the time between two jobs counts too.
            sweep = ["-m", *arguments, *OVERHEAD_RUNS, "hydra.launcher.workers=1"]
            runs = sorted(timed(sweep, scratch)[1], key=lambda run: run["updated"])
            began, ended = (datetime.fromisoformat(run["updated"]).timestamp() for run in runs)
            rows.append([corpus, *_shares(runs[1], scratch, began, ended)])
    parts = ["Training steps", "Final scoring", "Before the first step", "Validating and saving", "Finishing"]
    print_table("A run in a sweep, in seconds", ["data", "All", *parts, "The last three, of a minute"], rows)


def _shares(run: Record, output_dir: str, began: float, ended: float) -> list[str]:
    """TensorBoard's file has the time of day of each logged line, and metrics.jsonl the training time up to it."""
    folder = Path(output_dir, "runs", run["id"])
    logged = EventAccumulator(str(folder / "tensorboard")).Reload().Scalars("train_loss")
    history, training, scoring = read_history(folder), run["train_seconds"], run["decode_seconds"]
    before, until_last = (logged[at].wall_time - began - history[at]["seconds"] for at in (0, -1))
    outside = ended - began - training - scoring
    seconds = (ended - began, training, scoring, before, until_last - before, outside - until_last)
    return [*(f"{each:.1f}" for each in seconds), f"{outside / 60:.1%}"]


def busy_cores(conditions: Conditions) -> None:
    """How busy the cores are during a seed=auto sweep of ten rows, from a cold start with no cache."""
    with tempfile.TemporaryDirectory() as scratch:
        timing = time_command(TRAIN, [*conditions.overrides(*TEN_ROWS, *SHORT_RUNS), f"output_dir={scratch}"])
        runs = len([*Path(scratch).glob(f"runs/*/{RUN}")])
    seconds, cpu, cores = timing.seconds, timing.cpu_seconds, usable_cores()
    print_table(
        "A sweep with seed=auto",
        ["Runs", "Seconds", "CPU seconds", "Cores", "Cores busy"],
        [[runs, f"{seconds:.0f}", f"{cpu:.0f}", cores, f"{cpu / seconds / cores:.1%}"]],
    )
