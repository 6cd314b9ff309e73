"""Slurm's requests and signals, the cards of a cluster, and searches. scripts/slurm_test.sh uses a real Slurm."""

import os
import signal
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from omegaconf import OmegaConf

from attnlab.config.build import changed
from attnlab.config.size import estimate_parameters
from attnlab.job import start
from attnlab.job.plan import Planner
from attnlab.launch import slurm
from attnlab.model.lstm import LSTM
from attnlab.runs.composer import Composer, compose_run
from attnlab.training.interrupts import Interrupts, Stopped
from tiny import TINY, command, records


def requested(config, **keys):
    launcher = OmegaConf.create({"_target_": "a.SlurmLauncher", "mem_gb": None, "cpus_per_task": None} | keys)
    slurm.complete_request(launcher, [config])
    return launcher.mem_gb, launcher.cpus_per_task, slurm.remote_device(launcher)


def test_the_request_follows_the_model_and_never_clashes_with_the_users():
    small, big = compose_run(TINY), compose_run(["model=paper_big", "data=wmt14", "train.average_last=20"])
    assert requested(small, gpus_per_node=0) == (8, 2, "cpu")
    assert requested(big, gres="gpu:1")[0] * 2**30 > 1.3 * 4 * estimate_parameters(big) * (3 + 20)
    assert requested(big, mem_per_gpu="40G", cpus_per_gpu=4, gpus_per_node=1) == (None, None, "cuda")
    assert requested(small, additional_parameters={"mem-per-cpu": "2G", "gpus": 1}) == (None, 2, "cuda")
    assert requested(small, mem_gb=2, cpus_per_task=1) == (2, 1, "cpu")


def test_the_node_chooses_the_precision_and_a_resumed_run_keeps_it(outputs, monkeypatch):
    job = Planner(remote_device="cuda").plan(Composer().compose([*TINY, "device=auto", outputs]))
    assert (job.config.device, job.config.train.precision) == ("cuda", "auto")

    def chosen(job, has_bf16, earlier=None):
        monkeypatch.setattr(start, "describe_card", lambda _: {"bf16": has_bf16})
        return start._precision(job, earlier, torch.device("cuda:0"))

    assert (chosen(job, True), chosen(job, False)) == ("bf16", "fp16")
    assert chosen(job, True, {"steps": 5, "config": {"train": {"precision": "fp16"}}}) == "fp16"
    assert chosen(replace(job, config=changed(job.config, {"train.precision": "fp32"})), True) == "fp32"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_both_signals_of_a_preemption_reach_submitit_after_the_save():
    events, numbers = [], (signal.SIGTERM, signal.SIGUSR2)
    before = [signal.signal(number, lambda number, _: events.append(number)) for number in numbers]
    try:
        with Interrupts():
            with pytest.raises(Stopped):
                signal.raise_signal(signal.SIGTERM)
            signal.raise_signal(signal.SIGUSR2)
            events.append("saved")
    finally:
        list(map(signal.signal, numbers, before))
    assert events == ["saved", *numbers]


def test_a_stopped_job_does_not_end_by_itself(monkeypatch):
    states, calls = iter(["unfinished", "finished"]), []
    monkeypatch.setattr(os, "environ", {"SLURM_JOB_ID": "1", "SUBMITIT_EXECUTOR": "slurm"})
    monkeypatch.setattr(slurm, "inspect_run", lambda _: (next(states), None))
    monkeypatch.setattr(slurm.time, "sleep", lambda _: calls.append("wait"))
    slurm.until_done(lambda: calls.append("run"), Path())
    assert calls == ["run", "wait", "run"]


@pytest.mark.parametrize(("precision", "is_cast"), [(torch.bfloat16, False), (torch.float16, True)])
def test_the_lstm_leaves_cudas_autocast_where_that_would_give_unscaled_fp16(precision, is_cast, monkeypatch):
    monkeypatch.setattr(torch.nn.LSTM, "forward", lambda *_: torch.is_autocast_enabled("cuda"))
    usual = torch.get_autocast_dtype("cuda")
    torch.set_autocast_enabled("cuda", True), torch.set_autocast_dtype("cuda", precision)
    try:
        assert LSTM(2, 2)(torch.zeros(1, 2)) is is_cast
    finally:
        torch.set_autocast_enabled("cuda", False), torch.set_autocast_dtype("cuda", usual)


SEARCH = ["-m", "hydra/sweeper=optuna", "hydra/sweeper/sampler=grid", "optimizer.lr=1e-6,0.03", *TINY]


@pytest.mark.slow
def test_optuna_finds_the_best_score_and_not_the_worst(here):
    (here / "optimization_results.yaml").write_bytes(b"# my notes")
    done = command(*SEARCH, "train.max_steps=30", cwd=here)
    assert (here / "optimization_results.yaml.previous-1").read_bytes() == b"# my notes"
    assert done.returncode == 0, done.stderr
    scores = {each["config"]["optimizer"]["lr"]: each["metrics"]["validation"]["bleu"] for each in records("outputs")}
    best = OmegaConf.load("optimization_results.yaml")
    assert best.best_value == scores[best.best_params["optimizer.lr"]] == max(scores.values()) > min(scores.values())
    assert "The best validation score" in done.stdout


@pytest.mark.slow
def test_a_search_does_not_compare_perplexities_of_different_vocabularies(here):
    done = command(*SEARCH, "model=decoder", "data.vocab_size=300,400", cwd=here)
    assert done.returncode == 1 and "changes the vocabulary" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("keys", "contrary"), [([], "minimize"), (["model=decoder"], "maximize")])
def test_a_contrary_direction_is_refused(keys, contrary, here):
    done = command(*SEARCH, *keys, f"hydra.sweeper.direction={contrary}", cwd=here)
    assert done.returncode == 1 and done.stderr.startswith(f"Error: hydra.sweeper.direction={contrary} does not suit")
