"""Telling comparisons apart whose titles are equal."""

from attnlab.analysis.compare.comparison import UNUSED, ComparedRows, describe
from attnlab.analysis.compare.pooling import grouped
from attnlab.analysis.page.section import PageSection

MOST_KEYS = 3


def make_titles_distinct(sections: list[PageSection]) -> None:
    """Adds the size of the test set, else the settings that differ, else the comparison's name."""
    for twins in grouped(sections, lambda section: section.title):
        if len(twins) == 1:
            continue
        comparisons = [section.comparison for section in twins]
        candidates = [_test_sets(comparisons), _settings(comparisons), [table.name for table in comparisons]]
        endings = next(texts for texts in candidates if len(set(texts)) == len(twins))
        for section, ending in zip(twins, endings, strict=True):
            if ending:
                section.title += f", {ending}"


def _test_sets(comparisons: list[ComparedRows]) -> list[str]:
    sizes = [{run.data["rows"]["test"] for run in comparison.runs} for comparison in comparisons]
    return [f"{min(own):,} test rows" if len(own) == 1 else "" for own in sizes]


def _settings(comparisons: list[ComparedRows]) -> list[str]:
    """Of the settings that all runs of a comparison share."""
    keys = sorted({key for comparison in comparisons for run in comparison.runs for key in run.settings})
    shared = [{key: _shared_value(comparison, key) for key in keys} for comparison in comparisons]
    differing = [key for key in keys if len({values[key] for values in shared} - {UNUSED}) > 1][:MOST_KEYS]
    return [describe({key: values[key] for key in differing if values[key] != UNUSED}) for values in shared]


def _shared_value(comparison: ComparedRows, key: str) -> object:
    values = {run.value(key) for run in comparison.runs}
    return values.pop() if len(values) == 1 else UNUSED
