"""Copy the small records of finished work to results/published/records: python scripts/publish.py [OUTPUTS]

No weights, corpus text or private paths are copied, and a sweep only once all its runs have ended.
"""

import copy
import json
import math
import shutil
import sys
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "src"))

from attnlab.analysis.records.collect import collect
from attnlab.analysis.records.private_paths import PathHider
from attnlab.cli import guarded
from attnlab.runs.folder import DONE
from attnlab.runs.records import ATTENTION, METRICS, PROBES, RUN, SWEEP, read_history
from attnlab.runs.stored_run import StoredRun

RECORDS = Path("results/published/records")
# The sample reports need attention weights for their maps, and the fingerprints of single files for their listings.
# Other sweeps lose both, so that the folder stays under 15 MB.
REPORTED = ("assignment",)
TRAINING_LINES = 15
DIGITS = 6  # of each number in a training log


def main() -> int:
    found = collect(sys.argv[1:] or ["outputs"])
    found = PathHider(found).hide(found)
    ended = {id for id, run in found.runs.items() if run.status in DONE}
    tuning = {id for sweep in found.sweeps for id in sweep.tuning_runs}
    whole: set[str] = set()
    waiting: set[str] = set()
    reported: set[str] = set()
    for sweep in found.sweeps:
        ids = {*(cell.run for cell in sweep.cells), *sweep.tuning_runs}
        if ids <= ended:
            whole |= ids
            if sweep.name in REPORTED:
                reported |= ids
            folder = RECORDS / "sweeps" / sweep.name
            folder.mkdir(parents=True, exist_ok=True)
            write_lines(folder / SWEEP, [sweep.record])
        else:
            waiting |= ids
            print(f"Left out {sweep.name}: {len(ids - ended)} of its {len(ids)} runs have not ended.")
    chosen = whole | (ended - waiting)
    for id in chosen:
        copy_run(found.runs[id], RECORDS / "runs" / id, for_report=id in reported, with_curve=id not in tuning)
    print(f"Runs copied to {RECORDS}: {len(chosen)}.")
    return 0


def copy_run(run: StoredRun, folder: Path, for_report: bool, with_curve: bool) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_lines(folder / RUN, [run.record if for_report else slimmed(run.record)])
    write_lines(folder / METRICS, [rounded(line) for line in thinned(read_history(run.folder), with_curve)])
    # Tables show the first seed's samples alone. A corpus without probes of its own is probed with its text.
    if run.status == "finished" and run.seed == 0 and run.config["corpus.probes"]:
        for name in (PROBES, ATTENTION) if for_report else (PROBES,):
            shutil.copyfile(run.folder / name, folder / name)


def slimmed(record: dict[str, Any]) -> dict[str, Any]:
    """Without the checksums of single files, and without the corpus's addresses, which no table needs."""
    slim = copy.deepcopy(record)
    slim.pop("files", None)
    slim["code"].pop("files", None)
    slim["config"]["corpus"].pop("downloads", None)
    return slim


def thinned(history: list[dict[str, float]], with_curve: bool) -> list[dict[str, float]]:
    """Every validation and, for a curve, evenly spaced lines of training."""
    every = math.ceil(len(history) / TRAINING_LINES)
    return [line for at, line in enumerate(history) if "validation_loss" in line or (with_curve and at % every == 0)]


def rounded(line: dict[str, float]) -> dict[str, float]:
    return {key: float(f"{value:.{DIGITS}g}") if isinstance(value, float) else value for key, value in line.items()}


def write_lines(path: Path, records: list[dict[str, Any]]) -> None:
    lines = (json.dumps(record, separators=(",", ":"), ensure_ascii=False) for record in records)
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())


if __name__ == "__main__":
    raise SystemExit(guarded(main))
