"""One folder with all that a course asks for: the report, its sources, the results, the records and the data."""

import shutil
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from attnlab.analysis.page.documents import documents
from attnlab.analysis.page.section import make_section
from attnlab.analysis.page.titles import make_titles_distinct
from attnlab.analysis.records.collect import Collection
from attnlab.analysis.records.private_paths import PathHider
from attnlab.analysis.records.sources import stored_text
from attnlab.analysis.tables.markup import escape_markdown, markdown_table
from attnlab.errors import UserError
from attnlab.files import checksum, remedy, write_json
from attnlab.generated import Generated, unused_name
from attnlab.report import checklist, facts
from attnlab.report.archives import Packed, pack_data
from attnlab.report.document import COMMANDS
from attnlab.report.experiments import every_run, experiments_of
from attnlab.report.latex import environment
from attnlab.report.listings import files_of_plugins, plugins
from attnlab.report.own_files import OwnFiles, own_files
from attnlab.report.sources import sort_files
from attnlab.report.wording import words_in
from attnlab.report.writing import Report
from attnlab.runs import own_config, records
from attnlab.runs.stored_run import HELD_OUT, StoredRun

MANIFEST = ".handin.json"  # the SHA-256 of each file that was gathered
RUN_FILES = (records.METRICS, records.INPUTS, records.INPUT_NUMBERS, records.PROBES, records.ATTENTION)
SPLIT_FILES = ("predictions.txt", "references.txt", "answers.jsonl")
CONFIG = "config.yaml"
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
    written = Generated.open(out / MANIFEST).sums
    own = [name for name, value in _checksums(out).items() if written.get(name) != value]
    if own:
        raise UserError(
            f"{out / own[0]} was added or changed after the hand-in was made, and making it again would delete that "
            f"work. Move the file away, or name a new folder with --out. To change the report, edit it in {report}."
        )


def gather(report: Report, pdf: Path | None, out: Path) -> Checked:
    """The new folder takes the place of `out` only once it is whole."""
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    own = own_files(report)
    with TemporaryDirectory(dir=out.parent, prefix=".partial-") as scratch:
        new = Path(scratch, "new")
        try:
            data = _fill(new, report, pdf, own)
        except OSError as error:
            raise UserError(
                f"Cannot write the hand-in {out}: {error.strerror}. What was there before is kept. "
                f"{remedy(error)}, then repeat the command."
            ) from error
        checked = Checked(list(checklist.problems(report, pdf, data, own)), list(checklist.advice(report, data)))
        # The earlier hand-in may hold the only right copy of what this one lacks.
        if (out / MANIFEST).exists() and (pdf is None or own.missing or any(packed.problem for packed in data)):
            kept = out.rename(unused_name(out, "previous"))
            checked.advice.append(f"The earlier hand-in is kept in {kept}.")
        elif out.exists():
            out.rename(Path(scratch, "old"))
        new.rename(out)
    return checked


def _fill(folder: Path, report: Report, pdf: Path | None, own: OwnFiles) -> list[Packed]:
    found = _own_part(report)
    for place, text in own.texts.items():
        _write(folder / place, text.encode())
    sources, _ = sort_files(report.folder)
    for name in sources:
        _write(folder / "report" / name, (report.folder.path / name).read_bytes())
    if pdf:
        shutil.copyfile(pdf, folder / "report.pdf")
    _write_results(report, found, folder / "results")
    for run in found.runs.values():
        _copy_run(run, folder / "records" / "runs" / run.folder.resolve().name, report.hider)
    _write_sweeps(found, folder / "records" / "sweeps")
    finished = [report.with_paths[run.id] for run in found.runs.values() if run.status == "finished"]
    data = pack_data(finished, folder / "data", report.hider)
    _write(folder / "README.md", _readme(report, pdf, data, own).encode(errors="backslashreplace"))
    write_json(folder / MANIFEST, _checksums(folder))
    return data


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def _own_part(report: Report) -> Collection:
    """The sweeps and runs behind the report's comparisons."""
    sweeps = [sweep for sweep in report.found.sweeps if any(rows.sweep is sweep for rows in report.comparisons)]
    ids = {run.id for comparison in report.comparisons for run in every_run(comparison)}
    ids |= {id for sweep in sweeps for id in (*(cell.run for cell in sweep.cells), *sweep.tuning_runs)}
    runs = {id: run for id, run in (report.found.runs | report.found.tuning).items() if id in ids}
    return replace(report.found, runs=runs, sweeps=sweeps, damaged=[])


def _write_results(report: Report, found: Collection, folder: Path) -> None:
    sections = [make_section(comparison, with_plots=True) for comparison in report.comparisons]
    make_titles_distinct(sections)
    for name, content in documents(found, sections, list(report.request.where), with_curves=True).items():
        _write(folder / name, content)


def _copy_run(run: StoredRun, folder: Path, hider: PathHider) -> None:
    """Enough to make the tables and the report again. The weights and the log stay behind."""
    folder.mkdir(parents=True)
    write_json(folder / records.RUN, run.record)
    if (run.folder / CONFIG).exists():
        settings = yaml.safe_dump(run.record["config"], allow_unicode=True, sort_keys=False)
        _write(folder / CONFIG, settings.encode())
    for name in (*RUN_FILES, *(f"{split}.{name}" for split in HELD_OUT for name in SPLIT_FILES)):
        if (run.folder / name).is_file():
            shutil.copyfile(run.folder / name, folder / name)
    configs = (f"{own_config.FOLDER}/{name}" for name in run.record.get("config_files") or ())
    for name in (*(run.record["code"].get("plugins") or ()), *configs, records.PATCH):
        source = stored_text(run, name)
        if source is not None:
            _write(folder / records.CODE / name, hider.hide_in_code(source).encode())


def _write_sweeps(found: Collection, folder: Path) -> None:
    for number, sweep in enumerate(found.sweeps, 1):
        own = folder / str(number)
        own.mkdir(parents=True)
        merged = {"axes": sweep.axes, "seeds": sweep.seeds, "cells": [asdict(cell) for cell in sweep.cells]}
        write_json(own / records.SWEEP, sweep.record | merged)


def _readme(report: Report, pdf: Path | None, data: list[Packed], own: OwnFiles) -> str:
    words = words_in(report.request.lang)
    experiments = experiments_of(report.comparisons, words, has_appendix=False)
    commands = (report.folder.path / COMMANDS).read_text(encoding="utf-8")
    runs = facts.all_runs(experiments)
    origin = facts.origin(runs)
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
            own=own,
            plugins=plugins(runs),
            files_of_plugins=files_of_plugins(runs),
            commands=commands.splitlines(),
            origin=origin,
            time_table=markdown_table(facts.time_table(experiments, words)),
        )
    )


def _checksums(folder: Path) -> dict[str, str]:
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and path.name not in (MANIFEST, *LITTER))
    return {path.relative_to(folder).as_posix(): checksum(path) for path in files}
