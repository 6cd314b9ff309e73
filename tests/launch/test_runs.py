"""One run: its folder, its identity, reuse and resume."""

import errno
import json
import logging
import os
import shlex
import shutil
import signal
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import attnlab
from attnlab.cli import run
from attnlab.config.overrides import prepare
from attnlab.job import checkpoints
from attnlab.job.plan import Planner
from attnlab.launch.single import objective
from attnlab.runs.composer import Composer
from attnlab.training.trainer import Trainer
from tiny import ROOT, TINY, command, history, record, records

NOISY = [*TINY, "model.dropout=0.3", "model.attention_dropout=0.1", "train.max_steps=12", "train.log_every=2"]
NOISY += ["optimizer=muon", "train.average_last=2"]


def result(folder):
    return (folder / "model.safetensors").read_bytes(), history(folder), record(folder)["metrics"]


@pytest.fixture(scope="module")
def unbroken(outputs):
    return attnlab.train([*NOISY, outputs])


def break_at(monkeypatch, step, method, action):
    original = getattr(Trainer, method)

    def broken(self, *arguments):
        if self.state.step == step:
            monkeypatch.setattr(Trainer, method, original)
            action()
        return original(self, *arguments)

    monkeypatch.setattr(Trainer, method, broken)


def crash():
    raise RuntimeError("a bug")


@pytest.mark.slow
def test_a_run_folder_is_complete(unbroken):
    facts = record(unbroken)
    names = {name.partition("/")[0] for name in facts["files"]}  # with code/, if the source has edits
    assert {"config.yaml", "train.log", "curves.png", "tensorboard", "run.json"} | names == {
        path.name for path in unbroken.folder.iterdir()
    }
    assert (facts["format"], facts["status"], facts["steps"], facts["id"]) == (1, "finished", 12, unbroken.folder.name)
    assert facts["data"]["rows"] == {"train": 200, "validation": 12, "test": 12}
    assert facts["data"]["subset"] and facts["data"]["synthetic"]
    assert objective(facts) == facts["metrics"]["validation"]["bleu"]
    events = EventAccumulator(str(unbroken.folder / "tensorboard")).Reload()
    logged = [(each.step, pytest.approx(each.value)) for each in events.Scalars("train_loss")]
    assert logged == [(line["step"], line["train_loss"]) for line in history(unbroken)]
    assert events.PluginTagToContent("hparams")


@pytest.mark.slow
def test_its_command_finds_it_again_and_trains_nothing(unbroken, capsys):
    before = record(unbroken)
    assert run("train", shlex.split(before["command"])[2:]) == 0
    assert "is reused" in capsys.readouterr().err and record(unbroken) == before


@pytest.mark.slow
def test_a_dry_run_lists_the_parameters_and_makes_no_run(here, capsys, unbroken):
    assert run("train", [*NOISY, "dry_run=true"]) == 0
    *modules, total = (line.split() for line in capsys.readouterr().out.splitlines())
    assert total == ["Total", f"{record(unbroken)['parameters']:,}"]
    assert sum(int(count.replace(",", "")) for _, count in modules) == record(unbroken)["parameters"]
    assert not (here / "outputs" / "runs").exists()


@pytest.mark.slow
def test_what_counts_for_identity(here):
    def identity(*overrides):
        return Planner().plan(Composer().compose([prepare(each) for each in overrides])).folder.name

    plain = identity()
    assert plain == identity("threads=2", "tag=a", "train.log_every=1", "train.checkpoint_every=1", "output_dir=b")
    assert identity("device=cpu") == identity("train.precision=fp32")
    assert len({plain, identity("seed=1"), identity("model.dropout=0.2"), identity("decode.beam=2")}) == 4

    def own(name, text):
        (here / name).write_text("".join(f"{text} {i}\n" for i in range(99)), encoding="utf-8")
        return identity("data=file", "task=lm", f"data.path={name}")

    assert own("a.txt", "one") == own("b.txt", "one") != own("a.txt", "other")


@pytest.mark.slow
def test_an_edit_to_the_model_makes_a_new_run_and_says_why(here):
    for name in ("src", "conf"):
        shutil.copytree(ROOT / name, here / name, ignore=shutil.ignore_patterns("__pycache__"))
    program, path = [sys.executable, "src/main.py"], here / "src/attnlab/model/attention.py"
    first = attnlab.train(TINY)
    path.write_text(path.read_text(encoding="utf-8").replace("scores.softmax(dim=-1)", "scores.sigmoid()"), "utf-8")
    kept = command(*TINY, "stale=keep", cwd=here, program=program)
    assert "is reused" in kept.stderr and len(records("outputs")) == 1
    edited = command(*TINY, "tag=sigmoid", cwd=here, program=program)
    assert f"model/attention.py changed since {first.id}" in edited.stderr and "your version runs" in edited.stderr
    (second,) = (each for each in records("outputs") if each["id"] != first.id)
    assert second["group"] == record(first)["group"] and second["metrics"] != first.metrics


@pytest.mark.slow
def test_edits_that_no_small_input_reveals_take_effect_too(here):
    for name in ("src", "conf"):
        shutil.copytree(ROOT / name, here / name)
    attnlab.train(TINY)
    edits = {
        "config/model.py": ("else -0.5", "else -1.0"),
        "model/attention.py": (
            "    kept =",
            "    weights = weights * (torch.arange(q.shape[1]) < 3)[:, None, None]\n    kept =",
        ),
        "model/loss.py": ("return Loss(nll,", "return Loss(-nll,"),
    }
    for name, (old, new) in edits.items():
        path = here / "src" / "attnlab" / name
        path.write_text(path.read_text(encoding="utf-8").replace(old, new), "utf-8")
        assert f"{name} changed" in command(*TINY, cwd=here, program=[sys.executable, "src/main.py"]).stderr
    losses = sorted(each["metrics"]["test"]["loss"] for each in records("outputs"))
    assert len(losses) == 4 and min(after - before for before, after in pairwise(losses)) > 1e-5


def test_a_cells_command_leaves_out_what_only_other_cells_use(outputs):
    job = Planner().plan(Composer().compose([*TINY, outputs, "model.pe=sin", "model.rope_base=500"]))
    assert job.overrides == (*TINY, outputs, "model.pe=sin")


@pytest.mark.slow
def test_logging_and_saving_never_change_the_result(here, unbroken):
    other = attnlab.train([*NOISY, "train.log_every=5", "train.checkpoint_every=1"])
    assert result(other.folder)[::2] == result(unbroken.folder)[::2]


@pytest.mark.slow
@pytest.mark.parametrize(("step", "method"), [(4, "shares"), (8, "update"), (9, "evaluate"), (12, "chosen_weights")])
def test_ctrl_c_saves_and_the_same_command_goes_on_exactly(here, monkeypatch, messages, unbroken, step, method):
    break_at(monkeypatch, step, method, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        attnlab.train(NOISY)
    assert [(each["status"], each["steps"]) for each in records("outputs")] == [("interrupted", step)]
    resumed = attnlab.train([*NOISY, "threads=2"])
    assert result(resumed.folder) == result(unbroken.folder) and record(resumed)["environment"]["threads"] == 1
    assert "keeps its earlier threads=1" in messages.text


@pytest.mark.slow
def test_a_damaged_checkpoint_falls_back_on_the_other(here, monkeypatch, messages, unbroken):
    break_at(monkeypatch, 10, "step", crash)
    with pytest.raises(RuntimeError):
        attnlab.train([*NOISY, "train.checkpoint_every=4"])
    (folder,) = (here / "outputs" / "runs").iterdir()
    assert (record(folder)["status"], record(folder)["error"]) == ("failed", "RuntimeError: a bug")
    newer = (folder / "state-1.pt").read_bytes()
    (folder / "state-1.pt").write_bytes(newer[:9000] + bytes(512) + newer[9512:])
    assert result(attnlab.train(NOISY).folder) == result(unbroken.folder)
    assert "state-1.pt is damaged" in messages.text and "Resuming after step 4" in messages.text


@pytest.mark.slow
def test_a_run_without_a_whole_checkpoint_starts_again(here, monkeypatch, messages, unbroken):
    break_at(monkeypatch, 5, "step", crash)
    with pytest.raises(RuntimeError):
        attnlab.train([*NOISY, "train.checkpoint_every=4"])
    (state,) = here.glob("outputs/runs/*/state-*.pt")
    state.write_bytes(b"damaged")
    assert result(attnlab.train(NOISY).folder) == result(unbroken.folder)
    assert [path.read_bytes() for path in here.glob("outputs/replaced/*/state-*.pt")] == [b"damaged"]
    assert "trained again from the beginning" in messages.text and "force" not in messages.text


@pytest.mark.slow
def test_latest_is_the_run_that_was_last_asked_for(here, unbroken):
    shutil.copytree(unbroken.folder, here / "outputs" / "runs" / unbroken.id)
    newer = attnlab.train(TINY)
    assert attnlab.load("latest").id == newer.id
    attnlab.train(NOISY)
    assert attnlab.load("latest").id == unbroken.id
    shutil.rmtree(here / "outputs" / "runs" / unbroken.id)
    assert attnlab.load("latest").id == newer.id


@pytest.mark.slow
def test_a_full_disk_keeps_the_last_good_state(here, monkeypatch, unbroken):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        break_at(patch, 5, "step", lambda: patch.setattr(os, "fsync", full))
        with pytest.raises(attnlab.UserError, match="No space left"):
            attnlab.train([*NOISY, "train.checkpoint_every=2"])
    assert checkpoints.Checkpoints(next((here / "outputs" / "runs").iterdir())).load()["state"]["step"] == 4
    assert result(attnlab.train(NOISY).folder) == result(unbroken.folder)


@pytest.mark.slow
def test_a_run_that_is_not_whole_or_is_forced_is_moved_aside(here, unbroken):
    folder = shutil.copytree(unbroken.folder, here / "outputs" / "runs" / unbroken.id)
    (folder / "model.safetensors").write_bytes(b"short")
    assert result(attnlab.train(NOISY).folder) == result(unbroken.folder)
    assert "force" not in record(attnlab.train([*NOISY, "force=true"]))["command"]
    sizes = sorted(path.stat().st_size for path in here.glob("outputs/replaced/*/model.safetensors"))
    assert sizes == [5, (folder / "model.safetensors").stat().st_size]


def test_a_run_of_a_newer_format_is_left_alone(here, unbroken):
    folder = shutil.copytree(unbroken.folder, here / "outputs" / "runs" / unbroken.id)
    (folder / "run.json").write_text(json.dumps({"format": 99}), encoding="utf-8")
    with pytest.raises(attnlab.UserError, match="Upgrade"):
        attnlab.train(NOISY)


@pytest.mark.slow
def test_divergence_is_a_result_and_is_not_retried(here):
    arguments = [*TINY, "optimizer=sgd", "optimizer.lr=1e30", "optimizer.clip=null"]
    first = record(attnlab.train(arguments))
    assert first["status"] == "diverged" and objective(first) == float("-inf")
    assert record(attnlab.train(arguments)) == first and not list(here.glob("outputs/runs/*/state-*"))


@pytest.mark.slow
def test_a_resumed_run_keeps_its_tokenizer_where_newer_code_would_learn_another(here, monkeypatch, unbroken):
    from attnlab.data import tokens

    with monkeypatch.context() as patch:
        break_at(patch, 5, "step", crash)
        with pytest.raises(RuntimeError):
            attnlab.train([*NOISY, "train.checkpoint_every=2"])
    shutil.rmtree(here / "outputs" / "cache")
    learn = tokens.learn_tokenizer
    monkeypatch.setattr(tokens, "learn_tokenizer", lambda texts, *rest: learn([["other „words“"], *texts], *rest))
    assert result(attnlab.train(NOISY).folder) == result(unbroken.folder)


@pytest.mark.slow
@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_disk_that_fills_while_logging_gives_one_message(here, monkeypatch, capfd):
    def fill():
        (events,) = here.glob("outputs/runs/*/tensorboard/events*")
        events.unlink()
        events.symlink_to("/dev/full")
        (handler,) = (each for each in logging.getLogger("attnlab").handlers if isinstance(each, logging.FileHandler))
        handler.setStream(Path("/dev/full").open("w", encoding="utf-8")).close()  # noqa: SIM115

    break_at(monkeypatch, 1, "step", fill)
    assert run("train", NOISY) == 1
    errors = capfd.readouterr().err
    assert "Free some space" in errors and "Traceback" not in errors


@pytest.mark.slow
def test_a_run_keeps_its_warnings(outputs):
    warnings = record(attnlab.train([*TINY, "optimizer.warmup=77", outputs]).folder)["warnings"]
    assert sum("optimizer.warmup=77" in each for each in warnings) == 1
