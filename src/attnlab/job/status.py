"""What a running job tells the live view."""

import logging
from dataclasses import dataclass

routine = logging.getLogger("attnlab.routine")  # shown for a single run; in a sweep, only in train.log


@dataclass(frozen=True)
class Status:
    step: int
    total: int
    loss: float | None
    tokens_per_second: float
    is_typical: bool = True  # False: a validation that has not been timed yet may take much of the time
    may_stop_early: bool = False
