"""Names samples in a way that holds wherever their source lies, for the list of corrections."""

import hashlib
import os
import re
from bisect import bisect_right
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from pathlib import Path

import numpy as np

from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.problems import BadSample
from workbench_core.spec.experiment.corrections import composed

_PLACE_IN_TABLE = re.compile(r"(.*), ((?:line|row) \d+)", re.DOTALL)
_CHECK_DIGITS = 8


class SampleNames:
    """The names of the samples of some sources, in the order in which those are joined.

    A file of its own is named by its path from the source, a table's row by its line, and any other
    sample by its position. The names of a second source begin with `2: `, and so on.
    """

    def __init__(self, sources: tuple[str, ...], parts: list[Listing]) -> None:
        self._sources = sources
        self._parts = parts
        self._starts = [0, *accumulate(len(part.store) for part in parts)]

    def __reduce__(self) -> tuple[object, ...]:
        """A loader's spawned workers get the dataset. They name no samples, so it is sent empty."""
        return SampleNames, ((), [])

    def name(self, index: int) -> str:
        number, inner = self._locate(index)
        name = composed(self._name_in_source(number, inner))
        return f"{number + 1}: {name}" if number else name

    def find(self, name: str) -> list[int]:
        """The samples of that name, or of that full path. A table may list one file twice."""
        name = composed(name)
        for spelling in (name, name.replace("\\", "/").removeprefix("./")):
            if spelling in self.by_name:
                return self.by_name[spelling]
        return self._by_path.get(name, [])

    def check(self, index: int) -> str:
        """A short hash of the sample as its source holds it, or "" if it need not be constant.

        It starts with a letter, or a spreadsheet would turn some of them into numbers.
        """
        number, inner = self._locate(index)
        with suppress(BadSample, OSError):
            if content := _content(self._parts[number], inner):
                return "x" + hashlib.sha256(content).hexdigest()[:_CHECK_DIGITS]
        return ""

    @cached_property
    def by_name(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for index in range(self._starts[-1]):
            found.setdefault(self.name(index), []).append(index)
        return found

    @cached_property
    def _by_path(self) -> dict[str, list[int]]:
        """The same by the names that messages and the commands print."""
        found: dict[str, list[int]] = {}
        for start, part in zip(self._starts, self._parts, strict=False):
            for inner in range(len(part.store)):
                found.setdefault(composed(part.store.name(inner)), []).append(start + inner)
        return found

    @cached_property
    def _folders(self) -> list[str]:
        """For each source, the folder that the paths of its files start from."""
        paths = map(Path, self._sources)
        return [str(path if path.is_dir() else path.parent) for path in paths]

    def _locate(self, index: int) -> tuple[int, int]:
        number = bisect_right(self._starts, index) - 1
        return number, int(index) - self._starts[number]

    def _name_in_source(self, number: int, inner: int) -> str:
        store, source = self._parts[number].store, self._sources[number]
        is_path = os.path.isabs(source)  # noqa: PTH117 - a Path for each sample would be slow
        if file := store.own_file(inner):
            return _relative(file, self._folders[number]) if is_path else f"item {inner}"
        place = _PLACE_IN_TABLE.fullmatch(store.name(inner))
        if place is None:
            return f"item {inner}"
        table, line = place.groups()
        if table == source or not is_path:
            return line
        return f"{_relative(table, self._folders[number])} {line}"


def _relative(file: str, folder: str) -> str:
    if file.startswith(folder + os.sep):
        relative = file[len(folder) + 1 :]
    else:
        try:
            relative = os.path.relpath(file, folder)
        except ValueError:  # Windows has no path from one drive to another.
            relative = file
    return relative.replace(os.sep, "/")


def _content(part: Listing, index: int) -> bytes:
    """The sample without its label, as nearly as possible untouched by the data's options."""
    if file := part.store.file(index):
        return Path(file).read_bytes()
    if part.cells_of is not None:
        return repr([cell.text for cell in part.cells_of(index)]).encode()
    if part.store.runs_user_code:
        return b""
    return np.ascontiguousarray(part.store.unconverted(index, 0)).tobytes()
