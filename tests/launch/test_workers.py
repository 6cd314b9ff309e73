"""A user's code that ends or blocks its process."""

import os
import signal
import sys

import pytest

import attnlab
from attnlab.cli import run
from attnlab.job import isolation
from tiny import MAIN, ROOT, TINY, command, records

pytestmark = pytest.mark.slow

PLUGIN = """import os, sys, time, torch
import attnlab

@attnlab.register("model.pe", "mine")
class Mine(attnlab.Positions):
    def embed(self, x, *rest):
        if {when}:
            {fault}
        return x
"""
ALWAYS = "True"
IN_TRAINING = "len(x) == 37"  # no batch of the self-check has this size
MINE = [*TINY, "plugins=mine.py", "train.batch_size=37"]
FAULTS = {
    "sys.exit(0)": "tried to end the program.*mine.py, line 8",
    "os.abort()": "crashed its process in .*mine.py, line 8",
    "time.sleep(999)": "hangs in .*mine.py, line 8",
    "os._exit(0)": "ended with code 0 .*mine.py",
}


@pytest.fixture
def write(here, monkeypatch):
    monkeypatch.setattr(isolation, "HANG_SECONDS", 1.5)
    return lambda fault, when: (here / "mine.py").write_text(PLUGIN.format(fault=fault, when=when), encoding="utf-8")


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("when", [ALWAYS, IN_TRAINING])
def test_a_single_run_names_the_line(write, fault, when):
    write(fault, when)
    with pytest.raises(attnlab.UserError, match=FAULTS[fault]):
        attnlab.train([*MINE, "model.pe=mine"])
    assert [record["status"] for record in records("outputs")] == ([] if when == ALWAYS else ["failed"])


@pytest.mark.parametrize(
    ("fault", "when", "more"),
    [
        ("sys.exit(0)", ALWAYS, []),
        ("os.abort()", IN_TRAINING, []),
        ("os.abort()", IN_TRAINING, ["hydra/launcher=basic"]),
    ],
)
def test_a_sweep_goes_on_and_then_fails(write, capsys, messages, fault, when, more):
    write(fault, when)
    assert run("train", ["-m", *MINE, "model.pe=mine,sin", *more]) == 1
    assert "mine.py, line 8" in capsys.readouterr().out + messages.text
    assert [record["status"] for record in records("outputs")].count("finished") == 1


def test_matching_names_the_line(write, capsys):
    write("os.abort()", "not torch.is_grad_enabled() and len(x) == 8")
    assert run("train", ["-m", *MINE, "model.pe=sin,mine", "sweep.match=flops"]) == 1
    assert "mine.py, line 8" in capsys.readouterr().err and not records("outputs")


def test_a_dry_run_is_protected_too(write, capsys):
    write("os.abort()", ALWAYS)
    assert run("train", [*MINE, "model.pe=mine", "dry_run=true"]) == 1
    assert "mine.py, line 8" in capsys.readouterr().err


def test_a_worker_has_the_environment_as_it_is_now(write, monkeypatch):
    write("raise ValueError(os.environ['GREETING'])", ALWAYS)
    for greeting in ("hello", "goodbye"):
        monkeypatch.setenv("GREETING", greeting)
        with pytest.raises(attnlab.UserError, match=f"ValueError: {greeting}"):
            attnlab.train([*MINE, "model.pe=mine"])


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_waits_until_the_worker_has_saved(write, messages):
    write(f"os.kill({os.getpid()}, {int(signal.SIGINT)}); time.sleep(1)", f"{IN_TRAINING} and self.training")
    with pytest.raises(KeyboardInterrupt):
        attnlab.train([*MINE, "model.pe=mine"])
    assert [record["status"] for record in records("outputs")] == ["interrupted"]
    assert "Stopped after step" in messages.text


def test_an_exit_in_this_process_is_an_error_too(here, monkeypatch):
    monkeypatch.setattr("attnlab.training.trainer.Trainer.step", lambda _: sys.exit(0))
    with pytest.raises(attnlab.UserError, match=r"tried to end the program.*test_workers.py, line"):
        attnlab.train(TINY)


def test_a_script_without_a_main_guard_runs_once(write, here):
    write("pass", ALWAYS)
    (here / "script.py").write_text(f"import attnlab\nprint('begins')\nattnlab.train({[*MINE, 'model.pe=mine']})\n")
    paths = {"PYTHONPATH": os.fspath(ROOT / "src")}
    done = command("script.py", cwd=here, program=MAIN[:1], env=paths)
    assert (done.returncode, done.stdout.count("begins")) == (0, 1), done.stderr
