"""What run.json and sweep.json hold, and how they are read. docs/formats.md describes every field."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from attnlab.errors import UserError
from attnlab.files import read_json

FORMAT = 1
ENOUGH_SEEDS = 3  # for a verdict; a sweep records the first seeds that reached this number

RUN = "run.json"
SWEEP = "sweep.json"
METRICS = "metrics.jsonl"
WEIGHTS = "model.safetensors"
TOKENIZER = "tokenizer.json"
TRAINED_ON = "trained-on.hashes"
INPUTS = "test.first-inputs.json"
INPUT_NUMBERS = "test.input-numbers.json"  # only if some test rows have the same input
PROBES = "probes.json"
ATTENTION = "attention.npz"
CODE = "code"  # a folder: the plugins, and a patch of attnlab's edited source
PATCH = "attnlab.patch"

Record = dict[str, Any]
DAMAGED = (UserError, AttributeError, KeyError, TypeError, ValueError)  # what reading a damaged record can raise


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def read_record(path: Path) -> Record:
    """The content of a run.json or a sweep.json."""
    record = read_json(path)
    if not isinstance(record, dict) or not isinstance(record.get("format"), int):
        raise UserError(f"{path} is not an attnlab record: it has no format number.")
    if record["format"] > FORMAT:
        raise UserError(
            f"{path} has format {record['format']}, and this version of attnlab reads only formats up to {FORMAT}. "
            "Upgrade attnlab."
        )
    return record


def recorded_config(record: Record) -> dict[str, Any]:
    """The values of a run's keys. A format 1 record may lack `data.overlap`: its data was split row by row."""
    config = record["config"]
    return {**config, "data": {"overlap": "ignore", **config.get("data", {})}}


def read_history(folder: Path) -> list[dict[str, float]]:
    """The lines of a run's metrics.jsonl, less a last one that is still being written."""
    path = folder / METRICS
    try:
        return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n")[:-1]]
    except (OSError, ValueError) as error:
        raise UserError(f"{path} is missing or damaged ({error}). Repeat the run's command.") from error
