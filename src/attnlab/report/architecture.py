"""A run's model as boxes for a figure, and its parameters by module."""

from dataclasses import dataclass, field

from attnlab import registry
from attnlab.analysis.tables.numbers import show_number, show_share
from attnlab.analysis.tables.tables import Column, Table
from attnlab.analysis.tables.wording import Words
from attnlab.config.model import FEED_FORWARD
from attnlab.runs.parameters import by_module, stored_sizes
from attnlab.runs.records import WEIGHTS
from attnlab.runs.stored_run import StoredRun

# For each stack, whether it is causal.
STACKS = {"enc_dec": (False, True), "decoder": (True,), "encoder": (False,)}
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
        self.layer, self.depth, self._space = (len(self.boxes), 0), depth, GAP

    def end_layer(self) -> None:
        self.layer, self._space = (self.layer[0], len(self.boxes) - 1), GAP / 2


@dataclass
class Architecture:
    run: StoredRun
    words: Words

    @property
    def towers(self) -> list[Tower]:
        """Empty for a model that this code does not know."""
        name, has_source = self.run.config["model.architecture"], self.run.uses("model.encoder_layers")
        stacks = STACKS.get(name) or {"lstm": (False, True) if has_source else (True,)}.get(name, ())
        towers = []
        for causal in stacks:
            tower, reads = Tower(), causal and len(stacks) == 2
            tower.add("text", self.words["box.target" if reads else "box.source" if stacks[1:] else "box.input"])
            tower.add("embedding", self._say("embedding"), self._positions(added=True))
            tower.begin_layer(self._depth(causal))
            (self._recurrent if name == "lstm" else self._layer)(tower, causal, reads)
            towers.append(tower)
        if towers:
            self._head(towers[-1])
        return towers

    @property
    def parameters(self) -> Table | None:
        """Older runs did not record their modules, but their weights have them. The sum must be the recorded one."""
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
        for at, name in enumerate(names):
            if name == "attention":
                kind = "" if config["model.attention"] == "full" else self._say("kind")
                title = self.words["box.masked attention" if causal else "box.attention"]
                self._wrapped(tower, "attention", title, self._say("heads"), kind, self._positions(added=False))
            elif name == FEED_FORWARD:
                self._wrapped(tower, "sublayer", self.words["box.ffn"], self._say("widths"))
            else:
                self._wrapped(tower, "sublayer", name)
            if reads and at == (names.index("attention") if "attention" in names else 0):
                self._wrapped(tower, "cross", self.words["box.cross"], self._say("heads"))
        tower.end_layer()
        if config["model.norm"] == "pre":
            tower.add("norm", self._norm)

    def _wrapped(self, tower: Tower, kind: str, *lines: str) -> None:
        place, adds, start = self.run.config["model.norm"], self.run.config["model.residual"], len(tower.boxes)
        if place == "pre":
            tower.add("norm", self._norm)
        tower.add(kind, *lines)
        if after := [self.words["box.add"]] * adds + [self._norm] * (place == "post"):
            tower.add("norm", self.words["comma"].join(after))
        tower.residuals += [(start, len(tower.boxes) - 1)] * adds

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
        tower.add(
            "head", self._say("head", outputs=show_number(outputs, "parameters")), self.words["box.tied"] * is_tied
        )
        tower.add("text", self.words["box.output"])

    def _positions(self, added: bool) -> str:
        """A scheme is drawn where it acts. What a plugin does is not known, so it is only named, at the input."""
        if not self.run.uses("model.pe"):
            return ""
        name = self.run.config["model.pe"]
        part = registry.parts("model.pe").get(name)
        hooks = ("embed",) if added else ("rotate", "bias")
        acts = any(map(part.overrides, hooks)) if part and part.is_builtin else added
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


def _stack_order(module: str) -> int:
    stack = module.partition(".")[0]
    return {"encoder": 1, "decoder": 2, "head": 4}.get(stack, 0 if "embedding" in stack else 3)
