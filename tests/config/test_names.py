"""A name stays as it was written, wherever it is written."""

import json
import shlex

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf

from attnlab.api import as_arguments
from attnlab.cli import run
from attnlab.config.compose import as_yaml
from attnlab.config.names import escaped, unescaped
from attnlab.config.overrides import command_line, parse, prepare, written
from attnlab.errors import UserError
from attnlab.runs.composer import Composer, compose_run
from attnlab.sweeps.cells import compose_cell
from attnlab.sweeps.grid import expand

NAMES = ["1.10", "1.2", "007", "1e3", "1_000", "+1", ".5", "true", "null", "nan", "${a}", "a${", "???", "it's", "a b"]
FILE = ["data=file", "data.path=a.csv", "task=classification"]


def cells(arguments):
    composer = Composer()
    grid = expand(composer, composer.prepare(arguments))
    return [compose_cell(composer, grid, cell).config for cell in grid.cells()]


def test_a_typed_list_of_names_and_the_command_that_repeats_it():
    composer = Composer()
    composed = composer.compose(composer.prepare([*FILE, f"data.classes=[{','.join(NAMES)}]"]))
    assert list(composed.config.data.classes) == NAMES
    assert compose_run(shlex.split(command_line("", list(composed.overrides)))) == composed.config
    assert yaml.safe_load(as_yaml(composed.config))["data"]["classes"] == NAMES


@pytest.mark.parametrize("key", ["data.target", "data.sheet", "data.revision", "data.path", "tag", "variant"])
def test_a_typed_name(key):
    for name in set(NAMES) - {"null"}:
        assert parse([prepare(f"{key}={name}")])[0].value() == name


@pytest.mark.parametrize(
    ("argument", "wanted"),
    [
        ("data.source=2", 2),
        ("data.source='2'", "2"),
        ("data.source=null", None),
        ("data.source=price [usd]", "price [usd]"),
        ("data.source=[id]", "[id]"),
        ("data.classes=null", None),
        ("data.classes=[]", []),
        ("data.classes=['a,b', 1.10, \"],[\"]", ["a,b", "1.10", "],["]),
        ("data.classes=[[a],b]", ["[a]", "b"]),
    ],
)
def test_what_is_not_a_bare_name(argument, wanted):
    assert parse([prepare(argument)])[0].value() == wanted


@pytest.mark.slow
def test_swept_names():
    assert [config.data.target for config in cells([*FILE, "data.target=1.10,1.1,1,${a}"])] == [
        "1.10",
        "1.1",
        1,
        "${a}",
    ]
    assert [config.data.target for config in cells([*FILE, "data.target=choice(01,1e3)"])] == ["01", "1e3"]
    swept = cells([*FILE, "data.classes=[1.10,null],null,[1.1,07]"])
    assert [config.data.classes for config in swept] == [("1.10", "null"), None, ("1.1", "07")]


def test_names_from_python():
    config = compose_run([*FILE, *as_arguments({"data.classes": NAMES, "data.target": "7", "tag": "${a}"})])
    assert (list(config.data.classes), config.data.target, config.tag) == (NAMES, "7", "${a}")


def test_a_typed_name_beside_a_reference_to_another_key():
    config = compose_run(["tag=\\${a}${", "model.d_ff=${model.d_model}"])
    assert (config.tag, config.model.d_ff) == ("\\${a}${", 128)


def test_names_in_a_study(here):
    (here / "conf" / "study").mkdir(parents=True)
    text = r"""# @package _global_
tag: \${a}-${data.max_length}
data: {target: no, source: 0}
optimizer: {lr: 1e-2}
study:
  seeds: [0]
  grid: {data.sheet: [010, null]}
  variants:
    1.10: {data: {classes: [1.10, 010, null, yes, 1e3]}}
"""
    (here / "conf" / "study" / "mine.yaml").write_text(text, encoding="utf-8")
    first, second = cells([*FILE, "study=mine", "variant=1.10"])
    assert first.data.classes == ("1.10", "010", "null", "yes", "1e3")
    assert (first.data.sheet, second.data.sheet) == ("010", None)
    assert (first.data.target, first.data.source, first.optimizer.lr, first.tag) == ("no", 0, 0.01, "${a}-128")


def test_a_name_whose_spelling_would_be_lost_is_refused():
    with pytest.raises(UserError, match="would change the names"):
        prepare("data.target=sort(1e3,1.10)")
    with pytest.raises(UserError, match="quotation marks"):
        compose_run(["corpus.title=1.10"])


def test_config_yaml_keeps_a_name_that_only_omegaconf_takes_for_a_number():
    assert OmegaConf.create(as_yaml(compose_run(["tag=1e3"]))).tag == "1e3"


@given(st.lists(st.text("\\${}a1.,[]'\" ", max_size=8), max_size=3))
def test_written_names_read_back(names):
    assert parse([prepare(f"data.classes={written(names)}")])[0].value() == names
    assert [unescaped(escaped(name)) for name in names] == names
    assert list(OmegaConf.create(escaped(names))) == names


@pytest.mark.slow
def test_a_run_on_labels_and_columns_that_look_like_something_else(here):
    rows = [f"word{index} thing,{label}" for index in range(30) for label in ("1.10", "1.1", "${a")]
    rows = [f"{number} {row}" for number, row in enumerate(rows)]
    (here / "a${b}.csv").write_text("\n".join(["${text},1e3", *rows]), encoding="utf-8")
    arguments = ["data=file", "data.path=a${b}.csv", "task=classification", "data.header=true", "data.source=${text}"]
    arguments += ["data.target=1e3", "data.classes=[1.10,${a]", "model.size=1", "train.max_steps=1"]
    assert run("train", arguments) == 0
    (path,) = here.glob("outputs/runs/*/run.json")
    record = json.loads(path.read_text(encoding="utf-8"))
    assert sorted(record["data"]["labels"]) == ["${a", "1.10"]
    assert run("train", ["-m", *record["overrides"]]) == 0
    assert list(here.glob("outputs/runs/*/run.json")) == [path]
