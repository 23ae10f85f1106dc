"""Gathers the engine's records and hands them over in batches, to the file and to a watcher."""

import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from workbench_core.backend.training.ranks import Ranks
from workbench_core.spec.experiment.records import Fact, Rows, Status, event
from workbench_core.store.contents import RunContents
from workbench_core.store.writer import RunWriter

Watcher = Callable[[Sequence[Rows | Fact]], None]


class Recorder:
    """Records wait here until the run file exists. With no `writer`, as on all ranks but the
    first, they are dropped."""

    def __init__(self, path: Path, writer: RunWriter | None, ranks: Ranks, watch: Watcher) -> None:
        self.path, self.writer, self.ranks = path, writer, ranks
        self.progress: dict[str, Any] = {"step": 0, "activity": "preparing"}
        self.before_announcing: Callable[[], None] = lambda: None
        self.listeners: list[Callable[[Rows], None]] = []
        self.flushed_at = time.monotonic()
        self._watch, self._begun = watch, False
        self._waiting: list[Rows | Fact] = []
        self._warned: dict[str, None] = {}

    def emit(self, record: Rows | Fact) -> None:
        if self.writer is not None:
            self._waiting.append(record)
            for listener in self.listeners if isinstance(record, Rows) else ():
                listener(record)  # type: ignore[arg-type]

    def note(self, kind: str, text: str) -> None:
        self.emit(event(self.progress["step"], kind, text))

    def warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned[text] = None
            self.note("warning", text)

    def pool_warnings(self) -> None:
        for text in self.ranks.pool([] if self.ranks.is_main else list(self._warned)):
            self.warn(text)

    def announce(self, activity: str) -> None:
        self.before_announcing()
        self.progress["activity"] = activity
        self.flush()

    def begin(self, contents: RunContents, keep_checkpoints: int, step: int) -> None:
        if self.writer is not None:
            self.writer.begin(contents, keep_checkpoints, upto=step)
            self._begun = True
            self._watch([Fact(name, value) for name, value in contents.facts.items()])

    def flush(self) -> None:
        if self.writer is not None and self._begun:
            self.writer.append(self._take())
        self.flushed_at = time.monotonic()

    def end(self, status: Status) -> None:
        if self.writer is not None:
            self.writer.end(status, self._take())

    def _take(self) -> list[Rows | Fact]:
        records, self._waiting = [*self._waiting, Fact("progress", dict(self.progress))], []
        self._watch(records)
        return records


class Unrecorded(Recorder):
    """For a trial, which leaves no run."""

    def __init__(self) -> None:
        super().__init__(
            Path(tempfile.gettempdir(), "trickbench-trial"), None, Ranks(), lambda _: None
        )
