"""Everything about a run that can be settled before torch is imported: its data, its id, and what is left to do."""

import logging
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from attnlab.config.build import changed
from attnlab.config.checks import check_device
from attnlab.config.compose import Composed
from attnlab.config.schema import RunConfig
from attnlab.config.size import check_size
from attnlab.data.corpus import Corpus, stage_corpus
from attnlab.errors import UserError, counted
from attnlab.job.isolation import check_model, worker_for
from attnlab.job.job import Job
from attnlab.job.resources import gpu_cards, gpus, has_mps, total_memory, unused_gpu
from attnlab.runs.code import Code
from attnlab.runs.folder import DONE, inspect_run, other_versions, run_names
from attnlab.runs.identity import Identity, identify, training_id, with_later_reads
from attnlab.runs.origin import StoredModel, find_model, own_plugins
from attnlab.runs.own_config import own_texts
from attnlab.runs.plugins import activate, loaded_plugins, refuse_other_patches
from attnlab.runs.records import now
from attnlab.source.reads import described
from attnlab.training.cards import default_device, lacks_code

log = logging.getLogger("attnlab")
ONCE_ONLY = ("force", "dry_run")  # never part of a command that is recorded for repeating


@dataclass
class Planner:
    flags: list[str] = field(default_factory=list)
    remote_device: str | None = None  # what `device=auto` means on a cluster; None: the runs train here
    _began: str = field(default_factory=now)
    _has_looked_for_patches: bool = False
    _memory: int = field(default_factory=total_memory)
    _run_names: dict[Path, list[str]] = field(default_factory=dict)
    _faults: dict[tuple[str, str], UserError | None] = field(default_factory=dict)
    _said: set[str] = field(default_factory=set)
    _corpora: dict[Any, Corpus | UserError] = field(default_factory=dict)

    def plan(self, composed: Composed) -> Job:
        activate(composed.plugins)
        if composed.plugins or not self._has_looked_for_patches:  # only a plugin could patch between two cells
            refuse_other_patches()
            self._has_looked_for_patches = True
        config = self._on_device(composed.config)
        check_size(config, self._memory if config.device == "cpu" and not self.remote_device else None)
        corpus = self._corpus(config, composed)
        models = _stored_models(config, corpus)
        if models:
            from attnlab.data.leakage import with_leaks  # it needs NumPy and Arrow

            corpus = with_leaks(corpus, config, models)
        weights = {key: stored.weights_checksum for key, stored in models.items()} | corpus.file_digests
        code = Code.of_run(config, [stored.config for stored in models.values()])
        if "distill.teacher" in models:
            _refuse_changed_teacher(models["distill.teacher"], code)
        identity = with_later_reads(identify(config, corpus.fingerprints, weights, code), _runs_folder(config))
        for text in (*composed.notices, *corpus.notes):
            self.say(text)
        folder = self._folder(config, identity)
        # A key that only other cells of the sweep use would be refused in this run's own command.
        left_out = [*ONCE_ONLY, *(name.partition("=")[0] for name, reason in composed.asked.items() if reason)]
        if not identity.code.plugins and not any(text.startswith("study=") for text in composed.overrides):
            left_out.append("plugins")
        overrides = [text for text in composed.overrides if text.partition("=")[0] not in left_out]
        job = Job(config, corpus, identity, folder, (*self.flags, *overrides), inspect_run(folder)[0])
        job = replace(job, config_files=own_texts(composed.texts))
        if folder.name == identity.id and not _may_decode_in_training(config, identity.code):
            training = training_id(identity.settings, corpus.fingerprints, config.seed, identity.code.version)
            job = replace(job, training=training, forced_at=self._began if config.force else "")
        if identity.code.plugins and not job.is_done:
            self._check(job)
        return job

    def _check(self, job: Job) -> None:
        """Find a fault in a user's model now, and not in each job after its wait in a queue. Seeds share one check."""
        model = (job.identity.group, job.identity.code.version)
        if model not in self._faults:
            self._faults[model] = None
            try:
                with worker_for(job) as worker:
                    worker.call(check_model, job.config, job.corpus)
            except UserError as error:
                self._faults[model] = error
        fault = self._faults[model]
        if fault:
            raise fault

    def _corpus(self, config: RunConfig, composed: Composed) -> Corpus:
        reading = (config.data, config.task, config.output_dir, composed.plugins)
        if reading not in self._corpora:
            try:
                self._corpora[reading] = stage_corpus(config)
            except UserError as error:  # kept, or each cell would wait for the same dead network
                self._corpora[reading] = error
        corpus = self._corpora[reading]
        if isinstance(corpus, UserError):
            raise corpus
        return corpus

    def say(self, text: str, topic: str | None = None) -> None:
        """Once, however many cells it concerns."""
        if (topic or text) not in self._said:
            self._said.add(topic or text)
            log.info(text)

    def _on_device(self, config: RunConfig) -> RunConfig:
        """Precision is part of the id, so `auto` is resolved now. Only a cluster's card must wait for its job."""
        if self.remote_device:
            device = self.remote_device if config.device == "auto" else config.device
        else:
            device = self._local_device(config)
        precision = config.train.precision
        if precision == "auto" and not device.startswith("cuda"):
            precision = "fp32"
        elif precision == "auto" and not self.remote_device:
            precision = "bf16" if all(gpus(config.output_dir)) else "fp16"
        return changed(config, {"device": device, "train.precision": precision})

    def _local_device(self, config: RunConfig) -> str:
        device = default_device() if config.device == "auto" else config.device
        check_device(device)
        if device == "auto" and gpus(config.output_dir):
            device = "cuda"
        elif device == "auto":
            if unused_gpu():
                self.say(f"Warning: {unused_gpu()}")
            device = "auto" if has_mps() else "cpu"  # torch has the last word on MPS
        if device.startswith("cuda"):
            _check_card(config.output_dir, device, len(gpus(config.output_dir)))
        if device == "mps" and not has_mps():
            raise UserError("device=mps needs a Mac with Apple silicon. Use device=auto.")
        return device

    def _folder(self, config: RunConfig, identity: Identity) -> Path:
        folder = _runs_folder(config) / identity.id
        if inspect_run(folder)[0] in DONE:
            return folder
        if folder.parent not in self._run_names:  # listed once, because it may hold thousands of runs
            self._run_names[folder.parent] = run_names(folder.parent)
        versions = other_versions(folder, identity.stem, self._run_names[folder.parent])
        others = [(other, *inspect_run(other)) for other in versions]
        others.sort(key=lambda other: other[1] not in DONE)
        for other, state, record in others:
            if record is None or (folder.exists() and (state not in DONE or config.stale != "keep")):
                continue
            edited = identity.code.differences(record.get("code") or {})
            files = ", ".join(edited[:3]) + (" and more" if len(edited) > 3 else "")
            if config.stale == "keep":
                self.say(f"stale=keep: reusing runs that were made before {files} changed.")
                return other
            self.say(
                f"{files} changed since {other.name} was trained, so this is a new run. "
                "To reuse the old run, add stale=keep.",
                files,
            )
            break
        return folder


def _refuse_changed_teacher(teacher: StoredModel, code: Code) -> None:
    changed = code.changed_reads((teacher.record or {}).get("code") or {})
    if changed:
        raise UserError(
            f"A plugin of the teacher reads {described(min(changed))}, which has changed since the teacher was "
            "trained. Restore it, or train the teacher again."
        )


def _runs_folder(config: RunConfig) -> Path:
    return Path(config.output_dir).expanduser().absolute() / "runs"


def _may_decode_in_training(config: RunConfig, code: Code) -> bool:
    """A user's task or patch can read the `decode.` keys anywhere."""
    is_users = not config.part("task").is_builtin or any(plugin.counts_always for plugin in code.plugins)
    return is_users or config.selection_searches


def _check_card(output_dir: str, device: str, count: int) -> None:
    index = int(device.partition(":")[2] or 0)
    if index >= count:
        remedy = (not count and unused_gpu()) or "Use device=auto."
        raise UserError(f"device={device} is not available: PyTorch sees {counted(count, 'GPU')}. {remedy}")
    cards = gpu_cards(output_dir)
    problem = lacks_code(cards[index]) if index < len(cards) else None
    if problem:
        raise UserError(problem)


def _stored_models(config: RunConfig, corpus: Corpus) -> dict[str, StoredModel]:
    named = {"init_from": config.init_from, "distill.teacher": config.distill.teacher}
    models = {key: find_model(name, config.output_dir) for key, name in named.items() if name is not None}
    teacher = models.get("distill.teacher")
    if teacher and not teacher.is_gpt2:
        own_plugins(teacher.folder, loaded_plugins())
    if teacher and config.part("task").overrides("loss"):
        raise UserError(f"Distillation would replace the `loss` of task={config.task}. Leave out distill.teacher.")
    if teacher and (teacher.config.task, teacher.labels) != (config.task, corpus.labels):
        labels = " with other labels" if teacher.config.task == config.task else ""
        raise UserError(
            f"distill.teacher={config.distill.teacher} was trained for {teacher.config.task}{labels}. "
            "Choose a run of this task and data."
        )
    return models
