"""Kill a sweep again and again at random moments, and check that it ends exactly like one that was left alone.

python scripts/kill_test.py [--kills 30] [--seed 0]      (Linux and macOS)
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

MAIN = Path(__file__).resolve().parent.parent / "src" / "main.py"
STEPS_A_KILL = 40
# A save at every step, so that many kills land in the middle of one.
SWEEP = [
    *("-m", "seed=0,1", "model.d_model=16", "model.layers=1", "model.dropout=0.2", "optimizer.warmup=5"),
    *("data.limit_train=500", "data.limit_eval=10", "train.eval_every=25", "train.log_every=3", "train.batch_size=8"),
    *("train.checkpoint_every=1", "threads=1", "device=cpu", "hydra.launcher.workers=2"),
]
KILLS = ("SIGKILL group", "SIGINT group", "SIGKILL worker", "SIGKILL launcher", "SIGKILL group", "SIGTERM launcher")


def start(folder: Path, steps: int) -> subprocess.Popen[bytes]:
    folder.mkdir(exist_ok=True)
    with (folder / "log.txt").open("ab") as log:
        arguments = [sys.executable, str(MAIN), *SWEEP, f"train.max_steps={steps}"]
        return subprocess.Popen(arguments, cwd=folder, stdout=log, stderr=log, start_new_session=True)


def records(folder: Path) -> dict[Path, dict]:
    return {path.parent: json.loads(path.read_bytes()) for path in sorted(folder.glob("outputs/runs/*/run.json"))}


def steps_done(folder: Path) -> list[int]:
    return [record["steps"] for record in records(folder).values()]


def outcome(folder: Path) -> list[object]:
    """Weights, scores, and every logged line without its time."""
    return [
        (
            (run / "model.safetensors").read_bytes(),
            record["metrics"],
            [json.loads(line) | {"seconds": 0} for line in (run / "metrics.jsonl").read_bytes().splitlines()],
        )
        for run, record in records(folder).items()
    ]


def kill_once(folder: Path, steps: int, kill: str, delay: float) -> float | None:
    """Seconds until no process was left; None if the sweep ended first."""
    before, launcher = sum(steps_done(folder)), start(folder, steps)
    while sum(steps_done(folder)) <= before:
        if launcher.poll() is not None:
            return None
        time.sleep(0.01)
    time.sleep(delay)
    family = psutil.Process(launcher.pid).children(recursive=True)
    name, target = kill.split()
    if target == "worker":  # a child of the fork server; the other worker must go on
        at_kill = sum(steps_done(folder))
        [each for each in family if not each.children()][-1].kill()
        while sum(steps_done(folder)) < at_kill + 3 and launcher.poll() is None:
            time.sleep(0.01)
        name, target = "SIGTERM", "launcher"
    killed = time.monotonic()
    with suppress(ProcessLookupError):
        (os.killpg if target == "group" else os.kill)(launcher.pid, signal.Signals[name])
    launcher.wait(30)
    while any(is_alive(each) for each in family):
        if time.monotonic() - killed > 30:
            os.killpg(launcher.pid, signal.SIGKILL)
            raise SystemExit(f"{kill} left processes behind.")
        time.sleep(0.01)
    return time.monotonic() - killed


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance, steps = random.Random(options.seed), STEPS_A_KILL * (options.kills + 1)
    with tempfile.TemporaryDirectory() as scratch:
        calm, killed = Path(scratch, "calm"), Path(scratch, "killed")
        for count in range(options.kills):
            kill = KILLS[count % len(KILLS)]
            seconds = kill_once(killed, steps, kill, chance.uniform(0, 0.15))
            if seconds is None:
                raise SystemExit(f"The sweep ended after {count} kills:\n{(killed / 'log.txt').read_text('utf-8')}")
            print(f"{kill:17} steps saved {steps_done(killed)}, no process left after {seconds:.1f} s", flush=True)
        codes = [start(folder, steps).wait() for folder in (killed, calm)]
        log = (killed / "log.txt").read_text(encoding="utf-8")
        if codes != [0, 0] or "Traceback" in log or len(outcome(calm)) != 2 or outcome(killed) != outcome(calm):
            raise SystemExit(f"The killed sweep differs from the calm one:\n{log}")
    print(f"After {options.kills} kills, weights, scores and logs are bit-identical.")


if __name__ == "__main__":
    main()
