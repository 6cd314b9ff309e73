"""Whole commands, as a user starts them."""

import contextlib
import io
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import attnlab
from attnlab.errors import UserError
from attnlab.runs.records import RUN, Record, read_record
from benchmarks.race import Conditions, print_table

MAIN = Path(__file__).resolve().parents[2] / "src" / "main.py"
SWEEP = ("-m", "model.pe=sin,rel,none", "seed=0,1,2")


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
    """Where one command's time goes, from a cold start with no cache."""
    rows = []
    for corpus in ("grammar", "shakespeare"):
        with tempfile.TemporaryDirectory() as scratch:
            arguments = [each for each in conditions.overrides(f"data={corpus}") if not each.startswith("output_dir=")]
            seconds, (record,) = timed(arguments, scratch)
        parts = (seconds, record["train_seconds"], record["decode_seconds"])
        rows.append([corpus, *(f"{each:.1f}" for each in parts), f"{1 - sum(parts[1:]) / seconds:.0%}"])
    print_table("A whole run", ["data", "Seconds", "In training steps", "In final scoring", "Share outside both"], rows)
