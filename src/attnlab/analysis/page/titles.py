"""Telling comparisons apart whose titles are equal."""

from attnlab.analysis.compare.comparison import UNUSED, ComparedRows, describe
from attnlab.analysis.compare.pooling import grouped
from attnlab.analysis.page.section import PageSection

MOST_KEYS = 3


def make_titles_distinct(sections: list[PageSection]) -> None:
    """Adds the size of the test set, else the settings that differ, else the comparison's name."""
    for twins in grouped(sections, lambda section: section.title):
        comparisons = [section.comparison for section in twins]
        candidates = [_test_sets(comparisons), _settings(comparisons), [each.name for each in comparisons]]
        endings = next(each for each in candidates if len(set(each)) == len(twins)) if twins[1:] else [""]
        for section, ending in zip(twins, endings, strict=True):
            section.title += f", {ending}" if ending else ""


def _test_sets(comparisons: list[ComparedRows]) -> list[str]:
    sizes = [{run.data["rows"]["test"] for run in comparison.runs} for comparison in comparisons]
    return [f"{min(each):,} test rows" if len(each) == 1 else "" for each in sizes]


def _settings(comparisons: list[ComparedRows]) -> list[str]:
    """Of the settings that all runs of a comparison share."""
    keys = sorted({key for comparison in comparisons for run in comparison.runs for key in run.settings})
    values = [{key: {run.value(key) for run in each.runs} for key in keys} for each in comparisons]
    shared = [{key: every.pop() if len(every) == 1 else UNUSED for key, every in each.items()} for each in values]
    differing = [key for key in keys if len({each[key] for each in shared} - {UNUSED}) > 1][:MOST_KEYS]
    return [describe({key: each[key] for key in differing if each[key] != UNUSED}) for each in shared]
