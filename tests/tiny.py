"""Runs that take a moment, in this process or as a user starts them."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import torch

from attnlab.config.build import changed
from attnlab.config.model import ModelConfig
from attnlab.data.corpus import stage_corpus
from attnlab.model.context import Context
from attnlab.runs.composer import compose_run
from attnlab.training.distributed import ProcessGroup
from attnlab.training.interrupts import Interrupts
from attnlab.training.setup import build_trainer

ROOT = Path(__file__).resolve().parent.parent
MAIN = [sys.executable, str(ROOT / "src" / "main.py")]
SMALL_DATA = ["data.limit_train=200", "data.limit_eval=12"]
TINY = ["model.d_model=16", "model.layers=1", "train.max_steps=6", "optimizer.warmup=2", "train.eval_every=3"]
TINY += [*SMALL_DATA, "threads=1", "device=cpu"]


def command(*arguments, cwd, program=MAIN, **options):
    environment = os.environ | options.pop("env", {})
    return subprocess.run(
        [*program, *arguments], cwd=cwd, env=environment, capture_output=True, encoding="utf-8", timeout=600, **options
    )


def torchrun(*arguments, cwd):
    """Two processes, on Linux's loopback interface."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = ["--master-addr=127.0.0.1", f"--master-port={free.getsockname()[1]}"]
    program = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *address, MAIN[1]]
    return command(*arguments, cwd=cwd, program=program, env={"GLOO_SOCKET_IFNAME": "lo"})


def record(folder):
    return json.loads((Path(folder) / "run.json").read_text(encoding="utf-8"))


def records(outputs):
    return [record(path.parent) for path in sorted(Path(outputs).glob("runs/*/run.json"))]


def history(folder):
    """metrics.jsonl without its times."""
    lines = (Path(folder) / "metrics.jsonl").read_text(encoding="utf-8").splitlines()
    return [{key: value for key, value in json.loads(line).items() if key != "seconds"} for line in lines]


def trainer(*overrides, base=TINY):
    config = compose_run([*base, *overrides])
    return build_trainer(config, stage_corpus(config), torch.device("cpu"), ProcessGroup(), Interrupts())


def model_config(base=None, **values):
    """Unlike the dataclass itself, this also takes the options of parts."""
    return changed(base or ModelConfig(), values)


def context_for(padding_mask, position_encoding=None, **fields):
    """For calling a part outside a model."""
    positions, tokens = torch.arange(padding_mask.shape[1]), (~padding_mask).long()
    return Context(positions, padding_mask, tokens, True, None, position_encoding=position_encoding, **fields)


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def colour_rows(count=60):
    """Texts whose label, and whose answer, is the colour that they name."""
    colours, things = ["red", "green", "blue"], ["car", "house", "boat", "door", "hat"]
    texts = [
        (f"thing {i} is a {colours[i % 3]} {things[i % 5]}" + " indeed" * (i % 4), colours[i % 3]) for i in range(count)
    ]
    return [{"text": text, "label": label} for text, label in texts]


def colour_data(folder, task):
    path = write_rows(folder / "colours.jsonl", colour_rows())
    return ["data=file", f"data.path={path}", f"task={task}", "data.source=text", "data.target=label"]
