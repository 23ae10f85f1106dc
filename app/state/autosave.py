"""Keeps unsaved edits on disk, so that they come back after a crash."""

import json
import uuid
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QLockFile, QObject, QTimer

from app.state.document import Document
from workbench_core.errors import InputError
from workbench_core.locations import user_folder
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.store.outputs import creating

_SETTLING_MS = 300


class Autosave(QObject):
    """Each window has an autosave file of its own, locked for as long as the window lives."""

    def __init__(self, document: Document, parent: QObject) -> None:
        super().__init__(parent)
        self._document = document
        self._folder = user_folder("config") / "drafts"
        self.path = self._folder / f"{uuid.uuid4().hex}.json"
        self._lock = _lock_of(self.path)
        self._settling = QTimer(self, singleShot=True, interval=_SETTLING_MS)
        self._settling.timeout.connect(self.write)
        document.changed.connect(self._schedule_write)
        document.history.cleanChanged.connect(self._schedule_write)

    def recover(self) -> str:
        """Open the newest autosave whose window is gone, and return a notice about it, if any."""
        for path in sorted(self._folder.glob("*.json"), key=_modified, reverse=True):
            lock = _lock_of(path)
            if not lock.tryLock(0):
                continue
            try:
                saved = json.loads(path.read_text("utf-8"))
                experiment = Experiment.from_table(saved["experiment"])
                self._document.replace(experiment, Path(saved["path"]) if saved["path"] else None)
                self._document.history.resetClean()
                self._lock.tryLock(0)
                path.rename(self.path)  # Unlike writing, renaming works on a full disk.
                return "Your unsaved edits from last time are back. Save them to keep them."
            except (OSError, ValueError, LookupError, TypeError, InputError) as error:
                with suppress(OSError):
                    path = path.rename(path.with_suffix(".unread"))
                return f"Your unsaved edits could not be opened: {error} They are kept in {path}."
            finally:
                lock.unlock()
        return ""

    def write(self) -> None:
        self._settling.stop()
        document = self._document
        with suppress(OSError, InputError):  # A full disk must not stop the editing.
            if document.history.isClean():
                self.path.unlink(missing_ok=True)
                return
            self._folder.mkdir(parents=True, exist_ok=True)
            if not self._lock.isLocked():
                self._lock.tryLock(0)
            saved = {"path": str(document.path or ""), "experiment": document.table}
            with creating(self.path, replace=True) as file:
                file.write_text(json.dumps(saved), "utf-8")

    def shut_down(self) -> None:
        self.write()
        self._lock.unlock()

    def _schedule_write(self, *_: object) -> None:
        if not self._settling.isActive():
            self._settling.start()


def _lock_of(path: Path) -> QLockFile:
    lock = QLockFile(str(path.with_suffix(".lock")))
    lock.setStaleLockTime(0)  # Stale only once its process is gone, however old.
    return lock


def _modified(path: Path) -> float:
    with suppress(OSError):
        return path.stat().st_mtime
    return 0
