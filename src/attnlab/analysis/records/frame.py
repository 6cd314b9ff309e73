"""One row per run: runs.csv, and the DataFrame of `attnlab.results`."""

from os import PathLike
from typing import TYPE_CHECKING, Any

from attnlab.analysis.records.collect import Collection, collect
from attnlab.runs.stored_run import COSTS

if TYPE_CHECKING:
    import pandas

NOT_COLUMNS = ("corpus.", "data.root", "data.tasks", "output_dir", "force", "dry_run", "sweep.")
MACHINE = ("hardware", "device", "threads", "processes", "concurrent_jobs")


def run_rows(found: Collection) -> list[dict[str, Any]]:
    """Scores, then costs, then every config key. `device` and `threads` are those that the run really had."""
    figures = dict.fromkeys(name for run in found.runs.values() for name in run.figures if name not in COSTS)
    return [
        {"id": run.id, "status": run.status, "seed": run.seed, "group": run.group, "code": run.revision}
        | {name: run.figures.get(name) for name in (*figures, *COSTS)}
        | {key: value for key, value in run.config.items() if not key.startswith(NOT_COLUMNS)}
        | dict(zip(MACHINE, run.machine, strict=True))
        | {flag: run.data.get(flag) for flag in ("subset", "synthetic")}
        | {key: run.record.get(key) for key in ("started", "error", "command")}
        for run in found.runs.values()
    ]


def results(output_dir: str | PathLike[str] = "outputs") -> "pandas.DataFrame":
    """The runs under `output_dir`, whatever their status, with the columns of runs.csv."""
    import pandas  # here, because the aggregator itself can do without its second of start-up

    rows = run_rows(collect([output_dir]))
    return pandas.DataFrame(rows, columns=None if rows else ["id", "status", "seed"])
