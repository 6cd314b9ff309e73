"""The ideas of recent papers in examples/, each against its paper's formula, written out with loops."""

import math
from itertools import product

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from attnlab import registry
from attnlab.config.build import changed
from attnlab.config.schema import OptimizerConfig
from attnlab.kernels import accelerate
from attnlab.model import build_model
from attnlab.model.transformer import Decoder
from attnlab.runs.plugins import load_plugins
from attnlab.training.self_check.sample import randomise
from tiny import ROOT, context_for, model_config

TOKENS = torch.tensor([[3, 1, 4, 1, 5, 9, 2], [6, 5, 3, 5, 8, 9, 7]])
VOCABULARY, LENGTH = 11, 7
IDEAS = {
    "differential": {"attention": "differential"},
    "forgetting": {"forgetting": True},
    "value_embedding": {"value_embedding": True},
    "denseformer": {"stack": "dense"},
    "looped": {"stack": "looped"},
    "parallel": {"block": "parallel"},
    "sandwich": {"block": "sandwich"},
    "z_loss": {"z_loss": True},
    "multi_token": {"multi_token": True},
    "gated_delta": {"sublayers": "delta+ffn"},
}


def built(example, random=True, **values):
    load_plugins([ROOT / "examples" / f"{example}.py"])
    torch.manual_seed(0)
    small = {"architecture": "decoder", "d_model": 16, "heads": 4, "d_ff": 24, "dropout": 0.0, "pe": "none"}
    model = accelerate(build_model(model_config(**small | IDEAS.get(example, {}) | values), VOCABULARY))
    if random:
        randomise(model)
    return model


def called(module, model):
    """The input and the output of a module's first call."""
    seen = []
    with module.register_forward_hook(lambda _, inputs, output: seen.append((inputs[0], output))):
        model(TOKENS)
    return seen[0]


def heads_of(sublayer, x):
    return (linear(x).view(2, LENGTH, 4, 4) for linear in (sublayer.query, sublayer.key, sublayer.value))


def causal_softmax(scores):
    return scores.masked_fill(torch.ones(LENGTH, LENGTH).triu(1).bool(), -math.inf).softmax(dim=-1)


def plain_context(model):
    return context_for(TOKENS == 0, model.decoder.positions[0])


@pytest.mark.parametrize("layer", [0, 1])
def test_differential_attention(layer):
    model = built("differential")
    own = model.decoder.layers[layer].self_attention.sublayer
    x, got = called(own, model)
    q, k, v = heads_of(own, x)
    start = 0.8 - 0.6 * math.exp(-0.3 * ((layer + 1) - 1))  # the paper counts layers from 1
    q1, k1, q2, k2 = own.variant.lambdas
    weight = torch.exp(q1.dot(k1)) - torch.exp(q2.dot(k2)) + start
    heads = []
    for first in (0, 2):
        one, other = (causal_softmax(q[:, :, h] @ k[:, :, h].mT / 2) for h in (first, first + 1))
        head = (one - weight * other) @ v[:, :, first : first + 2].flatten(2)
        heads.append((1 - start) * F.rms_norm(head, (8,), own.variant.norm.weight, 1e-5))
    assert_close(got, own.output(torch.cat(heads, dim=-1)))


def test_forgetting_attention():
    model = built("forgetting")
    own = model.decoder.layers[1].self_attention.sublayer
    x, got = called(own, model)
    q, k, v = heads_of(own, x)
    f, wanted = own.switches.forgetting.gate(x).sigmoid(), torch.zeros(2, LENGTH, 4, 4)
    for b, i, h in product(range(2), range(LENGTH), range(4)):
        weights = torch.stack(
            [f[b, j + 1 : i + 1, h].prod() * (q[b, i, h] @ k[b, j, h] / 2).exp() for j in range(i + 1)]
        )
        wanted[b, i, h] = weights @ v[b, : i + 1, h] / weights.sum()
    assert_close(got, own.output(wanted.flatten(2)))


def test_value_embeddings():
    model = built("value_embedding")
    own = model.decoder.layers[1].self_attention.sublayer
    x, got = called(own, model)
    q, k, v = heads_of(own, x)
    v = v + own.switches.value_embedding.table.weight[TOKENS].view_as(v)
    heads = [causal_softmax(q[:, :, h] @ k[:, :, h].mT / 2) @ v[:, :, h] for h in range(4)]
    assert_close(got, own.output(torch.cat(heads, dim=-1)))


def test_denseformer():
    model = built("denseformer")
    (first, second), (a, b) = model.decoder.blocks, model.decoder.layers.weights
    x0 = model.embedding(TOKENS)
    x1 = first(x0, plain_context(model))
    x2 = second(a[0] * x0 + a[1] * x1, plain_context(model))
    assert_close(model(TOKENS), model.decoder.norm(b[0] * x0 + b[1] * x1 + b[2] * x2))


def test_denseformer_starts_as_the_plain_stack_under_any_init():
    dense = built("denseformer", random=False, init="xavier")
    assert_close(dense(TOKENS), built("denseformer", random=False, init="xavier", stack="plain")(TOKENS))


def test_looped_layers_are_a_deeper_stack_with_tied_weights():
    looped, deep = built("looped", loops=3), built("looped", stack="plain", layers=6)
    for index, layer in enumerate(deep.decoder.blocks):
        layer.load_state_dict(looped.decoder.blocks[index % 2].state_dict())
    deep.embedding.load_state_dict(looped.embedding.state_dict())
    deep.decoder.norm.load_state_dict(looped.decoder.norm.state_dict())
    assert_close(looped(TOKENS), deep(TOKENS))


def test_the_parallel_block():
    model = built("parallel")
    block = model.decoder.blocks[0]
    (attention, mlp), (x, got) = block.sublayers, called(block, model)
    normed = F.layer_norm(x, (16,), block.norm.weight, block.norm.bias)
    assert_close(got, x + mlp(normed, plain_context(model)) + attention(normed, plain_context(model)))


def test_sandwich_norm():
    model = built("sandwich", norm_type="rmsnorm")
    block = model.decoder.blocks[0]
    x, got = called(block, model)
    for index in (0, 1):
        inner = block.sublayers[index](F.rms_norm(x, (16,), block.before[index].weight, 1e-6), plain_context(model))
        x = x + F.rms_norm(inner, (16,), block.after[index].weight, 1e-6)
    assert_close(got, x)


def test_z_loss():
    model = built("z_loss", z_weight=0.5)
    model.losses = []
    logits = model.head(model(TOKENS))
    assert_close(logits, model(TOKENS) @ model.embedding.weight.T)
    assert_close(model.losses, [0.5 * (logits.exp().sum(dim=-1).log() ** 2).mean()])


def test_multi_token_prediction():
    model = built("multi_token", future_tokens=3)
    model.losses = []
    hidden, wanted = model(TOKENS), []
    for i, head in zip((2, 3), model.switches.multi_token.ahead, strict=True):
        log_p = (head(hidden) @ model.embedding.weight.T).log_softmax(dim=-1)
        terms = [log_p[b, t, TOKENS[b, t + i]] for b in range(2) for t in range(LENGTH - i)]
        wanted.append(-torch.stack(terms).mean())
    assert_close(model.losses, wanted)


def test_the_gated_delta_rule():
    model = built("gated_delta")
    own = model.decoder.layers[0].delta.sublayer
    x, got = called(own, model)
    q, k, v = own.qkv(x).view(2, LENGTH, 3, 4, 4).unbind(2)
    gates, wanted = own.gates(x).sigmoid(), torch.zeros(2, LENGTH, 4, 4)
    for b, h in product(range(2), range(4)):
        state = torch.zeros(4, 4)
        for t in range(LENGTH):
            alpha, beta, key = gates[b, t, h], gates[b, t, 4 + h], k[b, t, h] / k[b, t, h].norm()
            state = state @ (alpha * (torch.eye(4) - beta * key.outer(key))) + beta * v[b, t, h].outer(key)
            wanted[b, t, h] = state @ (q[b, t, h] / q[b, t, h].norm())
    assert_close(got, own.output(wanted.flatten(2)))


def test_schedule_free_adamw():
    load_plugins([ROOT / "examples" / "schedule_free.py"])
    config = changed(OptimizerConfig(lr=0.1), {"embedding_rate": 3.0})
    weights = [torch.nn.Parameter(torch.tensor([2.0], dtype=torch.float64)) for _ in range(2)]
    groups = [{"params": weights, "param_names": ["embedding.weight", "other.weight"], "weight_decay": 0.1}]
    optimizer = registry.find("optimizer.name", "schedule_free").load()(groups, config)
    for step in range(1, 6):
        optimizer.param_groups[0]["lr"] = 0.1 * min(1, step / 3)
        for y in weights:
            y.grad = y.data**3
        optimizer.step()
    optimizer.eval()
    for weight, peak in zip(weights, (0.3, 0.1), strict=True):
        x, z, v, squares = 2.0, 2.0, 0.0, 0.0
        for t in range(1, 6):
            y = 0.1 * z + 0.9 * x
            v = 0.98 * v + 0.02 * y**6
            rate = peak * min(1, t / 3)
            z -= rate * y**3 / (math.sqrt(v / (1 - 0.98**t)) + 1e-8) + rate * 0.1 * y
            squares += rate**2
            x = (1 - rate**2 / squares) * x + rate**2 / squares * z
        assert weight.item() == pytest.approx(x)


def test_the_whole_gpt_equals_the_built_in_one_with_the_same_weights():
    shape = {"max_positions": 8, "pe": "learned", "activation": "gelu_tanh", "scale_embeddings": False}
    whole = built("my_gpt", architecture="my_gpt", **shape)
    ours, theirs = Decoder(whole.config, VOCABULARY), whole.network
    pairs = [(ours.embedding, theirs.embedding), (ours.decoder.positions[0].table, theirs.positions)]
    pairs.append((ours.decoder.norm, theirs.norm))
    for layer, block in zip(ours.decoder.blocks, theirs.blocks, strict=True):
        attention, mlp = layer.self_attention.sublayer, layer.feed_forward.sublayer
        pairs += [(layer.self_attention.norm, block.attention_norm), (layer.feed_forward.norm, block.mlp_norm)]
        pairs += [(attention.output, block.output), (mlp.hidden, block.up), (mlp.output, block.down)]
        for index, linear in enumerate((attention.query, attention.key, attention.value)):
            linear.load_state_dict({name: value.chunk(3)[index] for name, value in block.qkv.state_dict().items()})
    for own, other in pairs:
        own.load_state_dict(other.state_dict())
    assert_close(whole.head(whole(TOKENS)), ours.head(ours(TOKENS)))


@pytest.mark.parametrize("architecture", ["decoder", "enc_dec"])
@pytest.mark.parametrize("example", IDEAS)
def test_an_idea_keeps_the_cache_with_rope_qk_norm_and_grouped_heads(example, architecture):
    model = built(example, architecture=architecture, pe="rope", qk_norm=True, kv_heads=2).eval()
    source = [TOKENS.flip(1)] if architecture == "enc_dec" else []
    state = model.start(*source)
    pieces = [model.step(piece, state) for piece in TOKENS.split([3, 1, 2, 1], dim=1)]
    assert_close(torch.cat(pieces, dim=1), model(*source, TOKENS), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("attention", ["window", "strided", "window/full"])
def test_a_bias_on_the_scores_reaches_the_fast_kernels_and_their_cache(attention):
    tokens = torch.randint(1, VOCABULARY, (2, 40), generator=torch.Generator().manual_seed(0))
    fast, textbook = (
        built("forgetting", attention=attention, window=3, stride=3, kernels=kernels).eval()
        for kernels in ("fast", "textbook")
    )
    state = fast.start()
    in_steps = torch.cat([fast.step(piece, state) for piece in tokens.split([30, 1, 1, 8], dim=1)], dim=1)
    assert_close(fast(tokens), textbook(tokens), atol=1e-4, rtol=1e-4)
    assert_close(in_steps, textbook(tokens), atol=1e-4, rtol=1e-4)
