"""In a new process, because this one may have loaded the compiler already."""

import subprocess
import sys
from pathlib import Path

import pytest

import attnlab

PROGRAM = """
import sys, torch
from attnlab.launch.lazy_compiler import lazy_compiler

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


@pytest.mark.slow
def test_an_optimizer_does_not_load_the_compiler_but_compiling_does():
    source = Path(attnlab.__file__).parent.parent
    done = subprocess.run([sys.executable, "-c", PROGRAM], cwd=source, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
