"""A run's model as boxes for a figure, and its parameters by module."""

import math
from dataclasses import dataclass, field

from attnlab import registry
from attnlab.analysis.tables.numbers import show_number, show_share
from attnlab.analysis.tables.tables import Column, Table
from attnlab.analysis.tables.wording import Words
from attnlab.config.model import FEED_FORWARD, NO_POSITIONS, ModelConfig
from attnlab.report.facts import builtin_part, own_parts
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
    depth: int = 0  # how often; 0 if no boxes are repeated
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
        """From the weights, as a format 1 record may have no modules or coarse ones. The sum must be right."""
        total = self.run.figures.get("parameters")
        modules = by_module(stored_sizes(self.run.folder / WEIGHTS))
        if sum(modules.values()) != total:
            modules = self.run.record.get("modules") or {}
        if not total or sum(modules.values()) != total:
            return None
        ordered = sorted(modules, key=lambda name: (_stack_order(name), name.endswith("norm")))
        counts = [*(modules[name] for name in ordered), total]
        columns = [
            Column(self.words["module"], [*map(self._module_name, ordered), self.words["all"]]),
            Column(self.words["parameters"], [show_number(count, "parameters") for count in counts], True),
            Column(self.words["share"], [show_share(count / total) for count in counts], True),
        ]
        name = self.run.config["model.architecture"]
        caption = self.words["table.modules"].format(model=self.words.get(f"model.architecture={name}", name))
        return Table("modules", caption, columns)

    @property
    def not_drawn(self) -> list[str]:
        """The switches and options of plugins."""
        return [f"{key}={value}" for key, value in own_parts(self.run) if key not in registry.KEYS]

    @property
    def has_patterns(self) -> bool:
        return any("/" in line for tower in self.towers for box in tower.boxes for line in box.lines)

    def _tower(self, part: registry.Part, text: str, causal: bool, reads: bool = False) -> Tower:
        """With `reads`, it attends to the other tower."""
        tower = Tower()
        tower.add("text", self.words[f"box.{text}"])
        tower.add("embedding", self._say("embedding"), self._positions(range(1), added=True))
        if part.trait("is_recurrent"):
            tower.begin_layer(self._depth(causal))
            self._recurrent(tower, causal, reads)
        else:
            self._stack(tower, causal, reads)
        return tower

    def _module_name(self, name: str) -> str:
        if f"module.{name.partition('.')[0]}" not in self.words:  # as the user's code spells it
            return name
        stack, *inside = (self.words.get(f"module.{part}", part) for part in name.split("."))
        return self.words["module.within"].format(stack=stack, module=inside[0]) if inside else stack

    def _depth(self, causal: bool) -> int:
        config = self.run.config
        return int(config.get(f"model.{'decoder' if causal else 'encoder'}_layers") or config["model.layers"])

    def _stack(self, tower: Tower, causal: bool, reads: bool) -> None:
        """Layers whose boxes differ are drawn one by one, until their pattern repeats."""
        depth, stack = self._depth(causal), self.run.config.get("model.stack", "plain")
        if builtin_part("model.stack", stack) or self.run.has_as_option("model.stack"):
            period = math.lcm(len(self._pattern("sublayers")), len(self._pattern("block")))
            period = depth if depth % period else period
            tower.begin_layer(depth // period)
            for first in range(period):
                self._layer(tower, range(first, depth, period), causal, reads)
            tower.end_layer()
        else:
            layers = self._say("own layers", count=str(depth))
            tower.add("cross" if reads else "sublayer", self._say("own stack"), layers)
        if self.run.config["model.norm"] == "pre":
            tower.add("norm", self._norm)

    def _layer(self, tower: Tower, layers: range, causal: bool, reads: bool) -> None:
        """One set of boxes for these layers, which have the same block and the same sublayers."""
        names = self._values("sublayers", layers)[0].split("+")
        names = [name for name in names if self.run.config["model.ffn"] or name != FEED_FORWARD]
        block = self._values("block", layers)[0]
        if not builtin_part("model.block", block) and not self.run.has_as_option("model.block"):
            cross = self.words["box.cross"] if reads else ""
            tower.add("cross" if reads else "sublayer", self._say("own block", block=block), " + ".join(names), cross)
            return
        attending = [at for at, name in enumerate(names) if _attends(name)]
        for at, name in enumerate(names):
            if at in attending:
                is_usual = "model.attention" not in self.run.settings
                kind = "" if is_usual else self._in_turn("attention", self._values("attention", layers))
                title = self.words["box.masked attention" if causal else "box.attention"]
                self._wrapped(tower, "attention", title, self._say("heads"), kind, self._positions(layers, added=False))
            elif name == FEED_FORWARD:
                activation = self._in_turn("activation", self._values("activation", layers))
                self._wrapped(tower, "sublayer", self.words["box.ffn"], self._say("widths", activation=activation))
            else:
                self._wrapped(tower, "sublayer", name)
            if reads and at == min(attending, default=0):
                self._wrapped(tower, "cross", self.words["box.cross"], self._say("heads"))

    def _pattern(self, name: str) -> list[str]:
        """A format 1 run may lack the key."""
        return str(self.run.config.get(f"model.{name}", getattr(ModelConfig, name))).split("/")

    def _values(self, name: str, layers: range) -> list[str]:
        """Of these layers, until they repeat."""
        pattern = self._pattern(name)
        return [pattern[layer % len(pattern)] for layer in layers[: len(pattern)]]

    def _in_turn(self, name: str, values: list[str]) -> str:
        shown = values if len(set(values)) > 1 else values[:1]
        return " / ".join(self.words.get(f"model.{name}={value}", value) for value in shown)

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

    def _positions(self, layers: range, added: bool) -> str:
        """A scheme is drawn where it acts. What a plugin does is not known, so it is only named, at the input."""
        if not self.run.uses("model.pe"):
            return ""
        hooks = ("embed",) if added else ("rotate", "bias")
        acting = []
        for name in self._values("pe", layers):
            part = builtin_part("model.pe", name)
            acts = any(map(part.overrides, hooks)) if part else added or "/" in self.run.config["model.pe"]
            acting.append(name if acts else NO_POSITIONS)
        return "" if set(acting) == {NO_POSITIONS} else self._say("positions", scheme=self._in_turn("pe", acting))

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
