"""Gated attention output (Qiu et al. 2025, "Gated Attention for Large Language Models"): their elementwise gate G1."""

from torch import Tensor, nn

from attnlab.config.model import ModelConfig
from attnlab.model.context import Context
from attnlab.model.switches import Switch
from attnlab.registry import register


@register("model.switch", "attention_gate")
class AttentionGate(Switch):
    """Y' = Y * sigmoid(X W), with one gate for each coordinate of each head."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.gate = nn.Linear(config.d_model, config.heads * config.value_width, bias=False)

    def heads(self, y: Tensor, context: Context) -> Tensor:
        return y * self.gate(context.x).sigmoid()
