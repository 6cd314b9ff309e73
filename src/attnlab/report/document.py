"""The content of every file of a report's LaTeX project."""

import logging
import re
import tomllib
from typing import Any

from attnlab.analysis.compare.comparison import ComparedRows
from attnlab.analysis.compare.pooling import grouped
from attnlab.analysis.records.private_paths import PathHider
from attnlab.analysis.records.sources import versions
from attnlab.report import facts, listings, literature
from attnlab.report.architecture import Architecture
from attnlab.report.commands import script
from attnlab.report.experiments import Experiment, experiments_of
from attnlab.report.latex import environment
from attnlab.report.request import Request
from attnlab.report.settings import settings_tables
from attnlab.report.wording import TEMPLATES, words_in
from attnlab.runs.records import ENOUGH_SEEDS
from attnlab.verdicts.listed import FIRST_LOOK, LATER_LOOK

log = logging.getLogger(__name__)

SECTIONS = ("abstract", "introduction", "related", "method", "implementation", "setup", "results", "reproduction")
STOCK = [f"sections/{name}.tex" for name in (*SECTIONS, "conclusion")]
# Sections that a user has edited go on reading these, so none of them may be renamed or removed.
GENERATED = (
    *("summary", "goals", "architecture", "listings", "data", "settings", "hyperparameters", "results"),
    *("reproduction", "conclusions", "outlook", "appendix"),
)
FILES = ["README.md", "report.tex", *STOCK, "sections/references.tex", *(f"generated/{name}.tex" for name in GENERATED)]
COMMANDS = "generated/commands.txt"
CHINESE = re.compile(r"[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]")


def project_files(
    comparisons: list[ComparedRows], request: Request, cover: dict[str, str], own_text: str, hider: PathHider
) -> dict[str, bytes]:
    """By path within the report's folder; all but the list of references."""
    words = words_in(request.lang)
    templates = environment(request.lang)
    experiments = experiments_of(comparisons, words, request.appendix)
    plot = _plot_of_appendix(experiments, own_text)
    if plot and not request.appendix:
        log.info(f"Your text refers to the figure {plot}, so the report has its appendix.")
        experiments = experiments_of(comparisons, words, has_appendix=True)
    runs = facts.all_runs(experiments)
    finished = [run for run in runs if run.status == "finished"]
    used = facts.described_values(runs)
    origin = facts.origin(runs)
    code = versions(runs)
    definitions, unlisted = listings.definitions(code[0], listings.wanted(used))
    own_code = listings.plugins(runs) + listings.edits(code)
    commands = script(experiments, request.aggregate_options, words)
    mapped: set[str] = set()
    plots = {experiment.key: experiment.plots(mapped) for experiment in experiments}
    typical = [experiment.reference_run for experiment in experiments if experiment.reference_run] + finished
    context: dict[str, Any] = {
        "words": words,
        "cover": cover,
        "stock": STOCK,
        "has_appendix": experiments[0].has_appendix,
        "experiments": experiments,
        "plots": plots,
        "runs": runs,
        "finished": finished,
        "seed_counts": facts.seed_counts(experiments),
        "used": used,
        "own_schedules": facts.of_plugins("optimizer.schedule", used["optimizer.schedule"]),
        "tasks": [words.get(f"task.{task}", task) for task in used["task"]],
        "metrics": {name.removeprefix("test_") for run in finished for name in run.figures},
        "corpora": facts.corpora(runs),
        "data_table": facts.data_table(finished, words),
        "models": [
            Architecture(same[0], words) for same in grouped(typical, lambda run: run.config["model.architecture"])
        ],
        "settings": settings_tables(experiments, words),
        "hyperparameters": facts.hyperparameters(experiments, words),
        "time_table": facts.time_table(experiments, words),
        "origin": origin,
        "code": code,
        "patches": commands.patches,
        "repository": facts.repository(cover, origin),
        "listings": definitions + own_code,
        "own_code": own_code,
        "unlisted": unlisted,
        "attention_forms": listings.attention_forms(finished),
        "literature": {
            experiment.key: literature.findings(experiment.comparison, request.lang) for experiment in experiments
        },
        "published_order": {
            experiment.key: literature.published_order(experiment.comparison) for experiment in experiments
        },
        "levels": {"seeds": ENOUGH_SEEDS, "first": FIRST_LOOK, "later": LATER_LOOK},
        "methods": facts.methods(comparisons),
    }
    texts = {name: templates.get_template(name).render(context) for name in FILES}

    # Code and commands are files that LaTeX shows verbatim, so nothing in them can end their environment.
    for number, listing in enumerate(context["listings"], 1):
        texts[f"generated/listing-{number}.txt"] = hider.hide_in_code(listing.source)
    for name, patch in commands.patches.items():
        texts[f"generated/{name}"] = hider.hide_in_code(patch)
    texts |= {"generated/tree.txt": listings.tree() + "\n", COMMANDS: commands.text}
    has_chinese = any(map(CHINESE.search, [*texts.values(), *cover.values()]))
    texts["generated/cover.tex"] = templates.get_template("generated/cover.tex").render(context, chinese=has_chinese)
    figures = {f"figures/{key}-{plot.name}.pdf": plot.files["pdf"] for key, drawn in plots.items() for plot in drawn}
    return {name: text.encode(errors="backslashreplace") for name, text in texts.items()} | figures


def references(files: dict[str, bytes]) -> dict[str, bytes]:
    """The works that the text cites, in the order in which it first does."""
    works = tomllib.loads((TEMPLATES / "references.toml").read_text(encoding="utf-8"))
    text = b"".join(content for name, content in files.items() if name.endswith(".tex")).decode(errors="replace")
    cited = re.findall(r"\\cite(?:\[[^]]*\])?\{([^}]*)\}", text)
    keys = facts.distinct(key.strip() for listed in cited for key in listed.split(","))
    items = [f"\\bibitem{{{key}}} {works[key]}\n" for key in keys if key in works]
    return {"generated/references.tex": "".join(items).encode()}


def _plot_of_appendix(experiments: list[Experiment], own_text: str) -> str | None:
    """One that the user's text refers to, or includes."""
    for experiment in experiments:
        for name in re.findall(rf"(?:fig:|figures/){experiment.key}-([\w-]+)", own_text):
            if not experiment.is_in_main_text(name):
                return f"{experiment.key}-{name}"
    return None
