"""One folder with all that a course asks for: the report, its sources, the results, the records and the data."""

import shutil
from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from attnlab.analysis.page.documents import documents
from attnlab.analysis.page.section import make_section
from attnlab.analysis.page.titles import make_titles_distinct
from attnlab.analysis.records.collect import Collection
from attnlab.analysis.tables.markup import escape_markdown, markdown_table
from attnlab.errors import UserError
from attnlab.files import checksum, read_json, write_json
from attnlab.report import checklist, facts
from attnlab.report.archives import Packed, pack_data
from attnlab.report.document import COMMANDS
from attnlab.report.experiments import every_run, experiments_of
from attnlab.report.latex import environment
from attnlab.report.listings import plugins
from attnlab.report.wording import words_in
from attnlab.report.writing import Report
from attnlab.runs import records

MANIFEST = ".handin.json"  # the SHA-256 of each file that was gathered
RUN_FILES = (
    *(records.RUN, records.METRICS, records.INPUTS, records.PROBES, records.ATTENTION),
    *("config.yaml", "*.predictions.txt", "*.references.txt", f"{records.CODE}/**/*"),
)
LEFT_OUT = ("report.pdf", "*.new-*", "*.edited-*", "*.aux", "*.log", "*.out", "*.toc", "*.synctex.gz", ".*")
LITTER = (".DS_Store", "Thumbs.db")  # left by file managers


@dataclass(frozen=True)
class Checked:
    problems: list[str]
    advice: list[str]


def check_replaceable(out: Path, report: Path) -> None:
    """An earlier hand-in is replaced whole, so it must hold nothing that the user put there."""
    if out.resolve().is_relative_to(report.resolve()):
        raise UserError(f"{out} is inside the report's folder. Name another folder with --out.")
    if not out.exists():
        return
    if out.is_file() or out.resolve() == Path.cwd() or (not (out / MANIFEST).exists() and any(out.iterdir())):
        raise UserError(f"{out} exists and is not a hand-in. Name a new folder with --out.")
    written = read_json(out / MANIFEST) if (out / MANIFEST).exists() else {}
    if own := [
        name for name, value in _checksums(out).items() if not isinstance(written, dict) or written.get(name) != value
    ]:
        raise UserError(
            f"{out / own[0]} was added or changed after the hand-in was made, and making it again would delete that "
            f"work. Move the file away, or name a new folder with --out. To change the report, edit it in {report}."
        )


def gather(report: Report, pdf: Path | None, out: Path) -> Checked:
    """The new folder takes the place of `out` only once it is whole."""
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out.parent, prefix=".partial-") as scratch:
        new, found = Path(scratch, "new"), _own_part(report)
        shutil.copytree(report.folder.path, new / "report", ignore=shutil.ignore_patterns(*LEFT_OUT))
        if pdf:
            shutil.copyfile(pdf, new / "report.pdf")
        _write_results(report, found, new / "results")
        _copy_records(found, new / "records")
        data = pack_data([run for run in found.runs.values() if run.status == "finished"], new / "data")
        (new / "README.md").write_bytes(_readme(report, pdf, data).encode(errors="backslashreplace"))
        write_json(new / MANIFEST, _checksums(new))
        checked = Checked([*checklist.problems(report, pdf, data)], [*checklist.advice(report, data)])
        # The earlier hand-in may hold the only right copy of what this one lacks.
        if (out / MANIFEST).exists() and (pdf is None or any(each.problem for each in data)):
            kept = next(path for n in count(1) if not (path := out.with_name(f"{out.name}.previous-{n}")).exists())
            checked.advice.append(f"The earlier hand-in is kept in {out.rename(kept)}.")
        elif out.exists():
            out.rename(Path(scratch, "old"))
        new.rename(out)
    return checked


def _own_part(report: Report) -> Collection:
    """The sweeps and runs behind the report's comparisons."""
    sweeps = [sweep for sweep in report.found.sweeps if any(each.sweep is sweep for each in report.comparisons)]
    ids = {run.id for each in report.comparisons for run in every_run(each)}
    ids |= {id for sweep in sweeps for id in (*(cell.run for cell in sweep.cells), *sweep.tuning_runs)}
    runs = {id: run for id, run in (report.found.runs | report.found.tuning).items() if id in ids}
    return replace(report.found, runs=runs, sweeps=sweeps, damaged=[])


def _write_results(report: Report, found: Collection, folder: Path) -> None:
    sections = [make_section(comparison, with_plots=True) for comparison in report.comparisons]
    make_titles_distinct(sections)
    for name, content in documents(found, sections, list(report.request.where), with_curves=True).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def _copy_records(found: Collection, folder: Path) -> None:
    """Enough to make the tables and the report again; no weights."""
    for run in found.runs.values():
        for path in (path for pattern in RUN_FILES for path in run.folder.glob(pattern) if path.is_file()):
            copy = folder / "runs" / run.folder.resolve().name / path.relative_to(run.folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
    for number, sweep in enumerate(found.sweeps, 1):
        (own := folder / "sweeps" / str(number)).mkdir(parents=True)
        merged = {"axes": sweep.axes, "seeds": sweep.seeds, "cells": [asdict(cell) for cell in sweep.cells]}
        write_json(own / records.SWEEP, sweep.record | merged)


def _readme(report: Report, pdf: Path | None, data: list[Packed]) -> str:
    words = words_in(report.request.lang)
    experiments = experiments_of(report.comparisons, words, has_appendix=False)
    commands = (report.folder.path / COMMANDS).read_text(encoding="utf-8")
    runs = facts.all_runs(experiments)
    origin = facts.environment(runs)
    return (
        environment(report.request.lang, escape=escape_markdown)
        .get_template("handin.md")
        .render(
            words=words,
            cover=report.folder.cover,
            repository=facts.repository(report.folder.cover, origin),
            has_pdf=bool(pdf),
            experiments=experiments,
            data=data,
            patches=sorted(path.name for path in report.folder.path.glob("generated/change-*.patch")),
            plugins=plugins(runs),
            commands=commands.splitlines(),
            origin=origin,
            time_table=markdown_table(facts.time_table(experiments, words)),
        )
    )


def _checksums(folder: Path) -> dict[str, str]:
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and path.name not in (MANIFEST, *LITTER))
    return {path.relative_to(folder).as_posix(): checksum(path) for path in files}
