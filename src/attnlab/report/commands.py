"""The commands that repeat a report's runs, each with the commit, the patch and the tag of its code."""

from dataclasses import dataclass, replace

from attnlab.analysis.compare.comparison import ComparedRows
from attnlab.analysis.tables.advice import commands
from attnlab.analysis.tables.markup import plain
from attnlab.analysis.tables.wording import Words
from attnlab.config.overrides import command_line, written
from attnlab.messages import IN_CHECKOUT, invocation
from attnlab.report.experiments import Experiment
from attnlab.report.versions import Checkout, Version, versions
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
    patches: dict[str, str] = {}  # the file name of each patch
    now = Checkout(None, False, "")
    for number, experiment in enumerate(experiments, 1):
        every = versions(experiment.runs)
        for version in every:
            title = words["experiment"].format(number=number)
            lines += ["", f"# {title}, {version.name}" if every[1:] else f"# {title}"]
            # Later commits with the same code may have added the study's file.
            if (wanted := Checkout.of(version.runs[-1])).commit and wanted != now:
                lines += [f"git apply --reverse {patches[now.patch]}"] if now.patch else []
                lines += [f"git checkout {wanted.commit[:12]}"]
                if wanted.patch:
                    lines += [f"git apply {patches.setdefault(wanted.patch, f'change-{len(patches) + 1}.patch')}"]
                elif wanted.is_edited:
                    lines += [f"# {words['commands.edited']}"]
                now = wanted
            by_plugin = _by_plugin_version(version.runs)
            for runs in by_plugin:
                for run in [run for run in runs if run.record["code"].get("plugins")][:1] if by_plugin[1:] else []:
                    lines += [f"# {words['commands.plugins']} {run.id}/code/"]
                is_only = not every[1:] and not by_plugin[1:]
                lines += _training(experiment.comparison, replace(version, runs=runs), is_only_version=is_only)
    lines += ["", command_line(invocation("aggregate"), aggregate_options)]
    return Script("".join(f"{plain(line)}\n" for line in lines), {name: text for text, name in patches.items()})


def _by_plugin_version(runs: list[StoredRun]) -> list[list[StoredRun]]:
    """Groups in which each plugin has one version, so that one command can make their runs."""
    groups: list[tuple[dict[str, str], list[StoredRun]]] = []
    for run in runs:
        own = run.record["code"].get("plugins") or {}
        fitting = [each for each in groups if each[0] | own == own | each[0]]
        if not fitting:
            groups.append(({}, []))
        files, members = (fitting or groups[-1:])[0]
        files |= own
        members.append(run)
    return [members for _, members in groups]


def _training(comparison: ComparedRows, version: Version, is_only_version: bool) -> list[str]:
    """For those rows and seeds that ran with this version."""
    ids = {run.id for run in version.runs}
    rows = [
        replace(row, runs=[_tagged(run, version) for run in row.runs if run.id in ids])
        for row in comparison.rows + comparison.discarded
        if row.ids & ids
    ]
    if not (sweep := comparison.sweep):
        return commands(replace(comparison, kind="singles", rows=rows))
    sweep = replace(sweep, overrides=_with_tag(sweep.overrides, version))
    if is_only_version and comparison.kind == "sweep":
        return commands(replace(comparison, sweep=sweep))
    seeds = sorted({run.seed for run in version.runs})
    return commands(replace(comparison, kind="code", rows=rows, sweep=replace(sweep, seeds=seeds)))


def _tagged(run: StoredRun, version: Version) -> StoredRun:
    return replace(run, record=run.record | {"overrides": _with_tag(run.record["overrides"], version)})


def _with_tag(overrides: list[str], version: Version) -> list[str]:
    """Tables name a version by its latest tag."""
    tags = [f"tag={written(str(run.config['tag']))}" for run in version.runs if run.config.get("tag")]
    return [*(each for each in overrides if not each.startswith("tag=")), *tags[-1:]]
