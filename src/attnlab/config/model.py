"""The `model.` keys. A part's own options stand beside the part, in its `@register` line."""

from dataclasses import dataclass
from typing import Any, ClassVar

from attnlab.config.setting import Registered, Section, When, for_parts, setting, unless_ignored_by, wanted_by

FEED_FORWARD = "ffn"  # the sublayer that `model.ffn=false` leaves out

TRANSFORMER = When("Transformers", lambda run: not run.part("model.architecture").trait("is_recurrent"))
TWO_STACKS = When("models with an encoder and a decoder", lambda run: run.has_source)
DEPTH_IS_OPEN = When(
    "models that do not set both model.encoder_layers and model.decoder_layers",
    lambda run: not (TWO_STACKS.holds(run) and run.model.encoder_layers and run.model.decoder_layers),
)
NORMED = When("Transformers with normalisation", lambda run: TRANSFORMER.holds(run) and run.model.norm != "none")
PREDICTS_TOKENS = When("tasks that predict tokens", lambda run: not run.columns.labelled)
FAST = When("model.kernels=fast", lambda run: run.model.kernels == "fast")
SELF_ATTENTION = When(
    "Transformers with self-attention",
    lambda run: TRANSFORMER.holds(run) and any(part.trait("attends") for part in run.parts("model.sublayers")),
)


def _sublayers_read(run: Any, key: str) -> bool:
    return TRANSFORMER.holds(run) and unless_ignored_by("model.sublayers", key).holds(run)


def _attends(run: Any) -> bool:
    return _sublayers_read(run, "model.heads") or (TRANSFORMER.holds(run) and TWO_STACKS.holds(run))


def _attends_twice(run: Any) -> bool:
    per_layer = sum(bool(part.trait("attends")) for part in run.parts("model.sublayers"))
    return TRANSFORMER.holds(run) and per_layer * max(run.model.encoder_depth, run.model.decoder_depth) > 1


STACKED_ATTENTION = When("Transformers with self-attention in two or more layers", _attends_twice)
HEADS = When("Transformers with attention", _attends)
WIDE = When("Transformers with a feed-forward sublayer", lambda run: _sublayers_read(run, "model.d_ff"))
SOFTMAX = When(
    "Transformers with softmax attention",
    lambda run: _attends(run) and (run.part("model.attention").trait("has_softmax") or TWO_STACKS.holds(run)),
)


@dataclass(frozen=True)
class ModelConfig(Section):
    prefix: ClassVar[str] = "model."

    architecture: str = setting(
        "enc_dec",
        "Kind of model. Choose it with `model=`. Otherwise, the task decides it",
        choices=Registered("model.architecture"),
    )
    size: int | None = setting(
        None,
        "One number N for the model's size: N layers, N heads, a width of 32 N, and a feed-forward width of 128 N. "
        "If you also type one of those keys, it wins",
        at_least=1,
        at_most=256,
        identity=False,
    )
    d_model: int = setting(128, "Width of embeddings and hidden states", at_least=1)
    layers: int = setting(
        2, "Number of layers in the encoder, and in the decoder", at_least=1, at_most=256, when=DEPTH_IS_OPEN
    )
    encoder_layers: int | None = setting(
        None, "Number of encoder layers. If null, `model.layers` is used", at_least=1, at_most=256, when=TWO_STACKS
    )
    decoder_layers: int | None = setting(
        None, "Number of decoder layers. If null, `model.layers` is used", at_least=1, at_most=256, when=TWO_STACKS
    )

    heads: int = setting(4, "Number of attention heads", at_least=1, when=HEADS)
    kv_heads: int | None = setting(
        None,
        "Number of key and value heads, for grouped-query attention. If null, `model.heads` is used",
        at_least=1,
        when=HEADS,
    )
    d_k: int | None = setting(
        None, "Width of the queries and keys of each head. If null, it is d_model / heads", at_least=1, when=HEADS
    )
    d_v: int | None = setting(
        None, "Width of the values of each head. If null, it is d_model / heads", at_least=1, when=HEADS
    )
    attention: str = setting(
        "full", "Kind of self-attention", choices=Registered("model.attention"), when=SELF_ATTENTION
    )
    scale_scores: bool = setting(True, "Divide the attention scores by sqrt(d_k)", when=SOFTMAX)
    qk_norm: bool = setting(False, "Apply RMS normalisation to the queries and keys", when=HEADS)
    value_residual: bool = setting(
        False, "Average the attention values of each layer with those of the first layer", when=STACKED_ATTENTION
    )
    attention_gate: bool = setting(
        False, "Multiply the output of self-attention by a learned sigmoid gate", when=SELF_ATTENTION
    )

    pe: str = setting("sin", "Position scheme (position encoding)", choices=Registered("model.pe"), when=TRANSFORMER)
    max_positions: int | None = setting(
        None, "Number of learned position vectors. Later positions use the last one. "
        "If null, it is the length of the longest training input",
        at_least=1, when=wanted_by("model.pe", "model.max_positions"),
    )  # fmt: skip

    sublayers: str = setting("attention+ffn", "The sublayers of each layer, in order, joined by `+`", when=TRANSFORMER)
    ffn: bool = setting(True, "If false, the feed-forward sublayer `ffn` is removed", when=TRANSFORMER)
    d_ff: int = setting(512, "Hidden width of the feed-forward network", at_least=1, when=WIDE)
    activation: str = setting(
        "relu", "Activation function of the feed-forward network", choices=Registered("model.activation"), when=WIDE
    )
    residual: bool = setting(
        True, "Use residual connections, which add each sublayer's input to its output", when=TRANSFORMER
    )
    norm: str = setting(
        "pre",
        "Whether normalisation comes before or after each sublayer",
        choices=("pre", "post", "none"),
        when=TRANSFORMER,
    )
    norm_type: str = setting("layernorm", "Kind of normalisation", choices=Registered("model.norm_type"), when=NORMED)
    bias: bool = setting(True, "Use biases in the linear layers and in LayerNorm", when=TRANSFORMER)

    dropout: float = setting(
        0.1, "Dropout rate for the embeddings and for the output of each sublayer", at_least=0, below=1
    )
    attention_dropout: float = setting(0.0, "Dropout rate for the attention weights", at_least=0, below=1, when=SOFTMAX)
    ffn_dropout: float = setting(
        0.0, "Dropout rate inside the feed-forward network, after the activation", at_least=0, below=1, when=WIDE
    )
    cheap_dropout: bool = setting(
        True, "On a CPU, make dropout faster by using only 16 random bits per element", when=FAST
    )

    tie_embeddings: bool = setting(
        True,
        "Share one matrix between the source embeddings, the target embeddings and the output layer",
        when=PREDICTS_TOKENS,
    )
    scale_embeddings: bool = setting(True, "Multiply embeddings by sqrt(d_model)")
    embedding_gain: float = setting(
        0.4, "Initial size of the embeddings. Their standard deviation is this value / sqrt(d_model)", above=0
    )
    init: str = setting(
        "pytorch", "How the linear layers are initialised", choices=Registered("model.init"), when=TRANSFORMER
    )
    softcap: float | None = setting(
        None,
        "Keep the output logits between minus and plus this value, with tanh. If null or 0, there is no limit",
        at_least=0,
    )
    mup_width: int | None = setting(
        None,
        "Use the maximal-update parametrisation (muP), with this value as the base `d_model`",
        at_least=1,
        when=TRANSFORMER,
    )
    pooling: str = setting(
        "mean",
        "How a classifier combines the vectors of the tokens into one vector",
        choices=("mean", "cls"),
        when=for_parts("task", lambda task: task.trait("labelled")),
    )

    kernels: str = setting(
        "fast", "`textbook` runs the plain implementations instead of the faster ones", choices=("fast", "textbook")
    )
    check: bool = setting(
        True, "If false, a model that the self-check would refuse is trained anyway. Tables then mark it"
    )

    @property
    def sublayer_names(self) -> list[str]:
        return [name for name in self.sublayers.split("+") if self.ffn or name != FEED_FORWARD]

    @property
    def key_width(self) -> int:
        return self.d_k or self.d_model // self.heads

    @property
    def value_width(self) -> int:
        return self.d_v or self.d_model // self.heads

    @property
    def score_scale(self) -> float:
        return float(self.key_width ** (-1 if self.mup_width else -0.5)) if self.scale_scores else 1.0

    @property
    def base_width(self) -> int:
        """The width from which embeddings take their scale."""
        return self.mup_width or self.d_model

    @property
    def width_ratio(self) -> float:
        """The m of the maximal-update parametrisation (Yang et al. 2022). Without it, 1."""
        return self.d_model / self.base_width

    @property
    def encoder_depth(self) -> int:
        return self.encoder_layers or self.layers

    @property
    def decoder_depth(self) -> int:
        return self.decoder_layers or self.layers
