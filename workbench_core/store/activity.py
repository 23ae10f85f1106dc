"""Lists what this user is training on this machine, wherever its files are, so timings can wait."""

import os
import platform
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from workbench_core.errors import InputError
from workbench_core.locations import user_folder
from workbench_core.store.lock import WriterLock, is_locked


def machine_folder() -> Path:
    """A folder for this machine alone, since a cluster's machines share the user's home."""
    return user_folder("cache") / "active" / platform.node()


@contextmanager
def listed_as_active(path: Path) -> Iterator[None]:
    """Lists a run file, or a study's folder, until the block ends or the process dies."""
    entry = lock = None
    with suppress(OSError, InputError):  # Training must not depend on a writable cache folder.
        machine_folder().mkdir(parents=True, exist_ok=True)
        entry = machine_folder() / secrets.token_hex(8)
        lock = WriterLock(entry.with_suffix(".lock"))
        lock.acquire()
        entry.with_suffix(".path").write_bytes(os.fsencode(path.absolute()))
    try:
        yield
    finally:
        if entry is not None and lock is not None:
            lock.release()
            _remove(entry)


def active_paths() -> list[Path]:
    """Everything that is listed. The entries of processes that have died are removed."""
    paths = []
    for entry in machine_folder().glob("*.path"):
        if is_locked(entry.with_suffix(".lock")):
            with suppress(OSError):
                paths.append(Path(os.fsdecode(entry.read_bytes())))
        else:
            _remove(entry)
    return paths


def _remove(entry: Path) -> None:
    for suffix in (".path", ".lock"):
        with suppress(OSError):
            entry.with_suffix(suffix).unlink()
