"""A run's model as boxes for a figure, and its parameters by module."""

from dataclasses import dataclass, field

from attnlab import registry
from attnlab.analysis.tables.numbers import show_number, show_share
from attnlab.analysis.tables.tables import Column, Table
from attnlab.analysis.tables.wording import Words
from attnlab.config.model import FEED_FORWARD
from attnlab.report.facts import builtin_part
from attnlab.runs.parameters import by_module, stored_sizes
from attnlab.runs.records import WEIGHTS
from attnlab.runs.stored_run import StoredRun

LINE, PADDING, GAP = 0.3, 0.14, 0.32  # centimetres


@dataclass(frozen=True)
class Box:
    kind: str  # its colour: `text`, `embedding`, `attention`, `cross`, `sublayer`, `norm` or `head`
    lines: list[str]
    bottom: float

    @property
    def height(self) -> float:
        return round(LINE * len(self.lines) + PADDING, 2)


@dataclass
class Tower:
    """The boxes of one stack, from the bottom up. Other fields refer to them by number."""

    boxes: list[Box] = field(default_factory=list)
    residuals: list[tuple[int, int]] = field(default_factory=list)  # from before one box into another
    layer: tuple[int, int] = (0, 0)  # the first and the last box that are repeated
    depth: int = 0
    _space: float = 0

    def add(self, kind: str, *lines: str) -> None:
        top = self.boxes[-1].bottom + self.boxes[-1].height + GAP if self.boxes else 0
        self.boxes.append(Box(kind, [line for line in lines if line], round(top + self._space, 2)))
        self._space = 0

    def begin_layer(self, depth: int) -> None:
        self.layer = (len(self.boxes), 0)
        self.depth = depth
        self._space = GAP

    def end_layer(self) -> None:
        self.layer = (self.layer[0], len(self.boxes) - 1)
        self._space = GAP / 2


@dataclass
class Architecture:
    run: StoredRun
    words: Words

    @property
    def towers(self) -> list[Tower]:
        """Empty for a model that this code does not know."""
        part = builtin_part("model.architecture", self.run.config["model.architecture"])
        if not part:
            return []
        if self.run.uses("model.encoder_layers"):
            towers = [self._tower(part, "source", causal=False), self._tower(part, "target", causal=True, reads=True)]
        else:
            towers = [self._tower(part, "input", causal=not _fills_in_masks(part))]
        self._head(towers[-1])
        return towers

    @property
    def parameters(self) -> Table | None:
        """A format 1 record may lack the modules, but the weights have them. The sum must be the recorded one."""
        total = self.run.figures.get("parameters")
        modules = self.run.record.get("modules") or by_module(stored_sizes(self.run.folder / WEIGHTS))
        if not total or sum(modules.values()) != total:
            return None
        ordered = sorted(modules, key=lambda name: (_stack_order(name), name.endswith("norm")))
        counts = [*(modules[name] for name in ordered), total]
        columns = [
            Column(self.words["module"], [*map(self._module_name, ordered), self.words["all"]]),
            Column(self.words["parameters"], [show_number(count, "parameters") for count in counts], True),
            Column(self.words["share"], [show_share(count / total) for count in counts], True),
        ]
        return Table("modules", self.words["table.modules"], columns)

    def _tower(self, part: registry.Part, text: str, causal: bool, reads: bool = False) -> Tower:
        """With `reads`, it attends to the other tower."""
        tower = Tower()
        tower.add("text", self.words[f"box.{text}"])
        tower.add("embedding", self._say("embedding"), self._positions(added=True))
        tower.begin_layer(self._depth(causal))
        if part.trait("is_recurrent"):
            self._recurrent(tower, causal, reads)
        else:
            self._layer(tower, causal, reads)
        return tower

    def _module_name(self, name: str) -> str:
        stack, *inside = (self.words.get(f"module.{part}", part) for part in name.split("."))
        return self.words["module.within"].format(stack=stack, module=inside[0]) if inside else stack

    def _depth(self, causal: bool) -> int:
        config = self.run.config
        return int(config.get(f"model.{'decoder' if causal else 'encoder'}_layers") or config["model.layers"])

    def _layer(self, tower: Tower, causal: bool, reads: bool) -> None:
        config = self.run.config
        names = config.get("model.sublayers", f"attention+{FEED_FORWARD}").split("+")
        names = [name for name in names if config["model.ffn"] or name != FEED_FORWARD]
        attending = [at for at, name in enumerate(names) if _attends(name)]
        for at, name in enumerate(names):
            if at in attending:
                kind = self._say("kind") if "model.attention" in self.run.settings else ""  # unless it is the usual one
                title = self.words["box.masked attention" if causal else "box.attention"]
                self._wrapped(tower, "attention", title, self._say("heads"), kind, self._positions(added=False))
            elif name == FEED_FORWARD:
                self._wrapped(tower, "sublayer", self.words["box.ffn"], self._say("widths"))
            else:
                self._wrapped(tower, "sublayer", name)
            if reads and at == min(attending, default=0):
                self._wrapped(tower, "cross", self.words["box.cross"], self._say("heads"))
        tower.end_layer()
        if config["model.norm"] == "pre":
            tower.add("norm", self._norm)

    def _wrapped(self, tower: Tower, kind: str, *lines: str) -> None:
        place = self.run.config["model.norm"]
        has_residual = self.run.config["model.residual"]
        start = len(tower.boxes)
        if place == "pre":
            tower.add("norm", self._norm)
        tower.add(kind, *lines)
        after = [self.words["box.add"]] if has_residual else []
        if place == "post":
            after.append(self._norm)
        if after:
            tower.add("norm", self.words["comma"].join(after))
        if has_residual:
            tower.residuals.append((start, len(tower.boxes) - 1))

    def _recurrent(self, tower: Tower, causal: bool, reads: bool) -> None:
        tower.add("sublayer", self.words["box.lstm" if causal else "box.two-way lstm"])
        tower.end_layer()
        if reads:
            tower.add("cross", self.words["box.cross"])
            tower.add("norm", self.words["box.combine"])

    def _head(self, tower: Tower) -> None:
        run = self.run
        if run.uses("model.pooling"):
            tower.add("norm", self.words[f"box.pooling.{run.config['model.pooling']}"])
        outputs = len(run.data.get("labels") or ()) or run.data.get("vocab_size")
        is_tied = run.uses("model.tie_embeddings") and run.config["model.tie_embeddings"]
        tied = self.words["box.tied"] if is_tied else ""
        tower.add("head", self._say("head", outputs=show_number(outputs, "parameters")), tied)
        tower.add("text", self.words["box.output"])

    def _positions(self, added: bool) -> str:
        """A scheme is drawn where it acts. What a plugin does is not known, so it is only named, at the input."""
        if not self.run.uses("model.pe"):
            return ""
        name = self.run.config["model.pe"]
        part = builtin_part("model.pe", name)
        hooks = ("embed",) if added else ("rotate", "bias")
        acts = any(map(part.overrides, hooks)) if part else added
        return self._say("positions", scheme=self.words.get(f"model.pe={name}", name)) if acts else ""

    @property
    def _norm(self) -> str:
        name = self.run.config["model.norm_type"]
        return self.words.get(f"model.norm_type={name}", name)

    def _say(self, key: str, **values: str) -> str:
        config = {name.removeprefix("model."): value for name, value in self.run.config.items()}
        named = {name: self.words.get(f"model.{name}={value}", value) for name, value in config.items()}
        vocabulary = show_number(self.run.data.get("vocab_size"), "parameters")
        return self.words[f"box.{key}"].format_map(named | {"vocabulary": vocabulary} | values)


def _fills_in_masks(architecture: registry.Part) -> bool:
    """Whether that is its usual task. Such a model sees the whole input, whatever task it does."""
    task = registry.find("task", architecture.trait("task"))
    return "data.mask_rate" in task.trait("keys", ())


def _attends(sublayer: str) -> bool:
    part = builtin_part("model.sublayers", sublayer)
    return bool(part and part.trait("attends"))


def _stack_order(module: str) -> int:
    stack = module.partition(".")[0]
    return {"encoder": 1, "decoder": 2, "head": 4}.get(stack, 0 if "embedding" in stack else 3)
