"""A hashed table of bigrams (Roy et al. 2022, "N-Grammer"), added to the embeddings as in modded-nanogpt."""

import math

import torch
from torch import Tensor, nn

from attnlab.config.model import PartConfig
from attnlab.model.context import Context
from attnlab.model.switches import Switch
from attnlab.registry import option, register

MULTIPLIER = 48_271
PRIME = 2**31 - 1


@register(
    "model.switch",
    "token_pairs",
    token_pair_rows=option(32_768, "Number of rows in the table of token pairs", at_least=1),
)
class TokenPairs(Switch):
    """x_t <- x_t + sqrt(D) / 4 * E[hash(token_(t-1), token_t)]. There are more pairs than rows, so some share one."""

    table_rows = "token_pair_rows"  # for the estimate of the model's size

    def __init__(self, config: PartConfig) -> None:
        super().__init__(config)
        assert config.vocab_size
        self.vocab_size = config.vocab_size
        self.table = nn.Embedding(config.token_pair_rows, config.d_model)
        nn.init.zeros_(self.table.weight)  # a row that training never reaches adds nothing
        self.inactive_parameters = (config.token_pair_rows - 1) * config.d_model  # a token reads one row
        self.scale = math.sqrt(config.base_width) / 4  # pairs are rarer than tokens, so they must learn more slowly

    def embeddings(self, x: Tensor, context: Context) -> Tensor:
        tokens = context.tokens  # (B, T)
        no_token = torch.full_like(tokens[:, :1], self.vocab_size)
        before = context.cache["last"] if context.cache else no_token
        if context.cache is not None:
            context.cache["last"] = tokens[:, -1:]
        previous = torch.cat([before, tokens[:, :-1]], dim=1)
        pair = previous * self.vocab_size + tokens
        row = pair * MULTIPLIER % PRIME % self.table.num_embeddings
        return x + self.scale * self.table(row)
