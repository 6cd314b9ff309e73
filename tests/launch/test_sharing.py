"""Runs that differ only in `decode.` keys share one training. The oracle is a run that trained in another folder."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import MethodType, SimpleNamespace

import pytest

import attnlab
from attnlab.cli import run
from attnlab.job.plan import Planner
from attnlab.job.recorder import FolderRecorder
from attnlab.launch.job_queue import JobQueue
from attnlab.model.feed_forward import FeedForward
from attnlab.runs.composer import Composer
from attnlab.training.trainer import Trainer
from tiny import MAIN, TINY, command, history, record, records, torchrun

NOISY = [*TINY, "model.dropout=0.3", "train.max_steps=12", "train.average_last=2", "optimizer.lr=0.02"]
BEAM = ["decode.beam=3", "decode.length_penalty=8"]
pytestmark = pytest.mark.usefixtures("here")


def result(folder):
    """All that a run holds but its times and its memory."""
    facts = record(folder)
    names = (facts["files"].keys() - {"metrics.jsonl", "attention.npz"}) | {"tokenizer.json"}
    fields = (
        "id",
        "status",
        "error",
        "metrics",
        "details",
        "selection",
        "steps",
        "epochs",
        "data",
        "warnings",
        "check",
    )
    files = {name: (Path(folder) / name).read_bytes() for name in names}
    return files, history(folder), facts["files"].keys(), {name: facts[name] for name in fields}


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    return result(attnlab.train([*NOISY, *BEAM, f"output_dir={tmp_path_factory.mktemp('alone')}"]).folder)


@pytest.fixture
def steps(monkeypatch):
    """One item for each training step in this process."""
    taken, step = [], Trainer.step
    monkeypatch.setattr(Trainer, "step", lambda self: taken.append(step(self)))
    return taken


@pytest.mark.slow
def test_a_later_command_scores_the_weights_that_are_there(alone, steps):
    first, second = attnlab.train(NOISY), attnlab.train([*NOISY, *BEAM])
    trained, shared = record(first), record(second)
    assert len(steps) == 12 and (trained["trained_in"], shared["trained_in"]) == (None, trained["id"])
    assert shared["total_seconds"] > shared["train_seconds"] == trained["train_seconds"]
    assert shared["tokens_per_second"] == trained["tokens_per_second"] and shared["metrics"] != trained["metrics"]
    shutil.rmtree(first.folder)
    assert result(second.folder) == alone and attnlab.load(second.folder).predict("The dog sleeps.") is not None
    assert record(attnlab.train(NOISY))["metrics"] == trained["metrics"] and len(steps) == 12


@pytest.mark.slow
@pytest.mark.parametrize(
    ("both", "second"),
    [
        (["train.average_last=1", "train.select=bleu"], []),  # the beam then chooses the weights
        ([], ["force=true"]),
        ([], ["seed=1"]),
        ([], ["data.limit_train=199"]),
    ],
)
def test_what_may_train_differently_trains_again(both, second, steps):
    attnlab.train([*NOISY, *both])
    assert not record(attnlab.train([*NOISY, *BEAM, *both, *second]))["trained_in"] and len(steps) == 24


@pytest.mark.slow
def test_damaged_weights_are_not_shared(alone):
    weights = attnlab.train(NOISY).folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"\0\0\0\1")
    assert result(attnlab.train([*NOISY, *BEAM]).folder) == alone


@pytest.mark.slow
@pytest.mark.parametrize("keys", [["optimizer=sgd", "optimizer.lr=1e30"], ["train.patience=1", "optimizer.lr=1e-30"]])
def test_a_training_that_ended_early_is_shared_too(keys, steps):
    attnlab.train([*NOISY, *keys])
    taken, second = len(steps), attnlab.train([*NOISY, *keys, *BEAM])
    assert len(steps) == taken < 12
    assert result(second.folder) == result(attnlab.train([*NOISY, *keys, *BEAM, "output_dir=alone"]).folder)


@pytest.mark.slow
@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_run_that_is_stopped_while_scoring_goes_on(alone, is_deleted, monkeypatch):
    first = attnlab.train(NOISY)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(FolderRecorder, "finish", lambda *_: signal.raise_signal(signal.SIGINT))
        attnlab.train([*NOISY, *BEAM])
    if is_deleted:
        shutil.rmtree(first.folder)
    second = attnlab.train([*NOISY, *BEAM])
    assert result(second.folder) == alone and (record(second)["trained_in"] is None) == is_deleted


PLUGIN = """
import attnlab

@attnlab.register("model.pe", "mine")
class Mine(attnlab.Positions):
    seen = 0

    def bias(self, q, distance):
        self.seen += self.training
        return -(1 + self.seen) * distance.abs()[None, None].float()
"""


@pytest.mark.slow
def test_a_users_part_is_shared_with_the_attributes_that_it_has_learnt(here):
    (here / "mine.py").write_text(PLUGIN)
    keys = [*NOISY, "plugins=mine.py", "model.pe=mine"]
    attnlab.train(keys)
    second = attnlab.train([*keys, *BEAM])
    assert result(second.folder) == result(attnlab.train([*keys, *BEAM, "output_dir=alone"]).folder)
    assert record(second)["trained_in"]


@pytest.mark.slow
def test_an_edit_of_the_model_that_learns_outside_its_weights_is_not_shared(monkeypatch, steps):
    def forward(self, x, context=None):
        self.clock.seen += self.training
        return self.output(self.hidden(x).relu()) + self.clock.seen * x.roll(1, -1)

    build = Trainer.__post_init__

    def edited(self):
        """Each module is changed on its own, so that no plugin or patch counts in the run."""
        for module in (each for each in self.model.modules() if isinstance(each, FeedForward)):
            module.forward = MethodType(forward, module)
            module.clock = SimpleNamespace(seen=0)
        build(self)

    monkeypatch.setattr(Trainer, "__post_init__", edited)
    with pytest.raises(attnlab.UserError, match="saved model would differ"):
        attnlab.train(NOISY)
    steps.clear()
    attnlab.train([*NOISY, "model.check=false"])
    assert not record(attnlab.train([*NOISY, "model.check=false", *BEAM]))["trained_in"] and len(steps) == 24


def test_siblings_wait_in_the_queue_and_leave_the_slots_to_other_jobs():
    composer, planner = Composer(), Planner()
    cells = [[f"seed={seed}", f"decode.beam={beam}"] for seed in (0, 1) for beam in (1, 2, 3)]
    jobs = [planner.plan(composer.compose([*TINY, *cell])) for cell in cells]
    queue = JobQueue(jobs)
    assert list(iter(queue.take, None)) == [jobs[0], jobs[3]]
    queue.end(jobs[0], is_done=True)
    queue.end(jobs[3], is_done=False)
    assert list(iter(queue.take, None)) == [jobs[1], jobs[2], jobs[4]]


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["hydra.launcher.workers=2", "hydra/launcher=basic"])
def test_a_sweep_trains_once_also_when_it_is_forced(here, alone, launcher):
    attnlab.train([*NOISY, "decode.beam=4"])
    done = command("-m", *NOISY, "decode.beam=1,2,3", BEAM[1], "force=true", launcher, cwd=here)
    assert done.returncode == 0 and "Waiting" not in done.stderr, done.stderr
    first, *others = sorted(records("outputs"), key=lambda each: each["started"])[1:]
    assert [first["trained_in"], *(each["trained_in"] for each in others)] == [None, first["id"], first["id"]]
    assert result(here / "outputs" / "runs" / alone[-1]["id"]) == alone
    assert "share one training" in done.stderr and run("aggregate", ["--no-plots"]) == 0
    assert "share one training" in (here / "results" / "summary.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_two_commands_at_once_train_once(here, alone):
    commands = [subprocess.Popen([*MAIN, *NOISY, *keys], cwd=here, stdout=subprocess.DEVNULL) for keys in ([], BEAM)]
    assert [each.wait(600) for each in commands] == [0, 0]
    assert sorted(bool(each["trained_in"]) for each in records("outputs")) == [False, True]
    assert result(here / "outputs" / "runs" / alone[-1]["id"]) == alone


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_the_first_process_of_torchrun_scores_a_shared_training(here, alone):
    attnlab.train(NOISY)
    done = torchrun(*NOISY, *BEAM, cwd=here)
    folder = here / "outputs" / "runs" / alone[-1]["id"]
    assert done.returncode == 0, done.stderr
    assert result(folder) == alone and record(folder)["trained_in"] and record(folder)["environment"]["processes"] == 1
