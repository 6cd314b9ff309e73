"""Each later addition to the Transformer, against its paper's formula or against `transformers`."""

import math

import pytest
import torch
from torch.nn import functional as F

import attnlab
from attnlab.errors import UserError
from attnlab.kernels import accelerate
from attnlab.model import build_model
from attnlab.model.inspection import count_active_parameters, count_parameters
from attnlab.model.positions import Positions
from attnlab.parts.conv import Convolution
from attnlab.parts.moe import MixtureOfExperts
from attnlab.runs.composer import compose_run
from attnlab.training.schedule import learning_rate
from attnlab.training.self_check import Findings
from tiny import context_for, model_config, trainer

SMALL = model_config(architecture="decoder", d_model=8, heads=2, d_ff=12, dropout=0)
EVERYTHING = ["model.sublayers=conv+attention+moe", "model.value_residual=true", "model.attention_gate=true"]
EVERYTHING += ["model.softcap=5", "model.activation=silu", "optimizer.schedule=wsd", "model.layers=2"]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def context(lengths, longest, **fields):
    positions = torch.arange(longest)
    return context_for(positions >= torch.tensor(lengths)[:, None], Positions(SMALL, True), **fields)


@pytest.mark.parametrize(
    ("causal", "width", "offsets"), [(True, 4, (-3, -2, -1, 0)), (False, 3, (-1, 0, 1)), (False, 4, (-2, -1, 0, 1))]
)
def test_conv_is_a_weighted_sum_of_neighbours_in_each_coordinate(causal, width, offsets):
    conv, x = Convolution(model_config(SMALL, conv_width=width), causal), torch.randn(1, 9, 8)
    weights = conv.output.weight[:, 0].T
    wanted = [
        conv.output.bias + sum(w * x[0, t + d] for w, d in zip(weights, offsets, strict=True) if 0 <= t + d < 7)
        for t in range(7)
    ]
    torch.testing.assert_close(conv(x, context([7], 9))[0, :7], torch.stack(wanted))


@pytest.mark.parametrize("k", [1, 2, 4])
def test_moe_mixes_each_tokens_best_experts_and_balances_without_padding(k):
    moe, x = MixtureOfExperts(model_config(SMALL, moe_top_k=k, moe_balance=0.3), True), torch.randn(2, 5, 8)
    given = context([5, 3], 5, losses=[])
    output, counts, mass = moe(x, given), torch.zeros(4), torch.zeros(4)
    for row, t in [*((0, t) for t in range(5)), *((1, t) for t in range(3))]:
        logits = moe.router.weight @ x[row, t]
        best = logits.argsort(descending=True)[:k]
        gates = logits.softmax(0)[best] if k == 1 else logits[best].softmax(0)  # Fedus et al.; Shazeer et al.
        wanted = sum(gate * moe.experts[e](x[row, t]) for gate, e in zip(gates, best, strict=True))
        torch.testing.assert_close(output[row, t], wanted)
        counts[best] += 1
        mass = mass + logits.softmax(0)
    torch.testing.assert_close(given.losses, [0.3 * 4 * (counts / (8 * k) * mass / 8).sum()])


@pytest.mark.slow
def test_the_balancing_loss_is_mixtrals_divided_by_k():
    mixtral = pytest.importorskip("transformers.models.mixtral.modeling_mixtral")
    moe, x = MixtureOfExperts(model_config(SMALL, moe_balance=1.0), True), torch.randn(2, 6, 8)
    given = context([6, 2], 6, losses=[])
    moe(x, given)
    theirs = mixtral.load_balancing_loss_func((moe.router(x).flatten(0, 1),), 4, 2, (~given.padding_mask).long())
    torch.testing.assert_close(given.losses[0], theirs / 2)


def test_the_active_parameters_are_those_of_k_experts_and_the_router():
    dense, sparse = (
        build_model(model_config(SMALL, sublayers=each, moe_top_k=1), 11) for each in ("attention+ffn", "attention+moe")
    )
    assert count_active_parameters(dense) == count_parameters(dense)
    assert count_active_parameters(sparse) == count_parameters(dense) + 2 * 8 * 4
    assert count_parameters(sparse) == count_active_parameters(sparse) + 2 * 3 * (8 * 12 + 12 + 12 * 8 + 8)


@pytest.mark.parametrize("kernels", ["fast", "textbook"])
@pytest.mark.parametrize(("residual", "gate"), [(True, False), (False, True), (True, True)])
def test_value_residual_and_the_gate_follow_their_equations(residual, gate, kernels):
    values = {"value_residual": residual, "attention_gate": gate, "kernels": kernels}
    config = model_config(SMALL, layers=3, norm="none", pe="none", sublayers="attention", **values)
    model, tokens = accelerate(build_model(config, 11)), torch.randint(1, 11, (2, 6))
    x, first = model.embedding(tokens), None
    for layer in model.decoder.layers:
        own = layer.self_attention.sublayer
        q, k, v = (each(x).view(2, 6, 2, 4).transpose(1, 2) for each in (own.query, own.key, own.value))
        first = v if first is None else first
        y = F.scaled_dot_product_attention(q, k, 0.5 * first + 0.5 * v if residual else v, is_causal=True)
        y = y.transpose(1, 2).reshape(2, 6, 8)
        x = x + own.output(y * torch.sigmoid(x @ own.switches.attention_gate.gate.weight.T) if gate else y)
    torch.testing.assert_close(model(tokens), x)


def test_silu_is_x_times_its_sigmoid():
    ffn = build_model(model_config(SMALL, activation="silu"), 11).decoder.layers[0].feed_forward.sublayer
    x = torch.linspace(-6, 6, 25)
    torch.testing.assert_close(ffn.activation(x), x / (1 + (-x).exp()))


def test_wsd_rises_holds_and_decays():
    keys = ["schedule=wsd", "lr=1", "warmup=4", "wsd_decay=0.25", "final_lr_ratio=0.5"]
    config = compose_run([f"optimizer.{each}" for each in keys]).optimizer
    rates = [learning_rate(step, 20, config, 8) for step in range(1, 21)]
    assert rates == pytest.approx([0.25, 0.5, 0.75, *[1] * 13, 0.9, 0.8, 0.7, 0.6])
    assert learning_rate(5, 5, config, 8) == 1  # the decay never starts inside the warm-up


@pytest.mark.slow
def test_the_loss_in_training_and_in_scoring_uses_the_capped_logits(outputs):
    own = trainer("model.softcap=0.05", outputs)
    model, split = own.model.eval(), own.splits["validation"]
    batch = own.task.collate(split, torch.arange(12).numpy(), None)
    logits = 0.05 * torch.tanh(own.task.hidden(model, batch) @ model.embedding.weight.T / 0.05)
    wanted = F.cross_entropy(logits, batch.targets).item()
    assert own.task.loss(model, batch).nll.item() / len(batch.targets) == pytest.approx(wanted, rel=1e-5)
    assert own.evaluate("validation", searches=False).metrics["loss"] == pytest.approx(wanted, rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    "choice",
    [
        "model.kv_heads=2 train.precision=bf16",
        "data=copy data.length=3 data.max_length=24 model.attention=window model.window=2 model.moe_top_k=1",
        "model=encoder data.tokenizer=char data.max_length=16 model.init=zero_output",
    ],
)
def test_all_pass_the_self_check_with_the_cache_and_train(choice, outputs):
    own = trainer(*EVERYTHING, *choice.split(), "train.log_every=1", outputs)
    assert own.findings == Findings() and own.model.uses_cache
    own.step()
    own.log({})
    (line,) = own.state.history
    loads = [value for key, value in line.items() if key.startswith("expert_load_max/")]
    assert len(loads) >= 2 and all(0.25 <= each <= 1.001 for each in loads)
    assert math.isfinite(line["train_loss"]) and line["auxiliary_loss"] > 0.01


@pytest.mark.parametrize(
    ("arguments", "wanted"),
    [
        ("model.sublayers=attention+moe model.moe_top_k=5", "more than model.moe_experts=4"),
        ("model.sublayers=attention+moe model.d_ff=65536 model.moe_experts=256", "the limit is"),
        ("model.value_residual=true model.layers=1", "two or more layers"),
        ("model=lstm model.attention_gate=true", "has no effect"),
        ("optimizer.wsd_decay=0.1", "optimizer.schedule=wsd"),
    ],
)
def test_settings_that_cannot_work_are_refused(arguments, wanted, here):
    with pytest.raises(UserError, match=wanted):
        attnlab.train(arguments.split())
