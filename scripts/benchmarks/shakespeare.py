"""Time to a loss on Tiny Shakespeare, against nanoGPT's CPU recipe built from stock PyTorch layers."""

import math
import multiprocessing
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from attnlab.config.model import ModelConfig
from attnlab.model.inspection import count_parameters
from attnlab.training.machine import autocast, wait_for
from benchmarks.peers import TutorialStack
from benchmarks.race import Conditions, print_table
from benchmarks.runs import timed
from benchmarks.steps import new_trainer

NANOGPT = ModelConfig(layers=4, max_positions=64, bias=False, dropout=0.0, activation="gelu")
CONTEXT, BATCH, WARMUP = 64, 12, 100
Outcome = tuple[int, float, float, float]  # parameters, seconds in steps, loss on validation and on test


def nanogpt(seed: int, conditions: Conditions) -> Outcome:
    torch.set_num_threads(conditions.threads)
    data = new_trainer(("data=shakespeare",), conditions)
    device, steps = data.device, data.total_steps  # 2,000, like nanoGPT's
    train, *held_out = (torch.tensor(split.source.ids).long() for split in data.splits.values())
    torch.manual_seed(seed)
    model = TutorialStack(NANOGPT, data.task.tokenizer.size, classes=0).to(device)
    matrices = {name: each for name, each in model.named_parameters() if each.ndim == 2}
    for name, matrix in matrices.items():
        ends_sublayer = "out_proj" in name or "linear2" in name
        nn.init.normal_(matrix, std=0.02 / math.sqrt(2 * NANOGPT.layers if ends_sublayer else 1))
    gains = [each for each in model.parameters() if each.ndim == 1]
    groups = [{"params": list(matrices.values()), "weight_decay": 0.1}, {"params": gains, "weight_decay": 0.0}]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=device.type == "cuda")

    def loss_on(windows: Tensor) -> Tensor:
        windows = windows.to(device)
        return F.cross_entropy(model(windows[:, :-1]).flatten(0, 1), windows[:, 1:].flatten())

    started = time.perf_counter()
    for step in range(steps):
        left = (1 + math.cos(math.pi * (step - WARMUP) / max(1, steps - WARMUP))) / 2
        for group in optimizer.param_groups:
            group["lr"] = 1e-3 * (step + 1) / (WARMUP + 1) if step < WARMUP else 1e-4 + 9e-4 * left
        optimizer.zero_grad()
        with autocast(device, conditions.precision):
            loss = loss_on(train[torch.randint(len(train) - CONTEXT, (BATCH, 1)) + torch.arange(CONTEXT + 1)])
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    wait_for(device)
    seconds = time.perf_counter() - started
    with torch.no_grad():
        validation, test = (float(loss_on(ids.unfold(0, CONTEXT + 1, CONTEXT))) for ids in held_out)
    return count_parameters(model), seconds, validation, test


def ours(seed: int, conditions: Conditions) -> Outcome:
    with tempfile.TemporaryDirectory() as scratch:
        arguments = conditions.overrides("study=fast_shakespeare", f"seed={seed}")
        (record,) = timed([each for each in arguments if not each.startswith("output_dir=")], scratch)[1]
    losses = (record["metrics"][split]["loss"] for split in ("validation", "test"))
    return (record["parameters"], record["train_seconds"], *losses)


def shakespeare(conditions: Conditions) -> None:
    """`study=fast_shakespeare` and nanoGPT's recipe on three seeds. Both are timed in training steps alone."""
    outcomes: dict[str, list[Outcome]] = {"attnlab": [], "nanoGPT's recipe": []}
    for seed in range(min(3, conditions.rounds)):
        outcomes["attnlab"].append(ours(seed, conditions))
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as lane:
            outcomes["nanoGPT's recipe"].append(lane.submit(nanogpt, seed, conditions).result())
    seconds = {name: statistics.median(each[1] for each in runs) for name, runs in outcomes.items()}
    rows = (
        [
            name,
            f"{runs[0][0]:,}",
            f"{seconds[name]:.1f}",
            f"{seconds[name] / seconds['attnlab']:.2f}",
            ", ".join(f"{validation:.3f}" for _, _, validation, _ in runs),
            ", ".join(f"{(validation + test) / 2:.3f}" for _, _, validation, test in runs),
        ]
        for name, runs in outcomes.items()
    )
    header = ["Code", "Parameters", "Seconds", "attnlab's lead", "Loss on validation", "On the last 10% of the text"]
    print_table("Tiny Shakespeare", header, rows)
