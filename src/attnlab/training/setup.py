"""From a config and a corpus to a `Trainer`."""

from functools import partial

import torch

from attnlab.config.schema import RunConfig
from attnlab.data.corpus import Corpus
from attnlab.data.tokenizer import Tokenizer
from attnlab.data.tokens import Split, load_tokens
from attnlab.errors import UserError
from attnlab.model.base import Model
from attnlab.runs.origin import StoredModel, find_model
from attnlab.runs.records import Record
from attnlab.tasks import build_task
from attnlab.tasks.base import Task
from attnlab.tasks.distillation import distilled_loss
from attnlab.tasks.limits import Limits
from attnlab.tasks.r_drop import r_drop_loss
from attnlab.training.attributes import changed_attributes
from attnlab.training.distributed import ProcessGroup
from attnlab.training.interrupts import Interrupts
from attnlab.training.machine import CPU
from attnlab.training.self_check import check_untrained
from attnlab.training.stored import read_tokenizer, read_weights, restore
from attnlab.training.trainer import Trainer
from attnlab.training.weights import adapted_weights, load_weights, new_model


def prepare_task(config: RunConfig, corpus: Corpus, resumed: str | None = None) -> tuple[Task, dict[str, Split]]:
    """`resumed` is the saved tokenizer of a run that goes on. Other code may learn another one from the same text."""
    models = (_stored_model(name, config) for name in (config.init_from, config.distill.teacher))
    given = [read_tokenizer(stored) for stored in models if stored]
    if len({tokenizer.saved for tokenizer in given}) > 1:
        raise UserError("init_from and distill.teacher have different tokenizers. Choose two runs that share one.")
    tokenizer, splits = load_tokens(corpus, config, given[0] if given else None)
    if resumed and resumed != tokenizer.saved:
        tokenizer, splits = load_tokens(corpus, config, Tokenizer(resumed))
    task = build_task(config, tokenizer, corpus.labels, corpus.target_language)
    task.fit_limits(splits)
    return task, splits


def initial_model(task: Task, device: torch.device = CPU) -> Model:
    config = task.config
    model = new_model(task, config.seed, device)
    parent = _stored_model(config.init_from, config)
    if parent:
        weights = read_weights(parent)
        if config.plugin_parts:  # random features that are not saved must be those of the parent's seed
            twin = new_model(task, parent.config.seed)
            weights = changed_attributes(dict(twin.named_modules()), vars(model)["attributes_at_start"]) | weights
        try:
            load_weights(model, adapted_weights(model, weights, keep_head=parent.labels == task.labels))
        except ValueError as error:
            raise UserError(
                f"init_from={config.init_from} does not fit this model: {error}. Choose another run."
            ) from error
    return model


def build_trainer(
    config: RunConfig,
    corpus: Corpus,
    device: torch.device,
    processes: ProcessGroup,
    interrupts: Interrupts,
    resumed: str | None = None,
    measured: Record | None = None,
) -> Trainer:
    """`measured` is the recorded `data` field of a run that goes on. Its saved state fits the limits in it."""
    task, splits = prepare_task(config, corpus, resumed)
    if measured:
        task.limits = Limits.recorded(measured)
    loss = partial(r_drop_loss, task) if config.train.r_drop else task.loss
    teacher = _stored_model(config.distill.teacher, config)
    if teacher:
        loss = partial(distilled_loss, task, restore(teacher, device)[1])
    findings = check_untrained(task, splits["train"])
    model = initial_model(task, device)
    if findings.cache:
        model.uses_cache = False
    return Trainer(task, model, splits, loss, processes, interrupts, findings)


def _stored_model(reference: str | None, config: RunConfig) -> StoredModel | None:
    return None if reference is None else find_model(reference, config.output_dir)
