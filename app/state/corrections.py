"""The list of corrections that the document names, and the user's decisions that change it."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QUndoCommand

from app.state.document import Document
from app.state.notices import Notices
from app.state.reading import DataReading
from workbench_core.errors import InputError
from workbench_core.locations import user_folder
from workbench_core.spec.experiment.corrections import (
    KEY,
    Action,
    Correction,
    composed,
    read_corrections,
)
from workbench_core.spec.protocol.labels import ListedSample
from workbench_core.store.corrections import replace_corrections

_PAUSE_MS = 2000
"""The data is listed again only once the user has paused for this long between decisions."""


class CorrectionList(QObject):
    """Each decision is written to the file at once, and is a step of the document's undo."""

    changed = Signal()

    def __init__(self, document: Document, reading: DataReading, notices: Notices) -> None:
        super().__init__(document)
        self.file: Path | None = None
        self.problem = ""
        """Why the file cannot be read, if it cannot."""
        self._rows: dict[str, Correction] = {}
        self._document = document
        self._notices = notices
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(reading.refresh)
        document.changed.connect(self._follow_document)

    def shut_down(self) -> None:
        self._pause.stop()

    def row_for(self, sample: ListedSample) -> Correction | None:
        return self._rows.get(sample.sample) or self._rows.get(composed(sample.path))

    def count(self, action: Action) -> int:
        return sum(row.action == action for row in self._rows.values())

    def reload(self) -> None:
        """Read the file again, since the user may have edited it elsewhere."""
        self.file = self._document.experiment.data.corrections_file
        self._rows, self.problem = {}, ""
        try:
            if self.file is not None:
                self._rows = {composed(row.sample): row for row in read_corrections(self.file)}
        except InputError as error:
            self.problem = str(error)
        self.changed.emit()

    def keep(self, samples: Sequence[ListedSample]) -> None:
        """Confirm the label that each is shown with, which may itself be a correction."""
        self._decide(samples, [self._labelled(each, each.label) for each in samples], "keeping")

    def relabel(self, samples: Sequence[ListedSample], labels: Sequence[str]) -> None:
        rows = [self._labelled(*pair) for pair in zip(samples, labels, strict=True)]
        self._decide(samples, rows, "relabelling")

    def exclude(self, samples: Sequence[ListedSample]) -> None:
        self._decide(samples, [self._row(each, "exclude") for each in samples], "excluding")

    def forget(self, samples: Sequence[ListedSample]) -> None:
        """Remove whatever the list says of these samples."""
        self._decide([each for each in samples if self.row_for(each)], [], "clearing")

    def _labelled(self, sample: ListedSample, label: str) -> Correction:
        if label == sample.was:
            return self._row(sample, "keep")
        return self._row(sample, "relabel", label)

    def _row(self, sample: ListedSample, action: Action, label: str = "") -> Correction:
        earlier = self.row_for(sample)
        note = earlier.note if earlier else ""
        return Correction(sample.sample, action, label, sample.was, sample.check, note)

    def _decide(self, samples: Sequence[ListedSample], rows: list[Correction], verb: str) -> None:
        if not samples:
            return
        rows = list({row.sample: row for row in rows}.values())
        names = {name for each in samples for name in (each.sample, each.path)}
        file = self.file or self._new_file()
        try:
            removed = replace_corrections(file, names, rows)
        except InputError as error:
            self._notices.say(str(error))
            return
        what = samples[0].sample if len(samples) == 1 else f"{len(samples):,} samples"
        history = self._document.history
        history.beginMacro(f"{verb} {what}")
        self._document.edit({KEY: str(file)}, "naming the list of corrections")
        history.push(_Decision(partial(self._write, file, names), removed, rows))
        history.endMacro()
        self._on_written()

    def _write(self, file: Path, names: set[str], rows: list[Correction]) -> None:
        try:
            replace_corrections(file, names, rows)
        except InputError as error:
            self._notices.say(str(error))
        self._on_written()

    def _on_written(self) -> None:
        self.reload()
        self._pause.start()

    def _new_file(self) -> Path:
        """Beside the experiment's file, but never among the data, whose readers would find it."""
        experiment, saved = self._document.experiment, self._document.path
        folder = user_folder("runs") / "corrections"
        sources = [Path(each).resolve() for each in experiment.data.sources]
        if saved is not None and not any(map(saved.resolve().parent.is_relative_to, sources)):
            folder = saved.absolute().parent
        stem = re.sub(r"\W+", "-", experiment.name.lower()).strip("-")[:40] or "data"
        endings = ("" if number == 1 else f"-{number}" for number in count(1))
        files = (folder / f"{stem}-corrections{ending}.csv" for ending in endings)
        return next(file for file in files if not file.exists())

    def _follow_document(self) -> None:
        if self._document.experiment.data.corrections_file != self.file:
            self.reload()


class _Decision(QUndoCommand):
    """It is pushed after the file has been written, so that a failure leaves nothing to undo."""

    def __init__(
        self,
        write: Callable[[list[Correction]], None],
        before: list[Correction],
        after: list[Correction],
    ) -> None:
        super().__init__()
        self._write = write
        self._before = before
        self._after = after
        self._is_done = True

    def redo(self) -> None:
        if not self._is_done:
            self._write(self._after)
        self._is_done = True

    def undo(self) -> None:
        self._write(self._before)
        self._is_done = False
