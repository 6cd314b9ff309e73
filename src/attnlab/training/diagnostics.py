"""`train.diagnostics`: attention entropy and scores, and the size of activations, gradients and updates, per layer.

Activations and attention are measured in a pass of their own, without dropout, so the training step stays as it is.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from attnlab.model.attention import Attention
from attnlab.model.base import Model
from attnlab.model.context import Context
from attnlab.model.layers import Stack
from attnlab.model.logged import Logbook
from attnlab.model.whole_model import WholeModel


def layers_of(model: Model) -> list[nn.Module]:
    """In a user's whole model, the members of its outermost lists of modules count as the layers."""
    if isinstance(model, WholeModel):
        return _listed_modules(model.network)
    layers: list[nn.Module] = []
    for module in model.modules():
        if isinstance(module, Stack):
            layers += module.blocks
    return layers or [module for module in model.modules() if isinstance(module, nn.LSTM)]


def _listed_modules(module: nn.Module) -> list[nn.Module]:
    if isinstance(module, nn.ModuleList | nn.Sequential):
        return list(module)
    return [layer for child in module.children() for layer in _listed_modules(child)]


def parameters_by_layer(model: Model) -> dict[nn.Module, list[Tensor]]:
    """With the embeddings and the head. A tied head counts as the embedding."""
    owner = model.network if isinstance(model, WholeModel) else model
    embeddings = [module for module in owner.children() if isinstance(module, nn.Embedding)]
    modules = [*embeddings, *layers_of(model)]
    head = model.output_layer()
    if head is not None and all(head.weight is not embedding.weight for embedding in embeddings):
        modules.insert(len(embeddings), head)
    return {module: list(module.parameters()) for module in modules}


def rms(tensors: list[Tensor]) -> Tensor:
    """The root mean square of all their numbers."""
    squares = torch.stack([each.float().square().sum() for each in tensors])
    return (squares.sum() / max(1, sum(each.numel() for each in tensors))).sqrt()


@contextmanager
def measuring_update(model: Model, logbook: Logbook) -> Iterator[None]:
    """Entered before the gradients are clipped, and left after the optimizers' step."""
    groups = {module: each for module, each in parameters_by_layer(model).items() if each}
    before = {module: [each.detach().clone() for each in parameters] for module, parameters in groups.items()}
    for module, parameters in groups.items():
        gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
        if gradients:
            logbook.add("gradient_rms", module, rms(gradients))
    yield
    for module, parameters in groups.items():
        changes = [now.detach() - old for now, old in zip(parameters, before[module], strict=True)]
        logbook.add("update_rms", module, rms(changes))


class ForwardProbe:
    """Measures the forward passes that run inside `watching`. Padding is left out."""

    def __init__(self, model: Model, logbook: Logbook) -> None:
        self.model = model
        self.logbook = logbook
        self.is_token: Tensor | None = None  # (B, T), of the layer that runs

    @contextmanager
    def watching(self) -> Iterator[None]:
        with ExitStack() as undo:
            # The layers of an LSTM or of a whole model get no padding mask, so it is read from the tokens.
            reader = self.model.network if isinstance(self.model, WholeModel) else self.model.get_submodule("embedding")
            undo.enter_context(reader.register_forward_pre_hook(self._embed))
            for layer in layers_of(self.model):
                undo.enter_context(layer.register_forward_pre_hook(self._enter))
                undo.enter_context(layer.register_forward_hook(self._leave))
            for owner in self.model.modules():
                for variant in (each for each in owner.children() if isinstance(each, Attention)):
                    shown_as = variant if owner is self.model else owner
                    variant.recorded = []  # the kernels then give way to the textbook form, which has the weights
                    vars(variant)["attend"] = partial(self._attend, shown_as, variant, variant.attend)
                    undo.callback(vars(variant).pop, "attend")
                    undo.callback(setattr, variant, "recorded", None)
            yield

    def _embed(self, embedding: nn.Module, inputs: tuple[Tensor]) -> None:
        self.is_token = inputs[0] != self.model.padding

    def _enter(self, layer: nn.Module, inputs: tuple[Any, ...]) -> None:
        if isinstance(inputs[-1], Context):
            self.is_token = ~inputs[-1].padding_mask

    def _leave(self, layer: nn.Module, inputs: Any, output: Any) -> None:
        x = output[0] if isinstance(output, tuple) else output
        if isinstance(x, PackedSequence):
            self.logbook.add("activation_rms", layer, rms([x.data]))
        elif isinstance(x, Tensor) and self.is_token is not None and x.shape[:2] == self.is_token.shape:
            self.logbook.add("activation_rms", layer, rms([x[self.is_token]]))

    def _attend(
        self, shown_as: nn.Module, variant: Attention, attend: Callable[..., Tensor],
        q: Tensor, k: Tensor, v: Tensor, visible: Tensor | None, bias: Tensor | None = None,
    ) -> Tensor:  # fmt: skip
        recorded = variant.recorded = []
        output = attend(q, k, v, visible, bias)
        if self.is_token is None or self.is_token.shape != (len(q), q.shape[2]):  # a variant that regroups its queries
            return output
        weights = recorded[0] if len(recorded) == 1 else _weights_of(partial(attend, q, k), v, visible, bias, output)
        if weights is not None and weights.shape[:3] == q.shape[:3] and (weights >= 0).all():
            weights = weights.transpose(1, 2)[self.is_token].float()  # (N, H, S)
            shares = nn.functional.normalize(weights, p=1, dim=-1)
            self.logbook.add("attention_entropy", shown_as, torch.special.entr(shares).sum(dim=-1))
        if variant.has_softmax:
            scores = (q * variant.scale) @ k.mT + (0 if bias is None else bias)
            scores = scores if visible is None else scores.masked_fill(~visible, -torch.inf)
            scores = scores.transpose(1, 2)[self.is_token].float()
            # A variant may change the scores before its softmax, and then these are not the ones that it used.
            if weights is not None and _is_softmax(scores, weights):
                self.logbook.add("attention_score_max", shown_as, scores.max())
        return output


def _is_softmax(scores: Tensor, weights: Tensor) -> bool:
    """A row that sees no key, or that has overflowed, tells nothing."""
    return weights.shape == scores.shape and not ((scores.softmax(dim=-1) - weights).abs() > 1e-3).any()


def _weights_of(
    attend: Callable[..., Tensor], v: Tensor, visible: Tensor | None, bias: Tensor | None, output: Tensor
) -> Tensor | None:
    """For a variant that records none: with the identity matrix as its values, attention returns its weights."""
    identity = torch.eye(v.shape[2], dtype=v.dtype, device=v.device).expand(*v.shape[:2], -1, -1)
    with suppress(RuntimeError):  # it needs values of their real width
        weights = attend(identity, visible, bias)
        if torch.allclose(weights @ v, output, rtol=1e-3, atol=1e-4):  # else it is no weighted sum of the values
            return weights
    return None
