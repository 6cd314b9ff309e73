"""One run over several processes, started by `torchrun`. Alone, every method here does nothing."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from inspect import signature
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils._pytree import tree_map_only


@dataclass(frozen=True)
class ProcessGroup:
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """The leader alone evaluates and writes the run folder."""
        return self.rank == 0

    def wrap(self, module: nn.Module, may_skip_parameters: bool) -> nn.Module:
        """Its gradients are then averaged over the processes."""
        if self.size == 1:
            return module
        is_renamed = "forward_sync_buffers" in signature(DistributedDataParallel).parameters  # in torch 2.13
        options: dict[str, Any] = {"forward_sync_buffers" if is_renamed else "broadcast_buffers": False}
        return DistributedDataParallel(module, find_unused_parameters=may_skip_parameters, **options)

    def exchanging(self, wrapped: Any, now: bool) -> AbstractContextManager[None]:
        """With accumulation, gradients are exchanged after the last batch only."""
        return wrapped.no_sync() if self.size > 1 and not now else nullcontext()

    def total(self, value: Tensor) -> Tensor:
        if self.size > 1:
            distributed.all_reduce(value)
        return value

    def from_leader(self, value: Any) -> Any:
        box = [value]
        if self.size > 1:
            distributed.broadcast_object_list(box)
        return box[0]

    def state_from_leader(self, state: Any) -> Any:
        """One tensor at a time. Sent whole, a train state would be in each process's memory three times."""
        if self.size == 1:
            return state
        tensors: list[Tensor] = []

        def take_out(tensor: Tensor) -> Tensor:
            tensors.append(tensor)
            return torch.empty(0)

        outline = self.from_leader(tree_map_only(Tensor, take_out, state))
        waiting = iter(tensors)

        def send(_: Tensor) -> Tensor:
            own = next(waiting, None)
            received = self.from_leader(own)
            return received if own is None else own

        return tree_map_only(Tensor, send, outline)


@contextmanager
def join_processes(device: torch.device) -> Iterator[ProcessGroup]:
    if int(os.environ.get("WORLD_SIZE", "1")) == 1 or "LOCAL_RANK" not in os.environ:
        yield ProcessGroup()
        return
    # The others wait while the leader evaluates.
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=timedelta(hours=6))
    try:
        yield ProcessGroup(distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
