"""A stored run gives its own outputs only if its plugins find what they found in training."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from attnlab.errors import UserError
from attnlab.runs.plugins import active_imports
from attnlab.runs.records import RUN, read_record
from attnlab.source.reads import current_value, described


class SameReads:
    """Only what is read again matters: a file that only the optimizer needs may be gone."""

    def __init__(self, folder: Path) -> None:
        self.run = folder.name
        self.recorded: dict[str, dict[str, str]] = (read_record(folder / RUN).get("code") or {}).get("reads") or {}
        self.imports = active_imports()  # the model is made of their classes, even after the plugins were run again

    @contextmanager
    def required(self) -> Iterator[None]:
        self.refuse_changes()
        try:
            yield
        finally:  # a changed file also explains an error
            self.refuse_changes()

    def refuse_changes(self) -> None:
        for loaded in (*self.imports, *active_imports()):
            for name, value in loaded.found.items():
                then = [reads[name] for reads in self.recorded.values() if name in reads]
                if then and (value not in then or current_value(name, loaded.plugin.path.parent) != value):
                    raise UserError(
                        f"{loaded.plugin.name} reads {described(name)}, which is not as it was when {self.run} was "
                        "trained, so the outputs could be wrong. Restore it and load the run again, or train again."
                    )
