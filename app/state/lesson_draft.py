"""The lesson that is being written. Every edit is an undo command, and is on disk at once."""

import shutil
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QLockFile, QObject, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from app.state.navigation import LESSON_EDITOR, Navigation
from app.state.notices import Notice, NoticeAction, Notices
from workbench_core.errors import InputError
from workbench_core.lessons.draft import Draft, DraftFile, Place
from workbench_core.locations import user_folder

if TYPE_CHECKING:  # The rest of the lessons is imported on first use, so the window opens sooner.
    from workbench_core.lessons.result import Result

DRAFT_NAME = "draft.json"


@dataclass(frozen=True)
class StoredDraft:
    """A draft on disk that no window has open."""

    folder: Path
    title: str
    modified: float
    is_finished: bool
    """Whether it has been handed out as it now is."""


class LessonDraft(QObject):
    """Each draft has a folder of its own, which is locked for as long as a window has it open.

    So two windows never write one draft, and opening another lesson leaves the last one on disk.
    """

    changed = Signal()
    replaced = Signal()
    """Another draft has been opened, or the last one closed."""
    restored = Signal(object)
    """Undo or redo has changed the value at this `Place`."""
    stored = Signal()
    """There was an attempt to write the draft. `failure` says how it went."""
    raced = Signal()
    """`results` has grown."""
    hand_out_requested = Signal()

    def __init__(self, navigation: Navigation, notices: Notices, parent: QObject) -> None:
        super().__init__(parent)
        self._navigation = navigation
        self._notices = notices
        self._root = user_folder("config") / "lesson-drafts"
        self._lock: QLockFile | None = None
        self._handed_out: tuple[Draft, str] | None = None
        self.history = QUndoStack(self)
        self.draft: Draft | None = None
        self.folder = self._root
        """Holds the draft's file and its pictures."""
        self.failure = ""
        """Why the latest edits are not on disk. Empty if they are."""
        self.results: list[Result] = []
        """The races that were run when the draft was tried out."""

    @property
    def handed_out(self) -> str:
        """The file that the draft was saved as, unless it has been edited since."""
        if self._handed_out and self._handed_out[0] == self.draft:
            return self._handed_out[1]
        return ""

    @property
    def last_file(self) -> str:
        """The file that it was last saved as, even if it has been edited since."""
        return self._handed_out[1] if self._handed_out else ""

    @property
    def is_on_disk(self) -> bool:
        """A draft is first written when it is first edited."""
        return (self.folder / DRAFT_NAME).exists()

    def start(self, draft: Draft, fill_folder: Callable[[Path], None] | None = None) -> bool:
        """Open a new draft. False if the last one must stay, because it could not be written.

        `fill_folder` puts the draft's pictures into its folder. It may raise `InputError`.
        """
        if not self.may_leave():
            return False
        folder = self._root / uuid.uuid4().hex
        if fill_folder is not None:
            fill_folder(folder)
        self._open(draft, folder, lock=None)
        return True

    def resume(self, folder: Path) -> None:
        """Open a stored draft in the editor, or say why not."""
        if folder != self.folder:
            if not self.may_leave():
                return
            lock = _lock_of(folder)
            if not lock.tryLock(0) and lock.error() == QLockFile.LockError.LockFailedError:
                self._notices.say("That draft is open in another window. Go on with it there.")
                return
            try:
                file = DraftFile.read(folder / DRAFT_NAME)
            except InputError as error:
                lock.unlock()
                self._notices.say(str(error))
                return
            self._open(file.draft, folder, lock, file.handed_out)
        self._navigation.switch(LESSON_EDITOR)

    def edit(self, place: Place, value: object, description: str, merges: bool = False) -> None:
        """With `merges`, consecutive edits of one place, such as key presses, are undone as one."""
        assert self.draft is not None
        edited = self.draft.with_value(place, value)
        if edited != self.draft:
            self.history.push(_Edit(self, self.draft, edited, place, description, merges))

    def show(self, draft: Draft) -> None:
        """Set the draft without an undo command. The editor calls `edit` instead."""
        self.draft = draft
        self.write()
        self.changed.emit()

    def write(self) -> None:
        if self.draft is None:
            return
        try:
            self._hold_lock()
            DraftFile(draft=self.draft, handed_out=self.handed_out).write(self.folder / DRAFT_NAME)
            self.failure = ""
        except InputError as error:
            self.failure = str(error)
        self.stored.emit()

    def note_handed_out(self, draft: Draft, path: Path) -> None:
        """`draft` is the one that was saved. The teacher may have typed on meanwhile."""
        if draft == self.draft:
            self._handed_out = (draft, str(path))
            self.write()

    def note_result(self, result: "Result") -> None:
        self.results.append(result)
        self.raced.emit()

    def may_leave(self) -> bool:
        """Whether all that was typed is in some file. If it is not, the user is told what to do."""
        if self.failure:
            self.write()
        if not self.failure or self.handed_out:
            return True
        self._navigation.switch(LESSON_EDITOR)
        self._notices.say(
            f"Your lesson's draft is not saved. {self.failure} Mend that, hand the lesson out to "
            "another disk, or discard the draft."
        )
        return False

    def discard(self) -> None:
        """Delete the open draft for good."""
        if self.draft is not None:
            shutil.rmtree(self.folder, ignore_errors=True)
            self._open(None, self._root, lock=None)

    def others(self) -> list[StoredDraft]:
        """The drafts that could be resumed, the newest first."""
        found = []
        for path in self._root.glob(f"*/{DRAFT_NAME}"):
            if path.parent != self.folder and not _is_open_elsewhere(path.parent):
                with suppress(OSError):  # Another window has just discarded it.
                    found.append(_describe(path))
        return sorted(found, key=lambda stored: stored.modified, reverse=True)

    def offer_unfinished(self) -> None:
        """Add the offer to whatever the banner says."""
        unfinished = [stored for stored in self.others() if not stored.is_finished]
        if not unfinished:
            return
        newest = unfinished[0]
        text = f"Your lesson “{newest.title}” is unfinished."
        if len(unfinished) > 1:
            text += f" Lessons > Drafts has {len(unfinished) - 1} more."
        action = NoticeAction("Go on writing", lambda: self.resume(newest.folder))
        notice = self._notices.latest if self._notices.latest.text else Notice(tone="info")
        text = f"{notice.text}\n{text}".lstrip()
        self._notices.post(replace(notice, text=text, actions=(*notice.actions, action)))

    def shut_down(self) -> None:
        self.history.blockSignals(True)
        if self.failure:
            self.write()
        self._let_go()

    def _open(
        self, draft: Draft | None, folder: Path, lock: QLockFile | None, handed_out: str = ""
    ) -> None:
        self._let_go()
        self.history.clear()
        self.draft = draft
        self.folder = folder
        self._lock = lock
        self._handed_out = (draft, handed_out) if draft and handed_out else None
        self.failure = ""
        self.results = []
        self.replaced.emit()

    def _hold_lock(self) -> None:
        if self._lock is None:
            self._lock = _lock_of(self.folder)
        if not self._lock.isLocked():
            with suppress(OSError):  # Writing the draft fails too, and says why.
                self._root.mkdir(parents=True, exist_ok=True)
            self._lock.tryLock(0)

    def _let_go(self) -> None:
        if self.draft is not None and not self.is_on_disk:
            shutil.rmtree(self.folder, ignore_errors=True)  # It holds only copies of pictures.
        if self._lock is not None:
            self._lock.unlock()


class _Edit(QUndoCommand):
    def __init__(
        self,
        owner: LessonDraft,
        before: Draft,
        after: Draft,
        place: Place,
        description: str,
        merges: bool,
    ) -> None:
        super().__init__(description)
        self._owner = owner
        self._before = before
        self._merges = merges
        self._was_undone = False
        self.after = after
        self.place = place

    def id(self) -> int:
        return 1 if self._merges else -1  # Qt never merges commands whose id is -1.

    def mergeWith(self, other: QUndoCommand) -> bool:
        if not isinstance(other, _Edit) or other.place != self.place or self._was_undone:
            return False
        self.after = other.after
        return True

    def redo(self) -> None:
        self._owner.show(self.after)
        if self._was_undone:
            self._owner.restored.emit(self.place)

    def undo(self) -> None:
        self._was_undone = True
        self._owner.show(self._before)
        self._owner.restored.emit(self.place)


def _lock_of(folder: Path) -> QLockFile:
    lock = QLockFile(str(folder.with_suffix(".lock")))
    lock.setStaleLockTime(0)  # Stale only once its process is gone, however old.
    return lock


def _is_open_elsewhere(folder: Path) -> bool:
    lock = _lock_of(folder)
    if lock.tryLock(0):
        lock.unlock()
        return False
    return lock.error() == QLockFile.LockError.LockFailedError


def _describe(path: Path) -> StoredDraft:
    modified = path.stat().st_mtime
    try:
        file = DraftFile.read(path)
    except InputError:  # Choosing it says why.
        return StoredDraft(path.parent, "A draft that cannot be opened", modified, False)
    title = file.draft.title.strip() or "Untitled lesson"
    return StoredDraft(path.parent, title, modified, bool(file.handed_out))
