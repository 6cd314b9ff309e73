"""The output layer, which turns hidden states into logits."""

from typing import Any

from torch import Tensor, nn

from attnlab.config.model import ModelConfig
from attnlab.model.context import Context
from attnlab.model.switches import Switch, run_hook


def build_head(config: ModelConfig, outputs: int, bias: bool) -> nn.Linear:
    has_hooks = any(part.overrides("logits") for part in config.switches_on())
    if has_hooks or config.mup_width:
        return AdjustedHead(config, outputs, bias)
    return nn.Linear(config.d_model, outputs, bias)


class AdjustedHead(nn.Linear):
    """For `model.mup_width`, which divides the logits by the ratio of widths, and for switches on the logits."""

    def __init__(self, config: ModelConfig, outputs: int, bias: bool) -> None:
        super().__init__(config.d_model, outputs, bias)
        self.width_ratio = config.width_ratio
        self.switches: list[Switch] = []
        self.context: Context | None = None  # of the latest pass, which made the hidden states
        for parameter in self.parameters():
            parameter.data *= self.width_ratio**0.5  # as large as at the base width

    def forward(self, x: Tensor, context: Context | None = None) -> Tensor:
        logits = super().forward(x / self.width_ratio)
        if self.switches:
            context = context or self.context
            assert context, "the head follows a pass through the model"
            logits = run_hook(self.switches, "logits", logits, context)
        return logits

    def __getstate__(self) -> dict[str, Any]:
        """A copy of the model has made no pass."""
        return super().__getstate__() | {"context": None}
