"""What a model remembers between steps of generation."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from torch import Tensor, nn

Cache = dict[str, Tensor]  # one module's tensors, each with the batch first
Call = tuple[Hashable, ...]  # a module, and the number of its call within a pass


@dataclass
class State:
    """Search reorders, repeats and drops its rows, and knows nothing else about it."""

    length: int = 0  # tokens read so far
    past: dict[Hashable, Cache] = field(default_factory=lambda: defaultdict(dict))  # differs between hypotheses
    source: dict[nn.Module, Cache] = field(default_factory=lambda: defaultdict(dict))  # one row for each source

    def select(self, rows: Tensor, sources: Tensor | None = None) -> None:
        """Go on with these rows. Each source has equally many, one after another. `sources` is None if all stay."""
        _select(self.past.values(), rows)
        if sources is not None:
            _select(self.source.values(), sources)


def by_source(x: Tensor, sources: int) -> Tensor:
    """(B W, T, D) -> (B, W T, D). In beam search, W hypotheses share a source, so their queries ask it together."""
    return x.reshape(sources, -1, x.shape[-1])


def _select(caches: Iterable[Cache], rows: Tensor) -> None:
    for cache in caches:
        cache.update({name: tensor.index_select(0, rows) for name, tensor in cache.items()})
