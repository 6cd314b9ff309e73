"""Names for comparisons and their rows, and a colour for each variant."""

import re
from itertools import count
from operator import attrgetter
from typing import Any

from attnlab.analysis.compare.comparison import ComparedRows
from attnlab.analysis.compare.short_names import short_names, usual_labels
from attnlab.errors import UserError, suggest

# What else lives in a results folder, and the names that Windows keeps for devices.
RESERVED = re.compile(
    r"published|evaluations|report(-en|-zh)?|runs|sweeps|runs\.csv|index\.html|summary\.md|"
    r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?"
)


def name_folders(comparisons: list[ComparedRows]) -> None:
    """Safe on every system, and unique even where case is ignored."""
    taken: set[str] = set()
    for comparison in comparisons:
        name = stem = re.sub(r"[^\w.=,+-]+", "_", comparison.name)[:80].strip(".") or "sweep"
        numbers = count(2)
        while name.lower() in taken or RESERVED.fullmatch(name.lower()):
            name = f"{stem.replace('.', '_')}-{next(numbers)}"
        taken.add(name.lower())
        comparison.name = name


def short_name(comparison: ComparedRows) -> str:
    """With a hash in the place of a sweep's typed keys, as the first release named it."""
    sweep, name = comparison.sweep, comparison.name
    return sweep.short_name + name.removeprefix(sweep.name) if sweep and name.startswith(sweep.name) else name


def named(comparisons: list[ComparedRows], name: str) -> list[ComparedRows]:
    """The comparison that has this name or short name. Else all of a study, or all single runs that vary one key."""
    families = {each: _family(each) for each in comparisons}
    for name_of in (attrgetter("name"), short_name, families.get):
        if found := [each for each in comparisons if name_of(each) == name]:
            return found
    known = dict.fromkeys([*filter(None, families.values()), *(each.name for each in comparisons)])
    raise UserError(f"There is no comparison {name}. {suggest(name, known)}")


def _family(comparison: ComparedRows) -> str | None:
    """Such as `assignment`, `assignment-code` or `multi30k-model.pe`."""
    if comparison.sweep:
        study = comparison.sweep.record.get("study")
        return study and str(study) + "-code" * (comparison.kind == "code")
    return comparison.name.rpartition("-")[0] if comparison.kind == "singles" else None


def name_rows(comparison: ComparedRows) -> None:
    """Of a leaderboard's many columns, a name has only those in which the row is unusual."""
    corpus = next((run.corpus for run in comparison.every_run), "")
    rows = comparison.rows + comparison.discarded
    comparison.usual = usual_labels([row.labels for row in comparison.rows]) if comparison.kind == "leaderboard" else {}
    for row, name in zip(rows, short_names([row.labels for row in rows], comparison.usual), strict=True):
        row.name = name or corpus


def choose_styles(comparisons: list[ComparedRows]) -> None:
    """A variant keeps the style that it had first, unless another in the same table has it."""
    known: dict[Any, int] = {}
    for comparison in comparisons:
        key = comparison.compared
        # Where nothing is compared, as in a leaderboard, a variant is known by its runs.
        variants = {row: (key, row.labels[key]) if key else row.ids for row in comparison.rows + comparison.discarded}
        owners = {known[variant]: variant for variant in reversed(variants.values()) if variant in known}
        styles = {variant: style for style, variant in owners.items()}
        free = (style for style in count() if style not in owners)
        for row, variant in variants.items():
            row.style = styles[variant] = styles[variant] if variant in styles else next(free)
            known.setdefault(variant, row.style)
            known.setdefault(row.ids, row.style)
