"""What a model remembers between steps of generation."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

Cache = dict[str, Tensor]  # one module's tensors, each with the batch first
Call = tuple[Hashable, ...]  # a module, and the number of its call within a pass


@dataclass
class State:
    """Search reorders, repeats and drops its rows, and knows nothing else about it."""

    length: int = 0  # tokens read so far
    past: dict[Hashable, Cache] = field(default_factory=lambda: defaultdict(dict))  # differs between hypotheses
    source: dict[nn.Module, Cache] = field(default_factory=lambda: defaultdict(dict))  # depends on the source alone
    source_of_row: Tensor | None = None

    def select(self, rows: Tensor) -> None:
        caches = list(self.past.values())
        if self.source_of_row is not None:
            chosen = self.source_of_row[rows]
            if not torch.equal(chosen, self.source_of_row):  # beam search mostly reorders within a source
                caches += self.source.values()
            self.source_of_row = chosen
        for cache in caches:
            cache.update({name: tensor.index_select(0, rows) for name, tensor in cache.items()})
