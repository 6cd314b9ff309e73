"""List, name, remove and restore your runs and sweeps, and free disk space."""

import argparse
import logging
import sys
import textwrap
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from attnlab.analysis.compare.comparison import describe
from attnlab.cli.options import Parser, add_json_flag, add_output_dir_flag
from attnlab.errors import UserError, counted, suggest
from attnlab.messages import ANSWER, invocation, score_text
from attnlab.runs import cleaning, moving
from attnlab.runs.attempts import ATTEMPTS, read_attempts
from attnlab.runs.folder import REPLACED
from attnlab.runs.inventory import Inventory, RunEntry, SweepEntry, replaced_folders, size_of, take_inventory
from attnlab.runs.records import RUN, SWEEP, read_record

log = logging.getLogger("attnlab")

ACTIONS = """actions:
  list              the sweeps and the runs, with their state, score and size (the default)
  show NAME         one run, or one sweep with its table
  attempts          the ideas that were judged against each baseline
  rename NAME NEW   give a run or a sweep a name
  remove NAME...    move runs or sweeps to replaced/; a sweep takes the runs that only it uses
  restore NAME      bring a run or a sweep back from replaced/
  clean [KIND...]   say what can be deleted, ask, and delete it; KIND is cache, replaced or tuning

NAME is a name or an id that `list` shows, its first characters, or `latest`."""
NAME_COUNTS = {"list": 0, "show": 1, "attempts": 0, "rename": 2, "remove": None, "restore": 1, "clean": None}


def parser() -> argparse.ArgumentParser:
    parser = Parser(
        invocation("runs"),
        description=__doc__,
        epilog=ACTIONS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("action", nargs="?", default="list", choices=NAME_COUNTS, metavar="ACTION", help="see below")
    parser.add_argument("names", nargs="*", metavar="NAME", help="what the action applies to")
    parser.add_argument("--yes", action="store_true", help="let `clean` delete without asking")
    add_json_flag(parser)
    add_output_dir_flag(parser)
    return parser


def main(arguments: list[str]) -> int:
    options = parser().parse_intermixed_args(arguments)
    action, names = options.action, options.names
    if NAME_COUNTS[action] not in (None, len(names)):
        parser().error(f"{action} takes {counted(NAME_COUNTS[action] or 0, 'name')}, and you gave {len(names)}")
    if action == "remove" and not names:
        parser().error("remove needs the name of a run or a sweep")
    outputs = Path(options.output_dir).expanduser()
    if not outputs.is_dir() and options.output_dir != "outputs":
        raise UserError(f"{outputs} is not a folder. Name the folder that you gave to training as output_dir.")
    if (outputs / RUN).exists() or any(outputs.glob(f"*/{RUN}")):
        raise UserError(f"{outputs} is not an output folder. Name the folder that has runs/ in it.")

    if action == "list":
        _list(take_inventory(outputs))
    elif action == "show":
        _show(take_inventory(outputs).find(names[0]))
    elif action == "attempts":
        _attempts(outputs)
    elif action == "rename":
        _rename(take_inventory(outputs), *names)
    elif action == "remove":
        _remove(take_inventory(outputs), names)
    elif action == "restore":
        _restore(outputs, names[0])
    else:
        _clean(take_inventory(outputs), names, options)
    return 0


def _list(inventory: Inventory) -> None:
    runs = {id: _run_facts(run) for id, run in inventory.runs.items()}
    sizes = {id: facts["bytes"] for id, facts in runs.items()}
    sweeps = [_sweep_facts(sweep, sizes) for sweep in inventory.sweeps.values()]
    replaced = {folder.name: size_of(folder) for folder in replaced_folders(inventory.outputs)}
    ANSWER.update(runs=list(runs.values()), sweeps=sweeps)
    ANSWER["replaced"] = [{"name": name, "bytes": size} for name, size in replaced.items()]

    _print_table(["run", "state", "test score", "size", "sweep", "what"], list(map(_run_line, runs.values())))
    _print_table(["sweep", "state", "test scores", "size", "runs"], list(map(_sweep_line, sweeps)))
    _print_table([f"in {REPLACED}/", "size"], [[name, _size_text(size)] for name, size in replaced.items()])
    total = _size_text(sum(sizes.values()))
    print(f"{inventory.outputs} has {counted(len(runs), 'run')} ({total}) and {counted(len(sweeps), 'sweep')}.")


def _run_facts(run: RunEntry) -> dict[str, Any]:
    return {
        "id": run.id,
        "name": run.name,
        "state": run.state,
        "metric": run.metric,
        "score": run.score,
        "bytes": size_of(run.folder),
        "started": run.started or None,
        "sweeps": [sweep.name for sweep in run.sweeps],
        "labels": run.sweeps[0].labels.get(run.id, {}) if run.sweeps else {},
        "tag": run.tag,
        "tuning": run.is_only_for_tuning,
        "sees_future": run.sees_future,
    }


def _sweep_facts(sweep: SweepEntry, sizes: dict[str, int]) -> dict[str, Any]:
    scored = [run for run in sweep.runs if run.id in sweep.current and run.id in sweep.judged]
    metrics = {run.metric for run in scored if run.score is not None}
    scores = [run.score for run in scored if run.score is not None and len(metrics) == 1]
    return {
        "name": sweep.name,
        "state": sweep.state,
        "metric": metrics.pop() if scores else None,
        "lowest": min(scores, default=None),
        "highest": max(scores, default=None),
        "bytes": size_of(sweep.folder) + sum(sizes[run.id] for run in sweep.runs),
        "runs": [run.id for run in sweep.runs],
    }


def _run_line(run: dict[str, Any]) -> list[str]:
    score = "" if run["score"] is None else f"{run['metric']} {score_text(run['score'])}"
    notes = {
        describe(run["labels"]): run["labels"],
        f"tag {run['tag']}": run["tag"],
        f"named {run['name']}": run["name"],
        "tuning": run["tuning"],
        "sees the future": run["sees_future"],
    }
    note = ", ".join(text for text, applies in notes.items() if applies)
    sweep = run["sweeps"][0] if run["sweeps"] else ""
    if run["sweeps"][1:]:
        sweep += f" +{len(run['sweeps']) - 1}"
    return [run["id"], run["state"], score, _size_text(run["bytes"]), sweep, note]


def _sweep_line(sweep: dict[str, Any]) -> list[str]:
    scores = ""
    if sweep["metric"]:
        scores = f"{sweep['metric']} {score_text(sweep['lowest'])} to {score_text(sweep['highest'])}"
    return [sweep["name"], sweep["state"], scores, _size_text(sweep["bytes"]), f"{len(sweep['runs']):,}"]


def _show(entry: RunEntry | SweepEntry) -> None:
    is_run = isinstance(entry, RunEntry)
    record = read_record(entry.folder / (RUN if is_run else SWEEP))
    if entry.state == "unreadable":
        raise UserError(f"The record in {entry.folder} has a missing or wrong field. Repeat its command, or remove it.")
    if isinstance(entry, RunEntry):
        _show_run(entry, record)
        return
    from attnlab.analysis.page.terminal import print_answer  # here, because it takes longer than all other actions

    facts = _sweep_facts(entry, {run.id: size_of(run.folder) for run in entry.runs})
    ANSWER.update(facts, sweep=record)
    print(f"{entry.name} is {entry.state}. It has {counted(len(entry.runs), 'run')} ({_size_text(facts['bytes'])}).")
    print(f"Command: {record.get('command')}")
    print_answer(entry.folder)


def _show_run(run: RunEntry, record: dict[str, Any]) -> None:
    facts = _run_facts(run)
    ANSWER.update(facts, run=record)
    lines = {"Run": run.id, "Name": run.name, "State": run.state, "Error": record.get("error")}
    if run.sees_future:
        lines["Scores"] = "withheld, because the model sees the future"
    elif run.state == "finished":
        for split, scores in record["metrics"].items():
            lines[split.title()] = "  ".join(f"{name} {score_text(value)}" for name, value in scores.items())
    lines |= {
        "Started": run.started and f"{_time_text(run.started)} UTC",
        "Sweeps": ", ".join(facts["sweeps"]),
        "Parent of": ", ".join(child.id for child in run.children),
        "Weights": record.get("cleaned") and "deleted by `clean`",
        "Folder": f"{run.folder} ({_size_text(facts['bytes'])})",
        "Command": record.get("command"),
    }
    for label, text in lines.items():
        if text:
            print(f"{label + ':':12}{text}")


def _attempts(outputs: Path) -> None:
    attempts, damaged = read_attempts(outputs)
    if damaged:
        log.warning(f"{outputs / ATTEMPTS} has {counted(damaged, 'damaged line')}, so this list is not complete.")
    ANSWER["attempts"] = list(map(asdict, attempts))
    for baseline in dict.fromkeys(attempt.baseline for attempt in attempts):
        own = [attempt for attempt in attempts if attempt.baseline == baseline]
        print(f"Against {own[0].baseline_name} on {own[0].corpus} (settings {baseline[:6]}):")
        lines = [
            [str(attempt.number), attempt.name, ", ".join(attempt.plugins), attempt.tag, _time_text(attempt.time)]
            for attempt in own
        ]
        _print_table(["attempt", "row", "plugins", "tag", "time (UTC)"], lines)
    if not attempts:
        print(f"{outputs} has no attempts. A sweep that compares a row with a baseline makes one.")


def _rename(inventory: Inventory, old: str, new: str) -> None:
    entry = inventory.find(old)
    moving.rename(inventory, entry, new)
    ANSWER.update(renamed=entry.folder.name, name=new)
    print(f"{entry.folder.name} is now called {new}.")


def _remove(inventory: Inventory, names: list[str]) -> None:
    moved = moving.remove(inventory, [inventory.find(name) for name in names])
    ANSWER["removed"] = [folder.name for folder in moved]
    print(f"Moved {_census(moved)} to {inventory.outputs / REPLACED}. To undo this, use the action `restore`.")


def _restore(outputs: Path, name: str) -> None:
    restored = moving.restore(outputs, name)
    ANSWER["restored"] = [folder.name for folder in restored]
    print(f"Restored {_census(restored)}.")


def _clean(inventory: Inventory, kinds: list[str], options: argparse.Namespace) -> None:
    unknown = [kind for kind in kinds if kind not in cleaning.KINDS]
    if unknown:
        parser().error(f"clean does not know {unknown[0]}. {suggest(unknown[0], cleaning.KINDS)}")
    found = [cleaning.find_waste(inventory, kind) for kind in dict.fromkeys(kinds or cleaning.KINDS)]
    total = sum(waste.bytes for waste in found)
    ANSWER.update(clean=[vars(waste) for waste in found], bytes=total, deleted=False)
    for waste in found:
        print(f"{waste.kind}: {_size_text(waste.bytes)}, {counted(len(waste.paths), 'item')}")
        print(textwrap.indent(waste.explanation, "  "))
    if not any(waste.paths for waste in found):
        print("There is nothing to delete.")
    elif options.yes or (not options.json and _agrees(f"Delete {_size_text(total)} from {inventory.outputs}?")):
        inventory = take_inventory(inventory.outputs)  # a run may have started while the question waited
        for waste in found:
            still_unused = set(cleaning.find_waste(inventory, waste.kind).paths)
            cleaning.delete(replace(waste, paths=[path for path in waste.paths if path in still_unused]))
        ANSWER["deleted"] = True
        print(f"Deleted {_size_text(total)}.")
    else:
        print("Nothing was deleted. To delete without being asked, add --yes.")


def _agrees(question: str) -> bool:
    print(f"{question} This cannot be undone. [y/N] ", end="", flush=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if not answer:
        print()
    return answer.strip().lower() in ("y", "yes")


def _census(folders: list[Path]) -> str:
    sweeps = sum((folder / SWEEP).exists() for folder in folders)
    runs = counted(len(folders) - sweeps, "run")
    return f"{counted(sweeps, 'sweep')} and {runs}" if sweeps else runs


def _time_text(iso: str) -> str:
    return iso[:16].replace("T", " ")


def _size_text(size: int) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size / 1e3:.0f} kB"


def _print_table(header: list[str], lines: list[list[str]]) -> None:
    if lines:
        widths = [max(map(len, column)) for column in zip(header, *lines, strict=True)]
        print("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in [header, *lines]), end="\n\n")
