"""Finds the image that a table's cell means: a path, a Windows path, a file name or an id."""

import os
import posixpath
import unicodedata
from collections import Counter
from functools import cached_property
from pathlib import Path

from workbench_core.backend.data.images import SUFFIXES, BadSample
from workbench_core.backend.data.listing import Progress
from workbench_core.backend.data.sources.folders import walk


class FileFinder:
    def __init__(self, root: Path, progress: Progress) -> None:
        self._root, self._progress = root, progress

    def find(self, cell: str) -> str:
        """A path from the table's folder, or an absolute one. Raises `BadSample`."""
        name = _tidy(cell)
        if self._exists(name):
            return name
        # The longest end of the path that matches wins: the start may be another machine's.
        parts = _comparable(name).split("/")
        candidates = self._by_name.get(parts[-1], [])
        for length in range(len(parts), 0, -1):
            folders = parts[-length:-1]
            found = [f for f in candidates if _comparable(f).split("/")[-length:-1] == folders]
            if len(found) == 1 and (length > 1 or len(parts) == 1 or self._alone(found[0])):
                return found[0]
            if len(found) > 1 and length == len(parts):
                raise BadSample(f"could be {found[0]} or {found[1]}; give its folder too")
        raise BadSample(f"no such image in or below {self._root}")

    def _alone(self, found: str) -> bool:
        """A bare name stands in for a path only where no folder could be telling files apart."""
        return "/" not in found or len(self._folders) == 1

    def _exists(self, name: str) -> bool:
        return os.path.isfile(os.path.join(self._root, name))  # noqa: PTH113, PTH118

    @cached_property
    def _folders(self) -> set[str]:
        return {posixpath.dirname(file) for files in self._by_name.values() for file in files}

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for count, file in enumerate(walk(self._root, "", [])):
            if count % 2000 == 0:
                self._progress("Looking for the images", count, 0)
            if file.lower().endswith(SUFFIXES):
                name = _comparable(posixpath.basename(file))
                for key in (name, name.rpartition(".")[0]):
                    found.setdefault(key, []).append(file)
        return found


def _comparable(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def stand_ins(found: dict[int, tuple[str, str]]) -> list[int]:
    """The keys of those (cell, file) pairs whose file only shares its name with the one meant.

    A table made elsewhere has all its paths moved alike. One path that needs a move of its
    own, such as val/1.png read as train/1.png, is a missing file.
    """
    moves = {}
    for key, pair in found.items():
        meant, real = (posixpath.dirname(_comparable(_tidy(p))).split("/") for p in pair)
        if meant != [""]:
            while meant and real and meant[-1] == real[-1]:
                meant, real = meant[:-1], real[:-1]
            moves[key] = (tuple(meant), tuple(real)) if meant else None
    counts = Counter(moves.values())
    usual = None if None in counts or not counts else counts.most_common(1)[0][0]
    return [key for key, move in moves.items() if move != usual]


def _tidy(cell: str) -> str:
    return posixpath.normpath(cell.replace("\\", "/"))
