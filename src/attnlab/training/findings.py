"""What the self-check has found. The run keeps these messages."""

from dataclasses import dataclass, field


@dataclass
class Findings:
    future: list[str] = field(default_factory=list)  # only with model.check=false
    cache: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def messages(self) -> list[str]:
        return [*self.future, *self.cache, *self.warnings]
