"""A label for each run, which says how it differs from the others."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from attnlab.analysis.compare.comparison import UNUSED, describe
from attnlab.analysis.compare.pooling import grouped
from attnlab.analysis.compare.short_names import MOST_KEYS, unusual_labels, usual_labels
from attnlab.runs.attempts import attempts_beside
from attnlab.runs.records import DAMAGED, RUN, read_record
from attnlab.runs.stored_run import Labels, StoredRun, mark_switches_off, parse_run
from attnlab.runs.versions import name_versions


def run_labels(folders: list[Path]) -> dict[Path, str]:
    """Such as "translation on multi30k: pe=sin, seed=1". No two are equal."""
    labels = {folder: folder.name for folder in folders}
    runs = []
    for folder in folders:
        with suppress(*DAMAGED):  # loading it will say what is wrong
            runs.append(parse_run(read_record(folder / RUN), folder))
    mark_switches_off(runs)
    name_versions(runs, attempts_beside(folders))
    for family in grouped(runs, lambda run: (run.config["task"], run.corpus)):
        for run, differences in zip(family, _differences(family), strict=True):
            labels[run.folder] = f"{run.config['task']} on {run.corpus}{': ' if differences else ''}{differences}"
    uses = Counter(labels.values())
    return {folder: label if uses[label] == 1 else f"{label} ({folder})" for folder, label in labels.items()}


def _differences(runs: list[StoredRun]) -> list[str]:
    keys = sorted({key for run in runs for key in run.settings} - {"seed"})
    variants = [
        {key: UNUSED if run.ignores(key) else run.value(key) for key in keys} | {"code": run.version} for run in runs
    ]
    differing = [key for key in variants[0] if len({variant[key] for variant in variants} - {UNUSED}) > 1]
    variants = [{key: variant[key] for key in differing} for variant in variants]
    names = _names(variants)
    # A plugin's version comes with the setting that names its part, so it is shown only where nothing else differs.
    for alike in grouped(range(len(runs)), names.__getitem__):
        if len({runs[at].parts for at in alike}) > 1:
            for at in alike:
                names[at] = ", ".join(filter(None, [names[at], runs[at].revision]))
    if len({run.seed for run in runs}) == 1:
        return names
    return [", ".join(filter(None, [name, f"seed={run.seed}"])) for run, name in zip(runs, names, strict=True)]


def _names(variants: list[Labels]) -> list[str]:
    """What is unusual in each variant. The usual one is named by what tells it from its nearest neighbours."""
    usual = usual_labels(variants)
    unusual = [unusual_labels(labels, usual) for labels in variants]
    fewest = min(filter(None, map(len, unusual)), default=0)
    keys = list(dict.fromkeys(key for own in unusual if len(own) == fewest for key in own))[:MOST_KEYS]
    return [
        describe(own or {key: labels[key] for key in keys if labels[key] != UNUSED})
        for labels, own in zip(variants, unusual, strict=True)
    ]
