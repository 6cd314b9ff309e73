"""TensorBoard's event file. torch's SummaryWriter writes it from a thread, where a full disk cannot be caught."""

import time
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import summary


class Board:
    def __init__(self, folder: Path) -> None:
        """Starts a new file, in place of any earlier one."""
        folder.mkdir(exist_ok=True)
        for earlier in folder.glob("events.out.tfevents.*"):
            earlier.unlink()
        self.path = folder / f"events.out.tfevents.{time.time():.0f}.attnlab"
        self._append([Event(wall_time=time.time(), file_version="brain.Event:2")])

    def add_scalars(self, scalars: dict[str, float], step: int) -> None:
        self._add([summary.scalar(name, value) for name, value in scalars.items()], step)

    def add_hparams(self, hparams: dict[str, Any], scores: dict[str, float]) -> None:
        self._add(summary.hparams(hparams, scores), 0)
        self.add_scalars(scores, 0)

    def _add(self, summaries: Any, step: int) -> None:
        self._append([Event(wall_time=time.time(), step=step, summary=entry) for entry in summaries])

    def _append(self, events: list[Any]) -> None:
        with self.path.open("ab") as file:
            for event in events:
                RecordWriter(file).write(event.SerializeToString())
