"""What every architecture offers to the tasks and to search, and the embedding and head of the built-in ones."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from attnlab.config.model import ModelConfig, is_in_attention
from attnlab.model.cache import State
from attnlab.model.context import Context
from attnlab.model.head import AdjustedHead, build_head
from attnlab.model.initialisation import initialise, noting_default_starts
from attnlab.model.switches import Switch

PADDING = 0  # its id in every vocabulary that an encoder reads


class Model(nn.Module):
    """`forward` returns hidden states, and `head` turns them into logits, so the loss can be fused with it."""

    causal = True  # it generates, and no output may depend on a later token
    head: Any

    def __init__(self, config: ModelConfig, vocab_size: int) -> None:
        super().__init__()
        self.config = config.with_vocabulary(vocab_size)
        self.padding = PADDING  # in a decoder's input; GPT-2's vocabulary has no such token
        self.uses_cache = True  # the self-check turns it off if `step` differs from `forward`
        self.chunks_loss = False  # True: a kernel computes the head and the loss together
        self.losses: list[Tensor] | None = None  # while a list, it receives the auxiliary losses

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def output_layer(self) -> Any:
        """The matrix of the logits. Optimizers treat it like an embedding, and not like a layer's matrix."""
        return self.head

    def start(self, source: Tensor | None = None) -> State:
        """Begin to generate. source: (B, S), for models that have an encoder."""
        return State()

    def step(self, tokens: Tensor, state: State) -> Tensor:
        """Read further tokens (B, T), remember them in `state`, and return their hidden states (B, T, D)."""
        raise NotImplementedError(f"{type(self).__name__} does not generate")


class Embedding(nn.Embedding):
    def __init__(self, config: ModelConfig, vocab_size: int) -> None:
        super().__init__(vocab_size, config.d_model)
        # Small, because a tied head reuses these rows: at PyTorch's N(0, 1) the first logits would be huge.
        nn.init.normal_(self.weight, std=config.embedding_gain / math.sqrt(config.base_width))
        self.scale = math.sqrt(config.base_width) if config.scale_embeddings else 1.0

    def forward(self, tokens: Tensor) -> Tensor:
        return super().forward(tokens) * self.scale


class BuiltInModel(Model):
    """An embedding and a head. Each architecture puts its layers between them."""

    def __init__(self, config: ModelConfig, vocab_size: int, classes: int | None = None) -> None:
        super().__init__(config, vocab_size)
        self.embedding = Embedding(config, vocab_size)
        self.head = build_head(config, classes or vocab_size, bias=classes is not None)
        if config.tie_embeddings and classes is None:
            self.head.weight = self.embedding.weight

    def second_embedding(self) -> Embedding:
        """For the source side: the same matrix if tied."""
        if self.config.tie_embeddings:
            return self.embedding
        return Embedding(self.config, self.embedding.num_embeddings)

    def add_switches(self, *stacks: Any) -> None:
        """A switch without a hook in attention is built once. Of the others, a stack's first one acts outside it."""
        outside = [part for part in self.config.switches_on() if not is_in_attention(part)]
        with noting_default_starts() as starts:
            self.switches = nn.ModuleDict({part.name: part.load()(self.config) for part in outside})
        initialise(self.switches, self.config, starts)
        acting: list[Any] = list(self.switches.values())
        for stack in stacks:
            first_of_kind: dict[type, Switch] = {}
            for module in stack.modules():
                if isinstance(module, Switch):
                    first_of_kind.setdefault(type(module), module)
            acting = [*self.switches.values(), *first_of_kind.values()]
            stack.switches = acting
        if isinstance(self.head, AdjustedHead):
            self.head.switches = acting  # those of the last stack

    def begin_pass(self, tokens: Tensor, padding_mask: Tensor, causal: bool, state: State | None = None) -> Context:
        """The context for reading these tokens. With a `state`, they follow the tokens that it has read."""
        length = tokens.shape[1]
        start = 0
        if state is not None:
            start = state.length
            state.length += length
        positions = torch.arange(start, start + length, device=tokens.device)
        context = Context(positions, padding_mask, tokens, causal, self.head, losses=self.losses, state=state)
        if isinstance(self.head, AdjustedHead) and self.head.switches:
            self.head.context = replace(context, state=None)
            # A part may use the head for logits of its own. A z-loss must not count those too.
            context = replace(context, head=partial(self.head, context=replace(context, state=None, losses=None)))
        return context
