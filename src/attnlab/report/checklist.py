"""What is wrong with a hand-in, and what could be better, each with its remedy."""

from collections.abc import Iterator
from pathlib import Path

from attnlab.analysis.compare.comparison import ComparedRows
from attnlab.analysis.records.sources import versions
from attnlab.messages import invocation
from attnlab.report.archives import Packed
from attnlab.report.document import STOCK
from attnlab.report.experiments import every_run
from attnlab.report.listings import files_of_plugins, plugins
from attnlab.report.own_files import OwnFiles
from attnlab.report.sources import sort_files
from attnlab.report.writing import Report

UNFINISHED = ("failed", "interrupted", "running", "not started", "damaged")
WITHOUT_VERDICT = {
    "too few seeds": "A verdict needs three seeds.",
    "nothing learnt": "The models are no better than a trivial predictor, so train them for longer.",
    "at the ceiling": "A limit holds the scores down. The note under the table says how to lift it.",
    "baseline diverged": "The baseline diverged with some seeds, so lower its learning rate.",
}


def problems(report: Report, pdf: Path | None, data: list[Packed], own: OwnFiles) -> Iterator[str]:
    """With one of these, the hand-in is not complete."""
    if pdf is None:
        yield (
            "There is no PDF, because XeLaTeX is not installed. Install it, or compile the report on Overleaf and "
            "name the result with --pdf FILE."
        )
    elif pdf.stat().st_mtime < report.folder.revised:
        yield f"{pdf} was made before the report's results last changed. Compile {report.folder.path} again."
    for path in sorted(report.folder.path.rglob("*.new-*")):
        yield f"A section that you edited is older than the runs. Merge {path} into it, and then delete that file."
    for comparison in report.comparisons:
        count = sum(row.counts[status] for row in comparison.rows for status in UNFINISHED)
        if count:
            yield f"In {comparison.name}, the number of unfinished runs is {count}. Repeat its training command."
        names = _judged(comparison, "sees the future")
        if names:
            yield f"In {comparison.name}, the scores of {names} are not valid, because the model sees the future."
    for packed in data:
        if packed.problem:
            yield f"The data of {packed.corpus} is missing or wrong. {packed.problem}"
    for place, id in own.missing.items():
        yield (
            f"The commands need your file {place}, but it is gone, or it no longer gives the settings of {id}. "
            "Put back the file that the run used. If runs used different versions of it, give each version its own "
            "name, and repeat the training commands."
        )


def advice(report: Report, data: list[Packed]) -> Iterator[str]:
    runs = [run for comparison in report.comparisons for run in every_run(comparison)]
    checkouts = [checkout for version in versions(runs) for checkout in version.checkouts]
    if not report.folder.cover.get("author"):
        yield f"The cover names no author. Run `{invocation('report')}` again with --author."
    stock = [name for name in STOCK if name not in report.kept]
    if stock:
        yield f"These sections are still stock text, so rewrite them in your own words: {', '.join(stock)}."
    for comparison in report.comparisons:
        for verdict, remedy in WITHOUT_VERDICT.items():
            names = _judged(comparison, verdict)
            if names:
                yield f"In {comparison.name}, there is no verdict for {names}. {remedy}"
    if not all(checkout.commit for checkout in checkouts):
        yield "Some runs recorded no Git commit, so also hand in the source or wheel file that you trained them with."
    elif any(checkout.is_edited for checkout in checkouts):
        yield "Some runs had uncommitted edits. A run keeps no edits to attnlab's files in conf/, so commit those."
    subsets = dict.fromkeys(run.corpus for run in runs if run.data.get("subset"))
    if subsets:
        yield f"Some runs used only a subset of {', '.join(subsets)}. Leave trial runs out of the report."
    _, left_out = sort_files(report.folder)
    if left_out:
        names = ", ".join(path.as_posix() for path in left_out)
        yield f"The report's text does not name these files of its folder, so they are left out: {names}."
    read = files_of_plugins(runs)
    if read:
        yield f"Your plugins read {', '.join(read)}. These are not copied, so hand in those that you may share."
    for plugin in plugins(runs):
        if report.hider.hide_in_code(plugin.source) != plugin.source:
            yield f"{plugin.name} has a path in your own folders. Its copy has only the file's name, so add that file."
    for packed in data:
        if packed.files:
            licence = f" Its licence: {packed.licence}." if packed.licence else ""
            yield f"Check that you may share the data of {packed.corpus} before you publish it.{licence}"


def _judged(comparison: ComparedRows, verdict: str) -> str:
    return "; ".join(row.name for row in comparison.rows if row.verdict == verdict)
