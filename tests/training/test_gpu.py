"""What only a CUDA device can show: pytest -m gpu"""

import pytest
import torch

import attnlab
from attnlab import registry
from attnlab.kernels.fused_attention import fused_attention
from attnlab.training.machine import pick_device
from attnlab.training.trainer import Trainer
from tiny import TINY, record, trainer

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]


def on_gpu(*overrides):
    made = trainer(*overrides)
    return Trainer(made.task, made.model.to(pick_device("cuda")), made.splits, made.loss)


@pytest.mark.parametrize(
    "setting",
    [
        *(f"model.pe={pe}" for pe in registry.parts("model.pe")),
        "model.attention=window",
        "model.attention=linear",
        "model.attention=strided",
        "model.sublayers=conv+attention+moe",
        "model=lstm",
        "model=decoder",
    ],
)
def test_gradients_equal_the_cpus(outputs, setting):
    trainers = trainer(outputs, setting), on_gpu(outputs, setting)
    for each in trainers:
        each.step()
    torch.testing.assert_close(*([p.grad.cpu() for p in each.parameters] for each in trainers), atol=1e-3, rtol=1e-2)


@pytest.mark.parametrize("setting", ["optimizer=adamw", "optimizer=muon", "model=decoder"])
def test_a_step_never_waits_for_the_gpu(outputs, setting):
    made = on_gpu(outputs, "train.precision=bf16", setting)
    made.step()
    torch.cuda.set_sync_debug_mode("error")
    try:
        made.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert made.state.step == 2


@pytest.mark.parametrize("setting", ["train.precision=auto", "train.precision=fp16", "train.compile=true"])
def test_a_run_trained_on_a_gpu_predicts_on_a_cpu(outputs, setting):
    run = attnlab.train([*TINY, outputs, "device=cuda", setting])
    assert record(run)["config"]["train"]["precision"] in ("bf16", "fp16") and record(run)["peak_gpu_memory_mb"] > 0
    assert len(attnlab.load(run, device="cpu").predict(["The dog sleeps."])) == 1


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("has_bias", [False, True])
def test_a_query_that_sees_nothing_gives_zeros(dtype, has_bias):
    q = torch.randn(2, 4, 9, 32, device="cuda", dtype=dtype, requires_grad=True)
    visible = torch.tensor([True, False], device="cuda")[:, None, None, None].expand(2, 1, 1, 9).contiguous()
    output = fused_attention(q, q, q, 0.2, visible, torch.randn(1, 4, 9, 9, device="cuda") if has_bias else None)
    output.sum().backward()
    assert output[0].any() and not output[1].any() and q.grad.isfinite().all()


@pytest.mark.parametrize("rate", [0.0, 0.1])
def test_causal_attention_takes_the_flash_kernel(outputs, rate):
    made = on_gpu(
        outputs, "model=decoder", "model.d_model=64", "train.precision=bf16", f"model.attention_dropout={rate}"
    )
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], acc_events=True) as profile:
        made.step()
    kernels = {event.key for event in profile.key_averages() if event.key.startswith("aten::_scaled_dot")}
    assert kernels == {
        "aten::_scaled_dot_product_flash_attention",
        "aten::_scaled_dot_product_flash_attention_backward",
    }


@pytest.mark.parametrize("setting", ["model.attention_dropout=0.1", "model=lstm", "optimizer=muon", "model.pe=t5"])
def test_a_run_repeats_on_a_gpu(tmp_path, setting):
    runs = [attnlab.train([*TINY, f"output_dir={tmp_path / name}", "device=cuda", setting]) for name in "ab"]
    first, second = (record(run)["metrics"]["test"]["loss"] for run in runs)
    assert first == pytest.approx(second, rel=1e-3)
