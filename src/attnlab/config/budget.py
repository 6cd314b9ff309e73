"""`model.size` and `train.tokens_per_parameter`. Each is a short way to write other keys."""

from attnlab.config.overlays import Overlay, Overlays
from attnlab.config.schema import RunConfig
from attnlab.errors import UserError

HEAD_WIDTH = 32
LADDER_DIVISORS = (16, 4)  # a ladder's lower rungs, as shares of its top rung's length
# Each of these keys changes when one of the listed ones is swept.
SET_BY: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("model.layers", "model.encoder_layers", "model.decoder_layers"), ("model.size",)),
    **dict.fromkeys(("model.heads", "model.d_model", "model.d_ff"), ("model.size",)),
    "train.max_steps": ("model.size", "train.tokens_per_parameter"),
}


def keys_of_size(size: int) -> dict[str, int]:
    width = HEAD_WIDTH * size
    return {"model.layers": size, "model.heads": size, "model.d_model": width, "model.d_ff": 4 * width}


def with_size(overlays: Overlays, size: int, origin: Overlay) -> list[Overlay]:
    """In order. The keys of the size come just before the overlay that set it, and before the typed keys."""
    order = overlays.in_order()
    place = next(index for index, overlay in enumerate(order) if overlay is origin or overlay is overlays.typed)
    both_stacks = {"model.encoder_layers": None, "model.decoder_layers": None}
    order.insert(place, Overlay(f"model.size={size}", keys_of_size(size) | both_stacks))
    return order


def steps_for(config: RunConfig, tokens_per_parameter: float) -> int:
    """The steps in which this model reads so many tokens per parameter. Embeddings do not count as parameters."""
    model = config.model
    layers = model.encoder_depth + model.decoder_depth if config.has_source else model.layers
    parameters = 12 * layers * model.d_model**2  # 4 D^2 in attention, and 8 D^2 in the feed-forward network
    return max(1, round(tokens_per_parameter * parameters / tokens_per_step(config)))


def tokens_per_step(config: RunConfig) -> int:
    train, length = config.train, config.data.max_length
    if config.columns.is_stream:  # a batch is a whole number of windows, each of the full length
        windows = train.batch_size or max(1, (train.batch_tokens or 0) // length)
        return windows * length * train.accumulate
    if train.batch_tokens is None:
        raise UserError(
            f"train.tokens_per_parameter needs the number of tokens per step, but the examples of task={config.task} "
            "differ in length. Set train.batch_tokens, such as 2000."
        )
    return train.batch_tokens * train.accumulate
