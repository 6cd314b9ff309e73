"""Other people's Transformers at the size of one of ours, with dropout in the same places. Each returns logits."""

from typing import Any

import torch
from torch import Tensor, nn

from attnlab.config.model import ModelConfig
from attnlab.model.base import PADDING

POSITIONS = 512


def stock_layers(config: ModelConfig) -> dict[str, Any]:
    return {
        "d_model": config.d_model,
        "nhead": config.heads,
        "dim_feedforward": config.d_ff,
        "dropout": config.dropout,
        "activation": config.activation,
        "norm_first": config.norm == "pre",
        "bias": config.bias,
        "batch_first": True,
    }


def match_dropout(stack: nn.Module, config: ModelConfig) -> None:
    """PyTorch's layers have one rate, which also covers attention weights and the activation."""
    for module in stack.modules():
        if isinstance(module, nn.MultiheadAttention):
            module.dropout = config.attention_dropout
        elif isinstance(module, nn.TransformerEncoderLayer | nn.TransformerDecoderLayer):
            module.dropout.p = config.ffn_dropout


def sinusoids(width: int) -> Tensor:
    angles = torch.arange(POSITIONS)[:, None] / 10000 ** (torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)


def later_positions(tokens: Tensor) -> Tensor:
    return torch.ones(tokens.shape[1], tokens.shape[1], dtype=torch.bool, device=tokens.device).triu(1)


class TutorialTranslator(nn.Module):
    def __init__(self, config: ModelConfig, vocab_size: int, classes: int) -> None:
        super().__init__()
        self.embedding, self.dropout = nn.Embedding(vocab_size, config.d_model), nn.Dropout(config.dropout)
        nn.init.normal_(self.embedding.weight, std=0.02)
        self.positions = nn.Buffer(sinusoids(config.d_model))
        depths = {"num_encoder_layers": config.encoder_depth, "num_decoder_layers": config.decoder_depth}
        self.transformer = nn.Transformer(**stock_layers(config), **depths)
        match_dropout(self.transformer, config)

    def embed(self, tokens: Tensor) -> Tensor:
        return self.dropout(self.embedding(tokens) * self.positions.shape[1] ** 0.5 + self.positions[: tokens.shape[1]])

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        hidden = self.transformer(
            self.embed(source),
            self.embed(target),
            tgt_mask=later_positions(target),
            tgt_is_causal=True,
            src_key_padding_mask=source == PADDING,
            memory_key_padding_mask=source == PADDING,
        )
        return hidden @ self.embedding.weight.T


class TutorialStack(nn.Module):
    """With classes, a classifier with mean pooling. Without, a language model like nanoGPT's."""

    def __init__(self, config: ModelConfig, vocab_size: int, classes: int) -> None:
        super().__init__()
        self.embedding, self.dropout = nn.Embedding(vocab_size, config.d_model), nn.Dropout(config.dropout)
        self.positions = nn.Embedding(config.max_positions or POSITIONS, config.d_model)
        layer, norm = nn.TransformerEncoderLayer(**stock_layers(config)), nn.LayerNorm(config.d_model, bias=config.bias)
        self.encoder = nn.TransformerEncoder(layer, config.layers, norm, enable_nested_tensor=False)
        self.head = nn.Linear(config.d_model, classes) if classes else None
        match_dropout(self.encoder, config)

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.dropout(self.embedding(tokens) + self.positions.weight[: tokens.shape[1]])
        if self.head is None:
            return self.encoder(x, later_positions(tokens), is_causal=True) @ self.embedding.weight.T
        present = tokens != PADDING
        present[:, 0] = True  # an empty text would give NaN
        hidden = self.encoder(x, src_key_padding_mask=~present)
        return self.head((hidden * present[..., None]).sum(dim=1) / present.sum(dim=1, keepdim=True))


class XTransformers(nn.Module):
    def __init__(self, config: ModelConfig, vocab_size: int, classes: int) -> None:
        from x_transformers import Decoder, Encoder, TransformerWrapper

        super().__init__()
        outer = {"num_tokens": vocab_size, "max_seq_len": POSITIONS, "emb_dropout": config.dropout}
        inner = {
            "dim": config.d_model,
            "heads": config.heads,
            "attn_dim_head": config.key_width,
            "attn_flash": True,
            "attn_sublayer_dropout": config.dropout,
            "ff_mult": config.d_ff / config.d_model,
            "ff_sublayer_dropout": config.dropout,
            "ff_custom_activation": nn.ReLU(),
        }
        encoder = Encoder(depth=config.encoder_depth, **inner)
        decoder = Decoder(depth=config.decoder_depth, cross_attend=True, **inner)
        self.encoder = TransformerWrapper(**outer, attn_layers=encoder, return_only_embed=True)
        self.decoder = TransformerWrapper(**outer, attn_layers=decoder, tie_embedding=True)
        self.decoder.token_emb = self.encoder.token_emb
        nn.init.normal_(self.encoder.token_emb.emb.weight, std=0.02)

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        present = source != PADDING
        return self.decoder(target, context=self.encoder(source, mask=present), context_mask=present)


class Marian(nn.Module):
    def __init__(self, config: ModelConfig, vocab_size: int, classes: int = 0) -> None:
        from transformers import MarianConfig, MarianMTModel

        super().__init__()
        sizes = {"layers": config.layers, "attention_heads": config.heads, "ffn_dim": config.d_ff}
        settings = MarianConfig(
            **{f"{stack}_{name}": size for stack in ("encoder", "decoder") for name, size in sizes.items()},
            vocab_size=vocab_size,
            d_model=config.d_model,
            max_position_embeddings=POSITIONS,
            activation_function=config.activation,
            dropout=config.dropout,
            scale_embedding=True,
            pad_token_id=PADDING,
            decoder_start_token_id=PADDING,
            forced_eos_token_id=None,
        )
        self.marian = MarianMTModel(settings)

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        return self.marian(source, source != PADDING, target, use_cache=False).logits

    def take_weights(self, ours: nn.Module) -> None:
        """From a post-norm model of ours, which then computes the same function."""
        renamed = {
            "self_attention.norm": "self_attn_layer_norm",
            "cross_attention.norm": "encoder_attn_layer_norm",
            "feed_forward.norm": "final_layer_norm",
            "feed_forward.sublayer.hidden": "fc1",
            "feed_forward.sublayer.output": "fc2",
            "self_attention.sublayer": "self_attn",
            "cross_attention.sublayer": "encoder_attn",
            **{"query": "q_proj", "key": "k_proj", "value": "v_proj", "output": "out_proj", "embedding": "shared"},
        }
        for name, parameter in ours.named_parameters():
            for old, new in renamed.items():
                name = name.replace(old, new)
            self.marian.model.get_parameter(name).data.copy_(parameter)
        for stack in (self.marian.model.encoder, self.marian.model.decoder):
            stack.embed_positions.weight.data.copy_(sinusoids(self.marian.config.d_model))
