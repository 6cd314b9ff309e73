"""Names for comparisons and their rows, and a colour for each variant."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from typing import Any

from attnlab import registry
from attnlab.analysis.compare.comparison import UNUSED, ComparedRows, Row
from attnlab.analysis.compare.short_names import short_names, usual_labels
from attnlab.errors import UserError, suggest
from attnlab.runs.names import RESERVED
from attnlab.runs.stored_run import RULES, Labels


def with_folder_names(comparisons: list[ComparedRows]) -> Iterator[ComparedRows]:
    """Safe on every system, and unique even where case is ignored."""
    taken: set[str] = set()
    for comparison in comparisons:
        name = stem = re.sub(r"[^\w.=,+-]+", "_", comparison.name)[:80].strip(".") or "sweep"
        numbers = count(2)
        while name.lower() in taken or RESERVED.fullmatch(name.lower()):
            name = f"{stem.replace('.', '_')}-{next(numbers)}"
        taken.add(name.lower())
        yield replace(comparison, name=name)


def named(comparisons: list[ComparedRows], name: str) -> list[ComparedRows]:
    """The comparison that has this name. Else all of a study, or all single runs that vary one key."""
    found = [table for table in comparisons if table.name == name]
    found = found or [table for table in comparisons if _family(table) == name]
    if found:
        return found
    known = dict.fromkeys([*filter(None, map(_family, comparisons)), *(table.name for table in comparisons)])
    raise UserError(f"There is no comparison {name}. {suggest(name, known)}")


def _family(comparison: ComparedRows) -> str | None:
    """Such as `assignment`, `assignment-code` or `multi30k-model.pe`."""
    if comparison.kind == "singles":
        return comparison.name.rpartition("-")[0]
    study = comparison.sweep.record.get("study") if comparison.sweep else None
    if not study:
        return None
    return f"{study}-code" if comparison.kind == "code" else str(study)


def with_row_names(comparison: ComparedRows) -> ComparedRows:
    """Of a leaderboard's many columns, a name has only those in which the row is unusual."""
    corpus = next((run.corpus for run in comparison.every_run), "")
    rows = comparison.rows + comparison.discarded
    usual = usual_labels(list(map(_builtin_labels, comparison.rows))) if comparison.kind == "leaderboard" else {}
    names = short_names([row.labels for row in rows], usual)
    named_rows = {row: replace(row, name=name or corpus) for row, name in zip(rows, names, strict=True)}
    return replace(_with_rows(comparison, named_rows), usual=usual)


def _builtin_labels(row: Row) -> Labels:
    """What is the user's own never counts as usual, so that no name leaves it out."""
    run = row.runs[0]

    def is_own(key: str) -> bool:
        if key == "plugin code":
            return bool(row.labels[key])
        if not run.plugins or key not in run.settings:
            return False
        if key not in registry.KEYS:
            return key not in RULES  # a switch or an option
        builtin = {name for name, part in registry.parts(key).items() if part.is_builtin}
        return not builtin.issuperset(re.split("[+/]", str(run.settings[key])))

    return {key: UNUSED if is_own(key) else value for key, value in row.labels.items()}


def with_styles(comparisons: Iterable[ComparedRows]) -> Iterator[ComparedRows]:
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
            if variant not in styles:
                styles[variant] = next(free)
            known.setdefault(variant, styles[variant])
            known.setdefault(row.ids, styles[variant])
        yield _with_rows(comparison, {row: replace(row, style=styles[variant]) for row, variant in variants.items()})


def _with_rows(comparison: ComparedRows, new: dict[Row, Row]) -> ComparedRows:
    return replace(
        comparison, rows=[new[row] for row in comparison.rows], discarded=[new[row] for row in comparison.discarded]
    )
