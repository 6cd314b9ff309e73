"""A score per token compares only runs with one vocabulary. Other rows are judged in bits per byte, or refused."""

import logging
from collections.abc import Hashable, Mapping
from typing import Any

from attnlab.config.data import VOCABULARY_KEYS
from attnlab.errors import UserError
from attnlab.job.job import Job
from attnlab.runs.origin import find_model
from attnlab.runs.records import TOKENIZER
from attnlab.runs.stored_run import PER_TOKEN
from attnlab.sweeps.cells import cell_name
from attnlab.sweeps.grid import Grid
from attnlab.sweeps.plan import PlannedRow, baseline_of
from attnlab.verdicts.scales import ACROSS_VOCABULARIES

log = logging.getLogger("attnlab")


def sweep_metric(grid: Grid, rows: Mapping[PlannedRow, Job], compared: dict[str, Any]) -> str | None:
    """The metric that all rows are judged by. None if each has its task's headline metric."""
    named = grid.study.metric
    jobs = {
        row: job for row, job in rows.items() if (named or row.metric).startswith(PER_TOKEN) and not job.corpus.labels
    }
    is_tuned = grid.options.tune in VOCABULARY_KEYS
    if not jobs or not (is_tuned or _varies(jobs, {row: _recipe(job) for row, job in jobs.items()})):
        return named

    learnt = {row: _vocabulary(job) for row, job in jobs.items()}
    vocabularies = {row: vocabulary for row, (vocabulary, _) in learnt.items()}
    if not is_tuned and not _varies(jobs, vocabularies):
        return named
    obstacles = {row: obstacle for row, (_, obstacle) in learnt.items() if obstacle}
    if not obstacles and len(jobs) == len(rows) and "_at_" not in (named or ""):
        log.info("The runs have different vocabularies, so they are judged in bits per byte.")
        return ACROSS_VOCABULARIES

    for row, job in jobs.items():
        baseline = baseline_of(row, list(jobs), compared) or row
        differs = _test(job) == _test(jobs[baseline]) and vocabularies[row] != vocabularies[baseline]
        if is_tuned or differs:
            raise UserError(_refusal(named or row.metric, obstacles, grid))
    return named


def _test(job: Job) -> tuple[str | None, str]:
    return job.config.task, job.corpus.fingerprints["test"]


def _varies(jobs: Mapping[PlannedRow, Job], values: Mapping[PlannedRow, Hashable]) -> bool:
    """Whether two rows with the same test have different values."""
    return len({(_test(job), values[row]) for row, job in jobs.items()}) > len(set(map(_test, jobs.values())))


def _recipe(job: Job) -> tuple[Any, ...]:
    """All that decides a vocabulary. Comparing this is quicker than learning it."""
    config, data = job.config, job.config.data
    given = config.init_from, config.distill.teacher, job.corpus.tokenizer
    return *given, job.corpus.fingerprints["train"], data.tokenizer, data.vocab_size, data.word_pattern, data.lowercase


def _vocabulary(job: Job) -> tuple[str, str | None]:
    """The run's tokenizer, and why the run will have no bits per byte. The run finds its tokens in the cache."""
    from attnlab.data.tokenizer import Tokenizer
    from attnlab.data.tokens import load_tokens, loses_text

    config = job.config
    given = None
    reference = config.init_from or config.distill.teacher
    if reference:
        given = Tokenizer((find_model(reference, config.output_dir).folder / TOKENIZER).read_text(encoding="utf-8"))
    tokenizer, splits = load_tokens(job.corpus, config, given)
    if not config.direction(ACROSS_VOCABULARIES):
        return tokenizer.saved, f"task={config.task} does not report it"
    if any(loses_text(splits[name], tokenizer, config.data) for name in ("validation", "test")):
        return tokenizer.saved, "its tokenizer loses text, such as rare words or characters, case or spacing"
    return tokenizer.saved, None


def _refusal(metric: str, obstacles: dict[PlannedRow, str], grid: Grid) -> str:
    text = f"These runs would have different vocabularies, so their {metric} could not be compared."
    if obstacles:
        row, obstacle = next(iter(obstacles.items()))
        name = cell_name(row.labels, grid.swept) or "this run"
        text += f" Bits per byte cannot be used for {name}, because {obstacle}."
    return (
        f"{text} Give all rows one vocabulary with data.tokenizer_file=FILE, such as a run's tokenizer.json. "
        "Or train each row with a command of its own."
    )
