"""The Python interface to sweeps: `sweep`, `compare` and `Comparison`."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attnlab.analysis.compare import discover
from attnlab.analysis.compare.comparison import ComparedRows
from attnlab.analysis.compare.naming import named
from attnlab.analysis.page.documents import html_fragment
from attnlab.analysis.page.section import PageSection, make_section
from attnlab.analysis.records.collect import Collection, collect, collect_sweep
from attnlab.analysis.tables.markup import markdown_table
from attnlab.analysis.tables.tables import csv_rows
from attnlab.api import Run, as_arguments
from attnlab.api.process import in_new_process, sweep_here
from attnlab.errors import UserError
from attnlab.messages import invocation, show_messages
from attnlab.metrics.own_metrics import add_own_metrics
from attnlab.runs.origin import find_run
from attnlab.runs.plugins import Paths, load_plugins, stop_if_loading

if TYPE_CHECKING:
    import pandas

RunReference = str | os.PathLike[str]


class Comparison:
    """A table with a verdict for each variant. In a notebook it shows itself, with its findings and a plot."""

    def __init__(self, found: ComparedRows, plugins: Paths = ()) -> None:
        self._found, self._plugins = found, plugins

    @cached_property
    def table(self) -> "pandas.DataFrame":
        """One row per variant, with the columns of table.csv."""
        import pandas

        return pandas.DataFrame(csv_rows(self._found))

    @cached_property
    def runs(self) -> list[Run]:
        """The runs in the table, row by row. Tuning runs are not among them."""
        load_plugins(self._plugins)
        return [Run(run.folder) for run in self._found.runs]

    @cached_property
    def _section(self) -> PageSection:
        return make_section(self._found, with_plots=False)

    def __repr__(self) -> str:
        section = self._section
        lines = [f"{section.title}  [{section.name}]", "", markdown_table(section.tables[0]), "", *section.notes, ""]
        advised = [section.advice, *section.advised_commands, section.ladder_advice, section.ladder_command]
        return "\n".join([*lines, *section.findings, *filter(None, advised)])

    def _repr_html_(self) -> str:
        from attnlab.analysis.plots.plots import plots  # here, so that a script never waits for matplotlib

        kinds = ("ladder",) if self._found.ladder else ("comparison", "differences")
        return html_fragment(replace(self._section, plots=plots(self._found, formats=("png",), kinds=kinds)))


def sweep(overrides: str | Iterable[str] | Mapping[str, Any]) -> Comparison:
    """Run, resume or reuse a sweep: `sweep("model.pe=sin,rope seed=auto")`, or the same as a list or a dict.

    In a dict, a list gives the values to sweep.
    """
    stop_if_loading()
    arguments = [
        argument for argument in as_arguments(overrides, sweeps_lists=True) if argument not in ("-m", "--multirun")
    ]
    if "dry_run=true" in map(str.lower, arguments):
        raise UserError(f"A dry run leaves no comparison to return. Use the command `{invocation('train')}`.")
    show_messages()
    folder, plugins = in_new_process(sweep_here, arguments)
    found = collect_sweep(folder)
    if found.sweeps[0].record.get("metric"):  # it may be a plugin's
        load_plugins(plugins)
        add_own_metrics(found.runs.values())
    return Comparison(_one([table for table in discover.compare(found) if table.kind == "sweep"]), plugins)


def compare(
    name_or_runs: str | Iterable[RunReference],
    *,
    metric: str | None = None,
    baseline: str | None = None,
    output_dir: str = "outputs",
    plugins: Paths = (),
) -> Comparison:
    """The comparison with this name, as in `results/`, or the comparison of these runs with the first one's variant.

    `metric`, `baseline` and `plugins` are the aggregator's options.
    """
    show_messages()
    load_plugins(plugins)
    if isinstance(name_or_runs, os.PathLike):
        raise UserError(
            "attnlab.compare takes a comparison's name or a list of runs, but it got one run or path. Put it in a list."
        )
    if isinstance(name_or_runs, str):
        found = collect([output_dir]) if Path(output_dir).expanduser().is_dir() else Collection()
        if not found.runs:
            raise UserError(f"There are no runs in {output_dir}. Name their folder with output_dir.")
        add_own_metrics(found.runs.values())
        first, *others = named(discover.compare(found, metric, baseline), name_or_runs)
        if others:
            names = ", ".join(table.name for table in (first, *others))
            raise UserError(f"{name_or_runs} matches several comparisons: {names}. Pass one of these names.")
        return Comparison(first, plugins)
    folders = [find_run(os.fspath(run), output_dir).resolve() for run in name_or_runs]
    found = collect(folders)
    if not found.runs:
        raise UserError("attnlab.compare needs at least one run that can be read.")
    add_own_metrics(found.runs.values())
    runs = sorted(found.runs.values(), key=lambda run: folders.index(run.folder))
    return Comparison(discover.of_runs(runs, metric, baseline), plugins)


def _one(tables: list[ComparedRows]) -> ComparedRows:
    if len(tables) > 1:
        names = ", ".join(table.name for table in tables)
        raise UserError(f"The sweep has finished, with one table per metric: {names}. Pass a name to attnlab.compare.")
    return tables[0]
