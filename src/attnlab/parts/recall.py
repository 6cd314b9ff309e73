"""Multi-query associative recall (Arora et al. 2023): `k7 v2 k1 v9 k4 v5 k4 k7 k1` -> `v5 v2 v9`."""

from random import Random

from attnlab.config.data import DataConfig
from attnlab.errors import UserError
from attnlab.parts.examples import Example, examples
from attnlab.registry import declare, option, register

QUERIES = 3


@register("data", "recall", recall_keys=option(64, "Number of different keys, and of values", at_least=2, at_most=2048))
@declare(keys=("data.length",))
def recall(split: str, config: DataConfig) -> list[Example]:
    """The length is the number of pairs."""
    longest = max((config.length, *config.eval_lengths))
    if longest > config.recall_keys:
        raise UserError(
            f"A length of {longest} needs {longest} different keys, and data.recall_keys is {config.recall_keys}. "
            "Raise it, or lower data.length and data.eval_lengths."
        )
    symbols = range(config.recall_keys)

    def draw(random: Random, length: int) -> Example:
        pairs = list(zip(random.sample(symbols, length), random.choices(symbols, k=length), strict=True))
        asked = random.sample(pairs, QUERIES) if length >= QUERIES else random.choices(pairs, k=QUERIES)
        source = [*(f"k{key} v{value}" for key, value in pairs), *(f"k{key}" for key, _ in asked)]
        return " ".join(source), " ".join(f"v{value}" for _, value in asked)

    return examples(split, config, draw)
