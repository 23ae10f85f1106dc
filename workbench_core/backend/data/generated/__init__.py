"""Bundled data that is made, not shipped. It is written in the formats that users' own data has."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from workbench_core.backend.data.generated import scenes, tables
from workbench_core.backend.data.listing import Progress
from workbench_core.errors import InputError
from workbench_core.locations import user_folder

_EDITION = 1
"""Raise it, and keep the old way too, if a set ever has to change: runs resume on this data."""
_MAKERS: dict[str, tuple[Callable[[Path], None], str]] = {
    "friedman": (tables.write_friedman, "friedman.csv"),
    "toy-spanish": (tables.write_spanish, "pairs.tsv"),
    "fashion-scenes": (scenes.write_scenes, ""),
    "fashion-jpegs": (scenes.write_jpegs, ""),
}


def generated(name: str, progress: Progress) -> Path:
    """Where that set lies in the cache. It appears whole or not at all."""
    write, inside = _MAKERS[name]
    folder = user_folder("cache") / "generated" / f"{name}-{_EDITION}"
    if not (folder / inside).exists():
        progress(f"Generating {name}", 0, 0)
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            _write_whole(folder, write, inside)
        except OSError as error:
            raise InputError(
                f"Cannot write {name} to {folder.parent}: {error.strerror}. Free some space, or "
                "set TRICKBENCH_HOME to a folder that can be written."
            ) from None
    return folder / inside


def _write_whole(folder: Path, write: Callable[[Path], None], inside: str) -> None:
    draft = Path(tempfile.mkdtemp(prefix=".draft-", dir=folder.parent))
    try:
        write(draft / inside)
        draft.replace(folder)
    except OSError:
        if not (folder / inside).exists():  # Or another process was quicker.
            raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)
