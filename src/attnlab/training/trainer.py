"""One step and one validation of a run. loop.py puts them in order. Nothing here asks which task it runs."""

import copy
import math
import time
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from attnlab.data.batching import Stream, random_stream
from attnlab.data.tokens import Split
from attnlab.errors import UserError
from attnlab.model.base import Model
from attnlab.model.logged import Logbook
from attnlab.model.loss import Loss
from attnlab.tasks.base import Evaluation, Task
from attnlab.tasks.batch import Batch
from attnlab.training.attributes import changed_attributes, load_attributes, read_attributes
from attnlab.training.diagnostics import ForwardProbe, measuring_update
from attnlab.training.distributed import ProcessGroup
from attnlab.training.epochs import Epochs
from attnlab.training.findings import Findings
from attnlab.training.interrupts import Interrupts
from attnlab.training.machine import autocast, random_state_kept, seed_everything, wait_for
from attnlab.training.objective import Objective
from attnlab.training.optimizer_state import weights_for_scoring, with_numpy, without_numpy
from attnlab.training.optimizers import build_optimizers, clip_gradients, groups_of
from attnlab.training.schedule import learning_rate, peak_rate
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
        config = self.config = self.task.config
        self.device = self.model.device
        self.selection = config.selection
        self.parameters = list(self.model.parameters())
        epochs = Epochs(self.task, self.splits["train"])
        self.batches = epochs.batches
        self.total_steps = epochs.total_steps()

        peak = peak_rate(config.optimizer, config.model.d_model)
        self.optimizers, self.rate_factors = build_optimizers(self.model, config.optimizer, peak)
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=config.train.precision == "fp16")
        with weights_for_scoring(self.optimizers, self.interrupts):
            pass  # this ends with `train()`, which a schedule-free optimizer needs before its first step

        # A user's task or optimizer may count its steps in an attribute, and a resumed run needs that too.
        self.helpers: dict[str, object] = {f"optimizer{index}": one for index, one in enumerate(self.optimizers)}
        self.helpers["task"] = self.task
        self.helpers_at_start = read_attributes(self.helpers)
        self.forward_may_learn = bool(saved_buffers(self.model) or config.plugin_parts)

        has_usual_layers = config.model.sublayers == type(config.model).sublayers and not config.plugin_parts
        may_skip_parameters = not has_usual_layers or bool(self.findings.warnings)
        self.objective = self.processes.wrap(Objective(self.model, self.loss), may_skip_parameters)
        if config.train.compile:
            self.model.compile(dynamic=True)
        self.is_silent = False  # True: a compiled model was found to log nothing

    # One step

    def step(self) -> None:
        # A step that a signal breaks off is done again, which would update running statistics twice.
        with self.interrupts.held() if self.forward_may_learn else nullcontext():
            self._step()

    def _step(self) -> None:
        started = time.perf_counter()
        state = self.state
        train = self.config.train

        # Seeded anew at each step, so that a resumed run needs no saved random state.
        seed = random_stream(Stream.DROPOUT, self.config.seed, state.step, self.processes.rank).integers(2**63)
        seed_everything(int(seed), self.device)
        chosen = self.batches(state.epoch)[state.batch : state.batch + train.accumulate]
        batches = [self.shares(indices) for indices in chosen]
        count = sum(len(share.targets) for shares in batches for share in shares)

        logbook = Logbook(self.model) if self.will_be_logged(len(chosen)) else None
        if logbook and (train.diagnostics or (train.compile and not self.is_silent)):
            self.look_inside(batches[0][0], logbook)
        nll, auxiliary_losses = self.compute_gradients(batches, count, logbook)

        with self.interrupts.held():
            state.step += 1
            if count:  # without a target there is nothing to learn from
                state.grad_norm = self.update(logbook)
            state.logged = logbook.means() if logbook else {}
            state.nll = state.nll + nll
            state.count += count
            for loss in auxiliary_losses:
                state.auxiliary_loss = loss if state.auxiliary_loss is None else state.auxiliary_loss + loss
            state.tokens += sum(share.tokens for shares in batches for share in shares)
            state.batch += len(chosen)
            if state.batch == len(self.batches(state.epoch)):
                state.epoch += 1
                state.batch = 0
            state.seconds += time.perf_counter() - started

    def shares(self, indices: np.ndarray) -> list[Batch]:
        """A batch, divided among the processes."""
        parts = np.array_split(indices, min(self.processes.size, len(indices)))
        return [self.task.collate(self.splits["train"], part, self.state.epoch) for part in parts]

    def compute_gradients(
        self, batches: list[list[Batch]], count: int, logbook: Logbook | None
    ) -> tuple[Tensor, list[Tensor]]:
        """Of the mean loss over all `count` targets. Returns the summed loss, and the auxiliary losses."""
        processes = self.processes
        for parameter in self.parameters:
            parameter.grad = None
        nll = torch.zeros((), device=self.device)
        auxiliary_losses = []
        batches = [shares for shares in batches if any(len(share.targets) for share in shares)]
        for shares in batches:
            # A process that gets no target must still take part, so it repeats another's share with a weight of 0.
            shares_with_targets = [share for share in shares if len(share.targets)]
            is_idle = processes.rank >= len(shares_with_targets)
            batch = shares_with_targets[0 if is_idle else processes.rank].to(self.device)
            # One division for the whole step: a mean of means would give short batches too much weight.
            weight = 0 if is_idle else processes.size / count
            with processes.exchanging(self.objective, now=shares is batches[-1]):
                with autocast(self.device, self.config.train.precision), logbook.opened() if logbook else nullcontext():
                    objective, batch_nll, auxiliary = self.objective(batch)
                self.scaler.scale(objective * weight).backward()
            if not is_idle:
                nll += batch_nll
            if auxiliary is not None:
                auxiliary_losses.append(auxiliary * processes.size)
        return processes.total(nll), auxiliary_losses

    def update(self, logbook: Logbook | None = None) -> Tensor:
        """Returns the norm of the gradients."""
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)
        rate = self.learning_rate
        for group, factor in zip(groups_of(self.optimizers), self.rate_factors, strict=True):
            group["lr"] = rate * factor
        with measuring_update(self.model, logbook) if logbook and self.config.train.diagnostics else nullcontext():
            norm = clip_gradients(self.parameters, self.config.optimizer.clip)
            # In fp16 a gradient may overflow. The scaler would skip only its optimizer, but clipping has spoilt all.
            has_overflowed = self.scaler.is_enabled() and len(self.optimizers) > 1 and not norm.isfinite()
            if not has_overflowed:
                for optimizer in self.optimizers:
                    self.scaler.step(optimizer)
        self.scaler.update()  # lowers the scale after an overflow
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
            task = copy.copy(self.task)  # a user's task may count its steps
            task.loss(self.model.eval(), batch.to(self.device))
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

    # One validation

    def validate(self) -> dict[str, float]:
        own = None
        with weights_for_scoring(self.optimizers, self.interrupts):
            if self.processes.leads:
                own = self.evaluate("validation", self.config.selection_searches).metrics
        metrics: dict[str, float] = self.processes.from_leader(own)
        if not math.isfinite(metrics["loss"]):
            raise Diverged(f"the validation loss became {metrics['loss']} at step {self.state.step}")
        return metrics

    def evaluate(self, split: str, searches: bool = True) -> Evaluation:
        """The weights that the model holds now. Always in fp32, so that a score does not depend on the precision."""
        decode = self.config.decode if searches else None
        try:
            with torch.inference_mode():
                evaluation = self.task.evaluate(self.model.eval(), self.splits[split], decode)
        finally:
            self.model.train()
        needed = ["loss", self.config.headline_metric, self.selection] if searches else ["loss"]
        missing = [name for name in needed if name != "last" and name not in evaluation.metrics]
        if missing:
            task = self.config.part("task")
            raise UserError(
                f"{task.file}, line {task.line}: {task} needs the metric {missing[0]}, which nothing computes. "
                f'Register it with attnlab.register("metric", "{missing[0]}", better=...).'
            )
        return evaluation

    def select(self, metrics: dict[str, float]) -> None:
        """Keep the weights of this validation if they are the best so far, or will be averaged."""
        state = self.state
        name = "loss" if self.selection == "last" else self.selection
        sign = -1 if self.config.direction(name) == "lower" else 1
        state.latest = metrics[name]
        state.since_best += 1
        # On a small split, accuracy often ties. The lower loss then wins.
        if state.best is None or (sign * state.latest, -metrics["loss"]) > (sign * state.best, -state.best_loss):
            state.best = state.latest
            state.best_loss = metrics["loss"]
            state.best_step = state.step
            state.since_best = 0
        average = self.config.train.average_last
        if state.since_best == 0 or average > 1 or self.selection == "last":
            state.kept = [*state.kept, self.present_weights()][-average:]

    def present_weights(self) -> Weights:
        """A copy of those that a validation would score now."""
        with weights_for_scoring(self.optimizers, self.interrupts):
            return copy_weights(self.model)

    def chosen_weights(self) -> Weights:
        return average_weights(self.state.kept) if self.state.kept else self.present_weights()

    def log(self, metrics: dict[str, float]) -> None:
        state = self.state
        line = {
            "step": state.step,
            "epoch": self.epochs_done,
            "seconds": state.seconds,
            "lr": self.learning_rate,
            "grad_norm": float(state.grad_norm),
            "train_loss": float(state.nll) / state.count if state.count else math.nan,
        }
        line |= {f"validation_{name}": value for name, value in metrics.items()}
        if state.auxiliary_loss is not None:
            line["auxiliary_loss"] = float(state.auxiliary_loss) / state.count
        line |= state.logged
        state.history.append({name: value if math.isfinite(value) else None for name, value in line.items()})
        state.nll = 0.0
        state.count = 0
        state.auxiliary_loss = None

    # Where the run stands

    @property
    def epochs_done(self) -> float:
        state = self.state
        if state.batch == 0:
            return state.epoch
        return state.epoch + state.batch / len(self.batches(state.epoch))

    @property
    def learning_rate(self) -> float:
        return learning_rate(self.state.step, self.total_steps, self.config.optimizer, self.config.model.d_model)

    @property
    def is_finished(self) -> bool:
        patience = self.config.train.patience
        stops_early = patience is not None and self.state.since_best >= patience
        return self.state.step >= self.total_steps or stops_early

    @property
    def logging_is_due(self) -> bool:
        return self.validation_is_due or self.state.step % self.config.train.log_every == 0

    @property
    def validation_is_due(self) -> bool:
        return self._validates_after(self.state.step, ends_epoch=self.state.batch == 0)

    def will_be_logged(self, batches: int) -> bool:
        """Asked before a step of so many batches."""
        step = self.state.step + 1
        ends_epoch = self.state.batch + batches == len(self.batches(self.state.epoch))
        return step % self.config.train.log_every == 0 or self._validates_after(step, ends_epoch)

    def _validates_after(self, step: int, ends_epoch: bool) -> bool:
        train = self.config.train
        if train.eval_every is None and train.epochs:
            return ends_epoch
        every = train.eval_every or max(1, math.ceil(self.total_steps / 10))
        return step % every == 0 or step == self.total_steps

    # Saving and resuming

    def state_dict(self) -> dict[str, Any]:
        return {
            "weights": weights_of(self.model),
            "optimizers": [without_numpy(optimizer.state_dict()) for optimizer in self.optimizers],
            "attributes": changed_attributes(self.helpers, self.helpers_at_start),
            "scaler": self.scaler.state_dict(),
            "state": without_numpy(vars(self.state)),
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        load_weights(self.model, saved["weights"])
        for optimizer, optimizer_state in zip(self.optimizers, saved["optimizers"], strict=True):
            optimizer.load_state_dict(with_numpy(optimizer_state))
        if "attributes" in saved:  # format 1 may have none
            load_attributes(self.helpers, self.helpers_at_start, saved["attributes"], self.device)
        self.scaler.load_state_dict(saved["scaler"])
        self.state = TrainState(**with_numpy(saved["state"]))
