"""Short names for variants that differ in many keys."""

from collections import Counter

from attnlab.analysis.compare.comparison import UNUSED, describe
from attnlab.runs.stored_run import Labels

MOST_KEYS = 3


def usual_labels(variants: list[Labels]) -> Labels:
    """The commonest value of each key. Empty if the keys are so few that a name can have them all."""
    keys = list(dict.fromkeys(key for labels in variants for key in labels))
    counts = {key: Counter(labels[key] for labels in variants if labels[key] != UNUSED) for key in keys}
    if len(keys) <= MOST_KEYS:
        return {}
    return {key: values.most_common(1)[0][0] for key, values in counts.items() if values}


def unusual_labels(labels: Labels, usual: Labels) -> Labels:
    return {key: value for key, value in labels.items() if value not in (UNUSED, usual.get(key, UNUSED))}


def short_names(variants: list[Labels], usual: Labels) -> list[str]:
    """What is unusual in each variant. One that is usual in everything has the keys that others change most often."""
    unusual = [unusual_labels(labels, usual) for labels in variants]
    changed = [key for key, _ in Counter(key for labels in unusual for key in labels).most_common()]
    names = []
    for labels, own in zip(variants, unusual, strict=True):
        keys = [key for key in changed if labels[key] not in (UNUSED, "")][:MOST_KEYS]
        names.append(describe(own) or describe({key: labels[key] for key in keys}))
    return names
