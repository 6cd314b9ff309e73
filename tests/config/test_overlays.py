"""Which value wins, the user's own config files, and the keys that stand for other keys."""

import pytest
import torch

from attnlab.cli import run
from attnlab.config.budget import steps_for
from attnlab.config.compose import check_effects
from attnlab.config.model import ModelConfig
from attnlab.config.schema import RunConfig
from attnlab.errors import UserError
from attnlab.model import build_model
from attnlab.runs import composer as composer_module
from attnlab.runs.composer import Composer, compose_run
from attnlab.runs.origin import StoredModel
from attnlab.sweeps.cells import compose_cell
from attnlab.sweeps.grid import expand

TASK = """import attnlab
@attnlab.register("task", "mine")
class Mine(attnlab.Task):
    columns = ("source", "target")
    architectures = ("enc_dec",)
    metrics = {"accuracy": "higher"}
    recipe = {"model.dropout": 0.4}
"""


@pytest.fixture
def save(here):
    def write(name, text):
        path = here / "conf" / f"{name}.yaml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text if name.startswith("ablation") else f"# @package _global_\n{text}", encoding="utf-8")

    return write


@pytest.fixture
def parent(here, monkeypatch):
    stored = StoredModel("runs/whole-id", here, RunConfig(model=ModelConfig(dropout=0.5)), {})
    monkeypatch.setattr(composer_module, "find_model", lambda *_: stored)


def shape(config):
    return config.model.layers, config.model.heads, config.model.d_model, config.model.d_ff


def test_each_layer_overrides_those_before_it(here, save, parent):
    (here / "mine.py").write_text(TASK, encoding="utf-8")
    save("model/mine", "model: {dropout: 0.2}")
    save("study/mine", "model: {dropout: 0.3}\nstudy: {variants: {mine: {model: {dropout: 0.7}}}}")
    save("ablation/mine", "model: {dropout: 0.8}")
    layers = [
        "model=mine",
        "study=mine",
        "task=mine",
        "init_from=a",
        "model.dropout=0.6",
        "variant=mine",
        "ablation=mine",
    ]
    composer = Composer()
    configs = [composer.compose([*reversed(layers[:count]), "plugins=mine.py"]).config for count in range(8)]
    assert [config.model.dropout for config in configs] == [0.0, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]
    assert configs[-1].init_from == "runs/whole-id"


def test_hydra_is_asked_once_for_each_choice_of_groups(monkeypatch):
    composer, choices = Composer(), []
    look_up = composer.loader.compute_defaults_list
    monkeypatch.setattr(
        composer.loader, "compute_defaults_list", lambda *given: choices.append(given[1]) or look_up(*given)
    )
    for seed in range(3):
        for corpus in ("ptb", "pydoc"):
            composer.compose([f"data={corpus}", f"seed={seed}"])
    assert choices == [["data=ptb"], ["data=pydoc"]]


def test_a_study_may_extend_another(save):
    save("study/mine", "defaults: [heads, _self_]\ntrain: {epochs: 2}\nstudy: {grid: {model.pe: [sin, rope]}}")
    composer = Composer()
    grid = expand(composer, ["study=mine"])
    config = compose_cell(composer, grid, grid.cells()[0]).config
    assert grid.swept == ("model.heads", "model.pe")
    assert (config.data.name, config.train.epochs, config.train.max_steps) == ("shakespeare", 2, None)


@pytest.mark.slow
def test_a_study_in_the_working_directory_is_found(here, save, capsys):
    save("study/mine", "study: {seeds: [0], grid: {model.pe: [sin, rope]}}")
    (here / "conf" / "config.yaml").write_text("of: another project", encoding="utf-8")
    assert run("train", ["study=mine", "dry_run=true"]) == 0
    assert "model.pe=rope" in capsys.readouterr().out
    assert Composer().flags == []  # the recorded command names no folder of this machine


@pytest.mark.parametrize(
    ("name", "text", "wanted"),
    [
        ("study/heads", "seed: 1", "Rename your file"),
        ("study/mine", "train: {epochs: 1, max_steps: 5}", "sets both train.epochs and train.max_steps"),
        ("study/mine", "- 1", "holds a list"),
    ],
)
def test_a_file_that_would_be_misread_is_refused(save, name, text, wanted):
    save(name, text)
    with pytest.raises(UserError, match=wanted):
        compose_run([name.replace("/", "=")])


def test_a_size_is_the_same_run_as_its_keys():
    keys = ["model.layers=3", "model.heads=3", "model.d_model=96", "model.d_ff=384"]
    assert compose_run(["model=llama", "data=ptb", "model.size=3"]) == compose_run(["model=llama", "data=ptb", *keys])


@pytest.mark.slow
def test_a_size_beats_files_and_yields_to_typed_keys(save):
    assert shape(compose_run(["study=table3", "model.heads=2", "model.size=4"])) == (4, 2, 128, 512)
    text = "model: {size: 2, d_ff: 100, encoder_layers: null}\nstudy: {variants: {large: {model: {size: 6}}}}"
    save("study/mine", text)
    assert shape(compose_run(["study=mine", "model=paper_base"])) == (2, 2, 64, 100)
    assert shape(compose_run(["study=mine", "variant=large", "model.layers=1"])) == (1, 6, 192, 768)


def test_a_size_that_cannot_act_is_refused(parent):
    with pytest.raises(UserError, match=r"model\.size=4 cannot be used with init_from"):
        compose_run(["init_from=a", "model.size=4"])
    with pytest.raises(UserError, match=r"model\.size=0 is not valid"):
        compose_run(["model.size=0"])
    keys = ["model.layers=1", "model.heads=1", "model.d_model=8", "model.d_ff=8"]
    with pytest.raises(UserError, match=r"model\.size=4 has no effect"):
        check_effects([Composer().compose(["model.size=4", *keys])])


@pytest.mark.parametrize(
    ("arguments", "steps"),
    [
        ("data=shakespeare", 1920),  # 20 * (12 * 2 * 64^2) / (16 * 64)
        ("data=shakespeare train.accumulate=2", 960),
        ("data=shakespeare train.batch_tokens=1050", 1920),  # only 16 whole windows fit
        ("study=assignment train.batch_tokens=1024", 3840),  # two stacks, and in place of the study's epochs
    ],
)
def test_tokens_per_parameter_sets_the_steps(arguments, steps):
    shared = [*arguments.split(), "model.size=2"]
    composed = Composer().compose([*shared, "train.tokens_per_parameter=20"])
    check_effects([composed])
    assert composed.config == compose_run([*shared, f"train.max_steps={steps}"])


def test_the_counted_parameters_are_the_matrices_of_the_layers():
    config = compose_run(["data=shakespeare", "model.size=3"])
    with torch.device("meta"):
        model = build_model(config.model, 7)
    matrices = sum(tensor.numel() for tensor in model.parameters() if tensor.ndim == 2 and 7 not in tensor.shape)
    assert steps_for(config, 16 * 64) == matrices


def test_tokens_per_parameter_needs_a_known_number_of_tokens_per_step():
    with pytest.raises(UserError, match=r"Set train\.batch_tokens"):
        compose_run(["train.tokens_per_parameter=20"])


def test_a_fair_sweep_is_its_keys_and_typed_keys_win(save):
    composer, axis = Composer(), "model.pe=sin,rope"
    keys = ["seed=auto", "sweep.tune=optimizer.lr", "sweep.match=parameters"]
    assert expand(composer, [axis, "sweep=fair"]) == expand(composer, [axis, *keys])
    grid = expand(composer, ["seed=0,1", "sweep.match=null", axis, "sweep=fair"])
    assert (grid.values["seed"], grid.options.tune, grid.options.match) == ([0, 1], "optimizer.lr", None)
    save("study/mine", "defaults: [override /sweep: fair]\nstudy: {grid: {model.pe: [sin, rope]}}")
    grid = expand(Composer(), ["study=mine"])
    assert grid.is_auto and grid.options.match == "parameters"
