"""`model=strong`: where it is the default, and what other choices mean on top of it."""

import gzip
import math

import pytest

from attnlab.config.compose import CONF
from attnlab.config.setting import settings
from attnlab.config.size import estimate_parameters, table_parameters
from attnlab.errors import UserError
from attnlab.inference.export import choose_format
from attnlab.runs.composer import Composer, compose_run
from attnlab.sweeps.matching import _search
from attnlab.training.schedule import learning_rate
from attnlab.training.self_check import Findings
from tiny import trainer

OWN_TEXT = "data=file data.path=text.txt"


def values(command):
    return {setting.key: setting.value for setting in settings(compose_run(command.split()))}


def changes(command, more):
    before = values(command)
    return {key: value for key, value in values(f"{command} {more}").items() if value != before[key]}


def peak(command):
    config = compose_run(command.split())
    return learning_rate(config.optimizer.warmup, config.train.max_steps, config.optimizer, config.model.d_model)


@pytest.fixture
def without_default(monkeypatch):
    def turn_off():
        monkeypatch.setattr("attnlab.config.recipe.CORPORA", ())

    return turn_off


@pytest.mark.slow
@pytest.mark.parametrize("corpus", ["data=novels", "data=stories", OWN_TEXT, "data=file task=lm data.path=a.csv"])
def test_it_is_the_default_for_language_models_on_these_corpora(corpus, here):
    assert values(corpus)["optimizer.name"] == "muon"
    assert values(corpus) == values(f"{corpus} model=strong") == values(f"{corpus} model=decoder")


@pytest.mark.slow
def test_other_corpora_tasks_presets_and_studies_get_none_of_its_keys(here, without_default):
    presets = ["classic", "modern", "llama", "gpt2", "lstm"]
    commands = [f"{corpus} model={name}" for name in presets for corpus in ("data=novels", OWN_TEXT)]
    commands += ["data=novels task=masked_lm", "data=novels study=heads", "data=shakespeare", "data=multi30k"]
    commands += ["data=file task=translation data.path=a.tsv", "data=hub data.name=a/b task=lm"]
    with_default = [values(command) for command in commands]
    classic = values("data=novels model=classic")
    without_default()
    assert [values(command) for command in commands] == with_default
    assert values("data=novels") == classic


@pytest.mark.slow
@pytest.mark.parametrize("choice", ["optimizer=adamw", "optimizer=muon", "optimizer=noam", "optimizer.name=sgd"])
def test_another_optimizer_keeps_the_model_and_none_of_muons_settings(choice):
    assert {key.partition(".")[0] for key in changes("data=novels", choice)} == {"optimizer"}
    strong = compose_run(["data=novels", choice])
    assert strong.optimizer == compose_run(["data=novels", "model=classic", choice]).optimizer


@pytest.mark.parametrize(
    ("more", "wanted"),
    [
        ("model.pe=alibi", {"model.pe": "alibi"}),
        ("model.layers=1", {"model.layers": 1}),
        ("model.size=3", {"model.layers": 3, "model.heads": 3, "model.d_ff": 384}),
        ("ablation=no_pe", {"model.pe": "none"}),
        ("ablation=single_head", {"model.heads": 1}),
        ("ablation=no_ffn", {"model.sublayers": "conv+attention", "model.d_ff": 512, "model.activation": "relu"}),
        ("ablation=no_norm", {"model.norm": "none", "model.qk_norm": False, "model.norm_type": "layernorm"}),
        ("ablation=no_residual", {"model.residual": False, "model.init": "pytorch"}),
        ("ablation=post_norm", {"model.norm": "post"}),
        ("ablation=no_scale", {"model.scale_scores": False}),
        ("ablation=no_warmup", {"optimizer.warmup": 0}),
        ("ablation=no_clip", {"optimizer.clip": None}),
    ],
)
def test_a_typed_key_or_an_ablation_changes_what_it_names(more, wanted):
    assert changes("data=novels", more) == wanted


@pytest.mark.slow
def test_every_ablation_can_be_used_with_an_encoder_and_a_decoder():
    command = "data=multi30k model=strong"
    found = {path.stem: changes(command, f"ablation={path.stem}") for path in (CONF / "ablation").glob("*.yaml")}
    assert {name for name, changed in found.items() if not changed} == {"baseline", "post_norm"}  # it has post-norm


@pytest.mark.slow
def test_the_rate_follows_the_width_and_the_steps_unless_it_is_typed():
    base = values("data=novels")["optimizer.lr"]
    assert peak("data=novels train.max_steps=800 model.size=4") == pytest.approx(base)
    assert peak("data=novels train.max_steps=12800 model.size=4") == pytest.approx(base / 2)
    assert peak("data=novels train.max_steps=800 model.size=16") == pytest.approx(base / 2)
    assert peak("data=novels train.max_steps=12800 model.size=2 optimizer.lr=0.004") == 0.004


@pytest.mark.slow
def test_a_small_text_gets_a_shorter_training_and_a_typed_length_wins(here):
    (here / "texts").mkdir()
    (here / "texts" / "train.txt").write_bytes(b"a" * 100_000)
    (here / "large.txt").write_bytes(b"a" * 8_000_000)
    (here / "packed.txt.gz").write_bytes(gzip.compress(b"a" * 3_000_000, compresslevel=0))
    small, large, packed = (
        compose_run(["data=file", "task=lm", f"data.path={path}"]) for path in ("texts", "large.txt", "packed.txt.gz")
    )
    assert (small.train.epochs, small.train.max_steps) == (2, None)
    assert (large.train.epochs, large.train.max_steps) == (None, 1000)
    assert small.model.dropout > large.model.dropout == 0
    assert packed.model == large.model
    assert values("data=file task=lm data.path=texts train.max_steps=7")["train.epochs"] is None


def test_the_table_of_pairs_does_not_hide_a_larger_layer_from_matching():
    composer = Composer()

    def gated(keys):
        return composer.compose(["data=novels", "model.activation=swiglu", *(f"{k}={v}" for k, v in keys.items())])

    baseline = compose_run(["data=novels"])
    target = estimate_parameters(baseline)
    found = _search(estimate_parameters, gated({}).config, target, gated, ["model.d_ff"], table_parameters(baseline))
    assert (found.key, found.value) == ("model.d_ff", round(baseline.model.d_ff * 2 / 3))


def test_mup_and_export_say_what_they_need():
    with pytest.raises(UserError, match=r"no scaling rule for optimizer.name=muon"):
        compose_run(["data=novels", "model.mup_width=64"])
    assert compose_run(["data=novels", "model.mup_width=64", "optimizer=adamw"]).model.token_pairs
    with pytest.raises(UserError, match=r"model.token_pairs=true.*model=llama"):
        choose_format(compose_run(["data=novels"]))


@pytest.mark.slow
@pytest.mark.parametrize(
    "choice",
    [
        "model.architecture=decoder data=pydoc data.tokenizer=char data.max_length=16",
        "data=copy data.length=3 model.token_pairs=true",
        "task=masked_lm data=pydoc data.tokenizer=char data.max_length=16",
    ],
)
def test_it_passes_the_self_check_and_learns(choice, outputs):
    own = trainer("model=strong", *choice.split(), outputs)
    assert own.findings == Findings() and own.model.uses_cache
    before = own.validate()["loss"]
    while not own.is_finished:
        own.step()
    assert math.isfinite(before) and own.validate()["loss"] < before
