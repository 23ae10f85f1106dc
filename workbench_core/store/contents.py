"""A run's records, gathered in memory. The writer and every viewer build the same thing."""

from collections.abc import Iterable
from copy import copy
from typing import Any

import numpy as np

from workbench_core.spec.experiment.records import Fact, Record, Reset, Rows


class Table:
    """Equally long columns, one of which is `step`.

    They grow by doubling, so an append costs the same at any length.
    """

    def __init__(self) -> None:
        self._buffers: dict[str, np.ndarray] = {}
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, name: str) -> np.ndarray:
        return self._buffers[name][: self._length]

    def columns(self) -> dict[str, np.ndarray]:
        return {name: self[name] for name in self._buffers}

    def append(self, columns: dict[str, np.ndarray]) -> None:
        start = self._length
        end = start + len(columns["step"])
        for name, values in columns.items():
            buffer = self._buffers.get(name, values[:0])
            dtype = np.promote_types(buffer.dtype, values.dtype)  # Text columns widen.
            if end > len(buffer) or dtype != buffer.dtype:
                grown = np.empty((max(end, 2 * start), *values.shape[1:]), dtype)
                grown[:start] = buffer[:start]
                buffer = grown
            buffer[start:end] = values
            self._buffers[name] = buffer
        self._length = end

    def thin(self, most: int) -> None:
        """If there are over `most` rows, keeps the last and some evenly spaced ones."""
        if self._length <= most:
            return
        steps = self["step"]
        # With a power of two as the spacing, the rows to keep are among those kept last time.
        spacing = 2 ** int(2 * steps[-1] // most).bit_length()
        _, first_rows = np.unique(steps // spacing, return_index=True)
        rows = np.union1d(first_rows, [len(steps) - 1])
        self._buffers = {name: column[rows] for name, column in self.columns().items()}
        self._length = len(rows)

    def drop_after(self, step: int) -> None:
        self._length = int(np.searchsorted(self["step"], step, side="right"))


class RunContents:
    """The tables and the facts of one run, by name."""

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self.tables: dict[str, Table] = {}
        self.facts: dict[str, Any] = {}
        """JSON values. `docs/run-file.md` lists them, and `spec/protocol` has their types."""
        self.add(records)

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            match record:
                case Reset():
                    self.tables, self.facts = {}, {}
                case Fact(name, value):
                    self.facts[name] = value
                case Rows(table, columns):
                    self.tables.setdefault(table, Table()).append(columns)

    def under(self, group: str) -> dict[str, Table]:
        """The tables below a group such as `metrics`, by the rest of their names."""
        prefix = group + "/"
        return {
            name.removeprefix(prefix): table
            for name, table in self.tables.items()
            if name.startswith(prefix)
        }

    def events(self, kind: str) -> list[str]:
        """The distinct texts of one kind of event, oldest first."""
        table = self.tables.get("events")
        if table is None:
            return []
        texts = table["text"][table["kind"] == kind.encode()]
        return list(dict.fromkeys(text.decode("utf-8", "replace") for text in texts))

    def until(self, step: int) -> "RunContents":
        """The run as it stood at that step. The result shares its memory with this object."""
        earlier = RunContents()
        earlier.facts = self.facts
        earlier.tables = {name: copy(table) for name, table in self.tables.items()}
        earlier.rewind(step)
        return earlier

    def rewind(self, step: int) -> None:
        """Drops the measurements after `step`, which a resumed run takes again. Events stay."""
        for name, table in list(self.tables.items()):
            if name != "events":
                table.drop_after(step)
                if not len(table):
                    del self.tables[name]
