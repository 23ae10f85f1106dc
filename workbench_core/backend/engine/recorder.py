"""Gathers the engine's records and hands them over in batches, to the file and to a watcher."""

import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from workbench_core.backend.training.ranks import Ranks
from workbench_core.spec.experiment.records import Fact, Rows, Status, event
from workbench_core.spec.protocol.facts import RunProgress
from workbench_core.store.contents import RunContents
from workbench_core.store.writer import RunWriter

Watcher = Callable[[Sequence[Rows | Fact]], None]
"""Called with each batch of records as it is written."""


class Recorder:
    """The engine's `RecordSink`. Records wait here until the next flush.

    Only rank 0 has a `writer`. The other ranks drop their records.
    """

    def __init__(self, path: Path, writer: RunWriter | None, ranks: Ranks, watch: Watcher) -> None:
        self.path = path
        self.writer = writer
        self.ranks = ranks
        self.progress = RunProgress(step=0, activity="preparing")
        """Written as the `progress` fact with each flush."""
        self.emit_pending: Callable[[], None] = lambda: None
        """Emits the metrics that still wait on the device. The loop's `Reporter` sets it."""
        self.late_facts: Callable[[], list[Fact]] = list
        """Gives the facts that have changed since the last flush, without anyone emitting them."""
        self.listeners: list[Callable[[Rows], None]] = []
        """Each is called with all rows, as they are emitted."""
        self.flushed_at = time.monotonic()
        self._watch = watch
        self._file_exists = False
        self._waiting: list[Rows | Fact] = []
        self._warnings: dict[str, None] = {}  # An ordered set.

    def emit(self, record: Rows | Fact) -> None:
        if self.writer is None:
            return
        self._waiting.append(record)
        if isinstance(record, Rows):
            for listener in self.listeners:
                listener(record)

    def note(self, kind: str, text: str) -> None:
        """Add a line to the run's history, at the current step."""
        self.emit(event(self.progress["step"], kind, text))

    def warn(self, text: str) -> None:
        """Record a warning, unless the same text has been recorded already."""
        if text not in self._warnings:
            self._warnings[text] = None
            self.note("warning", text)

    def gather_warnings(self) -> None:
        """Have rank 0 record the warnings of the other ranks. Every rank calls this."""
        own = [] if self.ranks.is_main else list(self._warnings)
        for text in self.ranks.gather_lists(own):
            self.warn(text)

    def announce(self, activity: str) -> None:
        """Tell viewers at once what the run is busy with."""
        self.emit_pending()
        self.progress["activity"] = activity
        self.flush()

    def begin(self, contents: RunContents, keep_checkpoints: int, step: int) -> None:
        """Write the run file, with `contents` and any checkpoints up to `step`."""
        if self.writer is not None:
            self.writer.begin(contents, keep_checkpoints, last_step=step)
            self._file_exists = True
            self._watch([Fact(name, value) for name, value in contents.facts.items()])

    def flush(self) -> None:
        if self.writer is not None and self._file_exists:
            self.writer.append(self._take_waiting())
        self.flushed_at = time.monotonic()

    def end(self, status: Status) -> None:
        """Write the last records, and fold everything into the run file."""
        if self.writer is not None:
            self.writer.end(status, self._take_waiting())

    def _take_waiting(self) -> list[Rows | Fact]:
        records = [*self._waiting, *self.late_facts(), Fact("progress", self.progress.copy())]
        self._waiting = []
        self._watch(records)
        return records


class NullRecorder(Recorder):
    """A recorder that drops everything, for work that leaves no run file."""

    def __init__(self) -> None:
        path = Path(tempfile.gettempdir(), "trickbench-trial")
        super().__init__(path, writer=None, ranks=Ranks(), watch=lambda records: None)
