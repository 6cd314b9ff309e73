"""A file a task: examples -> batch -> loss -> metrics. Each is named in `TASKS`, in config/schema.py."""

from importlib import import_module

from attnlab.config.schema import TASKS, RunConfig
from attnlab.data.tokenizer import Tokenizer
from attnlab.tasks.base import Task

CLASSES: dict[str, type[Task]] = {}
for _name, _spec in TASKS.items():
    _module, _, _class = _spec.implementation.partition(".")
    CLASSES[_name] = getattr(import_module(f"{__name__}.{_module}"), _class)


def build_task(
    config: RunConfig, tokenizer: Tokenizer, labels: tuple[str, ...] = (), target_language: str | None = None
) -> Task:
    return CLASSES[config.task](config, tokenizer, labels, target_language)
