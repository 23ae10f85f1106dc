"""Gathers the engine's records and hands them over in batches, to the file and to a watcher."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from workbench_core.experiment.records import Fact, Rows, event
from workbench_core.store.writer import RunWriter

Watcher = Callable[[Sequence[Rows | Fact]], None]


class Recorder:
    def __init__(self, watch: Watcher) -> None:
        self.writer: RunWriter | None = None
        """None until the run file exists; records wait here meanwhile."""
        self.progress: dict[str, Any] = {"step": 0, "activity": "preparing"}
        self.before_announcing: Callable[[], None] = lambda: None
        self.flushed_at = time.monotonic()
        self._watch = watch
        self._waiting: list[Rows | Fact] = []
        self._warned: set[str] = set()

    def emit(self, record: Rows | Fact) -> None:
        self._waiting.append(record)

    def note(self, kind: str, text: str) -> None:
        self.emit(event(self.progress["step"], kind, text))

    def warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self.note("warning", text)

    def announce(self, activity: str) -> None:
        self.before_announcing()
        self.progress["activity"] = activity
        self.flush()

    def take(self) -> list[Rows | Fact]:
        """The waiting records, which the watcher has now seen, for the caller to store."""
        records, self._waiting = [*self._waiting, Fact("progress", dict(self.progress))], []
        self._watch(records)
        return records

    def flush(self) -> None:
        if self.writer is not None:
            self.writer.append(self.take())
            self.flushed_at = time.monotonic()
