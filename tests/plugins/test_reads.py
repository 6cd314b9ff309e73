"""A run is not reused, resumed or opened after something that its plugin reads has changed."""

import getpass
import json
import os
import re
import signal
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import attnlab
from attnlab import registry
from attnlab.cli import run
from attnlab.runs import plugins
from attnlab.source.reads import Reads, changed_reads
from attnlab.training.trainer import Trainer
from tiny import TINY, record, records

IMPORTS = "import glob, json, os, numpy as np, safetensors.torch\nfrom pathlib import Path\n"
SCALED = """
@attnlab.register("model.activation", "scaled")
def scaled(x): return x * {}
"""


def write_all(number):
    Path("k.txt").write_text(str(number), encoding="utf-8")
    np.save("k.npy", number)
    torch.save(number, "k.pt")
    safetensors.torch.save_file({"k": torch.tensor(number)}, "k.safetensors")
    Path("many").mkdir(exist_ok=True)
    Path(f"many/{number}").touch()
    os.environ["MY_SCALE"] = str(number)


@pytest.fixture(autouse=True)
def inputs(here, monkeypatch):
    monkeypatch.setenv("MY_SCALE", "")
    write_all(1)


def called(plugin, expression):
    """The plugin's import, after its part has evaluated the expression."""
    plugin(IMPORTS + SCALED.format(f"len([{expression}])"))
    plugins.load_plugins("mine.py")
    registry.find("model.activation", "scaled").load()(1)
    return plugins.active_imports()[0]


@pytest.mark.parametrize(
    "expression",
    [
        "json.loads(Path('k.txt').read_text())",
        "(Path(__file__).parent / 'k.txt').read_bytes()",
        "os.close(os.open('k.txt', os.O_RDONLY))",
        "np.load('k.npy')",
        "np.loadtxt('k.txt')",
        "torch.load('k.pt')",
        "safetensors.torch.load_file('k.safetensors')",
        "os.environ['MY_SCALE']",
        "os.getenv('MY_SCALE')",
        "os.path.expandvars('$MY_SCALE')",
        "os.listdir('many')",
        "glob.glob('many/*')",
        "list(Path('many').glob('*'))",
        "os.path.exists('many/2')",
        "Path('many/2').is_file()",
    ],
)
def test_each_way_of_reading_is_noticed(plugin, expression):
    loaded = called(plugin, expression)
    assert not loaded.has_changed_reads
    write_all(2)
    assert loaded.has_changed_reads


@pytest.mark.parametrize(
    "expression",
    ["'MY_NEW' in os.environ", "os.environ.copy().get('MY_NEW')", "[k for k in os.environ if k.startswith('MY_')]"],
)
def test_a_variable_that_was_missing_is_noticed(plugin, monkeypatch, expression):
    loaded = called(plugin, expression)
    assert not loaded.has_changed_reads
    monkeypatch.setenv("MY_NEW", "1")
    assert loaded.has_changed_reads


@pytest.mark.parametrize(
    "expression",
    [
        "Path('log.txt').exists() or Path('log.txt').write_text('a'), Path('log.txt').read_text()",
        "__import__('xml.dom.minidom'), torch.ones(2).sum()",
        "os.getenv('LOCAL_RANK')",
    ],
)
def test_its_own_outputs_and_libraries_do_not_count(plugin, expression):
    assert called(plugin, expression).found == {}


def test_a_file_that_changes_while_it_is_in_use_never_matches(plugin):
    loaded = called(plugin, "Path('k.txt').read_text()")
    write_all(2)
    loaded.parts[0].load()(1)
    write_all(1)
    assert loaded.has_changed_reads


def test_nothing_private_is_recorded(here, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "open sesame")
    reads = Reads(here)
    reads.note_variable("MY_TOKEN")
    for path in (here / "k.txt", Path.home() / "k.txt", Path(here.anchor, "scratch", getpass.getuser(), "k.txt")):
        reads.note_path("file", path)
    stored = json.dumps(reads.found)
    assert len(reads.found) == 4 and not changed_reads(reads.found, here)
    assert "sesame" not in stored and getpass.getuser() not in stored and here.name not in stored


@pytest.mark.slow
@pytest.mark.parametrize(
    "code",
    [
        "K = float(os.environ['MY_SCALE'])" + SCALED.format("K"),
        SCALED.format("float(Path('k.txt').read_text())"),
    ],
    ids=["at import", "in training"],
)
def test_a_changed_read_gives_new_runs_and_closes_the_old_ones(plugin, train, code):
    arguments = [plugin(IMPORTS + code), "model.activation=scaled", "output_dir=own"]
    first = train(*arguments)
    wanted = first.predict("The dog sleeps.")
    write_all(9)
    with pytest.raises(attnlab.UserError, match=r"mine\.py reads the (file k\.txt|variable MY_SCALE), which is not"):
        first.predict("The dog sleeps.")
    with pytest.raises(attnlab.UserError, match="is not as it was"):
        attnlab.load(first, plugins="mine.py").predict("The dog sleeps.")
    with pytest.raises(attnlab.UserError, match="has changed since the teacher was trained"):
        train(*arguments, f"distill.teacher={first.folder}")
    other_seed, second = train(*arguments, "seed=1"), train(*arguments)
    assert second.metrics != first.metrics
    old, new, new_seed = (record(run)["code"] for run in (first, second, other_seed))
    assert old["fingerprint"] == new["fingerprint"] and old["parts"] != new["parts"] == new_seed["parts"]
    write_all(1)
    assert train(*arguments).id == first.id and first.predict("The dog sleeps.") == wanted


@pytest.mark.slow
def test_sizes_are_matched_again_when_a_constructor_reads_something_else(sublayer, capsys):
    init = "self.w = nn.Parameter(torch.zeros(torch.load('k.pt')))"
    named, _ = sublayer("return x + self.w.sum()", init=init)
    rows = "model.sublayers=attention+ffn,mine+attention+ffn"

    def planned(size):
        write_all(size)
        assert run("train", ["-m", *TINY, named, rows, "sweep.match=parameters", "dry_run=true"]) == 0
        return re.findall(r"grammar-\S+", capsys.readouterr().out)

    small, large = planned(1), planned(900)
    assert small[0] == large[0] and small[1] != large[1]


@pytest.mark.slow
def test_a_stopped_run_is_resumed_only_with_what_it_has_read(plugin, train, monkeypatch):
    arguments = [plugin(IMPORTS + SCALED.format("torch.load('k.pt')")), "model.activation=scaled", "output_dir=own"]
    monkeypatch.setattr("attnlab.launch.single.loaded_plugins", tuple)  # it trains here, where the test can stop it
    step = Trainer.step
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "step", lambda self: signal.raise_signal(signal.SIGINT) or step(self))
        train(*arguments)
    (stopped,) = records("own")
    write_all(2)
    assert train(*arguments).id != stopped["id"]
    write_all(1)
    assert train(*arguments).id == stopped["id"]
