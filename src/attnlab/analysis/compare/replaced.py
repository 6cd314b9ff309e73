"""Which rows of a table ran a version of the code that is no longer the current one."""

from dataclasses import replace

from attnlab.analysis.compare.comparison import ComparedRows, Row
from attnlab.analysis.compare.pooling import grouped


def with_replaced(table: ComparedRows) -> ComparedRows:
    """Versions of each other have the same settings, or the same plugins. Tuning can give them other settings."""
    started = [row for row in table.rows if row.runs]
    replaced = set()
    for same_settings in grouped(started, lambda row: row.runs[0].group):
        latest = max(same_settings, key=last_asked).runs[0]
        replaced |= {row for row in same_settings if row.runs[0].revision != latest.revision}
    for same_files in grouped((row for row in started if row.runs[0].plugins), lambda row: row.runs[0].plugins):
        latest_files = _plugin_contents(max(same_files, key=last_asked))
        replaced |= {row for row in same_files if _plugin_contents(row) != latest_files}
    return replace(table, rows=[replace(row, is_replaced=row in replaced) for row in table.rows])


def last_asked(row: Row) -> str:
    return max(run.asked for run in row.runs)


def _plugin_contents(row: Row) -> object:
    return row.runs[0].record["code"].get("plugins")
