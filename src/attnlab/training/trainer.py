"""One step and one validation of a run. loop.py puts them in order. Nothing here asks which task it runs."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from attnlab.data.batching import Stream, epoch_batches, random_stream
from attnlab.data.tokens import Split
from attnlab.errors import UserError
from attnlab.model.base import Model
from attnlab.model.logged import Logbook
from attnlab.model.loss import Loss
from attnlab.tasks.base import Evaluation, Task
from attnlab.tasks.batch import Batch
from attnlab.training.diagnostics import ForwardProbe, measuring_update
from attnlab.training.distributed import ProcessGroup
from attnlab.training.interrupts import Interrupts
from attnlab.training.machine import autocast, random_state_kept, seed_everything, wait_for
from attnlab.training.objective import Objective
from attnlab.training.optimizers import build_optimizers, clip_gradients
from attnlab.training.schedule import learning_rate, peak_rate
from attnlab.training.self_check import Findings
from attnlab.training.state import TrainState, Weights
from attnlab.training.weights import average_weights, copy_weights, load_weights, saved_buffers, weights_of


class Diverged(Exception):
    """The loss is no longer finite. That is a result, not a fault."""


@dataclass
class Trainer:
    task: Task
    model: Model
    splits: dict[str, Split]
    loss: Callable[[Model, Batch], Loss]  # the task's, or distillation's
    processes: ProcessGroup = field(default_factory=ProcessGroup)
    interrupts: Interrupts = field(default_factory=Interrupts)
    findings: Findings = field(default_factory=Findings)  # of the self-check
    state: TrainState = field(default_factory=TrainState)

    def __post_init__(self) -> None:
        self.config, self.device = self.task.config, self.model.device
        train = self.config.train
        peak = peak_rate(self.config.optimizer, self.config.model.d_model)
        self.optimizers, self.rate_factors = build_optimizers(self.model, self.config.optimizer, peak)
        self.has_buffers = bool(saved_buffers(self.model))
        self.parameters = list(self.model.parameters())
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=train.precision == "fp16")
        is_usual = self.config.model.sublayers == type(self.config.model).sublayers and not self.findings.warnings
        self.objective = self.processes.wrap(Objective(self.model, self.loss), may_skip_parameters=not is_usual)
        if train.compile:
            self.model.compile(dynamic=True)
        lengths = self.task.lengths(self.splits["train"], training=True)
        self.batches = lru_cache(maxsize=1)(partial(epoch_batches, lengths, train, self.config.seed))
        self.selection = self.config.selection
        self.is_silent = False  # True: a compiled model was found to log nothing

    def step(self) -> None:
        # A step that a signal breaks off is done again, which would update running statistics twice.
        with self.interrupts.held() if self.has_buffers else nullcontext():
            self._step()

    def _step(self) -> None:
        state, config, processes, started = self.state, self.config, self.processes, time.perf_counter()
        # Seeded anew at each step, so that a resumed run needs no saved random state.
        seed = random_stream(Stream.DROPOUT, config.seed, state.step, processes.rank).integers(2**63)
        seed_everything(int(seed), self.device)
        chosen = self.batches(state.epoch)[state.batch : state.batch + config.train.accumulate]
        shares = [self.shares(indices) for indices in chosen]
        count = sum(len(batch.targets) for each in shares for batch in each)

        logbook = Logbook(self.model) if self.will_be_logged(len(chosen)) else None
        if logbook and (config.train.diagnostics or (config.train.compile and not self.is_silent)):
            self.look_inside(shares[0][0], logbook)

        for parameter in self.parameters:
            parameter.grad = None
        nll, auxiliary_losses = torch.zeros((), device=self.device), []
        for each in shares:
            is_idle = processes.rank >= len(each)  # a batch can have fewer examples than there are processes
            with processes.exchanging(self.objective, now=each is shares[-1]):
                with autocast(self.device, config.train.precision), logbook.opened() if logbook else nullcontext():
                    objective, batch_nll, auxiliary = self.objective(
                        each[0 if is_idle else processes.rank].to(self.device)
                    )
                # One division for the whole step: a mean of means would give short batches too much weight.
                self.scaler.scale(objective * (0 if is_idle else processes.size / count)).backward()
            nll += 0 if is_idle else batch_nll
            auxiliary_losses += [] if auxiliary is None else [auxiliary * processes.size]
        nll = processes.total(nll)

        with self.interrupts.held():
            state.step += 1
            state.grad_norm = self.update(logbook)
            state.logged = logbook.means() if logbook else {}
            state.nll, state.count = state.nll + nll, state.count + count
            for loss in auxiliary_losses:
                state.auxiliary_loss = loss if state.auxiliary_loss is None else state.auxiliary_loss + loss
            state.tokens += sum(batch.tokens for each in shares for batch in each)
            state.batch += len(chosen)
            if state.batch == len(self.batches(state.epoch)):
                state.epoch, state.batch = state.epoch + 1, 0
            state.seconds += time.perf_counter() - started

    def update(self, logbook: Logbook | None = None) -> Tensor:
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)
        rate, groups = self.learning_rate, (group for each in self.optimizers for group in each.param_groups)
        for group, factor in zip(groups, self.rate_factors, strict=True):
            group["lr"] = rate * factor
        with measuring_update(self.model, logbook) if logbook and self.config.train.diagnostics else nullcontext():
            norm = clip_gradients(self.parameters, self.config.optimizer.clip)
            for optimizer in self.optimizers:
                self.scaler.step(optimizer)  # in fp16, skips the update if a gradient overflowed
        self.scaler.update()
        return norm

    def look_inside(self, batch: Batch, logbook: Logbook) -> None:
        """A pass that changes nothing: for the diagnostics, and for `attnlab.log`, which compiled code leaves out."""
        train = self.config.train
        with ExitStack() as stack:
            stack.enter_context(torch.no_grad())
            stack.enter_context(random_state_kept(self.device))
            stack.callback(self.model.train)
            if train.compile:
                stack.enter_context(torch.compiler.set_stance("force_eager"))
                stack.enter_context(logbook.opened())
            if train.diagnostics:
                stack.enter_context(ForwardProbe(self.model, logbook).watching())
            self.task.loss(self.model.eval(), batch.to(self.device))
        self.is_silent = not logbook.values

    def check_loss(self) -> None:
        state = self.state
        if self.logging_is_due:
            started = time.perf_counter()
            wait_for(self.device)
            state.seconds += time.perf_counter() - started
        # Reading the loss would make the program wait for a GPU, so there it is read only when it is logged.
        if (self.logging_is_due or self.device.type == "cpu") and not math.isfinite(state.nll):
            raise Diverged(f"the training loss became {float(state.nll)} by step {state.step}")

    def validate(self) -> dict[str, float]:
        searches = self.config.selection_searches
        own = self.evaluate("validation", searches).metrics if self.processes.leads else None
        metrics: dict[str, float] = self.processes.from_leader(own)
        if not math.isfinite(metrics["loss"]):
            raise Diverged(f"the validation loss became {metrics['loss']} at step {self.state.step}")
        return metrics

    def select(self, metrics: dict[str, float]) -> None:
        """Keep the weights of this validation if they are the best so far, or will be averaged."""
        state, average = self.state, self.config.train.average_last
        name = "loss" if self.selection == "last" else self.selection
        state.latest, sign = metrics[name], -1 if self.config.direction(name) == "lower" else 1
        state.since_best += 1
        # On a small split, accuracy often ties. The lower loss then wins.
        if state.best is None or (sign * state.latest, -metrics["loss"]) > (sign * state.best, -state.best_loss):
            state.best, state.best_loss = state.latest, metrics["loss"]
            state.best_step, state.since_best = state.step, 0
        if state.since_best == 0 or average > 1 or self.selection == "last":
            state.kept = [*state.kept, copy_weights(self.model)][-average:]

    def log(self, metrics: dict[str, float]) -> None:
        state = self.state
        line = {
            "step": state.step,
            "epoch": self.epochs_done,
            "seconds": state.seconds,
            "lr": self.learning_rate,
            "grad_norm": float(state.grad_norm),
            "train_loss": float(state.nll) / state.count,
        } | {f"validation_{name}": value for name, value in metrics.items()}
        if state.auxiliary_loss is not None:
            line["auxiliary_loss"] = float(state.auxiliary_loss) / state.count
        line |= state.logged
        state.history.append({name: value if math.isfinite(value) else None for name, value in line.items()})
        state.nll, state.count, state.auxiliary_loss = 0.0, 0, None

    def evaluate(self, split: str, searches: bool = True) -> Evaluation:
        """Always in fp32, so that a score does not depend on the precision of training."""
        try:
            with torch.inference_mode():
                decode = self.config.decode if searches else None
                evaluation = self.task.evaluate(self.model.eval(), self.splits[split], decode)
        finally:
            self.model.train()
        for name in {"loss", *([self.config.headline_metric, self.selection] * searches)} - {
            "last",
            *evaluation.metrics,
        }:
            task = self.config.part("task")
            raise UserError(
                f"{task.file}, line {task.line}: {task} needs the metric {name}, which nothing computes. "
                f'Register it with attnlab.register("metric", "{name}", better=...).'
            )
        return evaluation

    def chosen_weights(self) -> Weights:
        return average_weights(self.state.kept) if self.state.kept else copy_weights(self.model)

    def shares(self, indices: np.ndarray) -> list[Batch]:
        """A batch, divided among the processes."""
        parts = np.array_split(indices, min(self.processes.size, len(indices)))
        return [self.task.collate(self.splits["train"], part, self.state.epoch) for part in parts]

    @cached_property
    def total_steps(self) -> int:
        train = self.config.train
        if train.epochs is None:
            return train.max_steps or 0
        varies = train.batch_tokens and not train.bucketing  # otherwise every epoch has as many batches
        return sum(
            math.ceil(len(self.batches(epoch if varies else 0)) / train.accumulate) for epoch in range(train.epochs)
        )

    @property
    def epochs_done(self) -> float:
        state = self.state
        return state.epoch + (state.batch / len(self.batches(state.epoch)) if state.batch else 0)

    @property
    def learning_rate(self) -> float:
        return learning_rate(self.state.step, self.total_steps, self.config.optimizer, self.config.model.d_model)

    @property
    def is_finished(self) -> bool:
        patience = self.config.train.patience
        return self.state.step >= self.total_steps or bool(patience and self.state.since_best >= patience)

    @property
    def logging_is_due(self) -> bool:
        return self.validation_is_due or self.state.step % self.config.train.log_every == 0

    @property
    def validation_is_due(self) -> bool:
        return self._validates_after(self.state.step, ends_epoch=self.state.batch == 0)

    def will_be_logged(self, batches: int) -> bool:
        """Asked before a step of so many batches."""
        step, ends_epoch = self.state.step + 1, self.state.batch + batches == len(self.batches(self.state.epoch))
        return step % self.config.train.log_every == 0 or self._validates_after(step, ends_epoch)

    def _validates_after(self, step: int, ends_epoch: bool) -> bool:
        train = self.config.train
        if train.eval_every is None and train.epochs:
            return ends_epoch
        return step % (train.eval_every or math.ceil(self.total_steps / 10) or 1) == 0 or step == self.total_steps

    def state_dict(self) -> dict[str, Any]:
        return {
            "weights": weights_of(self.model),
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
            "scaler": self.scaler.state_dict(),
            "state": dict(vars(self.state)),
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        load_weights(self.model, saved["weights"])
        for optimizer, each in zip(self.optimizers, saved["optimizers"], strict=True):
            optimizer.load_state_dict(each)
        self.scaler.load_state_dict(saved["scaler"])
        self.state = TrainState(**saved["state"])
