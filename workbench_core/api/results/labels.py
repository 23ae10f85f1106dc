"""The results of `suspects` and `duplicates`. Each is a sequence, with the likeliest item first."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Generic, TypeVar, overload

from workbench_core.api.results import notebook
from workbench_core.api.results.base import Result, Table
from workbench_core.errors import InputError
from workbench_core.spec.protocol import label_text
from workbench_core.spec.protocol.labels import DuplicateList, DuplicatePair, Suspect, SuspectList

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ItemT = TypeVar("ItemT")


class _RankedList(Result, Generic[ItemT]):
    def __init__(
        self, items: Sequence[ItemT], examined: int, summary: str, notes: list[str]
    ) -> None:
        self._items = list(items)
        self.examined = examined
        """How many samples were looked at."""
        self.summary = summary
        self.notes = notes

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[ItemT]:
        return iter(self._items)

    @overload
    def __getitem__(self, position: int) -> ItemT: ...

    @overload
    def __getitem__(self, position: slice) -> list[ItemT]: ...

    def __getitem__(self, position: int | slice) -> ItemT | list[ItemT]:
        return self._items[position]

    def _draw(self) -> "Figure":
        raise InputError("A list of samples has no figure. Save it as .csv or .tex.")

    def _sentences(self) -> list[str]:
        return [self.summary, *self.notes]

    def _repr_html_(self) -> str:
        table = notebook.table(self.table()) if self._items else ""
        return notebook.block(
            notebook.headline(self.summary), table, notebook.paragraphs(self.notes)
        )


class Suspects(_RankedList[Suspect]):
    """The samples whose label is probably wrong. Each has `path`, `label` and `suggested`."""

    def __init__(self, found: SuspectList) -> None:
        summary = label_text.describe_suspects(found)
        super().__init__(found.suspects, found.examined, summary, found.notes)
        self._found = found

    def to_json(self) -> list[dict[str, object]]:
        """What the command prints with `--json`."""
        return label_text.suspects_json(self._found)

    def table(self) -> Table:
        return label_text.suspects_table(self._found)


class Duplicates(_RankedList[DuplicatePair]):
    """The pairs of copies across splits. Each has `first`, `second` and `similarity`."""

    def __init__(self, found: DuplicateList) -> None:
        super().__init__(found.pairs, found.examined, label_text.describe_duplicates(found), [])
        self._found = found

    def to_json(self) -> list[dict[str, object]]:
        """What the command prints with `--json`."""
        return [pair.model_dump() for pair in self]

    def table(self) -> Table:
        return label_text.duplicates_table(self._found)
