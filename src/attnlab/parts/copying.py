"""Copying a random text: `qzbba` -> `qzbba`."""

from random import Random
from string import ascii_lowercase

from attnlab.config.data import DataConfig
from attnlab.parts.examples import Example, examples
from attnlab.registry import declare, register


@register("data", "copy")
@declare(keys=("data.length",))
def copy(split: str, config: DataConfig) -> list[Example]:
    """The length is the number of letters."""

    def draw(random: Random, length: int) -> Example:
        text = "".join(random.choices(ascii_lowercase, k=length))
        return text, text

    return examples(split, config, draw)
