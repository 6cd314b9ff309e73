from dataclasses import replace

import pytest
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st

from attnlab.cli import run
from attnlab.config.compose import CONF, check_effects
from attnlab.config.overrides import parse, prepare, written
from attnlab.config.setting import flatten
from attnlab.config.size import estimate_parameters
from attnlab.errors import UserError
from attnlab.model import build_model
from attnlab.model.inspection import count_parameters
from attnlab.runs.composer import Composer, compose_run
from attnlab.sweeps.grid import arguments_of, expand


def files(group):
    paths = sorted((CONF / group).glob("*.yaml"))
    return {path.stem: flatten(yaml.safe_load(path.read_text(encoding="utf-8"))) for path in paths}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "wanted"),
    [
        ("model.heads=7", ["model.heads=7", "1, 2, 4, 8, 16"]),
        ("model.d_model=129 model.heads=3", ["model.d_model=129", "even"]),
        ("model.pe=rpe", ["model.pe=rpe", "Did you mean rope", "alibi"]),
        ("optimizer.lr=-1", ["optimizer.lr=-1", "above 0"]),
        ("optimizer.lr=nan", ["optimizer.lr", "a number"]),
        ("model.haeds=2", ["model.haeds", "Did you mean model.heads"]),
        ("lr=0.1", ["optimizer.lr"]),
        ("data=mutli30k", ["Did you mean multi30k"]),
        ("model.pe = sin", ["key=value"]),
        ("model.pe=sin,none", ["add -m"]),
        ("model=decoder data.eval_contexts=5,20", ["data.eval_contexts=[5,20]"]),
        ("--dry-run", ["dry_run=true"]),
        ("data.path=a.csv task=classification", ["Add data=file"]),
        ("train.max_steps=1.5", ["a whole number"]),
        ("model.attention=linear model.pe=rope", ["sin, learned, none"]),
        ("model=decoder data=grammar", ["cannot do task=translation", "data=pydoc"]),
        ("task=classification", ["data=ag_news"]),
        ("data=file data.path=a.csv", ["task="]),
        ("model.rope_base=500", ["has no effect", "model.pe=rope"]),
        ("model=lstm model.heads=2", ["has no effect", "Transformers"]),
        ("model=lstm ablation=no_pe", ["ablation=no_pe has no effect"]),
        ("model.pe=rope ablation=no_pe", ["model.pe=rope has no effect"]),
        ("train.average_last=3 train.select=bleu", ["has no effect", "train.patience"]),
        ("model=decoder model.pe=alibi model.heads=128 data.eval_contexts=[65536] device=cpu", ["data.eval_contexts"]),
        ("model.d_model=65536", ["the limit is 2,000,000,000"]),
        ("model=decoder data.max_length=65536 train.batch_size=4096 device=cpu", ["GB", "train.accumulate"]),
        ("init_from=nothing", ["not `latest`, a run's folder"]),
        ("device=gpu", ["cuda"]),
        ("-m model.heads=7 seed=0,1", ["model.heads=7"]),
    ],
)
def test_a_wrong_setting_gives_a_short_message_and_no_run(here, capsys, arguments, wanted):
    assert run("train", arguments.split()) == 1
    message = capsys.readouterr().err
    assert all(words in message for words in wanted), message
    assert message.startswith("Error: ") and len(message.splitlines()) <= 4
    assert not (here / "outputs" / "runs").exists()


@pytest.mark.parametrize(
    ("content", "wanted"), [("model:\n  haeds: 1\n", "Did you mean model.heads"), ("model: [1\n", "mine.yaml")]
)
def test_a_faulty_ablation_file_is_named(here, capsys, content, wanted):
    (here / "conf" / "ablation").mkdir(parents=True)
    (here / "conf" / "ablation" / "mine.yaml").write_text(content, encoding="utf-8")
    assert run("train", ["--config-dir", "conf", "ablation=mine"]) == 1
    assert wanted in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "wanted"),
    [
        ([], ("translation", "enc_dec", "grammar")),
        (["model=decoder"], ("lm", "decoder", "pydoc")),
        (["model=encoder"], ("masked_lm", "encoder", "pydoc")),
        (["model=encoder", "task=lm"], ("lm", "decoder", "pydoc")),
        (["data=ag_news"], ("classification", "encoder", "ag_news")),
        (["model=lstm", "data=ptb"], ("lm", "lstm", "ptb")),
        (["model=modern", "data=gigaword"], ("summarization", "enc_dec", "gigaword")),
        (["model=qa_36m"], ("qa", "decoder", "gooaq")),
    ],
)
def test_model_task_and_corpus_follow_from_each_other(arguments, wanted):
    config = compose_run(arguments)
    assert (config.task, config.model.architecture, config.data.name) == wanted


def test_later_layers_win_and_say_so():
    composed = Composer().compose(
        ["study=newsgroups", "optimizer.lr=0.5", "variant=high_lr", "ablation=[no_pe,untied]"]
    )
    assert (composed.config.optimizer.lr, composed.config.model.pe) == (5e-3, "none")
    assert composed.notices == ("variant=high_lr replaces optimizer.lr=0.5.",)


def test_a_study_that_overrides_a_typed_preset_says_so():
    (notice,) = Composer().compose(["study=table3", "model=paper_big", "model.heads=4"]).notices
    assert "model.d_model=128" in notice and "model.layers=3" in notice and "model.heads" not in notice
    assert not Composer().compose(["study=rnn", "model=lstm"]).notices


def test_the_later_of_two_rival_keys_clears_the_other():
    typed = compose_run(["train.epochs=2", "train.batch_tokens=1e3"]).train
    assert (typed.epochs, typed.max_steps, typed.batch_tokens, typed.batch_size) == (2, None, 1000, None)
    study = compose_run(["study=assignment"]).train
    assert (study.epochs, study.max_steps, study.batch_tokens, study.batch_size) == (5, None, None, 32)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("ablation=no_pe", "model.pe=none"),
        ("optimizer.clip=2", "optimizer.clip=2.0"),
        ("model.d_k=32 model.kv_heads=4", ""),
        ("model.encoder_layers=3 model.decoder_layers=3", "model.layers=3"),
        ("model.rope_base=5 model.window=3", ""),
        ("model.d_model=64 model.d_ff=${model.d_model}", "model.d_model=64 model.d_ff=64"),
    ],
)
def test_two_spellings_give_one_config(one, other):
    assert compose_run(one.split()) == compose_run(other.split())


def test_a_key_needs_an_effect_in_only_one_run_of_a_sweep():
    runs = [Composer().compose([f"model.pe={pe}", "model.rope_base=500"]) for pe in ("sin", "rope")]
    check_effects(runs)
    assert [each.config.model.rope_base for each in runs] == [10000, 500]
    with pytest.raises(UserError, match="no effect"):
        check_effects(runs[:1])


@pytest.mark.parametrize(
    "path", ["数据/我的 文件(1).csv", "C:\\Users\\Müller\\a=b.csv", "007", "it's [new].csv", "dir\\"]
)
def test_paths_need_no_special_quoting(path):
    assert compose_run(["data=file", "task=lm", f"data.path={path}"]).data.path == path


@pytest.mark.slow
@given(st.text(st.characters(exclude_categories=["Cs"]), max_size=12) | st.integers() | st.floats(0, 1e30) | st.none())
def test_a_written_value_reads_back(value):
    key = "optimizer.lr" if isinstance(value, float) else "data.source"
    assert parse([prepare(f"{key}={written(value)}")])[0].value() == value


@pytest.mark.parametrize("group", ["model", "optimizer"])
def test_no_recipe_key_leaks_into_a_preset(group):
    in_recipes = {key for recipe in files("data").values() for key in recipe if key.startswith(f"{group}.")}
    presets = files(group)
    if group == "model":
        del presets["classic"]  # it stands for the corpus's own recipe
        presets["strong"] |= {"model.dropout": "the corpus's"}  # it depends on how often the text is read
    for name, keys in presets.items():
        parents = [presets[each] for each in keys.get("defaults", []) if isinstance(each, str) and each in presets]
        stated = {key for each in (keys, *parents) for key in each if key.startswith(f"{group}.")}
        assert len(stated) == 1 or in_recipes <= stated, name


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(files("ablation").keys() - {"baseline"}))
def test_each_ablation_changes_something(name):
    base = ["data=multi30k", "model.norm=pre"]
    assert compose_run([*base, f"ablation={name}"]) != compose_run(base)


@pytest.mark.slow
@pytest.mark.parametrize("name", files("study"))
def test_every_cell_of_a_study_is_valid_and_distinct(name):
    composer = Composer()
    grid = expand(composer, [f"study={name}", "seed=0"])
    runs = [composer.compose(arguments_of({key: [cell[key]] for key in cell})) for cell in grid.cells()]
    check_effects(runs)
    assert len({repr(each.config) for each in runs}) == len(runs)
    for row in (grid.study.published or {}).get("rows", []):
        assert all(value in grid.values[key] for key, value in row["labels"].items())


def parameters(config, vocab_size, classes=None):
    with torch.device("meta"):
        return count_parameters(build_model(config, vocab_size, classes=classes))


@pytest.mark.slow
def test_published_parameter_counts():
    base = compose_run(["model=paper_base"]).model
    assert (parameters(base, 37_000), parameters(base, 40_960)) == (63_082_496, 65_110_016)
    assert round(parameters(compose_run(["model=paper_big"]).model, 40_960) / 1e6) == 218
    assert parameters(compose_run(["model=newsgroups_lab"]).model, 5002, classes=4) == 419_968 + 260
    qa = compose_run(["model=qa_36m"])
    assert parameters(qa.model, qa.data.vocab_size) == pytest.approx(36e6, rel=0.02)
    assert estimate_parameters(qa) == pytest.approx(parameters(qa.model, qa.data.vocab_size), rel=0.01)
    table_3 = [("d_k", 16, 58), ("d_k", 32, 60), ("layers", 2, 36), ("layers", 4, 50), ("layers", 8, 80)]
    table_3 += [("d_model", 256, 28), ("d_model", 1024, 168), ("d_ff", 1024, 53), ("d_ff", 4096, 90)]
    for key, value, millions in table_3:
        assert round(parameters(replace(base, **{key: value}), 40_960) / 1e6) == millions
