"""Tensors in, tensors out. Start with attention.py, then multihead.py, layers.py and transformer.py.

Everything here is in its textbook form. kernels/ has faster forms of the same mathematics.

Shapes: B batch, T queries (or target length), S keys (or source length), D d_model, H heads, K d_k, V d_v.
"""

from attnlab import registry
from attnlab.config.model import ModelConfig
from attnlab.model.base import Model
from attnlab.model.whole_model import WholeModel


def build_model(config: ModelConfig, vocab_size: int, has_source: bool = True, classes: int | None = None) -> Model:
    part = registry.find("model.architecture", config.architecture)
    if not part.is_builtin:
        return WholeModel(part, config, vocab_size)
    return part.load()(config, vocab_size, has_source, classes)
