"""Each scheme and variant against its published formula, written here one pair of tokens at a time."""

import math

import pytest
import torch
from torch.nn import functional as F

from attnlab.model.feed_forward import FeedForward
from attnlab.model.multihead import SelfAttention
from attnlab.model.positions import Learned, Sinusoidal, T5Bias, build_positions
from tiny import context_for, model_config

BASE = model_config(d_model=8, heads=2, rel_clip=3, window=4, stride=3, max_positions=5, rope_base=100.0, d_ff=6)
LENGTH, WIDTH = 26, 4


def rotated(x, position):
    result = []
    for i in range(0, WIDTH, 2):
        angle = position / 100 ** (i / WIDTH)
        result += [
            x[i] * math.cos(angle) - x[i + 1] * math.sin(angle),
            x[i] * math.sin(angle) + x[i + 1] * math.cos(angle),
        ]
    return torch.stack(result)


# The first distance of each bucket in T5, with 32 buckets and a greatest distance of 128.
BOTH_WAYS = [*range(8), 8, 12, 16, 23, 32, 46, 64, 91]
ONE_WAY = [*range(16), 16, 19, 21, 24, 27, 31, 35, 40, 46, 52, 59, 67, 77, 87, 99, 113]


def t5_bucket(i, j, causal):
    starts = ONE_WAY if causal else BOTH_WAYS
    return sum(start <= abs(i - j) for start in starts) - 1 + (16 if j > i else 0)


def affinity(config, scheme, causal, q, k, head, i, j):
    """Proportional to the weight of key j for query i."""
    away = abs(i - j)
    seen = {"window": away < 4, "strided": away < 3 or away % 3 == 0}.get(config.attention, True)
    if not seen or (causal and j > i):
        return 0.0
    if config.attention == "linear":
        return float((F.elu(q) + 1) @ (F.elu(k) + 1))
    if config.qk_norm:
        q, k = (x / x.square().mean().sqrt() for x in (q, k))
    if config.pe == "rope":
        q, k = rotated(q, i), rotated(k, j)
    if config.pe == "rel":
        k = k + scheme.table[max(-3, min(3, j - i)) + 3]
    score = q @ k / (math.sqrt(WIDTH) if config.scale_scores else 1)
    if config.pe == "alibi":
        score -= [1 / 16, 1 / 256][head] * away
    if config.pe == "t5":
        score += scheme.table[head, t5_bucket(i, j, causal)]
    return math.exp(score)


CASES = [{"pe": pe} for pe in ("none", "rel", "t5", "rope", "alibi")]
CASES += [{"attention": "window", "pe": "rel"}, {"attention": "strided", "pe": "t5"}, {"attention": "linear"}]
CASES += [{"scale_scores": False}, {"qk_norm": True}, {"kv_heads": 1}]


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("changes", CASES, ids=str)
@torch.no_grad()
def test_self_attention_follows_the_formula(changes, causal):
    torch.manual_seed(0)
    config = model_config(BASE, **changes)
    layer, scheme, x = SelfAttention(config, causal), build_positions(config, causal, 1)[0], torch.randn(LENGTH, 8)
    q, k, v = (each(x).view(LENGTH, -1, WIDTH) for each in (layer.query, layer.key, layer.value))
    heads = []
    for head in range(2):
        shared = head if config.kv_heads is None else 0
        weights = torch.tensor(
            [
                [affinity(config, scheme, causal, q[i, head], k[j, shared], head, i, j) for j in range(LENGTH)]
                for i in range(LENGTH)
            ]
        )
        heads.append(weights / weights.sum(1, keepdim=True) @ v[:, shared])
    got = layer(x[None], context_for(torch.zeros(1, LENGTH, dtype=torch.bool), scheme))[0]
    torch.testing.assert_close(got, layer.output(torch.cat(heads, dim=1)), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("causal", [False, True])
def test_t5_buckets_at_every_distance(causal):
    scheme, distances = T5Bias(BASE, causal), range(-200, 1 if causal else 200)
    wanted = scheme.table[:, [t5_bucket(0, each, causal) for each in distances]]
    assert torch.equal(scheme.bias(None, torch.tensor([distances]))[0, :, 0], wanted)


def test_sinusoids():
    got = Sinusoidal(BASE, False).embed(torch.zeros(1, 50, 8), torch.arange(50))[0]
    wanted = [[(math.cos if i % 2 else math.sin)(p / 10000 ** (i // 2 * 2 / 8)) for i in range(8)] for p in range(50)]
    torch.testing.assert_close(got, torch.tensor(wanted))


def test_learned_positions_past_the_table_share_its_last_row():
    scheme = Learned(BASE, False)
    assert torch.equal(
        scheme.embed(torch.zeros(1, 7, 8), torch.arange(7))[0], scheme.table.weight[[0, 1, 2, 3, 4, 4, 4]]
    )


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("squared_relu", lambda x: x.clamp(min=0) ** 2),
        ("gelu_tanh", lambda x: x / 2 * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))),
        ("swiglu", lambda x: x[:, :6] * x[:, :6].sigmoid() * x[:, 6:]),
    ],
)
def test_activations(name, formula):
    layer, x = FeedForward(model_config(BASE, activation=name)), torch.randn(5, 8)
    torch.testing.assert_close(layer(x), layer.output(formula(layer.hidden(x))))
