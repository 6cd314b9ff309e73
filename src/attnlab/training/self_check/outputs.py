"""What an output must not depend on: later tokens, the cache, padding, and the other texts of its batch.

Each experiment runs the model on random tokens in two ways that must agree, and names the module that differs.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import torch
from torch import Tensor, nn

from attnlab.model.base import PADDING, Model
from attnlab.model.inspection import count_parameters
from attnlab.model.positions import Positions
from attnlab.model.switches import Switch
from attnlab.tasks.base import Task
from attnlab.training.self_check.probe import Pass, Probe, Region, differ

LONGEST = 256  # tokens per input
WORK = 1e9  # parameters times tokens, for the thorough search for a leak
# As a share of the largest value. Equal shapes round alike, so the test for a leak can be the strictest.
LEAK = 5e-5
OTHER_LENGTH = 5e-4
CACHE = 2e-3
ALL = slice(None)


class OutputChecks:
    def __init__(self, task: Task, model: Model) -> None:
        self.task = task
        self.model = model
        self.probe = Probe(task, model)
        self.length = min(max(task.max_length, 2), LONGEST)
        self.source: tuple[Tensor, ...] = (self.tokens(),) if task.has_source else ()
        self.target = self.tokens()
        self.whole = self.probe.forward(*self.source, self.target)

    @property
    def keys_per_query(self) -> int:
        return self.length + 1 if self.task.config.model.pooling == "cls" else self.length

    def tokens(self) -> Tensor:
        return torch.randint(PADDING + 1, self.task.tokenizer.size, (2, self.length))

    def other_tokens(self, tokens: Tensor) -> Tensor:
        """Each is another than before, and none is padding."""
        size = self.task.tokenizer.size
        if size <= 2:
            return tokens
        return (tokens + torch.randint(size - 2, tokens.shape)) % (size - 1) + 1

    def sees_the_future(self, thorough: bool) -> str | None:
        """Change one text from some position on. In training mode too, where a batch norm reads every position."""
        length = self.length
        likeliest_first = dict.fromkeys([1, length - 1, length // 2, 3, *range(length)])
        cuts = [cut for cut in likeliest_first if 0 < cut < length]
        affordable = max(4, int(WORK / (count_parameters(self.model) * length))) if thorough else 4
        others = self.other_tokens(self.target[0])
        for training, count in ((False, affordable), (True, 4)):
            before = self.probe.run(self.whole, training)
            for cut in cuts[:count]:
                target = self.target.clone()
                target[0, cut:] = others[cut:]
                changed = self.probe.forward(*self.source, target)
                earlier = (0, slice(cut))
                if differ(before, self.probe.run(changed, training), earlier, LEAK):
                    return self.probe.culprit(self.whole, changed, earlier, LEAK, training)
        return None

    def differs_with_cache(self) -> str | None:
        """Read a prompt, swap the two texts as beam search might, and go on token by token."""
        expected = self.probe.run(self.whole)
        for prompt in dict.fromkeys((1, max(1, self.length - 4))):
            end = min(prompt + 6, self.length)
            region = (ALL, slice(end))
            swapping = partial(self._in_steps, prompt, end, torch.tensor([1, 0]))
            try:
                if differ(expected, self.probe.run(swapping), region, CACHE):
                    in_order = partial(self._in_steps, prompt, end, torch.tensor([0, 1]))
                    return self.probe.culprit(self.whole, in_order, region, CACHE)
            except Exception as error:  # such as a convolution that is wider than the one token it gets
                return f"{self._failing_module(swapping)} (it raises {type(error).__name__})"
        return None

    def depends_on_padding(self) -> str | None:
        """A text alone, and the same text filled up with padding. The source and the target are tried in turn."""
        inputs = (*self.source, self.target)
        for index, text in enumerate(inputs):
            for real in dict.fromkeys((max(1, self.length // 2), min(5, self.length - 1))):
                padded = text.masked_fill(torch.arange(self.length) >= real, PADDING)
                alone = self.probe.forward(*inputs[:index], text[:, :real], *inputs[index + 1 :])
                filled = self.probe.forward(*inputs[:index], padded, *inputs[index + 1 :])
                try:
                    self.probe.run(alone)
                except Exception:  # a model that needs one fixed length fails openly on another, and scores nothing
                    continue
                module = self._difference(alone, filled, (ALL, slice(real)), OTHER_LENGTH)
                if module:
                    return module
        return None

    def depends_on_other_texts(self) -> str | None:
        """In scoring only. In training, a batch norm may look at the whole batch."""
        for row in (0, 1):
            inputs = [tokens.clone() for tokens in (*self.source, self.target)]
            for tokens in inputs:
                tokens[1 - row] = self.other_tokens(tokens[1 - row])
            module = self._difference(self.whole, self.probe.forward(*inputs), (row,), OTHER_LENGTH)
            if module:
                return module
        return None

    def ignored_hook(self) -> str | None:
        """A hook that attention must apply has an effect if spoiling what it returns spoils the output."""
        for base, hook in ((Positions, "rotate"), (Positions, "bias"), (Switch, "scores")):
            parts = [module for module in self.model.modules() if isinstance(module, base)]
            having = [part for part in parts if getattr(type(part), hook) is not getattr(base, hook)]
            if having and self._has_no_effect(hook, having):
                return hook
        return None

    def _has_no_effect(self, hook: str, schemes: Sequence[nn.Module]) -> bool:
        returned: list[Tensor | None] = []

        def spoilt(original: Callable[..., Tensor | None], *arguments: Tensor) -> Tensor | None:
            value = original(*arguments)
            returned.append(value)
            if value is None:
                return None
            # A bias that is equal for all keys changes no softmax, so the noise differs between them.
            return value + torch.randn((self.keys_per_query,) if hook == "scores" else value.shape)

        def spoilt_pass() -> Tensor:
            for scheme in schemes:  # the probe undoes this after the pass
                setattr(scheme, hook, partial(spoilt, getattr(scheme, hook)))
            return self.whole()

        has_effect = differ(self.probe.run(self.whole), self.probe.run(spoilt_pass))
        declines = bool(returned) and all(value is None for value in returned)
        return not has_effect and not declines

    def _in_steps(self, prompt: int, end: int, order: Tensor) -> Tensor:
        state = self.model.start(*(source[order] for source in self.source))
        pieces = [self.probe.outputs(self.model.step(self.target[order, :prompt], state))[order]]
        state.select(order, sources=order)
        for index in range(prompt, end):
            self.probe.calls.clear()
            pieces.append(self.probe.outputs(self.model.step(self.target[:, [index]], state)))
        return torch.cat(pieces, dim=1)

    def _difference(self, one: Pass, other: Pass, region: Region, tolerance: float) -> str | None:
        if differ(self.probe.run(one), self.probe.run(other), region, tolerance):
            return self.probe.culprit(one, other, region, tolerance)
        return None

    def _failing_module(self, failing: Pass) -> str:
        with suppress(Exception):
            self.probe.trace(failing)
        return self.probe.failed_module()
