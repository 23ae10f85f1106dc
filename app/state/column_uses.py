"""What a user can make of a table's column, and the options of `[data]` that say so."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from workbench_core.spec.experiment.data_options import ColumnType, DataOptions
from workbench_core.spec.protocol.audit_text import describe_role
from workbench_core.spec.protocol.reading import ColumnReading

_NAMING_ONE = ("label_column", "group_by", "id_column", "path_column", "text_column")
_NAMING_SEVERAL = ("label_columns", "ignore_columns")
COLUMN_OPTIONS = (*_NAMING_ONE, *_NAMING_SEVERAL, "column_types")


@dataclass(frozen=True)
class ColumnUse:
    """One entry of the list beside a column."""

    title: str
    option: str = ""
    """The option that names the column. It is empty if the use is left to the reader."""
    holds: str = ""
    """The column's value in `data.column_types`."""


GUESS = ColumnUse("Guess")
LABEL = ColumnUse("Label", "label_column")
ONE_OF_THE_LABELS = ColumnUse("One of several labels", "label_columns")
TEXT = ColumnUse("Text", "text_column")
"""It is offered only where a model reads one column of texts, in place of features."""
USES = (
    LABEL,
    ONE_OF_THE_LABELS,
    *(ColumnUse(f"Feature ({kind})", "column_types", kind) for kind in get_args(ColumnType)),
    ColumnUse("Id", "id_column"),
    ColumnUse("File", "path_column"),
    ColumnUse("Group", "group_by"),
    ColumnUse("Ignored", "ignore_columns"),
)


class TableColumns:
    """A table's columns, with the use that the options or else the reader gave to each."""

    def __init__(
        self,
        names: Sequence[str],
        readings: Sequence[ColumnReading],
        options: DataOptions,
        reads_texts: bool = False,
    ) -> None:
        """`readings` is empty if the table was refused."""
        self.names = list(names)
        self._readings = {column.name: column for column in readings}
        self._options = options
        self._reads_texts = reads_texts
        self._labels = [column.name for column in readings if column.role == "label"]
        # An option may give a column's number, or its name in another case. The exact name wins.
        self._name_for = {str(number): name for number, name in enumerate(names, 1)}
        self._name_for |= {name.casefold(): name for name in names}
        self._name_for |= {name: name for name in names}
        self._chosen: dict[str, ColumnUse] = {}
        for use in (TEXT, *USES):
            for spelling in self._spellings_with(use):
                self._chosen.setdefault(self._resolve(spelling), use)

    def is_chosen(self, name: str) -> bool:
        """Whether an option names the column, so that its use is no guess."""
        return name in self._chosen

    def is_feature(self, name: str) -> bool:
        return name in self._readings and self._readings[name].role == "feature"

    def note_on(self, name: str) -> str:
        return self._readings[name].note if name in self._readings else ""

    def use_of(self, name: str) -> ColumnUse:
        """One of `USES`, or else a use that only the reader can give, such as naming the split."""
        if name in self._chosen:
            return self._chosen[name]
        column = self._readings.get(name)
        if column is None:
            return GUESS
        if column.role == "label":
            return LABEL if len(self._labels) == 1 else ONE_OF_THE_LABELS
        if column.role == "feature" and self._reads_texts:
            return TEXT
        title = describe_role(column) if column.role == "feature" else column.role
        guessed = ColumnUse(title.capitalize())
        return next((use for use in USES if use.title == guessed.title), guessed)

    def values_for(self, name: str, use: ColumnUse) -> dict[str, object]:
        """The edit that gives the column this use, and takes any other away from it."""
        values = self._without(name)
        guessed_others = [label for label in self._labels if label != name]
        if use == LABEL:
            values |= {"label_column": name, "label_columns": []}
        elif use == ONE_OF_THE_LABELS:
            others = self._others("label_columns", name)
            if not others and len(self._labels) > 1:
                others = guessed_others
            values |= {"label_column": "auto", "label_columns": [*others, name]}
        elif use.option == "column_types":
            values["column_types"] = self._other_types(name) | {name: use.holds}
        elif use.option in _NAMING_SEVERAL:
            values[use.option] = [*self._others(use.option, name), name]
        elif use.option:
            values[use.option] = name
        return {f"data.{option}": value for option, value in values.items()}

    def _without(self, name: str) -> dict[str, object]:
        """The column options, as they would be if none named the column."""
        values: dict[str, object] = {"column_types": self._other_types(name)}
        for option in _NAMING_SEVERAL:
            values[option] = self._others(option, name)
        for option in _NAMING_ONE:
            if self._resolve(getattr(self._options, option)) == name:
                values[option] = DataOptions.specs()[option].default
        return values

    def _others(self, option: str, name: str) -> list[str]:
        return [each for each in getattr(self._options, option) if self._resolve(each) != name]

    def _other_types(self, name: str) -> dict[str, str]:
        types = self._options.column_types
        return {each: types[each] for each in self._others("column_types", name)}

    def _spellings_with(self, use: ColumnUse) -> list[str]:
        """The columns that the options give this use, as they spell them."""
        value = getattr(self._options, use.option)
        if use.option == "column_types":
            return [name for name, holds in value.items() if holds == use.holds]
        if use.option in _NAMING_SEVERAL:
            return list(value)
        return [] if value == DataOptions.specs()[use.option].default else [value]

    def _resolve(self, spelling: str) -> str:
        return self._name_for.get(spelling, self._name_for.get(spelling.casefold(), spelling))
