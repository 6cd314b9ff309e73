"""How large a run will be, estimated without building it, so that what cannot fit is refused at once."""

from attnlab.config.model import TRANSFORMER
from attnlab.config.schema import RunConfig
from attnlab.errors import UserError

MAX_PARAMETERS = 2_000_000_000
PROCESS_BYTES = 500e6  # Python, torch and the data


def estimate_parameters(config: RunConfig) -> int:
    """The matrices only, at the largest vocabulary allowed."""
    model = config.model
    width = model.d_model
    vocabulary = 256 if config.data.tokenizer == "char" else config.data.vocab_size
    count = width * vocabulary
    if not model.tie_embeddings:
        count *= 3 if config.has_source else 2
    if not TRANSFORMER.holds(config):
        return count + 8 * width * width * _depth(config)
    if "model.max_positions" in config.part("model.pe").trait("keys", ()):
        count += (model.max_positions or config.data.max_length) * width
    count += table_parameters(config)
    attention = width * (model.heads + (model.kv_heads or model.heads)) * (model.key_width + model.value_width)
    feed_forward = width * model.d_ff * (3 if config.part("model.activation").trait("is_gated") else 2)
    # A sublayer of another kind is taken to be as large as a feed-forward one.
    pattern = sum(
        attention if part.trait("attends") else feed_forward * getattr(model, part.trait("copies", ""), 1)
        for part in config.parts("model.sublayers")
    )
    count += pattern * _depth(config) // len(model.layer_values("sublayers"))
    if config.has_source:
        count += attention * model.decoder_depth
    return count


def table_parameters(config: RunConfig) -> int:
    """Of the large tables that switches declare. A token reads one row, so they cost memory but little time."""
    rows = [getattr(config.model, switch.trait("table_rows", ""), 0) for switch in config.parts("model.switch")]
    return sum(rows) * config.model.d_model


def estimate_bytes(config: RunConfig) -> float:
    """Weights, gradients, optimizer state, kept copies and one batch's activations, in fp32."""
    model = config.model
    train = config.train
    is_stream = config.columns.is_stream  # every example has the full length
    length = config.data.max_length if is_stream else min(config.data.max_length, 128)
    tokens = max(train.batch_tokens or (train.batch_size or 1) * length, length)
    per_token = 12 * model.d_model + 2 * model.d_ff
    per_pair = 0  # of a query and a key
    if _is_quadratic(config):
        per_pair = 4  # distances and masks
        if _keeps_scores(config):
            per_token += 3 * model.heads * length
            per_pair += 2 * model.heads
    # The longest input may come only in the final scoring.
    longest = max(length, *config.data.eval_contexts, *(2 * other for other in config.data.eval_lengths), 0)
    activations = max(tokens * per_token * _depth(config), longest**2 * per_pair)
    copies = 6 + train.average_last
    return PROCESS_BYTES + 4 * (copies * estimate_parameters(config) + activations)


def _is_quadratic(config: RunConfig) -> bool:
    is_sparse = all(part.trait("is_sparse") for part in config.parts("model.attention"))
    return TRANSFORMER.holds(config) and (config.model.kernels == "textbook" or not is_sparse)


def _keeps_scores(config: RunConfig) -> bool:
    """Fused attention keeps no matrix of scores. A bias, or dropout on the weights, needs one."""
    biases = [part.overrides("bias") for part in config.parts("model.pe")]
    biases += [part.overrides("scores") for part in config.parts("model.switch")]
    return config.model.kernels == "textbook" or any(biases) or config.model.attention_dropout > 0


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
    if config.has_source:
        return config.model.encoder_depth + config.model.decoder_depth
    return config.model.encoder_depth
