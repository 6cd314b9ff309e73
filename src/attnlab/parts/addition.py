"""Adding two numbers, with the digits in their usual order: `478+356` -> `834`."""

from random import Random

from attnlab.config.data import DataConfig
from attnlab.errors import UserError
from attnlab.parts.examples import Example, examples
from attnlab.registry import declare, register


@register("data", "addition")
@declare(keys=("data.length",))
def addition(split: str, config: DataConfig) -> list[Example]:
    """The length is the number of digits of each of the two numbers."""
    if config.split and config.overlap != "ignore":
        raise UserError("data.split would put a+b and b+a into different splits of data=addition. Leave it out.")

    def draw(random: Random, length: int) -> Example:
        first, second = (random.randrange(10 ** (length - 1) if length > 1 else 0, 10**length) for _ in range(2))
        return f"{first}+{second}", str(first + second)

    def problem(source: str) -> str:
        """a+b and b+a are one problem."""
        return source if config.overlap == "ignore" else "+".join(sorted(source.split("+")))

    return examples(split, config, draw, problem)
