"""`nn.Linear`, through the faster of the two matrix libraries inside PyTorch.

PyTorch multiplies fp32 matrices with MKL, which leaves AVX-512 unused on AMD processors. oneDNN uses it.
"""

import platform
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

ONEDNN_IS_FASTER = (
    platform.system() == "Linux"
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    and b"AuthenticAMD" in Path("/proc/cpuinfo").read_bytes()
)
SMALLEST_PRODUCT = 2**20  # multiplications; below this, oneDNN's set-up costs more than it saves


class OneDnnLinear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        if x.ndim < 2 or not _suits_onednn(x, self.weight) or torch.is_autocast_enabled("cpu"):
            return F.linear(x, self.weight, self.bias)
        if torch.is_grad_enabled():
            return _Product.apply(x, self.weight, self.bias)
        rows = x.flatten(0, -2)  # in search, their number changes at every step
        return product(round_rows(rows), self.weight, self.bias)[: len(rows)].unflatten(0, x.shape[:-1])


def round_rows(x: Tensor) -> Tensor:
    """Add rows of zeros. oneDNN compiles a kernel for each new shape, so the shapes should be few."""
    missing = -len(x) % max(16, 2 ** len(x).bit_length() // 16)
    meets_onednn = ONEDNN_IS_FASTER or x.dtype != torch.float32
    return F.pad(x, (0, 0, 0, missing)) if missing and meets_onednn else x


def product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x @ weight.T + bias, outside autograd."""
    if _suits_onednn(x, weight):
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return F.linear(x, weight, bias)


def weight_gradient(output_gradient: Tensor, x: Tensor) -> Tensor:
    """output_gradient.T @ x. oneDNN needs a copy of a transposed left factor, so the narrower one goes there."""
    if not _suits_onednn(output_gradient.T, x.T):
        return output_gradient.T @ x
    if output_gradient.shape[1] <= x.shape[1]:
        return product(transposed(output_gradient), x.T)
    return product(transposed(x), output_gradient.T).T


def transposed(x: Tensor) -> Tensor:
    """`x.T.contiguous()`. A channel shuffle is the same permutation, and PyTorch's kernel for it is vectorised."""
    return F.channel_shuffle(x.reshape(1, 1, 1, -1).permute(0, 3, 1, 2), len(x)).reshape(-1, len(x))


@contextmanager
def batched_products() -> Iterator[None]:
    """Inside, `torch.bmm` goes through oneDNN too, wherever that is faster and just as exact."""
    with _bf16_allowed() if ONEDNN_IS_FASTER and _stays_in_fp32() else nullcontext():
        yield


@contextmanager
def _bf16_allowed() -> Iterator[None]:
    """PyTorch gives batched products to oneDNN only with this permission. oneDNN uses it only on CPUs with AMX."""
    settings = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before, settings.fp32_precision = settings.fp32_precision, "bf16"
    try:
        yield
    finally:
        settings.fp32_precision = before


@cache
def _stays_in_fp32() -> bool:
    if not hasattr(torch.backends.mkldnn, "matmul"):  # before torch 2.9
        return False
    x = torch.full((4, 64, 64), 1 + 2**-12, dtype=torch.float32, device="cpu")  # bf16 would round this to 1
    with _bf16_allowed():
        return bool((x @ torch.ones_like(x) == 64 * x).all())


def _suits_onednn(x: Tensor, weight: Tensor) -> bool:
    return (
        ONEDNN_IS_FASTER
        and x.is_cpu
        and x.dtype == torch.float32
        and x.numel() * weight.shape[0] >= SMALLEST_PRODUCT
        and not torch.compiler.is_compiling()
    )


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(x, weight)
        return product(x, weight, bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        x, weight = context.saved_tensors
        rows = gradient.flatten(0, -2)
        bias_gradient = rows.sum(0) if context.needs_input_grad[2] else None
        return product(rows, weight.T).view_as(x), weight_gradient(rows, x.flatten(0, -2)), bias_gradient
