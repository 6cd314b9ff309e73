"""A finished run, loaded and ready for text."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from attnlab.config.build import build, changed
from attnlab.config.schema import DecodeConfig, RunConfig
from attnlab.config.setting import settings
from attnlab.errors import UserError
from attnlab.runs.origin import open_run, own_plugins
from attnlab.runs.plugins import Plugin, activate, explained, refuse_foreign_patches
from attnlab.runs.records import CODE, PATCH, Record
from attnlab.runs.same_reads import SameReads
from attnlab.source.snapshot import code_files
from attnlab.tasks.answering import Answering, cut_notice
from attnlab.tasks.base import Prediction
from attnlab.tasks.probes import AttentionMap, attention_for
from attnlab.training.machine import pick_device
from attnlab.training.self_check import check_cache
from attnlab.training.stored import restore

log = logging.getLogger("attnlab")


class Predictor:
    def __init__(self, folder: Path, device: str = "auto", plugins: Sequence[Plugin] = ()) -> None:
        """`plugins` are those that the user named. One that patches attnlab is used only for a run that it trained."""
        own = own_plugins(folder, plugins)
        self.plugins = [plugin for plugin in plugins if plugin in own or not plugin.counts_always]
        self._activate_plugins()
        self._reads = SameReads(folder)
        with self.running():
            self.stored = open_run(folder)
            self.config, record = self.stored.config, self.stored.record or {}
            self.task, self.model = restore(self.stored, pick_device(device))
            found = record.get("check") or {}
            self.notices = [*found.get("future", []), *check_cache(self.task, self.model, found.get("cache", []))]
        self.other_code = _other_model_code(folder, record)
        self.notices += self.other_code
        for notice in self.notices:
            log.warning(notice)

    @contextmanager
    def running(self) -> Iterator[None]:
        self._activate_plugins()
        with self._reads.required(), explained():
            yield

    def _activate_plugins(self) -> None:
        """Another run, with other plugins, may have been opened or trained in the meantime."""
        refuse_foreign_patches(self.plugins)
        activate(self.plugins)

    def decoding(self, asked: Mapping[str, Any]) -> DecodeConfig:
        return self.decodings([asked])[0]

    def decodings(self, choices: Sequence[Mapping[str, Any]]) -> list[DecodeConfig]:
        """Each key must have an effect in at least one of the choices."""
        self._activate_plugins()
        configs = [changed(self.config, {"decode": self._replaced(asked)}) for asked in choices]
        for asked, config in zip(choices, configs, strict=True):
            for setting in settings(config.decode):
                when = setting.rule.when
                is_set = asked.get(setting.key) is not None and setting.value != setting.default
                if is_set and when and not any(map(when.holds, configs)):
                    raise UserError(
                        f"{setting.key} has no effect on this {config.task} run: it applies only to {when.text}."
                    )
        for notice in {self.task.limit_notice(config.decode) for config in configs} - {None}:
            log.warning(notice)
        return [config.decode for config in configs]

    def _replaced(self, asked: Mapping[str, Any]) -> DecodeConfig:
        """The run's own settings with some replaced. `top_k` or `top_p` means sampling, and `beam` means search."""
        asked = {key: value for key, value in asked.items() if value is not None}
        values = asdict(self.config.decode)
        if "beam" in asked:
            values["temperature"] = 0.0
        if asked.keys() & {"top_k", "top_p"} or asked.get("temperature"):
            values |= {"beam": 1, "temperature": self.config.decode.temperature or 1.0}
        decode = build(DecodeConfig, values | asked, "decode.")
        if decode.beam > 1 and decode.temperature > 0:
            raise UserError(
                "Beam search cannot be combined with sampling (temperature, top-k and top-p). Choose one or the other."
            )
        return decode

    @torch.inference_mode()
    def predict(self, texts: list[str], decode: DecodeConfig, seed: int = 0) -> list[Prediction]:
        """A blank line has a blank translation, summary or answer."""
        build(RunConfig, {"seed": seed})
        wanted = [index for index, text in enumerate(texts) if text.strip() or not isinstance(self.task, Answering)]
        inputs = [_encodable(texts[index]) for index in wanted]
        with self.running():
            given = self.task.predictions(self.model, inputs, decode, seed) if wanted else []
        if wanted and isinstance(self.task, Answering) and self.task.cut_outputs:
            log.warning(cut_notice(self.task.cut_outputs, len(wanted)))
        by_index = dict(zip(wanted, given, strict=True))
        return [by_index.get(index, Prediction("")) for index in range(len(texts))]

    @torch.inference_mode()
    def stream(self, text: str, decode: DecodeConfig, seed: int = 0) -> Iterator[Prediction]:
        """The output so far, again and again as it grows. Other runs may be used between two steps."""
        steps = self.task.stream(self.model, _encodable(text), decode, seed)
        while True:
            with self.running():
                step = next(steps, None)
            if step is None:
                return
            yield step

    @torch.inference_mode()
    def attention(self, text: str, output: Prediction) -> dict[str, AttentionMap]:
        """By kind: `encoder`, `decoder`, `cross`. Empty if the model has none that can be drawn."""
        with self.running():
            return attention_for(self.task, self.model, text, output)


def _other_model_code(folder: Path, record: Record) -> list[str]:
    """The weights of a run whose model files were edited fit the edit, and may load without it all the same."""
    patch = folder / CODE / PATCH
    patched = patch.read_text(encoding="utf-8") if patch.exists() else ""
    then = (record.get("code") or {}).get("files") or {}
    now = code_files(("model", "parts"))
    edited = [name for name in now if name in then and then[name] != now[name]]
    files = [name for name in edited if f"b/src/attnlab/{name}\n" in patched]
    advice = f"Its outputs may be wrong. The version that trained it is in {patch}."
    return [f"This run was trained with another version of {', '.join(files)}. {advice}"] if files else []


def _encodable(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise UserError(f"The input {text!a} is not valid Unicode. Pass it as UTF-8.") from error
    return text
