"""Finds the image that a table's cell means: a path, a Windows path, a file name or an id."""

import os
import posixpath
import unicodedata
from collections import Counter
from functools import cached_property
from pathlib import Path

from workbench_core.backend.data.formats.folder_tree import walk
from workbench_core.backend.data.images import is_image_name
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.sources.folder_names import split_mentioned
from workbench_core.spec.protocol.base import Progress


class FileFinder:
    """Finds images in and below one folder, which it lists only if a path is not simply there."""

    def __init__(self, root: Path, progress: Progress, split: int | None = None) -> None:
        """Of several images of one name, such as train/1.png and test/1.png, `split`'s is meant."""
        self.root = root
        self._split = split
        self._progress = progress

    def find(self, cell: str) -> str:
        """The image's path from the root, or an absolute one. Raises `BadSample`."""
        name = _normalised(cell)
        if self._exists(name):
            return name
        # The longest end of the path that matches wins: the start may be another machine's.
        parts = _comparable(name).split("/")
        candidates = self._by_name.get(parts[-1], [])
        for length in range(len(parts), 0, -1):
            folders = parts[-length:-1]
            found = [
                file for file in candidates if _comparable(file).split("/")[-length:-1] == folders
            ]
            ignores_all_folders = length == 1 and len(parts) > 1
            if len(found) == 1 and (not ignores_all_folders or self._name_is_enough(found[0])):
                return found[0]
            if len(found) > 1 and length == len(parts):
                if len(in_split := list(filter(self._lies_in_split, found))) == 1:
                    return in_split[0]
                if self._split is not None and _differ_in_case_of_folders(found):
                    return found[0]
                raise BadSample(f"could be {found[0]} or {found[1]}; give its folder too")
        raise BadSample(f"no such image in or below {self.root}")

    def _lies_in_split(self, file: str) -> bool:
        return self._split is not None and split_mentioned(posixpath.dirname(file)) == self._split

    def _name_is_enough(self, file: str) -> bool:
        """A cell's folders may be ignored only where folders cannot be telling files apart."""
        return "/" not in file or len(self._folders) == 1

    def _exists(self, name: str) -> bool:
        # pathlib would be ten times slower, and this runs for every row.
        return os.path.isfile(os.path.join(self.root, name))  # noqa: PTH113, PTH118

    @cached_property
    def _folders(self) -> set[str]:
        return {posixpath.dirname(file) for files in self._by_name.values() for file in files}

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        """The images below the root, by their name both with and without its ending."""
        found: dict[str, list[str]] = {}
        for count, file in enumerate(walk(self.root, "", [])):
            if count % 2000 == 0:
                self._progress("Looking for the images", count, 0)
            if is_image_name(file):
                name = _comparable(posixpath.basename(file))
                for key in (name, name.rpartition(".")[0]):
                    found.setdefault(key, []).append(file)
        return found


def false_matches(cells: dict[int, str], files: dict[int, str]) -> list[int]:
    """The lines whose file in `files` only shares its name with the one that the cell means.

    In a table that was made elsewhere, all paths differ from the real ones in the same way. A path
    that differs in a way of its own, such as val/1.png found as train/1.png, is a missing file.
    """
    differences: dict[int, tuple[tuple[str, ...], tuple[str, ...]] | None] = {}
    for line, file in files.items():
        meant, real = _folder_names(cells[line]), _folder_names(file)
        if meant == [""]:
            continue
        while meant and real and meant[-1] == real[-1]:
            meant.pop()
            real.pop()
        differences[line] = (tuple(meant), tuple(real)) if meant else None
    counts = Counter(differences.values())
    usual = None
    if counts and None not in counts:
        usual = counts.most_common(1)[0][0]
    return [line for line, difference in differences.items() if difference != usual]


def _differ_in_case_of_folders(files: list[str]) -> bool:
    """Some archives hold a folder twice, as Images and images."""
    return len({(_comparable(file), posixpath.basename(file)) for file in files}) == 1


def _folder_names(path: str) -> list[str]:
    return posixpath.dirname(_comparable(_normalised(path))).split("/")


def _comparable(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _normalised(cell: str) -> str:
    return posixpath.normpath(cell.replace("\\", "/"))
