"""What the generators of the diagnostic tasks share: the lengths of each split, and keeping the splits apart."""

import math
import zlib
from collections.abc import Callable
from random import Random

from attnlab.config.data import DataConfig
from attnlab.errors import UserError

TRAINING_EXAMPLES, HELD_OUT_EXAMPLES = 50_000, 500
SPLIT_OF_REMAINDER = ("test", "validation", *["train"] * 8)
LONGEST_BPE_TOKEN = 8  # in characters, for random text

Example = tuple[str, str]  # the input and its one right answer


def examples(
    split: str, config: DataConfig, draw: Callable[[Random, int], Example], problem: Callable[[str], str] = str
) -> list[Example]:
    """Training has every length up to `config.length`. Validation and test have exactly that length.

    A hash of the problem decides its split. So no two splits share a problem, whatever their lengths are.
    `problem` gives the same text for all inputs that ask the same thing.
    """
    length = config.length
    random = Random(f"{split} {length}")
    found: dict[str, str] = {}
    is_training = split == "train"
    if is_training:
        _check_that_it_fits(draw(Random(0), length), config)
    # A short length has few different examples, so the number of draws is limited.
    for _ in range(TRAINING_EXAMPLES * 2 if is_training else HELD_OUT_EXAMPLES * 20):
        source, target = draw(random, random.randint(1, length) if is_training else length)
        if SPLIT_OF_REMAINDER[zlib.crc32(problem(source).encode()) % len(SPLIT_OF_REMAINDER)] == split:
            found[source] = target
        if len(found) == (TRAINING_EXAMPLES if is_training else HELD_OUT_EXAMPLES):
            break
    return list(found.items())


def _check_that_it_fits(longest: Example, config: DataConfig) -> None:
    """Before the examples are made, which takes minutes if they are long."""
    lengths = [len(text.split()) if config.tokenizer == "word" else len(text) for text in longest]
    per_token = LONGEST_BPE_TOKEN if config.tokenizer == "bpe" else 1
    limits = config.max_length, config.max_target_length or math.inf
    if any(length > per_token * limit for length, limit in zip(lengths, limits, strict=True)):
        raise UserError(
            f"With data.length={config.length}, the examples would be cut, and then they have no correct answer. "
            f"Set data.max_length={max(lengths)}, and leave out data.max_target_length."
        )
