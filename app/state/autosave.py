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


class Drafts(QObject):
    """Each window has a draft of its own, locked for as long as the window lives."""

    def __init__(self, document: Document, parent: QObject) -> None:
        super().__init__(parent)
        self._document, self._folder = document, user_folder("config") / "drafts"
        self.path = self._folder / f"{uuid.uuid4().hex}.json"
        self._lock = _lock_of(self.path)
        self._settling = QTimer(self, singleShot=True, interval=_SETTLING_MS)
        self._settling.timeout.connect(self.write)
        document.changed.connect(self._soon)
        document.history.cleanChanged.connect(self._soon)

    def recover(self) -> str:
        """Takes up the newest draft whose window is gone, and says so."""
        for path in sorted(self._folder.glob("*.json"), key=_modified, reverse=True):
            if not (lock := _lock_of(path)).tryLock(0):
                continue
            try:
                draft = json.loads(path.read_text("utf-8"))
                experiment = Experiment.from_table(draft["experiment"])
                self._document.replace(experiment, Path(draft["path"]) if draft["path"] else None)
                self._document.history.resetClean()
                self._lock.tryLock(0)
                path.rename(self.path)  # Which works on a full disk too.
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
            draft = {"path": str(document.path or ""), "experiment": document.table}
            with creating(self.path, replace=True) as file:
                file.write_text(json.dumps(draft), "utf-8")

    def shut_down(self) -> None:
        self.write()
        self._lock.unlock()

    def _soon(self, *_: object) -> None:
        if not self._settling.isActive():
            self._settling.start()


def _lock_of(draft: Path) -> QLockFile:
    lock = QLockFile(str(draft.with_suffix(".lock")))
    lock.setStaleLockTime(0)  # Stale only once its process is gone, however old.
    return lock


def _modified(path: Path) -> float:
    with suppress(OSError):
        return path.stat().st_mtime
    return 0
