"""The Python interface: `train`, `load` and `results`."""

import os
import shlex
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from attnlab.analysis.records.frame import results
from attnlab.config.setting import flatten
from attnlab.errors import UserError, suggest
from attnlab.messages import invocation, show_messages
from attnlab.metrics import with_users_scores
from attnlab.runs.origin import find_run
from attnlab.runs.plugins import Paths, load_plugins, loaded_plugins, needs_fresh_process, stop_if_loading
from attnlab.runs.records import RUN, read_history, read_record

if TYPE_CHECKING:
    import pandas
    from torch import nn

    from attnlab.data.tokenizer import Tokenizer
    from attnlab.inference.predictor import Predictor

__all__ = ["Run", "load", "results", "train"]


class Settings(dict[str, Any]):
    """A run's recorded config. `config.model.pe`, `config["model"]["pe"]` and `config["model.pe"]` are the same."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        super().__init__({key: Settings(each) if isinstance(each, dict) else each for key, each in values.items()})

    def __missing__(self, key: str) -> Any:
        section, dot, rest = key.partition(".")
        if not dot or not isinstance(self.get(section), dict):
            raise KeyError(key)
        return self[section][rest]

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"The config has no key {name}. {suggest(name, self)}")
        return self[name]


class Run:
    """A run folder, and the model in it. It can be passed wherever a path is taken."""

    def __init__(self, folder: str | os.PathLike[str], device: str = "auto") -> None:
        self.folder = Path(folder).absolute()
        record = read_record(self.folder / RUN)
        self._device = device
        self._plugins = loaded_plugins()
        self.id: str = record.get("id", self.folder.name)
        self.status: str = record.get("status", "")
        self.metrics: dict[str, dict[str, float]] = with_users_scores(self.folder, record)
        self.config: Settings = Settings(record.get("config", {}))

    @property
    def model(self) -> "nn.Module":
        """With the chosen weights, in evaluation mode."""
        with self._predictor.running():
            return self._predictor.model

    @property
    def tokenizer(self) -> "Tokenizer":
        """`encode` turns a list of texts into lists of ids, and `decode` turns one list of ids into a text."""
        return self._predictor.task.tokenizer

    @property
    def history(self) -> "pandas.DataFrame":
        """One row per line of metrics.jsonl."""
        import pandas

        return pandas.DataFrame(read_history(self.folder))

    @overload
    def predict(self, texts: str, *, seed: int = 0, **decode: float | None) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def predict(self, texts: Iterable[str], *, seed: int = 0, **decode: float | None) -> list[str]: ...

    def predict(self, texts: str | Iterable[str], *, seed: int = 0, **decode: float | None) -> str | list[str]:
        """An output for each text. `decode` takes the `decode.` keys, such as beam=4 or top_p=0.9."""
        predictions = self._predictor.predict(_listed(texts), self._predictor.decoding(decode), seed)
        return predictions[0].text if isinstance(texts, str) else [prediction.text for prediction in predictions]

    def probabilities(self, texts: Iterable[str]) -> list[dict[str, float]]:
        """For a classifier: each text's probability for each label."""
        if not self._predictor.task.labelled:
            raise UserError(f"{self.id} is not a classifier, so it has no label probabilities. Use predict.")
        predictions = self._predictor.predict(_listed(texts), self._predictor.decoding({}))
        return [prediction.probabilities or {} for prediction in predictions]

    @cached_property
    def _predictor(self) -> "Predictor":
        from attnlab.inference.predictor import Predictor

        return Predictor(self.folder, self._device, self._plugins)

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<Run {self.id}: {self.status}>"


def train(overrides: str | Iterable[str] | Mapping[str, Any] = ()) -> Run:
    """Train, resume or reuse one run: `train(["data=multi30k", "model.pe=rope"])`, or the same as a text or a dict."""
    from attnlab.api.process import in_new_process, typed_plugins

    stop_if_loading()
    arguments = as_arguments(overrides)
    is_study = any(argument.startswith("study=") for argument in arguments)
    if "-m" in arguments or is_study:
        raise UserError("attnlab.train makes one run. For a sweep, use attnlab.sweep.")
    if "dry_run=true" in map(str.lower, arguments):
        raise UserError(f"A dry run leaves no run to return. Use the command `{invocation('train')}`.")
    show_messages()
    if needs_fresh_process(typed_plugins(arguments)):
        return in_new_process(_train_here, arguments)
    return _train_here(arguments)


def _train_here(arguments: list[str]) -> Run:
    from attnlab.launch.single import run_single
    from attnlab.runs.composer import Composer

    composer = Composer()
    return Run(run_single(composer, composer.prepare(arguments))[0].folder)


def load(run: str | os.PathLike[str], *, device: str = "auto", output_dir: str = "outputs", plugins: Paths = ()) -> Run:
    """`run` is a folder, an id or its unique prefix, or `latest`. Ids are looked up in `output_dir`.

    `plugins` names the file, or the files, with the parts of your own that the run was trained with.
    """
    show_messages()
    load_plugins(plugins)
    loaded = Run(find_run(os.fspath(run), output_dir), device)
    loaded._predictor  # noqa: B018 - a damaged run is reported now, not at the first prediction
    return loaded


def as_arguments(overrides: str | Iterable[str] | Mapping[str, Any], sweeps_lists: bool = False) -> list[str]:
    from attnlab.config.overrides import written

    if not isinstance(overrides, Mapping):
        return shlex.split(overrides, posix=os.name != "nt") if isinstance(overrides, str) else list(overrides)
    arguments = []
    for key, value in flatten(dict(overrides)).items():
        is_swept = sweeps_lists and key != "plugins" and isinstance(value, list | tuple | range)
        choices = value if is_swept else [value]
        arguments.append(f"{key}=" + ",".join(written(_as_text(choice)) for choice in choices))
    return arguments


def _as_text(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_as_text(each) for each in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _listed(texts: str | Iterable[str]) -> list[str]:
    listed = [texts] if isinstance(texts, str) else list(texts)
    for index, text in enumerate(listed):
        if not isinstance(text, str):
            raise UserError(f"Input {index} is {text!r}, not a text. Convert it, or leave it out.")
    return listed
