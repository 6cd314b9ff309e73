"""The mathematics of model/, computed faster. Each kernel is tested against its textbook form.

`accelerate` changes the class of a built model's modules to a faster subclass. `model.kernels=textbook` skips it.
"""

import logging
from functools import cache

from torch import nn

from attnlab import registry
from attnlab.kernels import onednn
from attnlab.kernels.blockwise_attention import BlockwiseLinear, BlockwiseStrided, BlockwiseWindow
from attnlab.kernels.cheap_dropout import CheapDropout
from attnlab.kernels.chunked_loss import suits_chunks
from attnlab.kernels.fused_attention import FusedAttention, FusedFullAttention
from attnlab.kernels.rms_norm import FusedRMSNorm
from attnlab.kernels.shipped import SHIPPED, is_shipped
from attnlab.kernels.squared_relu import fused_squared_relu
from attnlab.model.attention import Attention
from attnlab.model.base import Model
from attnlab.model.feed_forward import squared_relu
from attnlab.model.variants import LinearAttention, Strided, Window

log = logging.getLogger("attnlab")


def accelerate(model: Model) -> Model:
    if model.config.kernels == "textbook":
        return model
    squares = [module for module in model.modules() if getattr(module, "activation", None) is squared_relu]
    edited = [file for file in SHIPPED if not is_shipped(file) and (squares or file != "model/feed_forward.py")]
    for file in edited:
        _say_edited(file)
    faster: dict[type, type] = {nn.Linear: onednn.OneDnnLinear, nn.RMSNorm: FusedRMSNorm}
    if model.config.cheap_dropout:
        faster[nn.Dropout] = CheapDropout
    if "model/attention.py" not in edited:
        kinds = {type(module) for module in model.modules() if isinstance(module, Attention)}
        faster |= {kind: _fused(kind) for kind in kinds}
        # Layers share the distances, and blocks have no absolute positions. Either could mislead a user's `bias` hook.
        schemes = [registry.find("model.pe", name) for name in model.config.layer_values("pe")]
        has_known_bias = all(scheme.is_builtin or not scheme.overrides("bias") for scheme in schemes)
        if has_known_bias:
            faster[Attention] = FusedFullAttention
        if "model/variants.py" not in edited:
            faster[LinearAttention] = BlockwiseLinear
            if has_known_bias:
                faster |= {Window: BlockwiseWindow, Strided: BlockwiseStrided}
    for module in model.modules():
        module.__class__ = faster.get(type(module), type(module))
    for module in squares if "model/feed_forward.py" not in edited else ():
        module.activation = fused_squared_relu  # type: ignore[assignment]
    model.chunks_loss = "model/loss.py" not in edited
    return model


def kernels_used(model: Model) -> dict[str, str]:
    """For the run's record: which form of each computation its training uses on this device."""
    kinds, on_cpu = {type(module) for module in model.modules()}, model.device.type == "cpu"
    is_fast = {
        "attention": any(getattr(kind, "attend", None) is FusedAttention.attend for kind in kinds)
        or BlockwiseLinear in kinds,
        "linear": onednn.OneDnnLinear in kinds and onednn.ONEDNN_IS_FASTER and on_cpu,
        "dropout": CheapDropout in kinds and on_cpu,
        "loss": model.chunks_loss and suits_chunks(model.head),
    }
    return {name: "fast" if fast else "textbook" for name, fast in is_fast.items()}


def _fused(kind: type) -> type:
    """The kernel comes after the variant in the order of inheritance, so whatever the variant overrides still runs."""
    if issubclass(kind, FusedAttention):
        return kind
    return FusedAttention if kind is Attention else type(kind.__name__, (kind, FusedAttention), {})


@cache
def _say_edited(file: str) -> None:
    log.info(f"{file} is edited, so your version runs instead of the faster kernel.")
