"""The commands that repeat a report's runs, each with the commit, the patch and the tag of its code."""

from dataclasses import dataclass, field, replace

from attnlab.analysis.compare.comparison import ComparedRows
from attnlab.analysis.records.sources import Checkout, Version, versions
from attnlab.analysis.tables.advice import commands
from attnlab.analysis.tables.commands import run_commands, without
from attnlab.analysis.tables.markup import plain
from attnlab.analysis.tables.obstacles import ancestors, earlier_models
from attnlab.analysis.tables.repeating import code_change
from attnlab.analysis.tables.wording import Message, Words
from attnlab.config.overrides import command_line, written
from attnlab.config.schema import RunConfig
from attnlab.config.setting import settings
from attnlab.messages import IN_CHECKOUT, invocation, shell_word
from attnlab.report.experiments import Experiment
from attnlab.report.facts import all_runs, distinct
from attnlab.runs.stored_run import StoredRun


@dataclass(frozen=True)
class Script:
    text: str
    patches: dict[str, str]  # by the file name that the text uses


def script(experiments: list[Experiment], aggregate_options: list[str], words: Words) -> Script:
    lines = ["python -m venv .venv", "source .venv/bin/activate"]
    lines += [r"# In PowerShell: Set-ExecutionPolicy -Scope Process Bypass; .venv\Scripts\Activate.ps1"]
    if IN_CHECKOUT:
        lines += ["python -m pip install -r requirements.txt"]
    else:
        lines += [f"# {words['commands.wheel']}", "python -m pip install ."]
    earlier = ancestors(all_runs(experiments))
    every = [*earlier, *all_runs(experiments)]
    lines += [f"# {sentence.say(words)}" for sentence in earlier_models(every)]
    copy = _WorkingCopy(words, has_plugin_versions=len(_by_plugin_version(every)) > 1)
    for run in earlier:
        lines += ["", f"# {run.id}", *copy.code_of([run]), *copy.plugins_of([run])]
        lines += _as_known_then(run_commands([_completed(run, Version([run]))]), run)
    for number, experiment in enumerate(experiments, 1):
        every_version = versions(experiment.runs)
        title = words["experiment"].format(number=number)
        for version in every_version:
            lines += ["", f"# {title}, {version.name}" if len(every_version) > 1 else f"# {title}"]
            lines += copy.code_of(version.runs)
            groups = _by_plugin_version(version.runs)
            is_only = len(every_version) == 1 and len(groups) == 1
            for runs in groups:
                training = _training(experiment.comparison, replace(version, runs=runs), is_only_version=is_only)
                lines += [*copy.plugins_of(runs), *_as_known_then(training, version.runs[-1])]
    folders = distinct(run.config.get("output_dir", "outputs") for run in all_runs(experiments))
    if folders != ["outputs"]:
        aggregate_options = [*folders, *aggregate_options]
    lines += ["", command_line(invocation("aggregate"), aggregate_options)]
    return Script("".join(f"{plain(line)}\n" for line in lines), {name: text for text, name in copy.patches.items()})


@dataclass
class _WorkingCopy:
    """The code that the reader has in place at one point of the script."""

    words: Words
    has_plugin_versions: bool
    now: Checkout = field(default_factory=lambda: Checkout(None, False, ""))
    patches: dict[str, str] = field(default_factory=dict)  # the file name of each patch

    def code_of(self, runs: list[StoredRun]) -> list[str]:
        """The commands that bring back the code of these runs, or a comment if that cannot be done."""
        wanted = Checkout.of(runs[-1])  # later commits with the same code may have added the study's file
        if not wanted.commit:
            change = code_change(runs)
            return [f"# {Message('repeat.new runs', {'change': change}).say(self.words)}"] if change else []
        if wanted == self.now:
            return []
        lines = [f"git apply --reverse {self.patches[self.now.patch]}"] if self.now.patch else []
        lines.append(f"git checkout {wanted.commit[:12]}")
        if wanted.patch:
            name = self.patches.setdefault(wanted.patch, f"change-{len(self.patches) + 1}.patch")
            lines.append(f"git apply {name}")
        elif wanted.is_edited:
            lines.append(f"# {self.words['commands.edited']}")
        self.now = wanted
        return lines

    def plugins_of(self, runs: list[StoredRun]) -> list[str]:
        ids = [run.id for run in runs if run.record["code"].get("plugins")]
        return [f"# {self.words['commands.plugins']} {ids[0]}/code/"] if self.has_plugin_versions and ids else []


def _as_known_then(lines: list[str], run: StoredRun) -> list[str]:
    """A command undoes the keys that today's recipes have gained. The run's own commit would refuse these keys."""
    if not Checkout.of(run).commit:
        return lines
    for setting in settings(RunConfig()):
        if setting.key not in run.config:
            argument = shell_word(f"{setting.key}={written(setting.default)}")
            lines = [f"{line} ".replace(f" {argument} ", " ").rstrip() for line in lines]
    return lines


def _by_plugin_version(runs: list[StoredRun]) -> list[list[StoredRun]]:
    """Groups in which each plugin has one version, so that one command can make their runs."""
    groups: list[tuple[dict[str, str], list[StoredRun]]] = []  # the fingerprints by file, and the runs
    for run in runs:
        own = run.record["code"].get("plugins") or {}
        for files, members in groups:
            if all(files.get(name, fingerprint) == fingerprint for name, fingerprint in own.items()):
                files.update(own)
                members.append(run)
                break
        else:
            groups.append((dict(own), [run]))
    return [members for _, members in groups]


def _training(comparison: ComparedRows, version: Version, is_only_version: bool) -> list[str]:
    """For those rows and seeds that ran with this version."""
    ids = {run.id for run in version.runs}
    rows = [
        replace(row, runs=[_completed(run, version) for run in row.runs if run.id in ids])
        for row in comparison.rows + comparison.discarded
        if row.ids & ids
    ]
    sweep = comparison.sweep
    if not sweep:
        return commands(replace(comparison, kind="singles", rows=rows))
    sweep = replace(sweep, overrides=_with_data(_with_tag(sweep.overrides, version), comparison.runs))
    if is_only_version and comparison.kind == "sweep":
        return commands(replace(comparison, sweep=sweep))
    seeds = sorted({run.seed for run in version.runs})
    return commands(replace(comparison, kind="code", rows=rows, sweep=replace(sweep, seeds=seeds)))


def _completed(run: StoredRun, version: Version) -> StoredRun:
    overrides = _with_data(_with_tag(run.record["overrides"], version), [run])
    return replace(run, record=run.record | {"overrides": overrides})


def _with_tag(overrides: list[str], version: Version) -> list[str]:
    """Tables name a version by its latest tag."""
    tags = [f"tag={written(str(run.config['tag']))}" for run in version.runs if run.config.get("tag")]
    return [*without(overrides, "tag"), *tags[-1:]]


def _with_data(overrides: list[str], runs: list[StoredRun]) -> list[str]:
    """A path that came from a config file or from the environment would lead elsewhere on another machine."""
    typed = dict(override.partition("=")[::2] for override in overrides)
    for key in ("data.path", "data.target_path", "data.tokenizer_file", "data.root"):
        paths = distinct(run.config.get(key) for run in runs)
        is_typed = key in typed and "${" not in typed[key]
        if len(paths) == 1 and paths[0] and not is_typed:
            overrides = [*without(overrides, key), f"{key}={written(paths[0])}"]
    return overrides
