"""How long a user waits for each command, on small and on large inputs."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from attnlab.data.corpus import stage_corpus
from attnlab.data.store import rows_of
from attnlab.runs.composer import compose_run
from benchmarks.preparation import joined_pairs, write_pairs
from benchmarks.race import Conditions, print_table
from benchmarks.timing import CHECKOUT, TRAIN, time_command

TINY = ("model.d_model=32", "model.d_ff=64", "model.layers=1", "train.max_steps=2", "data.limit_eval=8")
OUTPUTS = "{scratch}"  # in an argument, it stands for an empty folder of the checkout that is timed


@dataclass(frozen=True)
class Command:
    name: str  # empty if it only prepares the next ones
    script: str
    arguments: tuple[str, ...]


def training(name: str, *arguments: str) -> Command:
    return Command(name, TRAIN, (*arguments, f"output_dir={OUTPUTS}"))


def time_commands(title: str, commands: list[Command], conditions: Conditions) -> None:
    """In this order, and with `--beside` in both checkouts in turn."""
    checkouts = [CHECKOUT, conditions.beside] if conditions.beside else [CHECKOUT]
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for command in commands:
            row = [command.name]
            for number, checkout in enumerate(checkouts):
                arguments = [argument.replace(OUTPUTS, f"{scratch}/{number}") for argument in command.arguments]
                timing = time_command(command.script, arguments, checkout)
                row += [f"{timing.seconds:.2f}", f"{timing.cpu_seconds:.2f}", f"{timing.memory_mb:.0f}"]
            if command.name:
                rows.append(row)
    figures = ["Seconds", "CPU seconds", "Peak MB"]
    beside = [f"{figure}, beside" for figure in figures] if conditions.beside else []
    print_table(title, ["Command", *figures, *beside], rows)


def start_up(conditions: Conditions) -> None:
    """Commands that have little to do, once the corpus is prepared."""
    commands = [
        training("", *TINY),
        Command("--help", TRAIN, ("--help",)),
        Command("data list", "scripts/data.py", ("list",)),
        training("A reused run", *TINY),
        training("dry_run=true", *TINY, "dry_run=true"),
        training("dry_run=true, again", *TINY, "dry_run=true"),
        training("A tiny run", *TINY, "seed=1"),
        training("A sweep of two tiny runs", "-m", *TINY, "seed=2,3"),
    ]
    time_commands("Start-up", commands, conditions)


def settled_sweep(conditions: Conditions) -> None:
    """Repeating a tuned sweep whose runs have all finished."""
    sweep = ("-m", *TINY, "model.pe=sin,none", "seed=auto", "sweep.max_seeds=3", "sweep.tune=optimizer.lr")
    time_commands("A settled sweep", [training("", *sweep), training("Repeated", *sweep)], conditions)


def large_sweep(conditions: Conditions) -> None:
    """The dry run of a sweep of 10,000 cells."""
    cells = ("-m", "model.d_ff=range(64,1064)", "seed=range(0,10)", "dry_run=true")
    commands = [training("", "-m", "seed=0,1", "dry_run=true"), training("10,000 cells", *cells)]
    time_commands("A dry run", commands, conditions)


def aggregate(conditions: Conditions) -> None:
    """`aggregate --no-plots` of 1,000 and of 5,000 made-up runs."""
    commands = []
    for count in (1000, 5000):
        commands += [_made_up_runs(count), _aggregation(f"{count:,} runs", count, "--no-plots")]
    time_commands("aggregate --no-plots", commands, conditions)


def redrawing(conditions: Conditions) -> None:
    """`aggregate` of 100 made-up runs with plots, and then again."""
    commands = [_made_up_runs(100), _aggregation("100 runs", 100), _aggregation("100 runs, again", 100)]
    time_commands("aggregate", commands, conditions)


def _made_up_runs(count: int) -> Command:
    return Command("", "tests/analysis/many_runs.py", (f"{OUTPUTS}/{count}", str(count)))


def _aggregation(name: str, count: int, *flags: str) -> Command:
    return Command(name, "scripts/aggregate.py", (f"{OUTPUTS}/{count}", f"--out={OUTPUTS}/results-{count}", *flags))


def large_text(conditions: Conditions) -> None:
    """The first run on a text file of 63 MB, the training text of `data=novels`. It trains one step."""
    novels = stage_corpus(compose_run(conditions.overrides("data=novels"))).table("train")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "novels.txt"
        with path.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(line for (line,) in rows_of(novels))
        keys = ("data=file", "task=lm", f"data.path={path}", "train.max_steps=1", "data.limit_eval=8")
        time_commands("The first run", [training(f"{path.stat().st_size / 1e6:.0f} MB of text", *keys)], conditions)


def large_table(conditions: Conditions) -> None:
    """Reading a million pairs and splitting them without leaks, as `data show` does."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "pairs.tsv"
        write_pairs(path, joined_pairs(1_000_000, conditions))
        keys = ("show", "file", "task=translation", f"data.path={path}", f"output_dir={OUTPUTS}")
        time_commands("data show", [Command("1,000,000 pairs", "scripts/data.py", keys)], conditions)
