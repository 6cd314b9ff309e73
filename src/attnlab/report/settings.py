"""The hyperparameters of each experiment's baseline, in words."""

from dataclasses import dataclass, field
from typing import Any

from attnlab.analysis.tables.numbers import show_number
from attnlab.analysis.tables.tables import Column, Table
from attnlab.analysis.tables.wording import Words
from attnlab.config.build import show
from attnlab.report.experiments import Experiment
from attnlab.report.facts import of_plugins
from attnlab.runs.stored_run import StoredRun

COLUMNS_A_TABLE = 3
# The section on data gives these.
DESCRIBED_ELSEWHERE = {
    *("task", "data.name", "data.source", "data.target", "data.tokenizer", "data.vocab_size", "data.max_length"),
    *("data.limit_train", "data.limit_eval"),
}


def settings_tables(experiments: list[Experiment], words: Words) -> list[Table]:
    """One column for the experiments whose baselines have the same settings."""
    numbers: dict[tuple[tuple[str, str], ...], list[str]] = {}
    for number, experiment in enumerate(experiments, 1):
        run = experiment.reference_run
        if run:
            numbers.setdefault(tuple(_Description(run, words).lines().items()), []).append(str(number))
    described = [
        (words["experiment"].format(number=words["comma"].join(own)), dict(lines)) for lines, own in numbers.items()
    ]
    tables = []
    for start in range(0, len(described), COLUMNS_A_TABLE):
        group = described[start : start + COLUMNS_A_TABLE]
        names = [name for name in group[0][1] if any(lines[name] for _, lines in group)]
        columns = [Column(header, [lines[name] or "–" for name in names]) for header, lines in group]
        labels = Column("", [words[f"row.{name}"] for name in names])
        tables.append(Table("settings", words["table.settings"], [labels, *columns]))
    return tables


@dataclass
class _Description:
    run: StoredRun
    words: Words
    covered: set[str] = field(default_factory=set)

    def lines(self) -> dict[str, str]:
        get, say = self.get, self.say
        steps = self.run.figures.get("steps")
        depths = [get(f"model.{stack}_layers") or get("model.layers") for stack in ("encoder", "decoder")]
        two_stacks = self.run.uses("model.encoder_layers")
        phrases = {
            "model": [
                self.name("model.architecture"),
                say("two stacks", *depths) if two_stacks else say("one stack", depths[0]),
                say("width", get("model.d_model")),
                say("tied", when=get("model.tie_embeddings")),
            ],
            "attention": [say("heads", get("model.heads")), self.name("model.attention")],
            "feed-forward": [say("width", get("model.d_ff")), self.name("model.activation")],
            "positions": [self.name("model.pe")],
            "norm": [self.name("model.norm_type"), self.name("model.norm")],
            "regularisation": [
                say("dropout", get("model.dropout") or None),
                say("smoothing", get("train.label_smoothing") or None),
                say("decay", get("optimizer.weight_decay") or None),
            ],
            "optimizer": [
                self.name("optimizer.name"),
                say("betas", get("optimizer.beta1"), get("optimizer.beta2")),
                say("momentum", get("optimizer.momentum")),
                say("clip", get("optimizer.clip")) or say("no clip"),
            ],
            "learning rate": [
                show(get("optimizer.lr")) if get("optimizer.lr") else say("derived rate"),
                say("follows budget", when=get("optimizer.lr_follows_budget")),
                self.warmup(),
                self.name("optimizer.schedule"),
                say("final rate", get("optimizer.final_lr_ratio") or None),
            ],
            "batch": [
                say("examples", get("train.batch_size")),
                say("tokens", get("train.batch_tokens")),
                say("accumulate", get("train.accumulate"), when=get("train.accumulate") != 1),
            ],
            "length": [
                say("epochs", get("train.epochs")),
                say("steps", get("train.max_steps")),
                say("steps done", steps, when=get("train.epochs") and not get("train.patience")),
                say("patience", get("train.patience")),
            ],
            "weights": [self.weights()],
            "decoding": self.decoding(),
        }
        rest = [
            key for key in self.run.settings if key not in self.covered | DESCRIBED_ELSEWHERE and self.run.uses(key)
        ]
        phrases["other"] = [f"{key}={show(self.run.value(key))}" for key in rest]
        return {name: self.words["comma"].join(filter(None, line)) for name, line in phrases.items()}

    def warmup(self) -> str:
        """A plugin's schedule need not follow the setting."""
        steps, schedule = self.get("optimizer.warmup"), self.get("optimizer.schedule")
        if of_plugins("optimizer.schedule", [schedule]):
            return ""
        return self.say("warm-up", steps) if steps else self.say("no warm-up")

    def weights(self) -> str:
        selection = self.run.record.get("selection") or {}
        self.covered |= {"train.select"}
        if selection.get("weights") == "best":
            return self.say("best", self.words.get(f"metric.{selection['metric']}", selection["metric"]))
        count = self.get("train.average_last")
        if selection.get("weights") == "average":
            return self.say("average", count)
        return self.say("last", when=selection.get("weights") == "last")

    def decoding(self) -> list[str]:
        beam, temperature = self.get("decode.beam"), self.get("decode.temperature")
        if beam and beam > 1:
            return [self.say("beam", beam, self.get("decode.length_penalty"))]
        return [self.say("sampling", temperature or None), self.say("greedy", when=temperature == 0)]

    def get(self, key: str) -> Any:
        """None for a key that does not apply."""
        self.covered.add(key)
        return self.run.config.get(key) if self.run.uses(key) else None

    def name(self, key: str) -> str:
        value = self.get(key)
        if value is None:
            return ""
        return " / ".join(self.words.get(f"{key}={part}", part) for part in str(value).split("/"))

    def say(self, phrase: str, *values: Any, when: Any = True) -> str:
        if not when or None in values:
            return ""
        shown = (show_number(value, "parameters") if isinstance(value, int) else show(value) for value in values)
        singular = self.words.get(f"phrase.{phrase}=1") if values == (1,) else None
        return singular or self.words[f"phrase.{phrase}"].format(*shown)
