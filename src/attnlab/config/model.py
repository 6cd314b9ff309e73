"""The `model.` keys. A part's own options stand beside the part, in its `@register` line."""

from dataclasses import dataclass
from typing import Any, ClassVar

from attnlab import registry
from attnlab.config.setting import Registered, Section, When, for_parts, setting, wanted_by
from attnlab.registry import Part

FEED_FORWARD = "ffn"  # the sublayer that `model.ffn=false` leaves out
NO_POSITIONS = "none"
PER_LAYER = ("block", "sublayers", "attention", "pe", "activation")  # `a/b` gives the layers a and b in turn
ATTENTION_HOOKS = ("queries", "keys", "values", "scores", "heads")  # of a switch

# These conditions say where attnlab's own code reads a key. config/own_parts.py adds what a user's parts read.
BUILT_IN = When("the built-in models", lambda run: run.part("model.architecture").is_builtin)
TRANSFORMER = When(
    "Transformers", lambda run: BUILT_IN.holds(run) and not run.part("model.architecture").trait("is_recurrent")
)
TWO_STACKS = When("models with an encoder and a decoder", lambda run: run.has_source)
DEPTH_IS_OPEN = When(
    "models that do not set both model.encoder_layers and model.decoder_layers",
    lambda run: BUILT_IN.holds(run) and not (run.has_source and run.model.encoder_layers and run.model.decoder_layers),
)
NORMED = When("Transformers with normalisation", lambda run: TRANSFORMER.holds(run) and run.model.norm != "none")
PREDICTS_TOKENS = When("tasks that predict tokens", lambda run: BUILT_IN.holds(run) and not run.columns.labelled)
FAST = When("model.kernels=fast", lambda run: run.model.kernels == "fast")
SELF_ATTENTION = When(
    "Transformers with self-attention",
    lambda run: TRANSFORMER.holds(run) and any(part.trait("attends") for part in run.parts("model.sublayers")),
)


def kind_of_architecture(name: str) -> Part:
    """A user's whole model does the tasks of the built-in decoder."""
    part = registry.find("model.architecture", name)
    return part if part.is_builtin else registry.find("model.architecture", "decoder")


def _sublayers_read(run: Any, key: str) -> bool:
    built_in = [part for part in run.parts("model.sublayers") if part.is_builtin or part.trait("attends")]
    return TRANSFORMER.holds(run) and any(key not in part.trait("ignores", ()) for part in built_in)


def _has_built_in_block(run: Any) -> bool:
    return TRANSFORMER.holds(run) and any(part.is_builtin for part in run.parts("model.block"))


def _places_norms(run: Any) -> bool:
    """A user's block decides where its norms stand, but `build_norm` can still leave them out."""
    builds_norms = any("norm_type" in part.reads for part in run.parts("model.block"))
    return _has_built_in_block(run) or (builds_norms and run.model.norm == "none")


def is_in_attention(switch: Part) -> bool:
    return any(switch.overrides(hook) for hook in ATTENTION_HOOKS)


def _attends(run: Any) -> bool:
    return _sublayers_read(run, "model.heads") or (TRANSFORMER.holds(run) and TWO_STACKS.holds(run))


def _attends_twice(run: Any) -> bool:
    if not TRANSFORMER.holds(run):
        return False
    names = [name for layer in run.model.every_layer() for name in layer.sublayer_names]
    attending = [name for name in names if registry.find("model.sublayers", name).trait("attends")]
    may_repeat_layers = not run.part("model.stack").is_builtin
    return len(attending) > 1 or bool(attending and may_repeat_layers)


def _has_softmax(run: Any) -> bool:
    return TWO_STACKS.holds(run) or any(part.trait("has_softmax") for part in run.parts("model.attention"))


BUILT_IN_BLOCK = When("Transformers with the built-in block", _has_built_in_block)
PLACES_NORMS = When("Transformers with the built-in block", _places_norms)
STACKED_ATTENTION = When("Transformers with self-attention in two or more layers", _attends_twice)
HEADS = When("Transformers with attention", _attends)
WIDE = When("Transformers with a feed-forward sublayer", lambda run: _sublayers_read(run, "model.d_ff"))
SOFTMAX = When("Transformers with softmax attention", lambda run: _attends(run) and _has_softmax(run))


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
    d_model: int = setting(128, "Width of embeddings and hidden states", at_least=1, when=BUILT_IN)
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
        "full", "Kind of self-attention", choices=Registered("model.attention", per_layer=True), when=SELF_ATTENTION
    )
    scale_scores: bool = setting(True, "Divide the attention scores by sqrt(d_k)", when=SOFTMAX)
    qk_norm: bool = setting(False, "Apply RMS normalisation to the queries and keys", when=HEADS)
    value_residual: bool = setting(
        False, "Average the attention values of each layer with those of the first layer", when=STACKED_ATTENTION
    )
    attention_gate: bool = setting(
        False, "Multiply the output of self-attention by a learned sigmoid gate", when=SELF_ATTENTION
    )

    pe: str = setting(
        "sin", "Position scheme (position encoding)", choices=Registered("model.pe", per_layer=True), when=TRANSFORMER
    )
    max_positions: int | None = setting(
        None, "Number of learned position vectors. Later positions use the last one. "
        "If null, it is the length of the longest training input",
        at_least=1, when=wanted_by("model.pe", "model.max_positions"),
    )  # fmt: skip

    stack: str = setting(
        "plain", "How the layers are connected to each other", choices=Registered("model.stack"), when=TRANSFORMER
    )
    block: str = setting(
        "sequential",
        "How the sublayers of a layer are connected, with their norms",
        choices=Registered("model.block", per_layer=True),
        when=TRANSFORMER,
    )
    sublayers: str = setting("attention+ffn", "The sublayers of each layer, in order, joined by `+`", when=TRANSFORMER)
    ffn: bool = setting(True, "If false, the feed-forward sublayer `ffn` is removed", when=TRANSFORMER)
    d_ff: int = setting(512, "Hidden width of the feed-forward network", at_least=1, when=WIDE)
    activation: str = setting(
        "relu",
        "Activation function of the feed-forward network",
        choices=Registered("model.activation", per_layer=True),
        when=WIDE,
    )
    residual: bool = setting(
        True, "Use residual connections, which add each sublayer's input to its output", when=BUILT_IN_BLOCK
    )
    norm: str = setting(
        "pre",
        "Whether normalisation comes before or after each sublayer",
        choices=("pre", "post", "none"),
        when=PLACES_NORMS,
    )
    norm_type: str = setting("layernorm", "Kind of normalisation", choices=Registered("model.norm_type"), when=NORMED)
    bias: bool = setting(True, "Use biases in the linear layers and in LayerNorm", when=TRANSFORMER)

    dropout: float = setting(
        0.1, "Dropout rate for the embeddings and for the output of each sublayer", at_least=0, below=1, when=BUILT_IN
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
    scale_embeddings: bool = setting(True, "Multiply embeddings by sqrt(d_model)", when=BUILT_IN)
    embedding_gain: float = setting(
        0.4,
        "Initial size of the embeddings. Their standard deviation is this value / sqrt(d_model)",
        above=0,
        when=BUILT_IN,
    )
    init: str = setting(
        "pytorch", "How the linear layers are initialised", choices=Registered("model.init"), when=TRANSFORMER
    )
    softcap: float | None = setting(
        None,
        "Keep the output logits between minus and plus this value, with tanh. If null or 0, there is no limit",
        at_least=0,
        when=BUILT_IN,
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

    def layer_values(self, name: str) -> list[str]:
        """Of a key in `PER_LAYER`: the values of the first layers, which the later ones repeat."""
        return str(getattr(self, name)).split("/")

    def for_layer(self, index: int) -> "PartConfig":
        """What the parts of this layer get."""
        patterns = {name: self.layer_values(name) for name in PER_LAYER}
        own = {name: values[index % len(values)] for name, values in patterns.items()}
        return self._for_parts(layer_index=index, **own)

    def every_layer(self) -> list["PartConfig"]:
        """Of the deeper stack."""
        return [self.for_layer(index) for index in range(max(self.encoder_depth, self.decoder_depth))]

    def with_vocabulary(self, size: int) -> "PartConfig":
        return self._for_parts(vocab_size=size)

    def _for_parts(self, **changes: Any) -> "PartConfig":
        return PartConfig(**vars(self) | changes)

    def switches_on(self) -> list[Part]:
        """In the order in which their hooks run: the built-in ones, then the user's by name."""
        on = [part for name, part in registry.parts("model.switch").items() if getattr(self, name)]
        return sorted(on, key=lambda part: "" if part.is_builtin else part.name)

    @property
    def sublayer_names(self) -> list[str]:
        """Of one layer. If the layers differ, those of each in turn."""
        names = self.sublayers.replace("/", "+").split("+")
        return [name for name in names if self.ffn or name != FEED_FORWARD]

    @property
    def key_width(self) -> int:
        return self.d_k or self.d_model // self.heads

    @property
    def value_width(self) -> int:
        return self.d_v or self.d_model // self.heads

    @property
    def score_scale(self) -> float:
        if not self.scale_scores:
            return 1.0
        return float(self.key_width ** (-1 if self.mup_width else -0.5))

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


@dataclass(frozen=True)
class PartConfig(ModelConfig):
    """What the constructor of a part gets: the `model.` keys, and two facts that are no keys."""

    vocab_size: int | None = None
    layer_index: int | None = None  # counted from 0; None for a part that belongs to no layer
