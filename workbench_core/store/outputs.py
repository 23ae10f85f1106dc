"""Writes exported files whole or not at all, and over no file unless the user has agreed."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from workbench_core.errors import InputError
from workbench_core.store.disk import explain_write_error, replace_file


def refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path} already exists, and is never overwritten. Choose another name.")


@contextmanager
def creating(path: Path, replace: bool = False) -> Iterator[Path]:
    """Yields a temporary path for a file or a folder, and renames it to `path` if all goes well.

    Pass `replace` only if the user has agreed to overwrite `path`.
    """
    if not replace:
        refuse_existing(path)
    temporary = path.with_name(f".{os.getpid()}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        replace_file(temporary, path)
    except OSError as error:
        raise InputError(explain_write_error(error, path)) from None
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
        with suppress(OSError):
            temporary.unlink()
