"""A switch that adds a loss: attnlab train -m plugins=z_loss.py model.z_loss=false,true model.z_weight=0.001"""

import attnlab


@attnlab.register("model.switch", "z_loss", z_weight=1e-4)
class ZLoss(attnlab.Switch):
    """Chowdhery et al. 2022, "PaLM": the loss weight * (log Z)^2 keeps the softmax's normaliser Z near 1."""

    def logits(self, logits, context):
        log_z = logits.float().logsumexp(dim=-1)
        context.add_loss(self.config.z_weight * log_z.square().mean())
        return logits
