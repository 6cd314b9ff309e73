"""Logit soft-capping (Gemma Team 2024, "Gemma 2"), on the output layer."""

from torch import Tensor

from attnlab.model.context import Context
from attnlab.model.switches import Switch
from attnlab.registry import register


@register("model.switch", "softcap")
class Softcap(Switch):
    """logits <- cap * tanh(logits / cap), which stays between -cap and cap."""

    def logits(self, logits: Tensor, context: Context) -> Tensor:
        cap = self.config.softcap
        assert cap
        return cap * (logits / cap).tanh()
