"""In a new process, because this one may have loaded the compiler already."""

import subprocess
import sys
from pathlib import Path

import pytest

import attnlab

PROGRAM = """
import sys, torch
from attnlab.job.lazy_compiler import lazy_compiler

def trained():
    weight = torch.nn.Parameter(torch.arange(4.0))
    optimizer = torch.optim.AdamW([weight], 0.1, fused=True)
    for _ in range(3):
        optimizer.zero_grad()
        weight.square().sum().backward()
        optimizer.step()
        optimizer.load_state_dict(optimizer.state_dict())
    return weight.tolist()

with lazy_compiler():
    without = trained()
assert not [name for name in sys.modules if name.startswith("torch._dynamo")]

with lazy_compiler():  # as a plugin might
    graphs = []
    double = torch.compile(lambda x: 2 * x, backend=lambda graph, _: graphs.append(graph) or graph)
    assert double(torch.ones(1)).item() == 2 and len(graphs) == 1
assert sys.modules["torch._dynamo"].__file__ and trained() == without != [0, 1, 2, 3]
"""

SUBMODULE = """
import sys
from attnlab.job.lazy_compiler import lazy_compiler

with lazy_compiler():  # as a library might, while a model runs
    from torch._dynamo.eval_frame import OptimizedModule
assert OptimizedModule is sys.modules["torch._dynamo"].OptimizedModule
"""


@pytest.mark.slow
@pytest.mark.parametrize("program", [PROGRAM, SUBMODULE], ids=["compiling", "importing a submodule"])
def test_the_compiler_is_loaded_once_and_only_when_it_is_used(program):
    source = Path(attnlab.__file__).parent.parent
    done = subprocess.run([sys.executable, "-c", program], cwd=source, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
