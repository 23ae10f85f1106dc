"""Writes that a kill, a power cut or a full disk cannot leave half done."""

import errno
import io
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import h5py

_READER_WAIT_SECONDS = 10.0
_IN_USE_ON_WINDOWS = (5, 32)
"""ERROR_ACCESS_DENIED and ERROR_SHARING_VIOLATION."""


class _ErrorHoldingFile(io.FileIO):
    """Stores a write error instead of raising it, since HDF5 may crash while it handles one."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        view = memoryview(data).cast("B")
        size = len(view)
        try:
            while len(view) and self.error is None:
                view = view[super().write(view) :]
        except OSError as error:
            self.error = error
        return size

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return size or 0


@contextmanager
def replacing_hdf5(path: Path, staging: Path) -> Iterator[h5py.File]:
    """Builds an HDF5 file at `staging`, and moves it to `path` only once it is whole on disk."""
    try:
        with _ErrorHoldingFile(staging, "w+") as raw:
            try:
                # The 1.8 layout checksums its metadata, and every h5dump in use reads it.
                with h5py.File(raw, "w", libver=("v108", "v110")) as file:
                    yield file
            finally:
                if raw.error:
                    raise raw.error
            os.fsync(raw.fileno())
        replace_file(staging, path)
        _sync_folder(path.parent)
    finally:
        staging.unlink(missing_ok=True)


def replace_file(new: Path, path: Path) -> None:
    """Renames `new` to `path`. Windows refuses while a reader has either open, so this waits."""
    deadline = time.monotonic() + _READER_WAIT_SECONDS
    while True:
        try:
            new.replace(path)
            return
        except PermissionError as error:
            if not _may_be_in_use(error) or time.monotonic() > deadline:
                raise
        time.sleep(0.02)


def _may_be_in_use(error: OSError) -> bool:
    return getattr(error, "winerror", None) in _IN_USE_ON_WINDOWS


def _sync_folder(folder: Path) -> None:
    """Makes a rename inside the folder survive a power cut."""
    with suppress(OSError):  # Windows and some network file systems cannot sync a folder.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
DISK_IS_FULL = "the disk is full"
"""Words in the error of a write that found no space."""


def explain_write_error(error: OSError, path: Path) -> str:
    """Why `path` cannot be written, and what to do about it."""
    if error.errno in NO_SPACE:
        return f"Cannot write {path}: {DISK_IS_FULL}, or a quota is reached. Free some space."
    if _may_be_in_use(error):
        return (
            f"Cannot write {path}: another program has it open, or the folder is read-only. "
            "Close that program, or use another folder."
        )
    if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        return f"Cannot write {path}: the folder is read-only. Use one that you can write to."
    return f"Cannot write {path}: {error.strerror or error}. Check the path and the disk."
