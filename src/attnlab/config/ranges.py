"""Hydra's `range()`, written out as a list of values.

Hydra adds steps in binary fractions, so that range(0.1,0.4,0.1) gives 0.30000000000000004 and 0.4. Its `sort()` of a
range is wrong unless the step divides the range. Both are right for a list.
"""

import math
import re
from fractions import Fraction

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import RangeSweep

from attnlab.errors import UserError

RANGE = re.compile(r"""'[^']*'|"[^"]*"|\brange\s*\([^()]*\)""")  # quoted text is matched so that it is passed over
MOST_VALUES = 10_001  # a longer one is left alone: a sweep refuses it, and a search samples from it


def with_exact_ranges(value: str) -> str:
    """`value` must be valid in Hydra's grammar."""
    return RANGE.sub(lambda found: _as_choice(found[0]) if found[0].startswith("range") else found[0], value)


def _as_choice(text: str) -> str:
    sweep = OverridesParser.create().parse_override(f"key={text}").value()
    assert isinstance(sweep, RangeSweep)
    numbers = [sweep.start or 0, sweep.stop or 0, sweep.step]
    if not sweep.step or not all(map(math.isfinite, numbers)):
        raise UserError(f"{text} never ends. Give finite numbers, and a step other than 0.")
    start, stop, step = (Fraction(str(number)) for number in numbers)  # as they were typed, in decimal
    count = math.ceil((stop - start) / step)
    kind = int if all(isinstance(number, int) for number in numbers) else float
    if count < 1:
        raise UserError(f"{text} has no values. To count down, give a negative step.")
    if count > MOST_VALUES:
        return text
    return f"choice({','.join(str(kind(start + index * step)) for index in range(count))})"
