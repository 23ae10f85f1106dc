"""The OS lock that says a run has a living writer. The OS drops it when the writer dies."""

import os
import sys
import time
import weakref
from contextlib import suppress
from pathlib import Path

if sys.platform == "win32":
    import msvcrt

    def _try_lock(descriptor: int, shared: bool) -> bool:
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True

else:
    import fcntl

    def _try_lock(descriptor: int, shared: bool) -> bool:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True


class WriterLock:
    """An exclusive lock on a file, which `is_locked` can see from any process."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor: int | None = None

    def acquire(self, timeout: float = 1.0) -> bool:
        """Returns False if another writer holds it. Retries, since viewers hold it briefly."""
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            self._path.parent.mkdir(exist_ok=True)
            try:
                self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
                locked = _try_lock(self._descriptor, shared=False)
                # A writer that has just finished may have removed the file that we opened.
                if locked and os.path.samestat(os.fstat(self._descriptor), self._path.stat()):
                    _held.add(self)
                    return True
            except FileNotFoundError:
                pass
            self.release()
            time.sleep(0.02)
        return False

    def release(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def remove(self) -> None:
        """Releases the lock, and deletes its file unless that would take it from another writer."""
        # On POSIX the file must go while it is held. Windows deletes only a file that nobody has
        # open, so there the first attempt fails, and the second cannot hurt the next writer.
        try:
            self._path.unlink()
        except OSError:
            self.release()
            if sys.platform == "win32":
                with suppress(OSError):
                    self._path.unlink()
        else:
            self.release()


def is_locked(path: Path) -> bool:
    """Whether a writer holds the lock. Read access is enough, so it works on anyone's run."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError:
        return False
    try:
        return not _try_lock(descriptor, shared=True)
    finally:
        os.close(descriptor)


_held: weakref.WeakSet[WriterLock] = weakref.WeakSet()


def _release_inherited() -> None:
    # Otherwise a forked child would keep a dead writer's run looking alive.
    for lock in _held:
        lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_release_inherited)
