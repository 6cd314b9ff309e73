"""How large a run will be, estimated without building it, so that what cannot fit is refused at once."""

from attnlab.config.model import TRANSFORMER, TWO_STACKS
from attnlab.config.schema import RunConfig
from attnlab.errors import UserError

MAX_PARAMETERS = 2_000_000_000
PROCESS_BYTES = 500e6  # Python, torch and the data


def estimate_parameters(config: RunConfig) -> int:
    """The matrices only, at the largest vocabulary allowed."""
    model = config.model
    width, two_stacks = model.d_model, TWO_STACKS.holds(config)
    tables = 1 if model.tie_embeddings else 2 + two_stacks
    embeddings = tables * width * (256 if config.data.tokenizer == "char" else config.data.vocab_size)
    if not TRANSFORMER.holds(config):
        return embeddings + 8 * width * width * _depth(config)
    has_table = "model.max_positions" in config.part("model.pe").trait("keys", ())
    positions = (model.max_positions or config.data.max_length) * width * has_table
    attention = width * (model.heads + (model.kv_heads or model.heads)) * (model.key_width + model.value_width)
    feed_forward = width * model.d_ff * (3 if config.part("model.activation").trait("is_gated") else 2)
    # A sublayer of another kind is taken to be as large as a feed-forward one.
    layer = sum(
        attention if part.trait("attends") else feed_forward * getattr(model, part.trait("copies", ""), 1)
        for part in config.parts("model.sublayers")
    )
    layer //= len(model.layer_values("sublayers"))  # the mean, if the layers differ
    return embeddings + positions + layer * _depth(config) + attention * model.decoder_depth * two_stacks


def estimate_bytes(config: RunConfig) -> float:
    """Weights, gradients, optimizer state, kept copies and one batch's activations, in fp32."""
    model, train = config.model, config.train
    is_stream = config.columns.is_stream  # every example has the full length
    length = config.data.max_length if is_stream else min(config.data.max_length, 128)
    tokens = max(train.batch_tokens or (train.batch_size or 1) * length, length)
    # Fused attention keeps no score matrix; a bias or dropout on the weights needs one.
    is_textbook = model.kernels == "textbook"
    is_sparse = all(part.trait("is_sparse") for part in config.parts("model.attention"))
    has_bias = any(part.overrides("bias") for part in config.parts("model.pe"))
    has_bias = has_bias or any(part.overrides("scores") for part in config.parts("model.switch"))
    is_quadratic = TRANSFORMER.holds(config) and (is_textbook or not is_sparse)
    needs_scores = is_textbook or has_bias or model.attention_dropout > 0
    keeps_scores = is_quadratic and needs_scores
    per_token = 12 * model.d_model + 2 * model.d_ff + 3 * model.heads * length * keeps_scores
    copies = 6 + train.average_last
    # The distances and masks of the longest input, which may come only in the final scoring.
    pairs = (
        max((length, *config.data.eval_contexts, *(2 * each for each in config.data.eval_lengths))) ** 2 * is_quadratic
    )
    activations = max(tokens * per_token * _depth(config), pairs * (4 + 2 * model.heads * keeps_scores))
    return PROCESS_BYTES + 4 * (copies * estimate_parameters(config) + activations)


def check_size(config: RunConfig, memory: float | None) -> None:
    """`memory` is the machine's in bytes, or None where the run will not train in it."""
    parameters = estimate_parameters(config)
    if parameters > MAX_PARAMETERS:
        raise UserError(
            f"This model has about {parameters:,} parameters, and the limit is {MAX_PARAMETERS:,}. "
            "Lower model.d_model, model.d_ff, model.layers or data.vocab_size."
        )
    if memory is not None and estimate_bytes(config) > memory:
        raise UserError(
            f"This run needs about {estimate_bytes(config) / 1e9:,.1f} GB of memory, and the machine has "
            f"{memory / 1e9:.1f} GB. Lower the model's size, data.max_length, data.eval_contexts or the batch size. "
            "With a smaller batch, raise train.accumulate to keep the same amount of data per step."
        )


def _depth(config: RunConfig) -> int:
    two_stacks = TWO_STACKS.holds(config)
    return config.model.encoder_depth + config.model.decoder_depth * two_stacks
