"""A user's whole model, from tokens to logits, in the form that the tasks and search expect."""

from torch import Tensor, nn

from attnlab.config.model import ModelConfig
from attnlab.errors import UserError
from attnlab.model.base import Model
from attnlab.registry import Part


class NoHead(nn.Identity):
    """The model's outputs are logits already."""

    def __init__(self, vocab_size: int) -> None:
        super().__init__()
        self.out_features = vocab_size


class WholeModel(Model):
    def __init__(self, part: Part, config: ModelConfig, vocab_size: int) -> None:
        super().__init__(config, vocab_size)
        self.network = part.load()(self.config, vocab_size)
        self.head = NoHead(vocab_size)
        self.uses_cache = False
        self.place = f"{part.file}, line {part.line}: {part}"
        if not list(self.parameters()):
            raise UserError(f"{self.place} has no parameters. Keep its layers in attributes or in an nn.ModuleList.")

    def forward(self, tokens: Tensor) -> Tensor:
        logits = self.network(tokens)
        wanted = (*tokens.shape, self.head.out_features)
        if not isinstance(logits, Tensor) or logits.shape != wanted:
            got = f"the shape {tuple(logits.shape)}" if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
            raise UserError(
                f"{self.place} returned {got}. It must return only the logits of all positions, "
                f"with the shape (B, T, vocab_size), here {wanted}. attnlab computes the loss."
            )
        return logits

    def output_layer(self) -> nn.Module | None:
        """The last linear layer with one output for each token of the vocabulary."""
        linear = [module for module in self.network.modules() if isinstance(module, nn.Linear)]
        fitting = [module for module in linear if module.out_features == self.head.out_features]
        return fitting[-1] if fitting else None
