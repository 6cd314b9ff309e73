"""A run's whole configuration. The `model.` and `data.` keys have their own files."""

import re
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import ClassVar

from attnlab import registry
from attnlab.config.data import CatalogueEntry, Columns, DataConfig
from attnlab.config.model import ModelConfig
from attnlab.config.setting import Registered, Section, When, for_parts, setting, unless_ignored_by, wanted_by
from attnlab.config.sweep import SweepConfig
from attnlab.registry import Part


def every_task_columns() -> list[Columns]:
    return [Columns.of(task) for task in registry.parts("task").values()]


ADAM = unless_ignored_by("optimizer.name", "optimizer.beta1")
MOMENTUM = unless_ignored_by("optimizer.name", "optimizer.momentum")
DECAYS = unless_ignored_by("optimizer.schedule", "optimizer.final_lr_ratio")
SELECTS = When("train.average_last=1 or train.patience", lambda run: run.train.average_last == 1 or run.train.patience)
GENERATES = wanted_by("task", "decode.temperature")
ANSWERS = wanted_by("task", "decode.beam")
SAMPLES = When("decode.temperature above 0", lambda run: run.decode.temperature > 0)
BEAM = When("decode.beam above 1", lambda run: run.decode.beam > 1)
DROPS = When(
    "runs with dropout",  # a user's part may have its own
    lambda run: run.model.dropout or run.model.attention_dropout or run.model.ffn_dropout or run.plugin_parts,
)
TAUGHT = When("runs with distill.teacher", lambda run: run.distill.teacher is not None)


@dataclass(frozen=True)
class OptimizerConfig(Section):
    prefix: ClassVar[str] = "optimizer."

    name: str = setting("adamw", "Set by `optimizer=`", choices=Registered("optimizer.name"))
    lr: float | None = setting(1e-3, "Peak learning rate. Null, for `noam` only: (d_model * warmup)^-0.5", above=0)
    schedule: str = setting(
        "linear", "How the rate changes after the warm-up", choices=Registered("optimizer.schedule")
    )
    warmup: int = setting(100, "Steps of linear rise to the peak", at_least=0)
    final_lr_ratio: float = setting(0.0, "Share of the peak left at the end", at_least=0, at_most=1, when=DECAYS)
    weight_decay: float = setting(0.01, "On matrices only; decoupled in AdamW and Muon", at_least=0)
    clip: float | None = setting(1.0, "Largest gradient norm. Null: no clipping", above=0)
    beta1: float = setting(0.9, "Adam's first-moment decay", at_least=0, below=1, when=ADAM)
    beta2: float = setting(0.98, "Adam's second-moment decay", at_least=0, below=1, when=ADAM)
    eps: float = setting(1e-8, "Adam's epsilon", above=0, when=ADAM)
    momentum: float = setting(0.9, "Momentum of SGD and Muon", at_least=0, below=1, when=MOMENTUM)


@dataclass(frozen=True)
class TrainConfig:
    epochs: int | None = setting(None, "Passes over the training split; clears `max_steps`", at_least=1)
    max_steps: int | None = setting(None, "Optimizer steps; clears `epochs`. 0 only evaluates", at_least=0)
    batch_size: int | None = setting(None, "Examples a batch; clears `batch_tokens`", at_least=1)
    batch_tokens: int | None = setting(None, "Padded tokens of a batch's longer side; clears `batch_size`", at_least=1)
    accumulate: int = setting(1, "Batches a step", at_least=1)
    bucketing: bool = setting(
        True, "Batch examples of similar length",
        when=for_parts("task", lambda task: not Columns.of(task).is_stream),
    )  # fmt: skip
    label_smoothing: float = setting(0.0, "In the training objective, never in a reported loss", at_least=0, below=1)
    r_drop: float = setting(
        0.0, "R-Drop: how strongly two passes with different dropout must agree. 0 is off", at_least=0, when=DROPS
    )
    precision: str = setting("auto", "`auto`: mixed on CUDA, else fp32", choices=("auto", "fp32", "bf16", "fp16"))
    eval_every: int | None = setting(None, "Steps between validations. Null: each epoch, or ten a run", at_least=1)
    select: str | None = setting(
        None, "Validation metric that picks the weights, or `last`. Null: loss; accuracy to classify", when=SELECTS
    )
    patience: int | None = setting(None, "Stop after this many validations without a new best", at_least=1)
    average_last: int = setting(1, "Above 1: average the weights of the last validations instead", at_least=1)
    log_every: int = setting(20, "Steps between lines of metrics.jsonl", at_least=1, identity=False)
    checkpoint_every: int | None = setting(
        None, "Steps between saves for resume. Null: every minute", at_least=1, identity=False
    )
    diagnostics: bool = setting(False, "Log attention entropy, and the size of activations, gradients and updates")
    compile: bool = setting(False, "Use `torch.compile`; meant for long runs on CUDA")


@dataclass(frozen=True)
class DecodeConfig:
    beam: int = setting(1, "Beam width; 1 is greedy", at_least=1, at_most=1024, when=ANSWERS)
    length_penalty: float = setting(
        1.0, "Scores are divided by ((5 + length) / 6)^this", at_least=0, at_most=10, when=BEAM
    )
    temperature: float = setting(0.0, "Above 0: sample instead of searching", at_least=0, when=GENERATES)
    top_k: int | None = setting(None, "Sample among the k likeliest tokens", at_least=1, when=SAMPLES)
    top_p: float = setting(1.0, "Sample among the likeliest tokens with this mass", above=0, at_most=1, when=SAMPLES)
    max_new_tokens: int | None = setting(
        None, "Longest output, up to the task's limit. Null: the task's", at_least=1, when=GENERATES
    )


@dataclass(frozen=True)
class DistillConfig:
    teacher: str | None = setting(None, "A finished run of the same task; counts by its weights", identity=False)
    weight: float = setting(0.5, "The teacher's share of the objective", above=0, at_most=1, when=TAUGHT)
    temperature: float = setting(2.0, "Softens both distributions", above=0, when=TAUGHT)


@dataclass(frozen=True)
class RunConfig(Section):
    model: ModelConfig = field(default_factory=ModelConfig)
    data: DataConfig = field(default_factory=DataConfig)
    corpus: CatalogueEntry = field(default_factory=CatalogueEntry)
    optimizer: OptimizerConfig = field(default_factory=OptimizerConfig)
    train: TrainConfig = field(default_factory=TrainConfig)
    decode: DecodeConfig = field(default_factory=DecodeConfig)
    distill: DistillConfig = field(default_factory=DistillConfig)
    sweep: SweepConfig = field(default_factory=SweepConfig)

    task: str = setting("translation", "Follows from data and model unless given", choices=Registered("task"))
    seed: int = setting(0, "Decides initial weights, batch order, dropout and masks", at_least=0, below=2**32)
    init_from: str | None = setting(None, "A run or a GPT-2 model to start from; counts by its weights", identity=False)
    plugins: tuple[str, ...] = setting((), "A Python file with parts of your own, or a list of files", identity=False)
    device: str = setting("auto", "`auto`, `cpu`, `mps`, `cuda` or `cuda:N`", identity=False)
    threads: int | None = setting(
        None, "CPU threads. Null: the run's share of cores", at_least=1, at_most=1024, identity=False
    )
    output_dir: str = setting("outputs", "Where runs, sweep records and caches go", identity=False)
    tag: str | None = setting(None, "A name in tables for this version of the code", identity=False)
    stale: str = setting("new", "`keep` reuses runs made by other code", choices=("new", "keep"), identity=False)
    force: bool = setting(False, "Move an existing run aside and train again", identity=False)
    dry_run: bool = setting(False, "Show the parameters, or a sweep's plan, and train nothing", identity=False)

    def parts(self, key: str) -> list[Part]:
        """The registered parts that this run has for a key. Sublayers, switches and metrics can be several."""
        if key == "model.sublayers":
            return [registry.find(key, name) for name in self.model.sublayer_names]
        if key == "model.switch":
            return [part for name, part in registry.parts(key).items() if getattr(self.model, name)]
        if key == "data":
            return [registry.find(key, self.data.name)] if self.corpus.kind == "builtin" else []
        if key == "metric":
            return [part for name, part in registry.parts(key).items() if name in self.part("task").trait("metrics")]
        return [registry.find(key, attrgetter(key)(self))]

    def part(self, key: str) -> Part:
        return self.parts(key)[0]

    @property
    def plugin_parts(self) -> list[Part]:
        return [part for key in registry.KEYS for part in self.parts(key) if not part.is_builtin]

    @property
    def columns(self) -> Columns:
        return Columns.of(self.part("task"))

    @property
    def has_source(self) -> bool:
        """Whether an encoder reads the source and a decoder writes the target."""
        return any(self.part(key).trait("has_source") for key in ("task", "model.architecture"))

    @property
    def headline_metric(self) -> str:
        return str(next(iter(self.part("task").trait("metrics"))))

    @property
    def selection(self) -> str:
        """The validation metric that picks the weights, or `last`."""
        return self.train.select or self.part("task").trait("selection")

    @property
    def selection_searches(self) -> bool:
        """Whether each validation must decode, so that the `decode.` keys can change which weights are picked."""
        return self.selection not in ("loss", "perplexity", "accuracy", "last")

    def direction(self, metric: str) -> str | None:
        """Whether `higher` or `lower` is better. A score at another length, such as `loss_at_512`, has its metric's."""
        task = self.part("task")
        declared = {name: better for kind in registry.METRIC_KINDS for name, better in task.trait(kind).items()}
        return declared.get(metric) or declared.get(re.sub(r"_at_\d+$", "", metric))


registry.reserved_keys |= {
    section.prefix + name
    for section in (RunConfig, ModelConfig, DataConfig, OptimizerConfig)
    for name in (*dir(section), *(each.name for each in fields(section)))
} | {"variant", "study", "ablation", "hydra", "defaults"}
