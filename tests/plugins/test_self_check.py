"""Wrong model code cannot give a quiet result."""

import random
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch

import attnlab
from attnlab import registry
from attnlab.cli import run
from attnlab.training.self_check import Findings, check_untrained
from tiny import TINY, colour_data, history, record, trainer

GATE = "self.gate = nn.Parameter(torch.zeros(config.d_model))"
CONVOLUTION = "self.conv = nn.Conv1d(config.d_model, config.d_model, 3)"
CAUSAL_CONVOLUTION = "return self.conv(F.pad(x.mT, (2, 0))).mT"
LEAKS = {
    "the next token": ("return F.pad(x[:, 1:], (0, 0, 0, 1))", "pass"),
    "a faint next token": ("return x + 1e-3 * F.pad(x[:, 1:], (0, 0, 0, 1))", "pass"),
    "one position alone": ("return x + x.roll(-1, 1) * (context.positions == 19)[:, None]", "pass"),
    "a mean over time": ("return x - x.mean(dim=1, keepdim=True)", "pass"),
    "without a gradient": ("return x.detach().flip(1)", "pass"),
    "behind a zero gate": ("return self.gate * x.roll(-1, 1)", GATE),
    "behind a shut sigmoid": ("return self.gate.sigmoid() * x.roll(-1, 1)", f"{GATE}; self.gate.data -= 30"),
    "only in training": ("return self.norm(x.mT).mT", "self.norm = nn.BatchNorm1d(config.d_model)"),
}


@pytest.mark.slow
@pytest.mark.parametrize("model", ["decoder", "enc_dec"])
@pytest.mark.parametrize(("forward", "init"), LEAKS.values(), ids=LEAKS)
def test_a_leak_is_refused_before_training(sublayer, outputs, model, forward, init):
    with pytest.raises(attnlab.UserError, match=r"decoder\.layers\.0\.mine \(Mine, .* mine\.py\) sees the future"):
        trainer(outputs, f"model={model}", "model.dropout=0.2", *sublayer(forward, init=init))


@pytest.mark.parametrize(
    ("key", "code"),
    [
        ("model.activation", "def mine(x): return x - x.mean(dim=1, keepdim=True)"),
        ("model.norm_type", "def mine(config): return nn.Softmax(dim=1)"),
        ("model.pe", "class Mine(attnlab.Positions):\n  def embed(self, x, positions): return x + x.flip(1)"),
        ("model.attention", "class Mine(attnlab.Attention):\n  def visible(self, distance, _): return distance <= 1"),
    ],
)
def test_a_leak_in_any_part_is_named(plugin, outputs, key, code):
    with pytest.raises(attnlab.UserError, match=f"{key}=mine in mine.py.* sees the future"):
        trainer(outputs, "model=decoder", plugin(f'@attnlab.register("{key}", "mine")\n{code}\n'), f"{key}=mine")


@pytest.mark.slow
def test_a_leak_that_opens_in_training_fails_the_run(sublayer, train):
    opens = "self.steps += self.training * torch.is_grad_enabled()", "return x.flip(1) * (self.steps > 4)"
    with pytest.raises(attnlab.UserError, match="future"):
        train(*sublayer(*opens, init="self.steps = 0"))


@pytest.mark.slow
def test_the_override_is_kept_with_the_run_and_is_another_run(sublayer, train, messages):
    leaky = sublayer("return x.roll(-1, 1)")
    made = train(*leaky, "model.check=false")
    assert "sees the future" in record(made)["check"]["future"][0]
    with pytest.raises(attnlab.UserError, match=r"model\.check=false"):
        train(*leaky)
    messages.clear()
    attnlab.load(made, plugins="mine.py")
    assert "sees the future" in messages.text


@pytest.mark.slow
@pytest.mark.parametrize("model", ["decoder", "enc_dec"])
def test_without_a_working_cache_decoding_equals_the_full_pass(sublayer, train, capsys, model):
    made = train(f"model={model}", *sublayer(CAUSAL_CONVOLUTION, init=CONVOLUTION), "decode.max_new_tokens=5")
    assert "decoder.layers.0.mine" in record(made)["check"]["cache"][0]
    predictor = attnlab.load(made, plugins="mine.py")._predictor
    tokenizer, network, text = predictor.task.tokenizer, predictor.model, "The old dog sees the cat."
    ids = tokenizer.encode([text])[0]
    source, written = ([torch.tensor([[*ids, tokenizer.end]])], [tokenizer.bos]) if model == "enc_dec" else ([], ids)
    start, banned = len(written), list(tokenizer.never_written - {tokenizer.end if source else None})
    while len(written) < start + 5 and written[-1] != tokenizer.end:
        logits = network.head(network(*source, torch.tensor([written]))[0, -1]).detach()
        written.append(int(logits.index_fill(0, torch.tensor(banned), -torch.inf).argmax()))
    wanted = tokenizer.decode([each for each in written[start:] if each != tokenizer.end])
    assert predictor.predict([text], predictor.decoding({}))[0].text == wanted
    capsys.readouterr()
    assert run("predict", [str(made.folder), text, "--plugins", "mine.py"]) == 0
    assert "decodes without the cache" in capsys.readouterr().err


def test_beam_search_without_the_cache_equals_beam_search_with_it(outputs):
    made = trainer(outputs, "decode.beam=3", "decode.max_new_tokens=6", "model.tie_embeddings=false")
    cached = made.evaluate("test").predictions
    made.model.uses_cache = False
    assert made.evaluate("test").predictions == cached and len(set(cached)) > 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("forward", "wanted"),
    [
        ("return x", "No gradient reaches encoder.layers.0.mine.gate"),
        ("return (x * ~context.padding_mask[..., None]).sum(dim=1, keepdim=True) * self.gate + x", None),
    ],
)
def test_an_unused_parameter_gives_a_warning(sublayer, train, here, forward, wanted):
    made = train(*colour_data(here, "classification"), *sublayer(forward, init=GATE))
    warnings = record(made)["check"]["warnings"]
    assert len(warnings) == bool(wanted) and all(wanted in each for each in warnings)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "forward", "wanted"),
    [
        ("encoder", "return x + x.mean(dim=1, keepdim=True) * self.gate", "changes with padding"),
        ("encoder", "return F.pad(x[:, 1:], (0, 0, 0, 1))", "changes with padding"),
        ("decoder", "return x / x.shape[1]", "changes with padding"),
        ("decoder", "return x - x.mean(dim=0)", "for one text changes with the other texts"),
    ],
)
def test_a_score_that_depends_on_the_batch_is_refused(sublayer, outputs, model, forward, wanted):
    arguments = [outputs, f"model={model}", *sublayer(forward, init=GATE)]
    with pytest.raises(attnlab.UserError, match=rf"{model}\.layers\.0\.mine \(Mine, .* mine\.py\) {wanted}"):
        trainer(*arguments)
    assert any(wanted in warning for warning in trainer(*arguments, "model.check=false").findings.warnings)


def test_a_hook_that_would_be_ignored_is_refused(plugin, outputs):
    named = plugin("""
        @attnlab.register("model.pe", "mine")
        class Mine(attnlab.Positions):
            def bias(self, q, distance): return -distance.abs()[None, None].float()
        @attnlab.register("model.attention", "careless")
        class Careless(attnlab.Attention):
            def attend(self, q, k, v, visible, bias=None): return super().attend(q, k, v, visible)
    """)
    for setting in ("model.attention=linear", "model.attention=careless", "model.sublayers=ffn"):
        with pytest.raises(attnlab.UserError, match=r"`bias` hook of model\.pe=mine"):
            trainer(outputs, named, "model.pe=mine", setting)


@pytest.mark.slow
def test_dropout_inside_an_expert_and_a_step_counter_are_no_leak(sublayer, outputs):
    forward = ["self.steps += self.training", "chosen, y = x[..., 0] > 0, x / (1 + self.steps)"]
    forward += ["y[chosen] = self.dropout(y[chosen])", "return y"]
    mine = sublayer(*forward, init="self.steps, self.dropout = 0, nn.Dropout(0.5)")
    assert trainer(outputs, "model=decoder", *mine).findings == Findings()


@pytest.mark.slow
def test_a_sweep_names_a_leak_before_any_job(sublayer, capsys):
    assert run("train", ["-m", *TINY, *sublayer("return x.flip(1)"), "seed=0,1"]) == 1
    assert "sees the future" in capsys.readouterr().err and not Path("outputs/runs").exists()


@pytest.mark.slow
def test_it_leaves_the_random_streams_alone_and_allows_random_modules(sublayer, outputs):
    noisy = sublayer("import random", "return x * random.random() if self.training else x")
    made = trainer(outputs, "model.dropout=0.5", *noisy)

    def states():
        return torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[1].tolist()

    before = states()
    assert check_untrained(made.task, made.splits["train"]) == Findings() and states() == before


@pytest.mark.slow
@pytest.mark.parametrize("model", ["enc_dec", "decoder", "encoder"])
def test_every_built_in_combination_passes(outputs, model):
    def choices(key):
        return [str(part) for part in registry.parts(key).values()]

    cases = [list(pair) for pair in product(choices("model.pe"), choices("model.attention"))]
    cases += [[each] for key in ("model.activation", "model.norm_type", "model.init") for each in choices(key)]
    cases += [[f"model.sublayers={name}+attention+ffn"] for name in registry.parts("model.sublayers")]
    cases += [[f"ablation={name}"] for name in ("no_ffn", "no_residual", "no_norm", "post_norm", "untied")]
    cases += [["model.kernels=textbook"], ["model.kv_heads=2", "model.attention_dropout=0.2"], ["model=modern"]]
    cases += [["model=lstm", "data=grammar" if model == "enc_dec" else "data=pydoc"]]
    passed = 0
    for case in cases:
        small = [
            *TINY,
            outputs,
            f"model.architecture={model}",
            *["data=pydoc"] * (model != "enc_dec"),
            "data.max_length=20",
        ]
        small = [each for each in small if "architecture" not in each or "model=lstm" not in case]
        try:
            made = trainer(*small, "model.window=3", "model.stride=2", *case, base=[])
        except attnlab.UserError as error:
            assert "no matrix of attention scores" in str(error), case
        else:
            assert made.findings == Findings(), case
            passed += 1
    assert passed > 40


@pytest.mark.slow
def test_an_auxiliary_loss_trains_but_is_not_in_the_reported_loss(sublayer, outputs, train):
    def first_step(*forward):
        made = trainer(outputs, "model=decoder", "optimizer.clip=null", *sublayer(*forward, init=GATE))
        made.step()
        return made.model.decoder.layers[0].mine.sublayer.gate.grad, made.state.nll

    plain = first_step("return x * self.gate")
    added = first_step("context.add_loss(3 * self.gate.sum() + 2)", "return x * self.gate")
    torch.testing.assert_close(added, (plain[0] + 3, plain[1]))
    made = train("model=decoder", *sublayer("context.add_loss(x.new_tensor(0.25))", "return x"))
    assert [line["auxiliary_loss"] for line in history(made)] == [0.25, 0.25]
