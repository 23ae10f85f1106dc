"""Finds a worksheet's merged cells and formulas, which openpyxl leaves out when it streams."""

from dataclasses import dataclass, field
from typing import IO, NamedTuple
from xml.parsers import expat

from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries


class Merge(NamedTuple):
    """A block of merged cells. Rows and columns count from 1, and the last ones are included."""

    left: int
    top: int
    right: int
    bottom: int


@dataclass
class Structure:
    """What a worksheet holds besides its values."""

    merges: list[Merge] = field(default_factory=list)
    unsaved: list[tuple[int, int]] = field(default_factory=list)
    """The row and column of each formula whose result the file lacks."""


def read_structure(xml: IO[bytes]) -> Structure:
    scanner = _Scanner()
    parser = expat.ParserCreate()
    parser.StartElementHandler = scanner.start
    parser.CharacterDataHandler = scanner.text
    parser.ParseFile(xml)
    return scanner.finish()


class _Scanner:
    """Follows the elements `row`, `c` (a cell), `f` (its formula) and `v` (its value)."""

    def __init__(self) -> None:
        self._structure = Structure()
        self._results: dict[tuple[int, int], str] = {}
        """The formulas with no result or with 0, and that result."""
        self._formulas = 0
        self._row = self._column = 0
        self._cell: dict[str, str] = {}
        self._formula: tuple[int, int] | None = None
        self._element = ""

    def start(self, name: str, attributes: dict[str, str]) -> None:
        self._element = name = name.rpartition(":")[2]
        if name == "c":
            self._cell, self._formula = attributes, None
            self._column += 1
        elif name == "row":
            self._row, self._column = int(attributes.get("r", self._row + 1)), 0
            self._cell, self._formula = {}, None
        elif name == "f" and self._cell:
            self._start_formula()
        elif name == "mergeCell":
            bounds = range_boundaries(attributes["ref"])
            if None not in bounds:
                self._structure.merges.append(Merge(*bounds))
        elif name == "extLst":  # Extensions, such as data validations, have formulas of their own.
            self._cell = {}

    def _start_formula(self) -> None:
        self._formulas += 1
        if self._cell.get("t") == "str":  # Its result is text, which may well be empty.
            return
        reference = self._cell.get("r")
        self._formula = coordinate_to_tuple(reference) if reference else (self._row, self._column)
        self._results[self._formula] = ""

    def text(self, text: str) -> None:
        if self._formula is not None and self._element in ("v", "t") and text.strip():
            if text == "0":
                self._results[self._formula] = text
            else:
                del self._results[self._formula]
            self._formula = None

    def finish(self) -> Structure:
        # XlsxWriter, which pandas uses, saves 0 as the result of every formula.
        all_zero = len(self._results) == self._formulas > 1
        unsaved = [cell for cell, result in self._results.items() if all_zero or not result]
        self._structure.unsaved = unsaved
        return self._structure
