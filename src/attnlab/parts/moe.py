"""A mixture of experts: top-k routing (Shazeer et al. 2017) and the balancing loss of Fedus et al. 2022."""

import torch
from torch import Tensor, nn

from attnlab.config.model import ModelConfig
from attnlab.model.context import Context
from attnlab.model.feed_forward import FeedForward
from attnlab.model.inspection import count_parameters
from attnlab.model.logged import log
from attnlab.registry import option, register


@register(
    "model.sublayers",
    "moe",
    moe_experts=option(
        4, "Number of experts. Each is a feed-forward network of width `model.d_ff`", at_least=2, at_most=256
    ),
    moe_top_k=option(2, "Number of experts that each token uses", at_least=1),
    moe_balance=option(0.01, "Weight of the load-balancing loss", at_least=0),
)
class MixtureOfExperts(nn.Module):
    """y = sum of gate_e(x) * FFN_e(x) over the k experts that the router ranks first. No token is dropped."""

    ignores = ("model.heads",)
    copies = "moe_experts"  # of the feed-forward network, for the estimate of its size
    at_most = {"moe_top_k": "moe_experts"}

    def __init__(self, config: ModelConfig, causal: bool) -> None:
        super().__init__()
        self.top_k, self.balance = config.moe_top_k, config.moe_balance
        self.router = nn.Linear(config.d_model, config.moe_experts, bias=False)
        self.experts = nn.ModuleList(FeedForward(config) for _ in range(config.moe_experts))
        self.inactive_parameters = (config.moe_experts - self.top_k) * count_parameters(self.experts[0])

    def forward(self, x: Tensor, context: Context) -> Tensor:
        tokens = x.flatten(0, 1)  # (N, D)
        probabilities = self.router(tokens).float().softmax(dim=-1)  # (N, E)
        gates, chosen = probabilities.topk(self.top_k, dim=-1)  # (N, k)
        if self.top_k > 1:  # a single gate would always be 1, and the router could not learn
            gates = gates / gates.sum(dim=-1, keepdim=True)
        if context.cache is None:
            self.keep_balance(probabilities, chosen, context)

        output = torch.zeros_like(tokens)
        for index, expert in enumerate(self.experts):
            rows, rank = (chosen == index).nonzero(as_tuple=True)
            output.index_add_(0, rows, (gates[rows, rank, None] * expert(tokens[rows])).to(output.dtype))
        return output.view_as(x)

    def keep_balance(self, probabilities: Tensor, chosen: Tensor, context: Context) -> None:
        """E * sum_e f_e P_e, which is 1 for an even load. Padding is left out."""
        is_token = ~context.padding_mask.flatten()
        share = is_token / is_token.sum().clamp(min=1)  # (N,)
        with torch.autocast(chosen.device.type, enabled=False):
            load = share @ torch.zeros_like(probabilities).scatter_(-1, chosen, 1 / self.top_k)  # f: (E,)
            context.add_loss(self.balance * len(self.experts) * load @ (share @ probabilities))
        log("expert_load_max", load.max)
        log("expert_load_min", load.min)
