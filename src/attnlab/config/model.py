"""The `model.` keys. A new position scheme or attention variant is named here, in one line."""

from dataclasses import dataclass

from attnlab.config.setting import When, for_tasks, setting

# model.pe -> its class in model/positions.py
POSITIONS = {
    "sin": "Sinusoidal",
    "learned": "Learned",
    "rel": "Relative",
    "t5": "T5Bias",
    "rope": "Rotary",
    "alibi": "Alibi",
    "none": "Positions",
}
# model.attention -> its class in model/variants.py
ATTENTIONS = {"full": "Full", "window": "Window", "strided": "Strided", "linear": "Linear"}
ARCHITECTURES = ("enc_dec", "decoder", "encoder", "lstm")
ACTIVATIONS = ("relu", "gelu", "gelu_tanh", "squared_relu", "swiglu")
INITS = ("pytorch", "xavier", "normal", "zero_output")

TRANSFORMER = When("Transformers", lambda run: run.model.architecture != "lstm")
TWO_STACKS = for_tasks("translation", "summarization")
DEPTH_IS_OPEN = When(
    "stacks without model.encoder_layers or model.decoder_layers",
    lambda run: not (TWO_STACKS.holds(run) and run.model.encoder_layers and run.model.decoder_layers),
)
FEED_FORWARD = When("Transformers with model.ffn=true", lambda run: TRANSFORMER.holds(run) and run.model.ffn)
NORMED = When("Transformers with a norm", lambda run: TRANSFORMER.holds(run) and run.model.norm != "none")
PREDICTS_TOKENS = When("tasks that predict tokens", lambda run: run.task != "classification")


def with_pe(*names: str) -> When:
    return When(f"model.pe={' or '.join(names)}", lambda run: run.model.pe in names)


def with_attention(name: str) -> When:
    return When(f"model.attention={name}", lambda run: run.model.attention == name)


SOFTMAX = When(
    "Transformers with softmax attention",
    lambda run: TRANSFORMER.holds(run) and (run.model.attention != "linear" or TWO_STACKS.holds(run)),
)


@dataclass(frozen=True)
class ModelConfig:
    architecture: str = setting("enc_dec", "Set by `model=`; otherwise follows from the task", choices=ARCHITECTURES)
    d_model: int = setting(128, "Width of embeddings and hidden states", at_least=1)
    layers: int = setting(2, "Layers in each stack", at_least=1, at_most=256, when=DEPTH_IS_OPEN)
    encoder_layers: int | None = setting(None, "Null: `layers`", at_least=1, at_most=256, when=TWO_STACKS)
    decoder_layers: int | None = setting(None, "Null: `layers`", at_least=1, at_most=256, when=TWO_STACKS)

    heads: int = setting(4, "Attention heads", at_least=1, when=TRANSFORMER)
    kv_heads: int | None = setting(None, "Grouped key-value heads. Null: `heads`", at_least=1, when=TRANSFORMER)
    d_k: int | None = setting(None, "Query and key width a head. Null: d_model / heads", at_least=1, when=TRANSFORMER)
    d_v: int | None = setting(None, "Value width a head. Null: d_model / heads", at_least=1, when=TRANSFORMER)
    attention: str = setting("full", "Which keys self-attention sees", choices=ATTENTIONS, when=TRANSFORMER)
    window: int = setting(16, "A token sees those less than this far away", at_least=1, when=with_attention("window"))
    stride: int = setting(8, "Best near the square root of the length", at_least=1, when=with_attention("strided"))
    scale_scores: bool = setting(True, "Divide scores by sqrt(d_k)", when=SOFTMAX)
    qk_norm: bool = setting(False, "RMS-normalise queries and keys", when=TRANSFORMER)

    pe: str = setting("sin", "Position scheme", choices=POSITIONS, when=TRANSFORMER)
    max_positions: int | None = setting(
        None, "Rows of the table; later positions share the last. Null: the longest training input",
        at_least=1, when=with_pe("learned"),
    )  # fmt: skip
    rel_clip: int = setting(16, "Greater distances share one vector", at_least=1, when=with_pe("rel"))
    t5_buckets: int = setting(32, "Distance buckets", at_least=4, at_most=128, when=with_pe("t5"))
    rope_base: float = setting(10000.0, "Base of the rotation frequencies", above=1, when=with_pe("rope"))

    ffn: bool = setting(True, "Have a feed-forward sublayer", when=TRANSFORMER)
    d_ff: int = setting(512, "Feed-forward width", at_least=1, when=FEED_FORWARD)
    activation: str = setting("relu", "Feed-forward activation", choices=ACTIVATIONS, when=FEED_FORWARD)
    residual: bool = setting(True, "Add each sublayer's input to its output", when=TRANSFORMER)
    norm: str = setting("pre", "Where the norm stands", choices=("pre", "post", "none"), when=TRANSFORMER)
    norm_type: str = setting("layernorm", "Kind of norm", choices=("layernorm", "rmsnorm"), when=NORMED)
    bias: bool = setting(True, "Biases in linear layers and LayerNorm", when=TRANSFORMER)

    dropout: float = setting(0.1, "On embeddings and each sublayer's output", at_least=0, below=1)
    attention_dropout: float = setting(0.0, "On attention weights", at_least=0, below=1, when=SOFTMAX)
    ffn_dropout: float = setting(0.0, "After the activation", at_least=0, below=1, when=FEED_FORWARD)
    cheap_dropout: bool = setting(True, "On CPU, draw dropout masks from 16 random bits each")

    tie_embeddings: bool = setting(True, "One matrix for source, target and output", when=PREDICTS_TOKENS)
    scale_embeddings: bool = setting(True, "Multiply embeddings by sqrt(d_model)")
    embedding_gain: float = setting(0.4, "Embeddings start with deviation gain / sqrt(d_model)", above=0)
    init: str = setting("pytorch", "How linear layers start", choices=INITS, when=TRANSFORMER)
    pooling: str = setting(
        "mean", "How a text becomes a vector", choices=("mean", "cls"), when=for_tasks("classification")
    )

    @property
    def key_width(self) -> int:
        return self.d_k or self.d_model // self.heads

    @property
    def value_width(self) -> int:
        return self.d_v or self.d_model // self.heads

    @property
    def score_scale(self) -> float:
        return float(self.key_width**-0.5) if self.scale_scores else 1.0

    @property
    def encoder_depth(self) -> int:
        return self.encoder_layers or self.layers

    @property
    def decoder_depth(self) -> int:
        return self.decoder_layers or self.layers
