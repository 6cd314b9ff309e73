"""The order of a table's columns on the page, where a narrow screen shows only the first few."""

from attnlab.analysis.compare.comparison import ComparedRows
from attnlab.analysis.tables.tables import Column, Table
from attnlab.analysis.tables.wording import ENGLISH, figure_name


def page_columns(table: Table, comparison: ComparedRows) -> list[Column]:
    """First one column with the names, which stays in sight. Then the rank, the verdict and the test score."""
    labels = [column for column in table.columns if column.header in comparison.columns]
    if len(labels) > 1 and table.variants:
        names = Column(ENGLISH["variant"], [row.name for row in table.variants])
    else:
        names = next((column for column in table.columns if not column.numeric), table.columns[0])
        labels = [names]
    first = [ENGLISH["rank"], ENGLISH["verdict"], figure_name(f"test_{comparison.metric}")]
    others = [column for column in table.columns if column not in labels]
    leading = [column for header in first for column in others if column.header == header]
    return [names, *leading, *(column for column in others if column not in leading)]
