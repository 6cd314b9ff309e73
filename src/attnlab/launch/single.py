"""A command that makes one run."""

import logging
import math
import os
from pathlib import Path

from attnlab.config.compose import check_effects
from attnlab.errors import UserError
from attnlab.files import read_json
from attnlab.job.plan import Job, Planner, clear_the_way
from attnlab.launch.display import Display
from attnlab.messages import score_text, shown
from attnlab.metrics import with_users_scores
from attnlab.runs.composer import Composer
from attnlab.runs.plugins import explained
from attnlab.runs.records import PROBES, RUN, Record, read_record

log = logging.getLogger("attnlab")


def run_single(composer: Composer, overrides: list[str]) -> tuple[Job, Record | None]:
    """The record is None after a dry run, and in all but the first process of `torchrun`."""
    follows = os.environ.get("RANK", "0") != "0" and "LOCAL_RANK" in os.environ
    if follows:
        log.setLevel(logging.ERROR)
    for each in (each for each in overrides if each == "seed=auto" or each.startswith("sweep.")):
        raise UserError(f"{each} is for sweeps. Add -m to the command, or use attnlab.sweep in Python.")
    composed = composer.compose(overrides)
    check_effects([composed])
    job = Planner(composer.flags).plan(composed)
    if job.config.dry_run:
        if not follows:
            _show_parameters(job)
        return job, None
    if "LOCAL_RANK" in os.environ:  # every process takes part, and the leader tells them whether there is work
        run_job(job if follows else clear_the_way(job), quiet=follows)
    elif (job := clear_the_way(job)).is_done:
        log.info(f"{job.folder.name} has already {job.state}, and is reused. To train it again, add force=true.")
    else:
        run_job(job)
    if follows:
        return job, None
    record = read_record(job.folder / RUN) if (job.folder / RUN).exists() else {}
    if record.get("status") not in ("finished", "diverged"):
        raise UserError(f"{job.folder.name} was stopped. Repeat the command to continue.")
    print(summary(job.folder, record))
    return job, record


def run_job(job: Job, quiet: bool = False) -> None:
    from attnlab.job.execute import execute

    if quiet:
        execute(job)
        return
    with Display() as display:
        display.begin(job.name)
        execute(job, lambda status: display.update(job.name, status))


def objective(record: Record) -> float:
    """The headline validation score, for Hydra's search sweepers. A diverged run scores worst."""
    goal = record["objective"]
    value = record["metrics"]["validation"].get(goal["metric"])
    return float(value) if value is not None else math.inf if goal["direction"] == "min" else -math.inf


def summary(folder: Path, record: Record) -> str:
    if record["status"] == "diverged":
        advice = "A lower optimizer.lr or a longer warm-up may help."
        return f"Diverged: {record['error']}. {advice}\nRun folder: {shown(folder)}"
    lines = [f"  {probe['input']!r}\n    -> {probe['output']!r}" for probe in read_json(folder / PROBES)]
    flags = ", ".join(flag for flag in ("synthetic", "subset") if record["data"][flag])
    lines = ["Samples:", *lines, f"Scores on {record['data']['name']}{flags and f' ({flags})'}:"]
    lengths = record["config"]["data"].get("eval_lengths") or ()
    at_lengths = {name for name in record["metrics"]["test"] if lengths and "_at_" in name}
    for split, scores in with_users_scores(folder, record).items():
        own = (f"{name} {score_text(value)}" for name, value in scores.items() if name not in at_lengths)
        lines.append(f"  {split:10} " + "  ".join(own))
    lines += _length_table(record) if at_lengths else []
    lines += [f"  {name} signature: {text}" for name, text in record["signatures"].items() if name != "bleu_lowercase"]
    if (selection := record["selection"])["weights"] == "best" and selection["step"]:
        lines.append(
            f"These are the weights of step {selection['step']:,}, the best by validation {selection['metric']}."
        )
    if record["tokens_per_second"]:
        lines.append(f"Trained for {record['train_seconds']:,.0f} s at {record['tokens_per_second']:,.0f} tokens/s.")
    if record.get("trained_in"):
        lines.append(
            f"That training is shared with {record['trained_in']}, which differs only in its decoding settings."
        )
    lines += [f"Self-check: {message}" for messages in record.get("check", {}).values() for message in messages]
    return "\n".join([*lines, f"Run folder: {shown(folder)}"])


def _length_table(record: Record) -> list[str]:
    data, metric = record["config"]["data"], record["objective"]["metric"]
    lines = [f"{metric} at each length:", f"  {'length':>6}  {'validation':>10}  {'test':>6}"]
    for length in sorted({data["length"], *data["eval_lengths"]}):
        name, mark = (metric, "  (training length)") if length == data["length"] else (f"{metric}_at_{length}", "")
        validation, test = (score_text(record["metrics"][split][name]) for split in ("validation", "test"))
        lines.append(f"  {length:6}  {validation:>10}  {test:>6}{mark}")
    return lines


def _show_parameters(job: Job) -> None:
    import torch

    from attnlab.model.inspection import parameter_table
    from attnlab.training.setup import prepare_task

    task = prepare_task(job.config, job.corpus)[0]
    with explained(), torch.device("meta"):  # shapes without memory
        print(parameter_table(task.build_model()))
    log.info(f"Dry run of {job.folder.name} ({job.state}): nothing was trained.")
