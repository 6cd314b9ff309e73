"""Finding a model that exists already: a run of ours, or GPT-2's published files."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from attnlab.config.build import build, changed
from attnlab.config.schema import RunConfig
from attnlab.config.setting import as_dict
from attnlab.errors import UserError
from attnlab.files import checksum, read_json
from attnlab.messages import invocation, shown
from attnlab.runs.folder import last_asked_for
from attnlab.runs.names import is_start_of_hash, name_of_run
from attnlab.runs.plugins import Plugin, fingerprints, loaded_plugins
from attnlab.runs.records import CODE, RUN, TOKENIZER, WEIGHTS, Record, read_record, recorded_config
from attnlab.runs.renamed_options import as_recorded, with_new_names

log = logging.getLogger("attnlab")
GPT2_CONFIG = "config.json"


@dataclass(frozen=True)
class StoredModel:
    reference: str  # finds the same model again, which a prefix may not
    folder: Path
    config: RunConfig
    record: Record | None  # None for GPT-2

    @property
    def is_gpt2(self) -> bool:
        return self.record is None

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.record["data"].get("labels") or ()) if self.record else ()

    @property
    def target_language(self) -> str | None:
        return self.record["data"].get("target_language") if self.record else None

    @cached_property
    def weights_checksum(self) -> str:
        return str(self.record["files"][WEIGHTS]) if self.record else checksum(self.folder / WEIGHTS)


def find_run(reference: str, output_dir: str = "outputs") -> Path:
    """RUN is a folder, a name, an id or its unique prefix, or `latest`."""
    path = Path(reference).expanduser()
    if (path / RUN).is_file():
        return path
    folders = sorted(record.parent for record in (Path(output_dir) / "runs").glob(f"*/{RUN}"))
    if reference == "latest":
        return _latest(output_dir)
    matches = [each for each in folders if reference in (each.name, name_of_run(each))]
    matches = matches or [each for each in folders if each.name.startswith(reference)]
    matches = matches or [each for each in folders if is_start_of_hash(reference, each.name)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise UserError(
            f"{len(matches)} run ids start with {reference}: {_some(matches)}. Type more of the one you mean."
        )
    if path.is_dir():
        raise UserError(f"{path / RUN} is missing, so {path} is not a run. Name one folder inside outputs/runs.")
    known = f" Runs there: {_some(folders)}." if folders else ""
    raise UserError(
        f"{reference} is not `latest`, a run's folder, its name or the start of an id in "
        f"{Path(output_dir, 'runs')}.{known}"
    )


def _latest(output_dir: str) -> Path:
    folder = last_asked_for(Path(output_dir)) or next(iter(finished_runs(output_dir)), None)
    if folder is None:
        raise UserError(f"{Path(output_dir, 'runs')} has no finished run. Train one, or name a run's folder.")
    log.info(f"The latest run is {folder.name}.")
    return folder


def finished_runs(output_dir: str = "outputs") -> list[Path]:
    """The one that was last asked for, and then the others, the newest first."""
    latest = last_asked_for(Path(output_dir))
    found = []
    for path in (Path(output_dir) / "runs").glob(f"*/{RUN}"):
        try:
            record = read_record(path)
        except UserError:
            continue
        if record.get("status") == "finished" and not record.get("cleaned"):
            found.append((path.parent == latest, str(record.get("updated")), path.parent))
    return [folder for *_, folder in sorted(found, reverse=True)]


def open_run(folder: Path) -> StoredModel:
    """A finished run whose weights and tokenizer are whole. Its config is read as plain values, never resolved."""
    record = read_record(folder / RUN)
    if record.get("status") != "finished":
        raise UserError(
            f"{folder} has not finished (its status is {record.get('status')}), so it has no weights to use."
        )
    if record.get("cleaned"):
        raise UserError(
            f"{folder.name} is a tuning run, and `{invocation('runs')} clean` has deleted its weights. "
            f"To train it again: {record.get('command')} force=true"
        )
    for field in ("files", "config", "data"):
        if not isinstance(record.get(field), dict):
            raise UserError(f"{folder / RUN} is damaged: it has no `{field}`. Copy it again.")
    for name in (WEIGHTS, TOKENIZER):
        if not (folder / name).is_file():
            raise UserError(f"{folder / name} is missing. Copy the whole run folder again.")
        if checksum(folder / name) != record["files"].get(name):
            raise UserError(f"{folder / name} is truncated or changed: its checksum is wrong. Copy it again.")
    known = as_dict(RunConfig())
    values = recorded_config(with_new_names(folder, record, loaded_plugins()))
    try:
        config = build(RunConfig, {key: value for key, value in values.items() if key in known})
        config.plugin_parts  # noqa: B018 - it names a sublayer or a generator that is not registered
    except UserError as error:
        if (record.get("code") or {}).get("plugins"):
            raise _needs_plugins(folder, record, "which is not loaded") from error
        raise UserError(f"{folder / RUN} needs the code that made it: {error}") from error
    return StoredModel(str(folder), folder, config, record)


def own_plugins(folder: Path, given: Sequence[Plugin]) -> list[Plugin]:
    """Those of `given` that the run was trained with. Other code could give quietly wrong outputs, so it is refused."""
    record = read_record(folder / RUN)
    recorded = (record.get("code") or {}).get("plugins") or {}
    found = {each: as_recorded(folder, record, each) for each in given}
    own = [each for each in given if found[each] <= set(recorded.values())]
    if set(recorded.values()).difference(*(found[each] for each in own)):
        is_edited = recorded.keys() & fingerprints(each for each in given if each not in own).keys()
        raise _needs_plugins(folder, record, "which has changed since" if is_edited else "which you did not name")
    return own


def _needs_plugins(folder: Path, record: Record, problem: str) -> UserError:
    names = [str(name) for name in record["code"].get("entry_points") or record["code"]["plugins"]]
    copies = [str(shown(folder.absolute() / CODE / name)) for name in names]
    return UserError(
        f"{folder.name} was trained with {' and '.join(names)}, {problem}. The run keeps a copy in "
        f"{' and '.join(copies)}. For safety, attnlab runs that code only if you ask. Read it, then name it with "
        "--plugins FILE (plugins=FILE in training and in Python)."
    )


def find_model(reference: str, output_dir: str) -> StoredModel:
    """What `init_from` or `distill.teacher` names."""
    path = Path(reference).expanduser()
    if (path / GPT2_CONFIG).is_file():
        return _gpt2(reference, path)
    if re.fullmatch(r"[\w.-]+/[\w.-]+", reference) and not path.parent.exists():
        from attnlab.runs.hub import download_model

        return _gpt2(reference, download_model(reference, (GPT2_CONFIG, TOKENIZER, WEIGHTS), _check_gpt2))
    return open_run(find_run(reference, output_dir))


def _check_gpt2(path: Path) -> dict[str, Any]:
    published = read_json(path)
    usual = {
        "model_type": "gpt2",
        "activation_function": "gelu_new",
        "layer_norm_epsilon": 1e-5,
        "scale_attn_weights": True,
        "scale_attn_by_inverse_layer_idx": False,
        "tie_word_embeddings": True,
    }
    for key, value in usual.items():
        if published.get(key, None if key == "model_type" else value) != value:
            raise UserError(
                f"{path} has {key}={published.get(key)}. "
                "Only GPT-2 models can be loaded, such as distilbert/distilgpt2."
            )
    return dict(published)


def _gpt2(reference: str, folder: Path) -> StoredModel:
    published = _check_gpt2(folder / GPT2_CONFIG)
    for name in (WEIGHTS, TOKENIZER):
        if not (folder / name).is_file():
            raise UserError(f"{folder / name} is missing. A GPT-2 folder has {GPT2_CONFIG}, {TOKENIZER} and {WEIGHTS}.")
    width = published.get("n_embd", 768)
    shape = {
        "task": "lm",
        "model.architecture": "decoder",
        "model.d_model": width,
        "model.layers": published.get("n_layer", 12),
        "model.heads": published.get("n_head", 12),
        "model.d_ff": published.get("n_inner") or 4 * width,
        "model.pe": "learned",
        "model.max_positions": published.get("n_positions", 1024),
        "model.activation": "gelu_tanh",
        "model.scale_embeddings": False,
        "data.vocab_size": published.get("vocab_size", 50257),
    }
    return StoredModel(reference, folder, changed(RunConfig(), shape), None)


def _some(folders: list[Path]) -> str:
    return ", ".join(each.name for each in folders[:5]) + (", ..." if len(folders) > 5 else "")
