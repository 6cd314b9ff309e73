"""Writing a run's folder. docs/formats.md describes it."""

import io
import json
import logging
import math
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import safetensors.torch
import torch

from attnlab.analysis.plots.run_plots import plot_run
from attnlab.config.compose import as_yaml
from attnlab.config.setting import flatten
from attnlab.data.leakage import trained_on_file
from attnlab.data.repeats import input_numbers
from attnlab.data.tokens import token_counts
from attnlab.errors import counted
from attnlab.files import checksum, digest, write_atomically, write_json
from attnlab.job.board import Board
from attnlab.job.checkpoints import Checkpoints
from attnlab.job.environment import peak_memory_mb
from attnlab.job.first_record import first_record
from attnlab.job.flops import training_flops_per_token
from attnlab.job.job import Job
from attnlab.job.status import Status, routine
from attnlab.kernels import kernels_used
from attnlab.metrics.stored import text_files
from attnlab.model.inspection import count_active_parameters, count_parameters
from attnlab.runs import records
from attnlab.runs.parameters import by_module
from attnlab.tasks.answering import cut_notice
from attnlab.tasks.base import Evaluation
from attnlab.tasks.ceiling import ceiling
from attnlab.tasks.probes import attention_for
from attnlab.tasks.yardsticks import yardsticks
from attnlab.training.loop import Recorder
from attnlab.training.trainer import Trainer
from attnlab.training.weights import copy_weights

log = logging.getLogger("attnlab")

FIRST_INPUTS = 5  # of the test split, kept so that a report can show them beside outputs and references
PROBE_CHARACTERS, MAPPED_TOKENS = 120, 40  # longer inputs and outputs would make the heat maps unreadable
PROBE_TOKENS = 1024
MACHINE = ("hardware", "device", "threads", "processes", "concurrent_jobs")


class FolderRecorder(Recorder):
    def __init__(
        self,
        job: Job,
        earlier: records.Record | None,
        device: torch.device,
        processes: int,
        show: Callable[[Status], None],
    ) -> None:
        self.job = job
        self.folder = job.folder
        self.device = device
        self.clock = time.perf_counter() - (earlier["total_seconds"] if earlier else 0)
        if earlier and earlier.get("trained_in"):  # that time counts again only if the training is shared again
            self.clock += earlier["train_seconds"]
        self.record = first_record(job, earlier, device, processes)
        self.earlier_reads = [earlier["code"].get("reads")] if earlier else []
        self.trainer: Trainer | None = None
        self.board: Board | None = None
        self.lines = 0  # of the history, those that are in metrics.jsonl
        self.loss: float | None = None
        self.is_typical = False
        self.checkpoints = Checkpoints(job.folder)
        self.show = show
        self.folder.mkdir(parents=True, exist_ok=True)
        self.write()
        write_atomically(self.folder / "config.yaml", as_yaml(job.config).encode())
        for name, content in job.copies.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.folder / name, content)

    def saved_state(self) -> dict[str, Any] | None:
        return self.checkpoints.load()

    def credit(self, sibling: records.Record) -> None:
        """The weights are the sibling's, so the record gives the time and the machine of that training."""
        self.earlier_reads.append(sibling["code"].get("reads"))
        self.record["trained_in"] = sibling.get("trained_in") or sibling["id"]
        self.record["environment"] |= {name: sibling["environment"][name] for name in MACHINE}
        self.record |= {name: sibling[name] for name in ("train_seconds", "peak_memory_mb", "peak_gpu_memory_mb")}
        self.clock -= sibling["train_seconds"]

    def begin(self, trainer: Trainer) -> None:
        """The logs start again from the saved state, so steps that were lost appear once."""
        self.trainer, task = trainer, trainer.task
        write_atomically(self.folder / records.TOKENIZER, task.tokenizer.saved.encode())
        trained_on = trained_on_file(self.job.corpus, trainer.splits["train"].texts, self.job.config)
        write_atomically(self.folder / records.TRAINED_ON, trained_on)
        write_atomically(self.folder / records.METRICS)
        self.board = Board(self.folder / "tensorboard")
        perfect = ceiling(task, trainer.splits["validation"], task.config.decode)
        self.record["parameters"] = count_parameters(trainer.model)
        self.record["active_parameters"] = count_active_parameters(trainer.model)
        self.record["kernels"] = kernels_used(trainer.model)
        self.record["modules"] = by_module((name, each.numel()) for name, each in trainer.model.named_parameters())
        self.record["data"] |= {
            **token_counts(self.job.corpus, trainer.splits),
            "vocab_size": task.tokenizer.size,
            "vocabulary": digest(task.tokenizer.saved),
            "truncated": {name: task.truncated(split, name == "train") for name, split in trainer.splits.items()},
            **asdict(task.limits),
            "ceiling": perfect.scores,
        }
        self.log_history()
        self.write()
        _introduce(trainer, self.record)
        for text in filter(None, (perfect.warning, task.limit_notice(task.config.decode))):
            log.warning(text)

    def report(self) -> None:
        assert self.trainer
        for line in self.log_history():
            self.loss = math.nan if line["train_loss"] is None else line["train_loss"]  # None: no step had a target
            scores = ((name[11:], value) for name, value in line.items() if name.startswith("validation_"))
            text = ", ".join(f"{name} {value:.4g}" for name, value in scores if value is not None)
            if text:
                routine.info(f"step {line['step']:,}: train loss {self.loss:.4f}; validation {text}")
                self.is_typical = True
        trainer, config, rows = self.trainer, self.job.config, self.record["data"]["rows"]
        if not self.is_typical and not config.selection_searches:  # such a pass is quicker than training on its text
            self.is_typical = trainer.epochs_done * rows["train"] >= rows["validation"]
        speed, may_stop = trainer.state.tokens / trainer.state.seconds, bool(config.train.patience)
        self.show(Status(trainer.state.step, trainer.total_steps, self.loss, speed, self.is_typical, may_stop))

    def save(self) -> None:
        assert self.trainer
        with self.trainer.interrupts.held():
            self.checkpoints.save(self.trainer.state_dict())
            self.write()

    def log_history(self) -> list[dict[str, Any]]:
        """Append the lines that are new, and return them."""
        assert self.trainer and self.board
        new = self.trainer.state.history[self.lines :]
        if new:
            with (self.folder / records.METRICS).open("a", encoding="utf-8", newline="\n") as file:
                file.writelines(json.dumps(line) + "\n" for line in new)
            self.lines += len(new)
        for line in new:
            scalars = {name: value for name, value in line.items() if name not in ("step", "seconds")}
            named = {
                name.replace("validation_", "validation/"): each for name, each in scalars.items() if each is not None
            }
            self.board.add_scalars(named, int(line["step"] or 0))
        return new

    def write(self, **fields: Any) -> None:
        record = self.record
        if self.trainer:
            state = self.trainer.state
            record |= {"steps": state.step, "epochs": self.trainer.epochs_done, "train_seconds": state.seconds}
            record["check"] = asdict(self.trainer.findings)
            record["tokens_per_second"] = state.tokens / state.seconds if state.seconds else None
        record["code"]["reads"] = self.job.identity.code.reads_so_far(*self.earlier_reads)
        record["peak_memory_mb"] = max(record["peak_memory_mb"], round(peak_memory_mb()))
        if self.device.type == "cuda":
            peak = round(torch.cuda.max_memory_allocated(self.device) / 2**20)
            record["peak_gpu_memory_mb"] = max(record["peak_gpu_memory_mb"] or 0, peak)
        record |= {"total_seconds": time.perf_counter() - self.clock, "updated": records.now()} | fields
        write_json(self.folder / records.RUN, record)

    def finish(self, evaluations: dict[str, Evaluation], seconds: float) -> None:
        """The status is written last, so a finished run has all its files."""
        assert self.trainer and self.board
        trainer, config = self.trainer, self.job.config
        _remark(trainer, evaluations)
        self.record["data"] |= yardsticks(trainer.task, trainer.splits, evaluations)
        contents = {records.WEIGHTS: safetensors.torch.save(copy_weights(trainer.model))}
        for split, evaluation in evaluations.items():
            contents |= text_files(split, evaluation.predictions, evaluation.all_references())
        if evaluations["test"].predictions:
            inputs = trainer.splits["test"].texts["source"][:FIRST_INPUTS].to_pylist()
            contents[records.INPUTS] = json.dumps(inputs, ensure_ascii=False).encode()
            numbers = input_numbers(trainer.splits["test"].texts)
            if len(set(numbers)) < len(numbers):
                contents[records.INPUT_NUMBERS] = json.dumps(numbers).encode()
        contents |= self._probes()
        for name, content in contents.items():
            write_atomically(self.folder / name, content)

        metrics = {split: _finite(evaluation.metrics) for split, evaluation in evaluations.items()}
        settings = {
            key: value for key, value in flatten(self.record["config"]).items() if not key.startswith("corpus.")
        }
        hparams = {key: value if isinstance(value, int | float) else str(value) for key, value in settings.items()}
        scores = {f"final/{key}": value for key, value in flatten(metrics).items() if value is not None}
        self.board.add_hparams(hparams, scores)
        self.close()
        weights = "last" if trainer.selection == "last" else "best"
        if config.train.average_last > 1:
            weights = "average"
        needed = (*contents, records.TOKENIZER, records.TRAINED_ON, records.METRICS, *self.job.copies)
        self.write(
            status="finished",
            metrics=metrics,
            directions={name: config.direction(name) for name in metrics["test"] if config.direction(name)},
            signatures=evaluations["test"].signatures,
            details={split: each.details for split, each in evaluations.items() if each.details},
            selection={
                "metric": "loss" if trainer.selection == "last" else trainer.selection,
                "best": trainer.state.best,
                "final": trainer.state.latest,
                "step": trainer.state.best_step,
                "weights": weights,
            },
            decode_seconds=seconds,
            train_flops=_train_flops(trainer),
            files={name: checksum(self.folder / name) for name in needed},
        )
        self.checkpoints.discard()

    def close(self, plots: bool = True) -> None:
        if plots and self.trainer and self.trainer.state.history:
            plot_run(self.trainer.state.history, self.folder.name, self.folder / "curves.png")

    @torch.inference_mode()
    def _probes(self) -> dict[str, bytes]:
        """Outputs and attention maps for a few inputs, so that the aggregator needs no model."""
        assert self.trainer
        config, task, model = self.job.config, self.trainer.task, self.trainer.model.eval()
        own = (text.strip() for text in self.trainer.splits["validation"].texts["source"][:100].to_pylist())
        texts = [*config.corpus.probes] or [text[:PROBE_CHARACTERS] for text in own if text][:3]
        decode = replace(config.decode, max_new_tokens=min(config.decode.max_new_tokens or 0, PROBE_TOKENS) or None)
        probes = []
        arrays: dict[str, Any] = {}
        for number, text in enumerate(map(task.as_probe, texts)):
            output = task.predictions(model, [text], decode)[0]
            maps = attention_for(task, model, text, output, MAPPED_TOKENS)
            tokens = {
                kind: {"queries": each.queries, "keys": each.keys, "layers": each.layers} for kind, each in maps.items()
            }
            probes.append({"input": text, "output": output.text, "maps": tokens})
            arrays |= {f"{number}.{kind}": each.weights.astype(np.float16) for kind, each in maps.items()}
        archive = io.BytesIO()
        np.savez_compressed(archive, **arrays)
        return {records.PROBES: json.dumps(probes, ensure_ascii=False).encode(), records.ATTENTION: archive.getvalue()}


def _train_flops(trainer: Trainer) -> int | None:
    try:
        per_token = training_flops_per_token(trainer.task, trainer.splits["train"])
    except Exception as error:  # a user's part may work only on a GPU, and that must not cost a finished run
        log.warning(f"The FLOPs of this run could not be counted: {error}")
        return None
    return None if per_token is None else round(per_token * trainer.state.tokens)


def _introduce(trainer: Trainer, record: records.Record) -> None:
    data, warmup = record["data"], trainer.config.optimizer.warmup
    rows = " / ".join(f"{count:,}" for count in data["rows"].values())
    flags = "".join(f" ({flag})" for flag in ("synthetic", "subset") if data[flag])
    active = ""
    if record["active_parameters"] < record["parameters"]:
        active = f" ({record['active_parameters']:,} active)"
    routine.info(
        f"{record['id']}: {trainer.config.task} on {data['name']}{flags}, "
        f"{rows} rows, {data['vocab_size']:,} tokens in the vocabulary.\n"
        f"{record['parameters']:,} parameters{active}, {trainer.total_steps:,} steps on {trainer.device.type} "
        f"in {trainer.config.train.precision}, threads: {torch.get_num_threads()}."
    )
    cut = [f"{count:,} {split}" for split, count in data["truncated"].items() if count]
    if cut:
        log.info(
            f"Examples cut to data.max_length or data.max_target_length: {', '.join(cut)}. "
            "References for scoring are never cut."
        )
    if warmup > trainer.total_steps > 0 and trainer.config.part("optimizer.schedule").is_builtin:
        log.warning(
            f"The run ends within optimizer.warmup={warmup}, so it never reaches its peak learning rate. "
            "Lower optimizer.warmup, or train for longer."
        )
    if record["trained_in"]:
        routine.info(f"{record['trained_in']} differs only in its decoding settings, so its training is reused.")
    elif trainer.state.step:
        routine.info(f"Resuming after step {trainer.state.step:,}.")


def _remark(trainer: Trainer, evaluations: dict[str, Evaluation]) -> None:
    state, train = trainer.state, trainer.config.train
    validations = sum("validation_loss" in line for line in state.history)
    if state.step < trainer.total_steps:
        routine.info(
            f"Stopped early: {trainer.selection} did not improve in {counted(train.patience or 0, 'validation')}."
        )
    if 0 < validations < train.average_last:
        log.warning(
            f"The run had only {counted(validations, 'validation')} to average. Lower train.eval_every to get more."
        )
    for split, evaluation in evaluations.items():
        cut = evaluation.details.get("cut_outputs")
        if cut:
            routine.info(cut_notice(cut, len(evaluation.predictions), f"{split} outputs"))
    unknown = evaluations["test"].metrics.get("unknown_rate", 0)
    if unknown > 0.1:
        log.warning(
            f"{unknown:.0%} of the test targets are [UNK], so compare loss and perplexity only with runs that share "
            "this vocabulary."
        )


def _finite(metrics: dict[str, float]) -> dict[str, float | None]:
    return {name: value if math.isfinite(value) else None for name, value in metrics.items()}
