"""attnlab's own parts: their cached description, and where they count in a run's id."""

import json
import shutil
import sys

import pytest

from attnlab import registry
from attnlab.runs.code import Code
from attnlab.runs.composer import compose_run
from attnlab.source import counted, description, remembered, snapshot
from tiny import ROOT, command

NEW_PART = """
from attnlab.registry import declare, option, register

@declare(said="self_" + "made")
@register("model.activation", "halved", halved_by=option(2 * 1.0, "A help text"))
def halved(x, halved_by): return x / halved_by
"""


@pytest.fixture
def edit(monkeypatch):
    """Changes a file in this process's snapshot, and keeps the description of the parts."""

    def append(name, text="EDITED = 1\n"):
        edited = snapshot.sources().get(name, b"") + text.encode()
        snapshot.use_snapshot(snapshot.sources() | {name: edited})
        monkeypatch.setattr(registry._known, "described", snapshot.sources())

    before = snapshot.sources()
    monkeypatch.setattr(remembered, "_store", lambda name, text: None)
    yield append
    snapshot.use_snapshot(before)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "changed"),
    [
        ("parts/new.py", set()),
        ("data/readers/delimited.py", set()),
        ("parts/moe.py", {"moe", "taught"}),
        ("parts/examples.py", {"copy"}),
        ("data/sources/generated.py", {"copy"}),
        ("training/trainer.py", {"plain", "moe", "taught", "copy"}),
    ],
)
def test_a_file_counts_where_it_is_used(edit, file, changed):
    plain, moe, copy = (compose_run([each]) for each in ("seed=0", "model.sublayers=attention+moe", "data=copy"))
    runs = {"plain": (plain,), "moe": (moe,), "taught": (plain, [moe]), "copy": (copy,)}
    before = {name: Code.of_run(*configs) for name, configs in runs.items()}
    assert len({code.record["fingerprint"] for code in before.values()}) == 1
    edit(file)
    assert {name for name, configs in runs.items() if Code.of_run(*configs).version != before[name].version} == changed
    assert {name for name, code in before.items() if not counted.is_current(code.files)} == changed


@pytest.mark.parametrize("line", ["import attnlab.parts.moe", "SUBLAYERS = 'attention+moe'"])
def test_a_part_that_a_plugin_imports_or_names_counts_in_its_runs(plugin, line):
    named = plugin(line + '\nattnlab.register("model.activation", "mish")(F.mish)')
    assert "parts/moe.py" in Code.of_run(compose_run([named, "model.activation=mish"])).files
    assert "parts/moe.py" not in Code.of_run(compose_run([named])).files


def test_the_model_and_its_training_use_no_code_that_is_left_out_of_the_id():
    for name in counted.core_files():
        if name not in ("data/corpus.py", "data/staging.py", "data/store.py", "data/splits.py"):  # they make the text
            imported = counted._imported_files(counted._own_file(name))
            assert [file for file in imported if snapshot.is_in(file, counted.MAKING_TEXT)] == [], name


def test_the_description_is_kept_where_it_can_be_written_and_made_again_if_damaged(tmp_path, monkeypatch):
    asked = []
    (tmp_path / "file").touch()
    places = [tmp_path / "file" / "parts.txt", tmp_path / "cache" / "parts.txt"]
    monkeypatch.setattr(remembered, "_cache_files", lambda name: places)
    monkeypatch.setattr(description, "_ask_new_process", lambda: asked.append(1) or b"K\x07.".hex())  # a pickled 7
    assert [description.described_parts(), description.described_parts(), len(asked)] == [7, 7, 1]
    places[1].write_bytes(places[1].read_bytes()[:-2])
    assert [description.described_parts(), len(asked)] == [7, 2]


@pytest.mark.slow
def test_a_part_added_to_a_clone_is_known_without_torch_and_changes_no_id(here):
    for name in ("src", "conf"):
        shutil.copytree(ROOT / name, here / name, ignore=shutil.ignore_patterns("__pycache__"))
    path = here / "src/attnlab/parts/halved.py"
    path.write_text(NEW_PART, encoding="utf-8")
    program = """if True:
        import json, sys
        from attnlab.runs.code import Code, registry
        from attnlab.runs.composer import compose_run
        said, config = registry.find("model.activation", "halved").trait("said"), compose_run([])
        print(json.dumps([said, config.model.halved_by, Code.of_run(config).version, "torch" in sys.modules]))
    """

    def ask():
        return command(cwd=here, program=[sys.executable, "-c", program], env={"PYTHONPATH": "src"})

    assert json.loads(ask().stdout) == ["self_made", 2.0, Code.of_run(compose_run([])).version, False]
    path.write_text(NEW_PART + "misspelt\n", encoding="utf-8")
    assert 'halved.py", line 7' in ask().stderr
