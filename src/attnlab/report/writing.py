"""From a request and the runs to a report's LaTeX project on disk."""

from dataclasses import asdict, dataclass
from pathlib import Path

from attnlab.analysis.compare.comparison import ComparedRows
from attnlab.analysis.compare.discover import compare, warn_of_other_metrics
from attnlab.analysis.records.collect import Collection, collect
from attnlab.analysis.records.filters import select
from attnlab.errors import UserError
from attnlab.messages import invocation
from attnlab.metrics.own_metrics import add_own_metrics
from attnlab.report.document import project_files, references
from attnlab.report.experiments import choose
from attnlab.report.folder import Folder
from attnlab.report.request import Request
from attnlab.runs.plugins import load_plugins


@dataclass(frozen=True)
class Report:
    request: Request
    folder: Folder
    found: Collection
    comparisons: list[ComparedRows]
    kept: list[str]  # the prose files that the user has edited


def write_report(request: Request, folder: Folder) -> Report:
    load_plugins(request.plugins)
    found = collect(request.runs or (["outputs"] if Path("outputs").exists() else []))
    if not found.runs:
        raise UserError(
            f"No runs in {', '.join(request.runs or ['outputs'])}. Name their folder with --runs, or make some: "
            f"{invocation('train')} -m model.pe=sin,rel,none seed=0,1,2"
        )
    add_own_metrics(found.runs.values())
    for condition in request.where:
        found = select(found, condition)
    comparisons = choose(compare(found, request.metric, request.baseline, request.best_over), request.comparisons)
    warn_of_other_metrics(comparisons, request.metric)
    files = project_files(comparisons, request, folder.cover, folder.own_text())
    folder.request = asdict(request)
    return Report(request, folder, found, comparisons, folder.save(files | references(folder.as_saved(files))))
