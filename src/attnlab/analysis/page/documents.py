"""The content of every file under results/."""

import base64
import textwrap
from collections import Counter
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from attnlab.analysis.page.layout import page_columns
from attnlab.analysis.page.run_views import run_data, run_views
from attnlab.analysis.page.section import PageSection
from attnlab.analysis.records.collect import Collection
from attnlab.analysis.records.frame import run_rows
from attnlab.analysis.tables.findings import unscored
from attnlab.analysis.tables.markup import csv_file, escape_markdown, latex_table, markdown_table, plain
from attnlab.analysis.tables.tables import csv_rows
from attnlab.errors import counted

TEMPLATES = Environment(
    loader=PackageLoader("attnlab.analysis.page"),
    autoescape=select_autoescape(["html"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
TEMPLATES.filters |= {
    "md": escape_markdown,
    "md_table": markdown_table,
    "md_code": lambda lines: textwrap.indent(
        "\n".join(map(plain, lines)), "    "
    ),  # unlike a fence, it has no end mark
    "page_columns": page_columns,
    "url": quote,
    "pick": lambda key, values: values[key],
    "base64": lambda content: base64.b64encode(content).decode(),
}


def documents(
    found: Collection, sections: list[PageSection], conditions: list[str], with_curves: bool
) -> dict[str, bytes]:
    """By path within the results folder."""
    views = run_views(found, sections)
    context = {
        "sections": sections,
        "census": census(found),
        "conditions": conditions,
        "damaged": found.damaged,
        "runs": views,
        "lost": [view for view in views.values() if view.cause],
        "run_data": run_data(views, with_curves),
    }
    texts = {name: TEMPLATES.get_template(name).render(context) for name in ("index.html", "summary.md")}
    files = {"runs.csv": csv_file(run_rows(found))}
    for section in sections:
        texts[f"{section.name}/table.md"] = TEMPLATES.get_template("table.md").render(section=section)
        texts[f"{section.name}/table.tex"] = _latex(section)
        files[f"{section.name}/table.csv"] = csv_file(csv_rows(section.comparison))
        for plot in section.plots:
            files |= {f"{section.name}/{plot.name}.{suffix}": content for suffix, content in plot.files.items()}
    return files | {path: text.encode(errors="backslashreplace") for path, text in texts.items()}


def html_fragment(section: PageSection) -> str:
    """For a notebook."""
    return TEMPLATES.get_template("fragment.html").render(section=section)


def census(found: Collection) -> str:
    """Such as "9 runs: 8 finished, 1 failed." """
    counts = Counter(run.status for run in found.runs.values())
    counts.update("not started" for _ in _not_started(found))
    parts = [f"{counts['finished']:,} finished", *(count.say() for count in unscored(counts))]
    return f"{counted(counts.total(), 'run')}: {', '.join(parts)}."


def _not_started(found: Collection) -> set[str]:
    """The runs that sweeps asked for and that have no folder. Of the versions of a cell, only the latest counts."""
    wanted: set[str] = set()
    for sweep in found.sweeps:
        latest = {id for row in sweep.rows for id in row.runs}
        cells = [cell for cell in sweep.cells if cell.run in latest or not sweep.is_adaptive]
        cells.sort(key=lambda cell: cell.run in latest)
        wanted.update({(frozenset(cell.labels.items()), cell.seed): cell.run for cell in cells}.values())
    return wanted - found.runs.keys() - {folder.name for folder in found.damaged}


def _latex(section: PageSection) -> str:
    floats = [
        latex_table(table, f"{section.title}. {table.caption}.", section.notes if table.name == "scores" else [])
        for table in section.tables
        if table.name != "changes"  # its lines are too long for a page
    ]
    return "% Needs \\usepackage{booktabs,graphicx}\n" + "\n\n".join(floats) + "\n"
