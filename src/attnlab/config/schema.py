"""A run's whole configuration. The `model.` and `data.` keys have their own files."""

import re
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import ClassVar

from attnlab import registry
from attnlab.config.data import CatalogueEntry, Columns, DataConfig
from attnlab.config.model import (
    BUILT_IN,
    PER_LAYER,
    SELF_ATTENTION,
    TRANSFORMER,
    ModelConfig,
    PartConfig,
    is_in_attention,
    kind_of_architecture,
)
from attnlab.config.setting import Registered, Section, When, for_parts, setting, unless_ignored_by, wanted_by
from attnlab.config.sweep import SweepConfig
from attnlab.registry import Part


def every_task_columns() -> list[Columns]:
    return [Columns.of(task) for task in registry.parts("task").values()]


ADAM = unless_ignored_by("optimizer.name", "optimizer.beta1")
MOMENTUM = unless_ignored_by("optimizer.name", "optimizer.momentum")
DECAYS = unless_ignored_by("optimizer.schedule", "optimizer.final_lr_ratio")
SELECTS = When(
    "runs with train.average_last=1 or with train.patience",
    lambda run: run.train.average_last == 1 or run.train.patience,
)
GENERATES = wanted_by("task", "decode.temperature")
ANSWERS = wanted_by("task", "decode.beam")
SAMPLES = When("runs with decode.temperature above 0", lambda run: run.decode.temperature > 0)
BEAM = When("runs with decode.beam above 1", lambda run: run.decode.beam > 1)
DROPS = When(
    "runs with dropout, such as model.dropout=0.1",  # a user's part may have its own
    lambda run: run.model.dropout or run.model.attention_dropout or run.model.ffn_dropout or run.plugin_parts,
)
TAUGHT = When("runs with distill.teacher", lambda run: run.distill.teacher is not None)


@dataclass(frozen=True)
class OptimizerConfig(Section):
    prefix: ClassVar[str] = "optimizer."

    name: str = setting(
        "adamw", "Optimization algorithm. Choose it with `optimizer=`", choices=Registered("optimizer.name")
    )
    lr: float | None = setting(
        1e-3, "Peak learning rate. Only `noam` allows null, which means (d_model * warmup)^-0.5", above=0
    )
    schedule: str = setting(
        "linear", "How the learning rate changes after the warm-up", choices=Registered("optimizer.schedule")
    )
    warmup: int = setting(
        100, "Number of warm-up steps, in which the learning rate rises linearly to its peak", at_least=0
    )
    final_lr_ratio: float = setting(
        0.0, "Learning rate at the end of training, as a fraction of the peak", at_least=0, at_most=1, when=DECAYS
    )
    weight_decay: float = setting(
        0.01,
        "Weight decay. It applies only to matrices. In AdamW and Muon, it is decoupled from the gradient",
        at_least=0,
    )
    clip: float | None = setting(1.0, "Maximum norm of the gradient. If null, gradients are not clipped", above=0)
    beta1: float = setting(0.9, "Decay rate of Adam's average of the gradients", at_least=0, below=1, when=ADAM)
    beta2: float = setting(
        0.98, "Decay rate of Adam's average of the squared gradients", at_least=0, below=1, when=ADAM
    )
    eps: float = setting(1e-8, "Small number that Adam adds to avoid division by zero", above=0, when=ADAM)
    momentum: float = setting(0.9, "Momentum of SGD and Muon", at_least=0, below=1, when=MOMENTUM)
    lr_follows_budget: bool = setting(
        False,
        "Use a lower rate for wider models and longer runs. `optimizer.lr` is then the peak at width 128 and 800 steps",
    )


@dataclass(frozen=True)
class TrainConfig:
    epochs: int | None = setting(
        None, "Number of passes over the training split. It replaces `train.max_steps`", at_least=1
    )
    max_steps: int | None = setting(
        None, "Number of optimizer steps. It replaces `train.epochs`. With 0, the model is only evaluated", at_least=0
    )
    tokens_per_parameter: float | None = setting(
        None,
        "Train until the model has read this many tokens per parameter, counting 12 * layers * d_model^2 parameters. "
        "It replaces `train.epochs` and `train.max_steps`",
        above=0,
        at_most=1_000_000,
        identity=False,
    )
    batch_size: int | None = setting(None, "Number of examples per batch. It replaces `train.batch_tokens`", at_least=1)
    batch_tokens: int | None = setting(
        None,
        "Number of tokens per batch, including padding. "
        "With an encoder and a decoder, the longer of source and target counts. It replaces `train.batch_size`",
        at_least=1,
    )
    accumulate: int = setting(1, "Number of batches per optimizer step (gradient accumulation)", at_least=1)
    bucketing: bool = setting(
        True, "Put examples of similar length in the same batch",
        when=for_parts("task", lambda task: not Columns.of(task).is_stream),
    )  # fmt: skip
    label_smoothing: float = setting(
        0.0, "Label smoothing. It is used for training, and is never included in a reported loss", at_least=0, below=1
    )
    r_drop: float = setting(
        0.0,
        "Weight of the R-Drop loss, which makes two passes with different dropout masks agree. 0 turns it off",
        at_least=0,
        when=DROPS,
    )
    precision: str = setting(
        "auto",
        "Floating-point precision. `auto` uses mixed precision on CUDA, and fp32 elsewhere",
        choices=("auto", "fp32", "bf16", "fp16"),
    )
    eval_every: int | None = setting(
        None,
        "Number of steps between validations. "
        "If null, there is one per epoch with `train.epochs`, and otherwise ten per run",
        at_least=1,
    )
    select: str | None = setting(
        None,
        "Validation metric that chooses the best weights, or `last` for the final weights. "
        "If null, it is the loss, or the accuracy for classification",
        when=SELECTS,
    )
    patience: int | None = setting(None, "Stop early after this many validations without improvement", at_least=1)
    average_last: int = setting(
        1,
        "If above 1, use the average of the weights at this many last validations, instead of the best weights",
        at_least=1,
    )
    log_every: int = setting(20, "Number of steps between two lines of metrics.jsonl", at_least=1, identity=False)
    checkpoint_every: int | None = setting(
        None,
        "Number of steps between the checkpoints from which a run can resume. If null, one is saved every minute",
        at_least=1,
        identity=False,
    )
    diagnostics: bool = setting(False, "Log attention entropy, and the size of activations, gradients and updates")
    compile: bool = setting(False, "Use `torch.compile`. It is meant for long runs on CUDA")


@dataclass(frozen=True)
class DecodeConfig:
    beam: int = setting(1, "Width of the beam search. 1 is greedy decoding", at_least=1, at_most=1024, when=ANSWERS)
    length_penalty: float = setting(
        1.0,
        "The exponent alpha in beam search. The score of each output is divided by ((5 + length) / 6)^alpha",
        at_least=0,
        at_most=10,
        when=BEAM,
    )
    temperature: float = setting(
        0.0, "If above 0, outputs are sampled at this temperature instead of searched", at_least=0, when=GENERATES
    )
    top_k: int | None = setting(None, "Sample only from this many most likely tokens", at_least=1, when=SAMPLES)
    top_p: float = setting(
        1.0,
        "Sample only from the most likely tokens whose probabilities add up to this value",
        above=0,
        at_most=1,
        when=SAMPLES,
    )
    max_new_tokens: int | None = setting(
        None,
        "Maximum number of tokens per output. It cannot exceed the task's upper limit. If null, the task chooses it",
        at_least=1,
        when=GENERATES,
    )


@dataclass(frozen=True)
class DistillConfig:
    teacher: str | None = setting(
        None,
        "A finished run of the same task, to use as the teacher. The run id depends on its weights, not on its path",
        identity=False,
    )
    weight: float = setting(0.5, "Weight of the teacher's term in the training loss", above=0, at_most=1, when=TAUGHT)
    temperature: float = setting(
        2.0, "Temperature that softens the distributions of both the teacher and the student", above=0, when=TAUGHT
    )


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

    task: str = setting(
        "translation",
        "What the model learns to do. By default, the corpus and the model decide it",
        choices=Registered("task"),
    )
    seed: int = setting(
        0,
        "Random seed. It decides the initial weights, the order of the batches, dropout and the masks in training",
        at_least=0,
        below=2**32,
    )
    init_from: str | None = setting(
        None,
        "A run or a GPT-2 model whose weights training starts from. "
        "The run id depends on these weights, not on the path",
        identity=False,
    )
    plugins: tuple[str, ...] = setting((), "A Python file with parts of your own, or a list of files", identity=False)
    device: str = setting("auto", "`auto`, `cpu`, `mps`, `cuda` or `cuda:N`", identity=False)
    threads: int | None = setting(
        None,
        "Number of CPU threads. If null, the cores are divided among the runs that train at the same time",
        at_least=1,
        at_most=1024,
        identity=False,
    )
    output_dir: str = setting("outputs", "Folder for runs, sweep records and caches", identity=False)
    tag: str | None = setting(None, "Your name for this version of the code. Tables show it", identity=False)
    stale: str = setting(
        "new",
        "What to do with runs that other code made. `new` trains them again, and `keep` reuses them",
        choices=("new", "keep"),
        identity=False,
    )
    force: bool = setting(
        False,
        "Train again even if the run exists. The old run is moved to `replaced/` in the output folder",
        identity=False,
    )
    dry_run: bool = setting(
        False, "Show the number of parameters, or the plan of a sweep, and do not train", identity=False
    )

    def parts(self, key: str) -> list[Part]:
        """The registered parts that this run has for a key. There can be several, or none."""
        if key == "model.sublayers":
            return [registry.find(key, name) for name in self.model.sublayer_names]
        if key == "model.switch":
            return self.model.switches_on()
        if key.removeprefix("model.") in PER_LAYER:
            names = self.model.layer_values(key.removeprefix("model."))
            return [registry.find(key, name) for name in dict.fromkeys(names)]
        if key == "data":
            return [registry.find(key, self.data.name)] if self.corpus.kind == "builtin" else []
        if key == "metric":
            return [part for name, part in registry.parts(key).items() if name in self.part("task").trait("metrics")]
        return [registry.find(key, attrgetter(key)(self))]

    def part(self, key: str) -> Part:
        return self.parts(key)[0]

    def calls_hooks_of(self, switch: Part) -> bool:
        if is_in_attention(switch):
            return SELF_ATTENTION.holds(self)
        if switch.overrides("embeddings") or switch.overrides("hidden"):
            return TRANSFORMER.holds(self)
        return BUILT_IN.holds(self)

    @property
    def plugin_parts(self) -> list[Part]:
        return [part for key in registry.KEYS for part in self.parts(key) if not part.is_builtin]

    @property
    def columns(self) -> Columns:
        return Columns.of(self.part("task"))

    @property
    def has_source(self) -> bool:
        """Whether an encoder reads the source and a decoder writes the target."""
        architecture = kind_of_architecture(self.model.architecture)
        return bool(self.part("task").trait("has_source") or architecture.trait("has_source"))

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
    for section in (RunConfig, PartConfig, DataConfig, OptimizerConfig)
    for name in (*dir(section), *(each.name for each in fields(section)))
} | {"variant", "study", "ablation", "hydra", "defaults"}
