"""However a run under torchrun ends, nothing but `destroy_process_group` holds the process group last."""

import sys

import pytest

from tiny import ROOT, TINY, command, records

# The hang itself is a rare race. Its condition, a model that outlives the group, can be seen every time.
WATCHED = """
import gc, os, pathlib, signal, time, weakref
from torch import distributed
from attnlab.training.trainer import Diverged, Trainer

step, destroy, models = Trainer.step, distributed.destroy_process_group, weakref.WeakSet()

def diverge():
    raise Diverged("the training loss became nan")

def step_then_end(self):
    models.add(self.objective)
    step(self)
    if self.state.step == 2:
        {ending}

def count_then_destroy():
    alive = len(models)
    destroy()
    pathlib.Path(f"alive-{{os.environ['RANK']}}").write_text(str(alive))
    while len(list(pathlib.Path().glob("alive-*"))) < 2:  # the first process serves the second
        time.sleep(0.05)

gc.disable()
Trainer.step, distributed.destroy_process_group = step_then_end, count_then_destroy
"""
ENDINGS = {
    "finished": "pass",
    "diverged": "diverge()",
    "failed": "raise OSError('the disk is full')",
    "interrupted": "signal.raise_signal(signal.SIGINT)",
}
# Starts two processes in each folder, with the variables that torchrun sets. Forks share one import of torch.
LAUNCHER = """
import multiprocessing, os, pathlib, socket, sys
import attnlab.cli, torch._dynamo

def train(folder, rank, port):
    os.chdir(folder)
    os.environ.update(RANK=rank, LOCAL_RANK=rank, WORLD_SIZE="2", LOCAL_WORLD_SIZE="2")
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=port)
    attnlab.cli.run("train")

for folder in pathlib.Path().iterdir():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    pair = [multiprocessing.get_context("fork").Process(target=train, args=(folder, rank, port)) for rank in "01"]
    for process in pair:
        process.start()
    for process in pair:
        process.join()
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_the_model_is_freed_before_the_process_group(here):
    for status, ending in ENDINGS.items():
        (here / status).mkdir()
        (here / status / "watched.py").write_text(WATCHED.format(ending=ending), encoding="utf-8")
    environment = {"PYTHONPATH": str(ROOT / "src"), "GLOO_SOCKET_IFNAME": "lo"}
    done = command(*TINY, "plugins=watched.py", cwd=here, program=[sys.executable, "-c", LAUNCHER], env=environment)
    for status in ENDINGS:
        assert [each["status"] for each in records(here / status / "outputs")] == [status], done.stderr
        assert [path.read_text() for path in (here / status).glob("alive-*")] == ["0", "0"], done.stderr
