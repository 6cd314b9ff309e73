"""Tensors in, tensors out. Start with attention.py, then layers.py and transformer.py.

Shapes: B batch, T queries (or target length), S keys (or source length), D d_model, H heads, K d_k, V d_v.
"""

from attnlab.config.model import ModelConfig
from attnlab.model.base import Model
from attnlab.model.lstm import RecurrentEncoderDecoder, RecurrentLanguageModel
from attnlab.model.transformer import Decoder, Encoder, EncoderDecoder


def build_model(config: ModelConfig, vocab_size: int, has_source: bool = True, classes: int | None = None) -> Model:
    if config.architecture == "enc_dec":
        return EncoderDecoder(config, vocab_size)
    if config.architecture == "decoder":
        return Decoder(config, vocab_size)
    if config.architecture == "encoder":
        return Encoder(config, vocab_size, classes)
    return RecurrentEncoderDecoder(config, vocab_size) if has_source else RecurrentLanguageModel(config, vocab_size)
