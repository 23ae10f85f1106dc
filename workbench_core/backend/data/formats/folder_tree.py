"""Lists the files in a tree of folders, in a fixed order."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from workbench_core.backend.data.problems import problem
from workbench_core.spec.protocol.data import SampleProblem

_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir")


class Contents(NamedTuple):
    """The sorted names of what lies directly in a folder."""

    folders: list[str]
    files: list[str]


def contents_of(folder: Path) -> Contents:
    """Leaves out hidden entries, and the folders that macOS and Synology add."""
    folders, files = [], []
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(".") or entry.name in _SYSTEM_FOLDERS:
                continue
            if entry.is_dir():
                folders.append(entry.name)
            else:
                files.append(entry.name)
    return Contents(sorted(folders), sorted(files))


def walk(root: Path, inside: str, problems: list[SampleProblem]) -> Iterator[str]:
    """The visible files below `root / inside`, as paths from `root`.

    A folder that several links lead to is listed once. One that cannot be listed is added to
    `problems`.
    """
    waiting = [inside]
    seen = set()
    while waiting:
        folder = waiting.pop()
        try:
            stat = (root / folder).stat()
            folders, files = contents_of(root / folder)
        except OSError as error:
            problems.append(problem(str(root / folder), f"cannot be listed: {error.strerror}"))
            continue
        identity = stat.st_dev, stat.st_ino
        if stat.st_ino and identity in seen:  # Some file systems give every folder the inode 0.
            continue
        seen.add(identity)
        prefix = f"{folder}/" if folder else ""
        yield from (prefix + name for name in files)
        waiting += (prefix + name for name in reversed(folders))
