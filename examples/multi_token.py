"""A switch on the last states: attnlab train -m plugins=multi_token.py data=pydoc model.multi_token=false,true"""

from torch import nn

import attnlab


@attnlab.register("model.switch", "multi_token", future_tokens=2, future_weight=1.0)
class MultiToken(attnlab.Switch):
    """Gloeckle et al. 2024, "Better & Faster Large Language Models via Multi-token Prediction", with linear heads.

    P(x_(t+i)) = softmax(Unembed(Head_i(h_t))). The model's own loss is the term of i = 1.
    """

    def __init__(self, config):
        super().__init__(config)
        self.ahead = nn.ModuleList(nn.Linear(config.d_model, config.d_model) for _ in range(config.future_tokens - 1))

    def hidden(self, h, context):
        if not self.training or not context.causal:  # an encoder can read the later tokens
            return h
        for i, head in enumerate(self.ahead, start=2):
            is_token = ~context.padding_mask[:, i:]
            logits = context.head(head(h[:, :-i][is_token]))  # (N, vocabulary)
            loss = nn.functional.cross_entropy(logits, context.tokens[:, i:][is_token], reduction="sum")
            context.add_loss(self.config.future_weight * loss / is_token.sum().clamp(min=1))
        return h
