"""scripts/try_ideas.py, the loop of docs/scripts.md."""

import sys
from pathlib import Path

import pytest

from tiny import ROOT, command

SCHEDULE = """
import attnlab

@attnlab.register("optimizer.schedule", "mine")
def mine(step, steps, config):
    return {}
"""
# The baseline's warm-up is much longer than its training, so it hardly learns.
SETTINGS = """
optimizer.schedule=cosine,mine optimizer.warmup=2000 optimizer.lr=0.02 train.max_steps=60 data=pydoc model.d_model=16
model.layers=1 data.limit_train=400 data.limit_eval=20 data.vocab_size=300 sweep.max_seeds=3 threads=1 device=cpu
"""


@pytest.mark.slow
def test_the_loop_survives_a_broken_idea_and_keeps_only_the_winner(here):
    Path("ideas").mkdir()
    for name, factor in {"broken": "(", "constant": "1.0", "frozen": "1e-9"}.items():
        Path("ideas", f"{name}.py").write_text(SCHEDULE.format(factor), encoding="utf-8")
    program = [sys.executable, str(ROOT / "scripts" / "try_ideas.py")]
    done = command("ideas", *SETTINGS.split(), cwd=here, program=program)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("broken.py: error:"), done.stdout
    assert done.stdout.splitlines()[-2:] == ["constant.py: better", "frozen.py: nothing learnt"]
    assert [path.name for path in here.glob("kept/*")] == ["constant.py"]
