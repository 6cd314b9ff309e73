"""A post-norm encoder-decoder of ours as a CTranslate2 model, which then computes the same function."""

import tempfile
from typing import Any

import torch
from torch import nn

from attnlab.data.tokenizer import Tokenizer
from benchmarks.peers import sinusoids


def translator_with_weights(model: Any, tokenizer: Tokenizer) -> Any:
    import ctranslate2

    config = model.config
    depths = (config.encoder_depth, config.decoder_depth)
    spec = ctranslate2.specs.TransformerSpec.from_config(depths, config.heads, pre_norm=False)
    spec.encoder.embeddings[0].weight = _array(model.source_embedding.weight)
    spec.decoder.embeddings.weight = _array(model.embedding.weight)
    spec.decoder.projection.weight = _array(model.head.weight)
    for theirs, ours in ((spec.encoder, model.encoder), (spec.decoder, model.decoder)):
        theirs.position_encodings.encodings = _array(sinusoids(config.d_model))
        for their_layer, our_layer in zip(theirs.layer, ours.layers, strict=True):
            _copy_layer(their_layer, our_layer)

    tokens = list(map(str, range(tokenizer.size)))
    spec.register_source_vocabulary(tokens)
    spec.register_target_vocabulary(tokens)
    spec.config.bos_token = spec.config.decoder_start_token = str(tokenizer.bos)
    spec.config.eos_token = str(tokenizer.end)
    spec.config.unk_token = str(tokenizer.unknown)
    spec.validate()
    with tempfile.TemporaryDirectory() as folder:
        spec.save(folder)
        device = model.device.type
        return ctranslate2.Translator(folder, device, compute_type="float32", intra_threads=torch.get_num_threads())


def _copy_layer(theirs: Any, ours: Any) -> None:
    own = ours.self_attention.sublayer
    _copy_norm(theirs.self_attention, ours.self_attention.norm)
    _join(theirs.self_attention.linear[0], own.query, own.key, own.value)
    _join(theirs.self_attention.linear[1], own.output)
    if hasattr(ours, "cross_attention"):
        cross = ours.cross_attention.sublayer
        _copy_norm(theirs.attention, ours.cross_attention.norm)
        _join(theirs.attention.linear[0], cross.query)
        _join(theirs.attention.linear[1], cross.key, cross.value)
        _join(theirs.attention.linear[2], cross.output)
    _copy_norm(theirs.ffn, ours.feed_forward.norm)
    _join(theirs.ffn.linear_0, ours.feed_forward.sublayer.hidden)
    _join(theirs.ffn.linear_1, ours.feed_forward.sublayer.output)


def _copy_norm(sublayer: Any, norm: nn.LayerNorm) -> None:
    sublayer.layer_norm.gamma = _array(norm.weight)
    sublayer.layer_norm.beta = _array(norm.bias)


def _join(theirs: Any, *linears: nn.Linear) -> None:
    theirs.weight = _array(torch.cat([linear.weight for linear in linears]))
    theirs.bias = _array(torch.cat([linear.bias for linear in linears]))


def _array(tensor: torch.Tensor) -> Any:
    return tensor.detach().cpu().numpy()
