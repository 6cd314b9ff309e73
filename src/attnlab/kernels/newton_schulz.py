"""Muon's orthogonalisation, for all matrices of one shape at once."""

from functools import cache

import torch
from torch import Tensor

STEPS = 5
A, B, C = 3.4445, -4.7750, 2.0315


def orthogonalised(matrices: Tensor, textbook: bool = False) -> Tensor:
    """(N, R, C). Steps of X <- (a + b G + c G^2) X, with G = X X^T, bring all singular values near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT, textbook).mT.contiguous()
    x = matrices / torch.linalg.matrix_norm(matrices, keepdim=True).clamp(min=1e-7)
    if not textbook and multiplies_bf16(x.device):
        x = x.to(torch.bfloat16, memory_format=torch.contiguous_format)  # as in Jordan et al. 2024
    elif not textbook and x.shape[2] >= 2 * x.shape[1]:
        return through_gram_matrix(x)
    for _ in range(STEPS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=B, alpha=C), x, beta=A)
    return x.to(matrices.dtype)


def through_gram_matrix(x: Tensor) -> Tensor:
    """The same steps on (R, R) matrices alone: X <- P X implies G <- P G P. Rounding in bf16 would ruin this."""
    gram = x @ x.mT
    product = polynomial = _polynomial(gram)
    for _ in range(STEPS - 1):
        gram = polynomial @ gram @ polynomial
        polynomial = _polynomial(gram)
        product = polynomial @ product
    return product @ x


def _polynomial(gram: Tensor) -> Tensor:
    """P = a + b G + c G^2."""
    result = torch.baddbmm(gram, gram, gram, beta=B, alpha=C)
    result.diagonal(dim1=1, dim2=2).add_(A)
    return result


@cache
def multiplies_bf16(device: torch.device) -> bool:
    """In hardware."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    has_instructions = torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.cpu._is_avx512_bf16_supported()
    return device.type == "cpu" and torch.backends.mkldnn.is_available() and has_instructions
