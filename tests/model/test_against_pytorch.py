"""With copied weights, outputs and gradients equal those of PyTorch's own layers."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from attnlab.config.model import ModelConfig
from attnlab.kernels import accelerate, kernels_used, newton_schulz, tiled_attention
from attnlab.kernels import onednn as linear
from attnlab.kernels.cheap_dropout import CheapDropout, cheap_dropout
from attnlab.kernels.chunked_loss import chunked_cross_entropy
from attnlab.kernels.fused_attention import FusedAttention, unfused_attention
from attnlab.kernels.rms_norm import FusedRMSNorm
from attnlab.kernels.shipped import SHIPPED
from attnlab.kernels.squared_relu import fused_squared_relu
from attnlab.model import attention as textbook
from attnlab.model import build_model, loss
from attnlab.model.layers import Stack
from attnlab.source.snapshot import code_files
from tiny import context_for, model_config

HAS_ONEDNN = hasattr(torch.ops.mkldnn, "_linear_pointwise")


def pairs_of(ours, theirs):
    """(our parameters, their one parameter) for a stack."""
    for own, layer in zip(ours.layers, theirs.layers, strict=True):
        attentions = [(own.self_attention, layer.self_attn)]
        attentions += [(own.cross_attention, layer.multihead_attn)] if hasattr(own, "cross_attention") else []
        modules = [(own.feed_forward.sublayer.hidden, layer.linear1), (own.feed_forward.sublayer.output, layer.linear2)]
        for number, residual in enumerate([*(each for each, _ in attentions), own.feed_forward], 1):
            modules.append((residual.norm, getattr(layer, f"norm{number}")))
        for residual, attention in attentions:
            heads = residual.sublayer
            yield [heads.query.weight, heads.key.weight, heads.value.weight], attention.in_proj_weight
            yield [heads.query.bias, heads.key.bias, heads.value.bias], attention.in_proj_bias
            modules.append((heads.output, attention.out_proj))
        for a, b in modules:
            yield [a.weight], b.weight
            yield [a.bias], b.bias


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize(("norm", "activation"), [("pre", "gelu"), ("post", "relu")])
def test_encoder_and_decoder_equal_pytorchs(norm, activation, fused):
    torch.manual_seed(0)
    config = ModelConfig(d_model=16, heads=4, d_ff=24, dropout=0, norm=norm, activation=activation, pe="none")
    ours = nn.ModuleList([Stack(config, 2, causal=False), Stack(config, 2, causal=True, has_source=True)]).double()
    options = {"dropout": 0, "activation": activation, "batch_first": True, "norm_first": norm == "pre"}
    final = nn.LayerNorm(16) if norm == "pre" else None
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 4, 24, **options), 2, final, False).double()
    decoder = nn.TransformerDecoder(nn.TransformerDecoderLayer(16, 4, 24, **options), 2, final).double()
    pairs = [*pairs_of(ours[0], encoder), *pairs_of(ours[1], decoder)]
    for parts, whole in pairs:
        for part in parts:
            nn.init.normal_(part, std=0.4)
        whole.data = torch.cat(parts).detach()
    for module in ours.modules():
        if fused and isinstance(module, textbook.Attention):
            module.__class__ = FusedAttention

    source, target, probe = (torch.randn(3, length, 16, dtype=torch.float64) for length in (7, 5, 5))
    present = torch.arange(7) < torch.tensor([[7], [4], [1]])
    read = ours[1].read(ours[0](source, context_for(~present)), ~present)
    got = ours[1](target, context_for(torch.zeros(3, 5).bool(), source=read))
    memory = encoder(source, src_key_padding_mask=~present)
    wanted = decoder(target, memory, torch.ones(5, 5).triu(1).bool(), memory_key_padding_mask=~present)
    torch.testing.assert_close(got, wanted)
    ((got + wanted) * probe).sum().backward()
    for parts, whole in pairs:
        torch.testing.assert_close(torch.cat([part.grad for part in parts]), whole.grad)


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
@pytest.mark.parametrize("spread", [0.1, 30.0])
@pytest.mark.parametrize("onednn", [False, HAS_ONEDNN])
def test_chunked_cross_entropy_equals_pytorchs(monkeypatch, smoothing, spread, onednn):
    monkeypatch.setattr(linear, "ONEDNN_IS_FASTER", onednn)
    torch.manual_seed(0)
    head, hidden = nn.Linear(16, 9000, bias=False), (spread * torch.randn(700, 16)).requires_grad_()
    targets = torch.randint(9000, (700,))
    loss = chunked_cross_entropy(hidden, head, targets, smoothing)
    wanted = F.cross_entropy(head(hidden), targets, label_smoothing=smoothing, reduction="sum")
    torch.testing.assert_close(loss.objective, wanted)
    torch.testing.assert_close(loss.nll, F.cross_entropy(head(hidden), targets, reduction="sum").detach())
    gradients = (torch.autograd.grad(each / 700, (hidden, head.weight)) for each in (loss.objective, wanted))
    torch.testing.assert_close(*gradients, atol=1e-6, rtol=1e-3)


@pytest.mark.skipif(not HAS_ONEDNN, reason="this PyTorch has no oneDNN")
@pytest.mark.parametrize("shape", [(64, 256), (256, 64)])
def test_onednn_linear_equals_pytorchs(monkeypatch, shape):
    monkeypatch.setattr(linear, "ONEDNN_IS_FASTER", True)
    torch.manual_seed(0)
    layer, x = linear.OneDnnLinear(*shape), torch.randn(50, 9, shape[0]).transpose(0, 1).requires_grad_()
    got, wanted = layer(x), F.linear(x, layer.weight, layer.bias)
    assert "_Product" in got.grad_fn.name()
    torch.testing.assert_close(got, wanted)
    gradients = (torch.autograd.grad(each.square().mean(), (x, *layer.parameters())) for each in (got, wanted))
    torch.testing.assert_close(*gradients)


def test_batched_products_stay_in_fp32_and_leave_no_setting_behind():
    torch.manual_seed(0)
    a, b = torch.randn(2, 16, 128, 128)
    before = torch.get_float32_matmul_precision()
    with linear.batched_products():
        got = a @ b
    torch.testing.assert_close(got, (a.double() @ b.double()).float(), atol=1e-4, rtol=0)
    assert torch.get_float32_matmul_precision() == before


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_cheap_dropout_drops_independently_at_its_rate_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    x = torch.ones(250_001, 4, requires_grad=True)
    y = cheap_dropout(x, rate)
    dropped = (y == 0).double()
    torch.testing.assert_close(dropped.mean(0), torch.full((4,), rate).double(), atol=0.004, rtol=0)
    torch.testing.assert_close(torch.corrcoef(dropped.T), torch.eye(4).double(), atol=0.01, rtol=0)
    assert y.max().item() == pytest.approx(1 / (1 - rate), rel=1e-3)
    assert torch.equal(torch.autograd.grad(y.sum(), x)[0], y)
    assert not torch.equal(y, cheap_dropout(x, rate))
    torch.manual_seed(0)
    assert torch.equal(y, cheap_dropout(x, rate))


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("cheap", [False, True])
def test_unfused_attention_equals_the_textbook_function(masked, cheap):
    q, k, v = (torch.randn(2, 3, 7, 4, dtype=torch.float64, requires_grad=True) for _ in range(3))
    bias = torch.randn(1, 3, 7, 7, dtype=torch.float64, requires_grad=True)
    visible = torch.ones(7, 7, dtype=torch.bool).tril(-1) if masked else None  # the first query sees nothing
    arguments = (q, k, v, 0.5, visible, bias, (CheapDropout if cheap else nn.Dropout)(0.3))
    results = []
    for function in (unfused_attention, lambda *each: textbook.attention(*each)[0]):
        torch.manual_seed(0)
        output = function(*arguments)
        results.append([output, *torch.autograd.grad(output.square().sum(), (q, k, v, bias))])
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("mask", ["none", "causal", "padding"])
def test_tiled_attention_equals_the_textbook_function(monkeypatch, mask):
    monkeypatch.setattr(tiled_attention, "TILE_WEIGHTS", 150)  # three tiles, the last one short
    q, k, v = (torch.randn(3, 3, *shape, dtype=torch.float64, requires_grad=True) for shape in ((7, 4), (5, 4), (5, 6)))
    padding = (torch.arange(5) < torch.tensor([[5], [2], [0]]))[:, None, None]
    visible = {"none": None, "causal": torch.ones(7, 5).tril(-1).bool(), "padding": padding}[mask]
    torch.manual_seed(0)
    got = tiled_attention.tiled_attention(q, k, v, 0.5, visible, 0.3)
    torch.manual_seed(0)
    assert_same_function(got, textbook.attention(q, k, v, 0.5, visible, None, CheapDropout(0.3))[0], q, k, v)


def assert_same_function(got, wanted, *inputs):
    probe = torch.randn_like(wanted)
    torch.testing.assert_close(*([each, *torch.autograd.grad(each, inputs, probe)] for each in (got, wanted)))


@pytest.mark.parametrize("has_gain", [False, True])
def test_fused_rms_norm_equals_pytorchs(has_gain):
    norm, x = FusedRMSNorm(6, 1e-3, has_gain).double(), torch.randn(5, 3, 6).double().transpose(0, 1).requires_grad_()
    for gain in norm.parameters():
        nn.init.normal_(gain)
    assert "_RMSNorm" in norm(x).grad_fn.name()
    assert_same_function(norm(x), F.rms_norm(x, (6,), norm.weight, 1e-3), x, *norm.parameters())


def test_fused_squared_relu_follows_its_formula():
    x = torch.randn(4, 50, requires_grad=True)
    assert_same_function(fused_squared_relu(x), x.clamp(min=0) ** 2, x)


@pytest.mark.parametrize("shape", [(12, 12), (12, 48), (48, 12), (1, 9)])
@pytest.mark.parametrize(("in_bf16", "tolerance"), [(False, 1e-3), (True, 0.08)])
def test_newton_schulz_applies_its_polynomial_to_the_singular_values(monkeypatch, shape, in_bf16, tolerance):
    monkeypatch.setattr(newton_schulz, "multiplies_bf16", lambda _: in_bf16)
    torch.manual_seed(0)
    matrices = torch.randn(3, *shape) * torch.tensor([1.0, 100.0, 0.0])[:, None, None]
    u, values, v = torch.linalg.svd(matrices.double(), full_matrices=False)
    values /= values.norm(dim=-1, keepdim=True).clamp(min=1e-7)
    for _ in range(5):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    wanted = u @ values.diag_embed() @ v
    assert (newton_schulz.orthogonalised(matrices) - wanted).norm() < tolerance * wanted.norm()


@pytest.mark.parametrize(("pe", "is_causal"), [("rope", True), ("alibi", False)])
def test_off_the_cpu_the_fused_kernel_gets_the_dropout_and_no_causal_mask(monkeypatch, pe, is_causal):
    calls = []

    def kernel(q, k, v, mask, rate, is_causal=False, scale=None):
        calls.append((mask is None, is_causal, rate))
        return v

    monkeypatch.setattr(F, "scaled_dot_product_attention", kernel)
    model = accelerate(build_model(model_config(architecture="decoder", layers=1, pe=pe, attention_dropout=0.2), 9))
    for mode in (True, False):
        model.to("meta").train(mode)(torch.ones(2, 5, dtype=torch.long, device="meta"))
    assert calls == [(is_causal, is_causal, 0.2), (is_causal, is_causal, 0.0)]


def test_the_kernel_adds_no_name_to_a_users_variant():
    assert {name for name in vars(FusedAttention) if not name.startswith("__")} <= set(vars(textbook.Attention))


class DropsAll(nn.Dropout):
    def forward(self, x):
        return 0 * x


@pytest.mark.parametrize("change", [{"causal": True}, {"dropout": DropsAll(0.0)}])
def test_one_layers_attention_may_differ_from_the_others(change):
    def output(kernels):
        torch.manual_seed(0)
        model = build_model(model_config(architecture="encoder", d_model=16, kernels=kernels), 30)
        for name, value in change.items():
            setattr(model.encoder.layers[1].self_attention.sublayer.variant, name, value)
        return accelerate(model).eval()(torch.randint(1, 30, (2, 9)))

    torch.testing.assert_close(output("fast"), output("textbook"))


def test_a_kernel_stands_in_only_for_the_shipped_form(monkeypatch):
    def used():
        return kernels_used(accelerate(build_model(ModelConfig("decoder", d_model=8, layers=1), 9)))

    now = {file: code_files()[file] for file in SHIPPED}
    assert now == SHIPPED, "To ship an edit, make the kernels follow it, then put these values in kernels/shipped.py"
    assert (used()["loss"], used()["attention"]) == ("fast", "fast")
    monkeypatch.setattr(loss, "plain_cross_entropy", lambda *_: None)
    assert (used()["loss"], used()["attention"]) == ("textbook", "fast")


def doubled_scale(original):
    return lambda q, k, v, scale, *rest: original(q, k, v, 2 * scale, *rest)


def first_100_keys(original):
    def edited(q, k, v, scale, visible=None, *rest):
        early = torch.arange(k.shape[2]) < 100
        return original(q, k, v, scale, early if visible is None else visible & early, *rest)

    return edited


@pytest.mark.parametrize("attention", ["full", "window", "strided"])
@pytest.mark.parametrize("edit", [doubled_scale, first_100_keys])
def test_an_edit_to_attention_takes_effect(monkeypatch, edit, attention):
    def output():
        torch.manual_seed(0)
        config = model_config(architecture="decoder", d_model=16, layers=1, attention=attention, window=25)
        return accelerate(build_model(config, 30)).eval()(torch.randint(30, (1, 120)))

    before = output()
    monkeypatch.setattr(textbook, "attention", edit(textbook.attention))
    assert not torch.allclose(output(), before, atol=1e-4)
