"""One token at a time: the likeliest, or a draw."""

from collections.abc import Iterator

import torch
from torch import Tensor

from attnlab.config.schema import DecodeConfig
from attnlab.decoding.request import Request


def next_probabilities(logits: Tensor, config: DecodeConfig) -> Tensor:
    """Temperature, then top-k, then top-p: the fewest tokens whose mass reaches p (Holtzman et al. 2020)."""
    logits = (logits - logits.amax(dim=-1, keepdim=True)).double() / config.temperature
    ranked, order = logits.sort(dim=-1, descending=True, stable=True)
    if config.top_k:
        ranked[:, config.top_k :] = -torch.inf
    if config.top_p < 1:
        probabilities = ranked.softmax(dim=-1)
        ranked[probabilities.cumsum(dim=-1) - probabilities >= config.top_p] = -torch.inf
    return torch.zeros_like(ranked).scatter_(-1, order, ranked.softmax(dim=-1))


def likeliest(logits: Tensor) -> Tensor:
    """argmax over the last axis. On CPU, NumPy's is several times faster."""
    return torch.from_numpy(logits.detach().numpy().argmax(-1)) if logits.is_cpu else logits.argmax(dim=-1)


def choose(logits: Tensor, config: DecodeConfig, generator: torch.Generator) -> Tensor:
    if config.temperature == 0:
        return likeliest(logits)
    drawn = torch.multinomial(next_probabilities(logits.cpu(), config), 1, generator=generator)
    return drawn[:, 0].to(logits.device)


def sample_steps(request: Request, config: DecodeConfig, generator: torch.Generator) -> Iterator[dict[int, int]]:
    """For each step, row -> its new token. Finished rows leave the batch."""
    state, tokens = request.model.start(request.source), request.prompt
    rows = torch.arange(len(tokens), device=tokens.device)
    for length in range(1, int(request.limits.max()) + 1):
        chosen = choose(request.next_logits(tokens, state), config, generator)
        yield {row: token for row, token in zip(rows.tolist(), chosen.tolist(), strict=True) if token != request.end}
        going_on = ((chosen != request.end) & (request.limits[rows] > length)).nonzero()[:, 0]
        if len(going_on) == 0:
            return
        if len(going_on) < len(rows):
            state.select(going_on, sources=going_on)
        rows, tokens = rows[going_on], chosen[going_on, None]


def sample(request: Request, config: DecodeConfig, generator: torch.Generator) -> list[list[int]]:
    outputs: list[list[int]] = [[] for _ in request.prompt]
    for step in sample_steps(request, config, generator):
        for row, token in step.items():
            outputs[row].append(token)
    return outputs
