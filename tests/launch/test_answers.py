"""Adaptive sweeps that really train: from the notebook, under Hydra's own launcher, and after SIGKILL."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

import attnlab
from attnlab.cli import run
from attnlab.config.compose import check_effects
from attnlab.runs.composer import Composer
from tiny import MAIN, ROOT, TINY, command, records

NOTEBOOK = json.loads((ROOT / "notebooks" / "idea_to_verdict.ipynb").read_text(encoding="utf-8"))
CELLS = {cell["id"]: "".join(cell["source"]) for cell in NOTEBOOK["cells"] if cell["cell_type"] == "code"}
SMALL = [*TINY, "model.d_ff=16", "data.max_length=16", "model=decoder", "data.tokenizer=char"]
SMALL += ["train.max_steps=40", "train.eval_every=40", "optimizer.lr=0.04"]  # enough to beat a trivial predictor

pytestmark = pytest.mark.slow


def test_the_notebook_runs_as_a_script_without_a_main_guard(here):
    exec(CELLS["settings"], names := {})
    check_effects([Composer().compose(names["SETTINGS"].split())])
    (here / "mine.py").write_text(CELLS["idea"].removeprefix("%%writefile mine.py\n"))
    settings = " ".join([*SMALL, "sweep.max_seeds=3"])
    cells = [f"SETTINGS = {settings!r}", CELLS["sweep"], CELLS["table"], CELLS["run"]]
    checks = "assert '<table>' in comparison._repr_html_(); comparison.table.to_json('table.json', orient='records')"
    (here / "script.py").write_text("\n".join([*cells, checks]))
    environment = {"PYTHONPATH": str(ROOT / "src"), "MPLBACKEND": "agg"}
    done = command(cwd=here, program=[sys.executable, "script.py"], env=environment)
    assert done.returncode == 0, done.stderr
    assert "LogDistance" in done.stdout and "This is based on 3 seeds" in done.stdout
    for line in json.loads((here / "table.json").read_bytes()):
        own = [each for each in records("outputs") if each["config"]["model"]["pe"] == line["model.pe"]]
        tuning = [each for each in own if each["config"]["seed"] >= 1000]
        best = min(tuning, key=lambda each: each["metrics"]["validation"].get("perplexity") or float("inf"))
        contenders = [run for run in tuning if run["config"]["seed"] > 1000] or [best]
        assert line["optimizer.lr"] in [run["config"]["optimizer"]["lr"] for run in contenders]
        assert line["n"] == len(own) - len(tuning)


def test_an_error_in_a_sweep_is_raised_in_python(here):
    with pytest.raises(attnlab.UserError, match="sideways is not valid"):
        attnlab.sweep({"model": {"norm": "sideways"}, "seed": range(2)})


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_a_killed_sweep_ends_like_an_unbroken_one_under_another_launcher(here):
    arguments = ["-m", *SMALL, "model.activation=relu,swiglu", "sweep.match=parameters", "seed=auto"]
    arguments += ["sweep.max_seeds=5", "sweep.margin=1e-6"]
    with subprocess.Popen([*MAIN, *arguments], stderr=subprocess.DEVNULL, start_new_session=True) as process:
        while process.poll() is None and len([*here.glob("outputs/runs/*/model.safetensors")]) < 3:
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGKILL)
    assert run("train", [*arguments, "hydra/launcher=basic"]) == 0
    assert run("train", [*arguments, "hydra/launcher=basic", "output_dir=unbroken"]) == 0
    killed, unbroken = ({each["id"]: each["metrics"] for each in records(name)} for name in ("outputs", "unbroken"))
    assert killed == unbroken and len(killed) == 10

    again = command(*arguments, cwd=here, program=[sys.executable, "-X", "importtime", MAIN[1]])
    assert again.returncode == 0 and "10 finished" in again.stdout and " torch\n" not in again.stderr
