"""A switch on the values: attnlab train -m plugins=value_embedding.py model.value_embedding=false,true"""

from torch import nn

import attnlab


@attnlab.register("model.switch", "value_embedding")
class ValueEmbedding(attnlab.Switch):
    """Jordan et al. 2024, modded-nanogpt: V_t = x_t W^V + E[token_t], with a table E for each layer."""

    def __init__(self, config):
        super().__init__(config)
        self.table = nn.Embedding(config.vocab_size, (config.kv_heads or config.heads) * config.value_width)

    def values(self, v, context):
        return v + self.table(context.tokens).unflatten(-1, (v.shape[1], -1)).transpose(1, 2)  # (B, H, T, V)
