"""However a run under torchrun ends, nothing but `destroy_process_group` holds the process group last."""

import sys

import pytest

from tiny import TINY, records, torchrun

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
    while len(list(pathlib.Path().glob("alive-*"))) < 2:  # torchrun ends all processes when one has failed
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


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
@pytest.mark.parametrize("status", ENDINGS)
def test_the_model_is_freed_before_the_process_group(here, status):
    (here / "watched.py").write_text(WATCHED.format(ending=ENDINGS[status]), encoding="utf-8")
    done = torchrun(*TINY, "plugins=watched.py", cwd=here)
    assert [each["status"] for each in records(here / "outputs")] == [status], done.stderr
    assert [path.read_text() for path in here.glob("alive-*")] == ["0", "0"], done.stderr
