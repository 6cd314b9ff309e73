"""Ends the part that a process has in a `torchrun` run, in the one order that cannot hang.

Whoever holds the process group last waits for its threads, and these need Python's global lock to finish.
`destroy_process_group` gives that lock up while it waits. DistributedDataParallel does not, so it must be freed first.
"""

import gc
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from attnlab.training.distributed import ProcessGroup


@contextmanager
def trainer_freed(processes: ProcessGroup) -> Iterator[None]:
    """Frees what the functions called inside have left behind. The caller itself must not hold the trainer."""
    if processes.size == 1:
        yield
        return
    try:
        yield
    except BaseException as error:
        raised: BaseException | None = error
        while raised:  # a traceback keeps the variables of each function in it
            traceback.clear_frames(raised.__traceback__)
            raised = raised.__context__
        raise
    finally:
        gc.collect()
