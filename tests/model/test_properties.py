"""What must hold for every position scheme and attention variant. New ones are picked up by their names."""

import math
from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from attnlab import registry
from attnlab.config.model import ModelConfig
from attnlab.kernels import accelerate
from attnlab.kernels.fused_attention import fused_attention
from attnlab.model import build_model
from attnlab.model.attention import attention
from attnlab.model.inspection import attention_maps
from tiny import context_for, model_config


def fits(pe, variant):
    called = registry.find("model.attention", variant).trait("position_hooks")
    return all(hook in called or not registry.find("model.pe", pe).overrides(hook) for hook in ("rotate", "bias"))


VOCABULARY, LENGTH = 23, 29  # long enough for the block forms, and no multiple of a block
SMALL = model_config(d_model=16, heads=4, d_ff=24, dropout=0, window=3, stride=3, rel_clip=4, max_positions=80)
TRANSFORMERS = {
    f"{pe}-{variant}": replace(SMALL, pe=pe, attention=variant)
    for pe in registry.parts("model.pe")
    for variant in registry.parts("model.attention")
    if fits(pe, variant)
} | {
    "grouped": replace(SMALL, pe="rope", kv_heads=2, d_k=6, d_v=3, qk_norm=True, norm_type="rmsnorm"),
    "grouped-linear": replace(SMALL, attention="linear", kv_heads=1, activation="swiglu", norm="post"),
}
ALL = TRANSFORMERS | {"lstm": replace(SMALL, architecture="lstm")}
every_transformer = pytest.mark.parametrize("config", TRANSFORMERS.values(), ids=TRANSFORMERS)
every_model = pytest.mark.parametrize("config", ALL.values(), ids=ALL)


def make(config, architecture="enc_dec", classes=None):
    torch.manual_seed(0)
    config = config if config.architecture == "lstm" else replace(config, architecture=architecture)
    return accelerate(build_model(config, VOCABULARY, architecture == "enc_dec", classes)).eval()


def tokens(rows=2, length=LENGTH):
    return torch.randint(1, VOCABULARY, (rows, length))


def close(a, b):
    torch.testing.assert_close(a, b, atol=2e-5, rtol=1e-4)


@every_model
@pytest.mark.parametrize("architecture", ["enc_dec", "decoder"])
def test_a_later_token_never_changes_an_earlier_logit(config, architecture):
    model = make(config, architecture)
    source, target = [tokens()] * (architecture == "enc_dec"), tokens()
    changed = torch.cat([target[:, :13], target[:, 13:] % (VOCABULARY - 1) + 1], dim=1)
    before, after = model.head(model(*source, target)), model.head(model(*source, changed))
    assert torch.equal(before[:, :13], after[:, :13])
    assert not torch.allclose(before[:, 13], after[:, 13])


@every_model
def test_padding_and_batch_companions_change_nothing(config):
    model = make(config)
    source, target = tokens(), tokens()
    source[0, 7:], target[0, 5:] = 0, 0
    close(model(source, target)[:1, :5], model(source[:1, :7], target[:1, :5]))


@every_transformer
@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_a_classifier_ignores_padding(config, pooling):
    model, text = make(replace(config, pooling=pooling), "encoder", classes=3), tokens()
    text[0, 7:] = 0
    close(model(text)[:1], model(text[:1, :7]))


@every_model
@pytest.mark.parametrize("architecture", ["enc_dec", "decoder"])
def test_cached_equals_uncached_also_after_reordering(config, architecture):
    model, rows = make(config, architecture), torch.tensor([2, 0, 0])
    source, target = [tokens(3)] * (architecture == "enc_dec"), tokens(3, 72)
    for each in source:
        each[0, 9:] = 0
    state = model.start(*source)
    steps = [model.step(target[:, :66], state)[rows]]
    state.select(rows, sources=rows)
    steps += [model.step(part, state) for part in target[rows, 66:].split([1, 1, 3, 1], dim=1)]
    close(torch.cat(steps, dim=1), model(*source, target)[rows])


@pytest.mark.parametrize("architecture", ["enc_dec", "lstm"])
def test_hypotheses_that_share_a_source_equal_those_with_copies_of_it(architecture):
    model, source, target = make(replace(SMALL, architecture=architecture)), tokens(3, 9), tokens(4, 5)
    source[2, 6:] = 0
    rows = torch.tensor([0, 0, 2, 2])
    target[:, 0] = 1
    state = model.start(source)
    model.step(target[:3, :1], state)
    state.select(rows, sources=torch.tensor([0, 2]))
    close(model.step(target[:, 1:], state), model(source[rows], target)[:, 1:])


@every_model
def test_attention_rows_sum_to_one_and_skip_padding(config):
    model = make(config)
    source = tokens(1)
    source[0, 20:] = 0
    maps = attention_maps(model, source, tokens(1, 18))
    assert "cross" in maps
    for kind, calls in maps.items():
        rows = torch.stack([weights for _, weights in calls])[:, :, :20]
        close(rows.sum(-1), torch.ones(rows.shape[:-1]))
        assert not (rows.triu(1) if kind == "decoder" else rows[..., 20:]).any()


@pytest.mark.slow
@every_transformer
def test_fast_forms_equal_the_textbook_forms(config):
    fast, textbook = (make(replace(config, kernels=kernels)).double() for kernels in ("fast", "textbook"))
    assert all("kernels" not in type(module).__module__ for module in textbook.modules())
    assert any("kernels" in type(module).__module__ for module in fast.modules())
    source, target, probe = tokens(), tokens(), torch.randn(2, LENGTH, 16)
    source[0, 20:] = 0

    def output_and_gradients(model):
        output = model(source, target)
        return output, torch.autograd.grad((output * probe).sum(), list(model.parameters()))

    torch.testing.assert_close(output_and_gradients(fast), output_and_gradients(textbook), atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("kernels", ["fast", "textbook"])
@pytest.mark.parametrize("causal", [False, True])
def test_linear_attention_equals_the_papers_recurrent_network(causal, kernels):
    """Katharopoulos et al. 2020, equations 18 to 20, one token at a time and over several blocks."""
    model = make(replace(SMALL, attention="linear", kernels=kernels))
    variant = (model.decoder if causal else model.encoder).layers[0].self_attention.sublayer.variant
    length, real = 150, 150 if causal else 140
    q, k, v = (torch.randn(1, 4, length, 4, dtype=torch.float64, requires_grad=True) for _ in range(3))
    phi_q, phi_k = (torch.where(x > 0, x + 1, x.exp())[0] for x in (q, k))
    s, z, states = torch.zeros(4, 4, 4), torch.zeros(4, 4), []
    for j in range(real):
        s, z = s + phi_k[:, j, :, None] * v[0, :, j, None, :], z + phi_k[:, j]
        states.append((s, z))
    rows = []
    for i in range(length):
        s, z = states[i if causal else -1]
        rows.append(torch.einsum("hk,hkv->hv", phi_q[:, i], s) / (phi_q[:, i] * z).sum(-1, keepdim=True))
    context = context_for(torch.arange(length)[None] >= real, model.encoder.positions[0])
    outputs = variant(q, k, v, context)[0], torch.stack(rows, dim=1)
    torch.testing.assert_close(*([each, *torch.autograd.grad(each.square().sum(), (q, k, v))] for each in outputs))


@pytest.mark.slow
@every_transformer
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_one_token_and_empty_texts_stay_finite(config, dtype):
    classifier, translator = make(config, "encoder", classes=3), make(config)
    with torch.autocast("cpu", dtype, enabled=dtype != torch.float32):
        outputs = [classifier(torch.zeros(2, length, dtype=torch.long)) for length in (1, LENGTH)]
        outputs += [classifier(tokens(1, 1)), translator(torch.tensor([[0], [5]]), tokens(2, 1))]
    sum(each.float().square().mean() for each in outputs).backward()
    gradients = [each.grad for each in (*classifier.parameters(), *translator.parameters()) if each.grad is not None]
    assert all(each.isfinite().all() for each in outputs + gradients)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_a_fully_masked_row_gives_zeros(dtype):
    q, k, v = torch.randn(3, 1, 2, 4, 8, dtype=dtype)
    visible, bias = torch.ones(4, 4, dtype=torch.bool).tril(-1), torch.randn(1, 2, 4, 4, dtype=dtype)
    for output in (attention(q, k, v, 1.0, visible, bias)[0], fused_attention(q, k, v, 1.0, visible, bias)):
        assert output.isfinite().all() and not output[:, :, 0].any() and output[:, :, 1].any()


def test_linear_attention_survives_long_inputs_in_fp16():
    model = make(replace(SMALL, attention="linear"), "decoder")
    text = tokens(1, 6000)
    with torch.autocast("cpu", torch.float16):
        half = model(text)
    torch.testing.assert_close(half.float(), model(text), atol=0.02, rtol=0.02)


@pytest.mark.parametrize("variant", ["full", "linear"])
@pytest.mark.parametrize("pe", ["none", "sin"])
def test_only_without_positions_is_an_encoder_permutation_equivariant(variant, pe):
    model = make(replace(SMALL, pe=pe, attention=variant), "encoder")
    text, order = tokens(), torch.randperm(LENGTH)
    assert torch.allclose(model(text)[:, order], model(text[:, order]), atol=1e-5) == (pe == "none")


@pytest.mark.parametrize("architecture", ["enc_dec", "decoder", "encoder", "lstm"])
@pytest.mark.parametrize("pe", registry.parts("model.pe"))
def test_an_untrained_default_model_is_near_uniform(architecture, pe):
    torch.manual_seed(0)
    model = build_model(ModelConfig(architecture, pe=pe, max_positions=32), 2000).eval()
    source, text, targets = torch.randint(1, 2000, (3, 16, 32))
    hidden = model(source, text) if architecture in ("enc_dec", "lstm") else model(text)
    loss = torch.nn.functional.cross_entropy(model.head(hidden).flatten(0, 1), targets.flatten())
    assert math.exp(loss.item()) == pytest.approx(2000, rel=0.25)


class LargestTensor(TorchDispatchMode):
    elements = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        self.elements = max(self.elements, result.numel() if isinstance(result, torch.Tensor) else 0)
        return result


@pytest.mark.parametrize("architecture", ["encoder", "decoder"])
@pytest.mark.parametrize(
    ("variant", "pe", "growth"), [("window", "rel", 4), ("linear", "sin", 4), ("strided", "t5", 8)]
)
def test_sparse_variants_never_form_a_full_score_matrix(architecture, variant, pe, growth):
    def largest(length):
        model = make(model_config(SMALL, attention=variant, pe=pe, stride=int(length**0.5)), architecture)
        with LargestTensor() as seen:
            model(tokens(1, length)).sum().backward()
        return seen.elements

    assert largest(1024) <= 1.1 * growth * largest(256)
