"""From a request and the runs to a report's LaTeX project on disk."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from attnlab.analysis.compare.comparison import ComparedRows
from attnlab.analysis.compare.discover import compare, warn_of_other_metrics
from attnlab.analysis.records.collect import Collection, collect
from attnlab.analysis.records.filters import select
from attnlab.analysis.records.private_paths import PathHider
from attnlab.errors import UserError
from attnlab.messages import invocation, shown
from attnlab.metrics.own_metrics import add_own_metrics
from attnlab.report.document import project_files, references
from attnlab.report.experiments import choose
from attnlab.report.folder import Folder
from attnlab.report.request import Request
from attnlab.report.wording import words_in
from attnlab.runs.plugins import load_plugins
from attnlab.runs.stored_run import StoredRun
from attnlab.runs.versions import name_versions


@dataclass(frozen=True)
class Report:
    request: Request
    folder: Folder
    found: Collection  # without private paths, as is all that is made from it
    comparisons: list[ComparedRows]
    kept: list[str]  # the prose files that the user has edited
    hider: PathHider
    with_paths: dict[str, StoredRun]  # the runs as they are stored, for finding their data


def write_report(request: Request, folder: Folder) -> Report:
    load_plugins(request.plugins)
    found = collect(request.runs or (["outputs"] if Path("outputs").exists() else []))
    if not found.runs:
        raise UserError(
            f"No runs in {', '.join(request.runs or ['outputs'])}. Name their folder with --runs, or make some: "
            f"{invocation('train')} -m model.pe=sin,rel,none seed=0,1,2"
        )
    add_own_metrics(found.runs.values())
    name_versions(found.runs.values(), found.attempts, words_in(request.lang))
    hider = PathHider(found)
    for condition in request.where:
        found = select(found, condition)
    with_paths = found.runs | found.tuning
    found = hider.hide(found)
    asked = hider.hide(request)
    comparisons = choose(compare(found, asked.metric, asked.baseline, asked.best_over), asked.comparisons)
    warn_of_other_metrics(comparisons, asked.metric)
    files = project_files(comparisons, asked, folder.cover, folder.own_text(), hider)
    remembered = replace(request, runs=tuple(map(_short, request.runs)), plugins=tuple(map(_short, request.plugins)))
    folder.request = asdict(remembered)
    kept = folder.save(files | references(folder.as_saved(files)))
    return Report(asked, folder, found, comparisons, kept, hider, with_paths)


def _short(name: str) -> str:
    """The same place without the user's name, because the report's folder gets uploaded."""
    path = Path(name)
    return str("~" / path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else shown(path))
