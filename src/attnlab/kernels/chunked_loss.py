"""Cross-entropy on hidden states, without ever holding all the logits."""

from typing import Any

import torch
from torch import Tensor, nn

from attnlab.kernels.onednn import OneDnnLinear, product, round_rows, weight_gradient
from attnlab.model.loss import Loss

CHUNK_LOGITS = 2**21  # about 8 MB of logits at a time
FEWEST_ROWS = 160  # at GPT-2's vocabulary still under 32 MB, above which glibc maps each block afresh


def suits_chunks(head: nn.Linear) -> bool:
    is_plain = type(head) in (OneDnnLinear, nn.Linear) and head.bias is None
    return is_plain and head.weight.is_cpu and head.weight.dtype != torch.float64


def chunked_cross_entropy(
    hidden: Tensor, head: nn.Linear, targets: Tensor, smoothing: float = 0.0, agreement: float = 0.0
) -> Loss:
    """`plain_cross_entropy` of `head(hidden)`. hidden: (N, D); targets: (N,).

    For R-Drop, rows 2i and 2i + 1 are a pair, and `agreement` is the weight of their KL(p || q) + KL(q || p).
    """
    dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else hidden.dtype
    return Loss(*_ChunkedCrossEntropy.apply(hidden.to(dtype), head.weight.to(dtype), targets, smoothing, agreement))


def chunk_rows(classes: int) -> int:
    return max(FEWEST_ROWS, CHUNK_LOGITS // classes // 64 * 64)


def add_divergence_gradient(probabilities: Tensor, difference: Tensor, weight: float) -> Tensor:
    """Returns sum (p - q) d, where the logits differ by d. Its gradient for p's logits is p - q + p (d - p . d)."""
    p, q = probabilities[0::2], probabilities[1::2]
    gap, p_d, q_d = p - q, p * difference, q * difference
    p_mean, q_mean = p_d.sum(dim=-1, keepdim=True), q_d.sum(dim=-1, keepdim=True)
    p.add_(p_d.addcmul_(p, p_mean, value=-1).add_(gap), alpha=weight)
    q.sub_(q_d.addcmul_(q, q_mean, value=-1).add_(gap), alpha=weight)
    return (p_mean.float() - q_mean.float()).sum()


class _ChunkedCrossEntropy(torch.autograd.Function):
    """The gradient of the logits is softmax - target distribution, so each chunk is finished while in the cache."""

    @staticmethod
    def forward(
        context: Any, hidden: Tensor, weight: Tensor, targets: Tensor, smoothing: float, agreement: float
    ) -> tuple[Tensor, Tensor]:
        log_normaliser, divergence = torch.zeros(()), torch.zeros(())
        hidden_gradients, gradient = [], None
        for chunk in hidden.split(chunk_rows(len(weight))):
            rows, real = round_rows(chunk), len(chunk)
            logits = product(rows, weight)
            largest = logits[:real].amax(dim=-1).float()
            difference = logits[:real:2] - logits[1:real:2] if agreement else None
            probabilities = torch.softmax(logits, dim=-1, out=logits)
            # log Z = logit - log(probability) for any class, and the likeliest cannot underflow.
            log_normaliser += (largest - probabilities[:real].amax(dim=-1).float().log()).sum()
            if difference is not None:
                divergence += add_divergence_gradient(probabilities[:real], difference, agreement)
            hidden_gradients.append(product(probabilities, weight.T)[:real])
            share = weight_gradient(probabilities, rows)
            gradient = share.float() if gradient is None else gradient.add_(share)
        assert gradient is not None
        gradient = gradient.contiguous()

        # The target distribution's share needs no logits: it is a row of the weights, or their mean.
        hidden, weight = hidden.float(), weight.float()
        target_rows = weight.index_select(0, targets)
        expected = torch.lerp(target_rows, weight.mean(dim=0), smoothing)
        gradient.index_add_(0, targets, hidden, alpha=smoothing - 1).sub_(
            hidden.sum(dim=0), alpha=smoothing / len(weight)
        )
        context.save_for_backward(torch.cat(hidden_gradients) - expected, gradient)
        nll = log_normaliser - (hidden * target_rows).sum()
        context.mark_non_differentiable(nll)
        return log_normaliser - (hidden * expected).sum() + agreement * divergence, nll

    @staticmethod
    def backward(context: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        hidden_gradient, gradient = context.saved_tensors
        return hidden_gradient * scale, gradient * scale, None, None, None
