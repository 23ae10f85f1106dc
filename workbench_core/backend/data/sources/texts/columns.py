"""Works out which columns of a table hold the texts and their classes, or asks the user."""

from dataclasses import dataclass

import pyarrow.compute as pc

from workbench_core.backend.data.sources.columns import named_ids, split_column
from workbench_core.backend.data.sources.table_cells import Table
from workbench_core.backend.data.sources.texts.found import is_phrase
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.protocol.reading import ColumnReading, Role

# These are spelled as `column_names.simplified` spells them.
TEXT_NAMES = (
    *("text", "texts", "sentence", "review", "reviewtext", "comment", "commenttext", "message"),
    *("tweet", "tweettext", "content", "body", "document", "utterance", "phrase", "sms"),
    *("texte", "texto", "текст", "文本", "テキスト"),
)
_SURE_LABEL_NAMES = ("label", "labels", "class", "classname", "target")
_LIKELY_LABEL_NAMES = ("sentiment", "category", "topic", "intent", "emotion", "polarity")
LABEL_NAMES = (*_SURE_LABEL_NAMES, *_LIKELY_LABEL_NAMES)


@dataclass(frozen=True)
class TextColumns:
    """The index of the column that serves each purpose."""

    text: int
    label: int
    split: int | None
    group: int | None
    others: list[int]
    """The columns that are neither used, nor ids, nor in `data.ignore_columns`."""
    readings: list[ColumnReading]
    warnings: list[str]


def find_text_columns(table: Table, options: DataOptions) -> TextColumns:
    """Raises `InputError` wherever two readings are about as likely."""
    ignored = [table.requested("data.ignore_columns", name) for name in options.ignore_columns]
    group = table.requested("data.group_by", options.group_by) if options.group_by else None
    text = _chosen(table, "data.text_column", options.text_column)
    label = _chosen(table, "data.label_column", options.label_column)
    chosen_id = _chosen(table, "data.id_column", options.id_column)
    if text is not None and text == label:
        raise InputError(
            "data.text_column and data.label_column name the same column. Change one of them.",
            "data.text_column",
        )
    claimed = {*ignored, group, text, label, chosen_id}
    free = [column for column in range(len(table.names)) if column not in claimed]
    split = split_column(table, free, options)
    ids = named_ids(table, free, options)
    free = [column for column in free if column != split and column not in ids]
    free = [column for column in free if not _is_spare(table, column)]

    warnings = []
    why_text, why_label = "as data.text_column says", "as data.label_column says"
    if text is None:
        text, why_text = guess_text_column(table, free)
        free.remove(text)
    if label is None:
        label, why_label = _guess_label_column(table, free)
        free.remove(label)
        if rivals := [each for each in free if table.simplified[each] in LABEL_NAMES]:
            warnings.append(
                f"'{table.names[label]}' is taken as the class, and not {_quoted(table, rivals)}. "
                "Set data.label_column to confirm or change that."
            )
    if options.text_column == "auto" and (prose := [c for c in free if holds_prose(table, c)]):
        warnings.append(
            f"'{table.names[text]}' is taken as the text, and the model does not see "
            f"{_quoted(table, prose)}. Set data.text_column to confirm or change that."
        )

    roles: dict[int | None, tuple[Role, str]] = {
        **dict.fromkeys([*ids, chosen_id], ("id", "")),
        **dict.fromkeys(ignored, ("ignored", "listed in data.ignore_columns")),
        group: ("group", ""),
        split: ("split", ""),
        text: ("feature", f"the texts, {why_text}"),
        label: ("label", f"the classes, {why_label}"),
    }
    readings = []
    for column, name in enumerate(table.names):
        role, note = roles.get(column, ("ignored", "the model takes the texts alone"))
        readings.append(ColumnReading(name=name, role=role, note=note))
    return TextColumns(text, label, split, group, free, readings, warnings)


def guess_text_column(table: Table, among: list[int]) -> tuple[int, str]:
    """The column of texts, and the reason for taking it."""
    named = [column for column in among if table.simplified[column] in TEXT_NAMES]
    prose = [column for column in among if holds_prose(table, column)]
    if len(prose) > 1 or not prose:
        plainly_named = [column for column in named if table.simplified[column] == "text"]
        for columns in (plainly_named, [each for each in named if each in prose or not prose]):
            if len(columns) == 1:
                return columns[0], "by the column's name"
    if len(prose) == 1:
        return prose[0], "since no other column holds sentences"
    varied = [column for column in among if _distinct(table, column) > len(table) / 2]
    if len(among) <= 2 and len(varied) == 1 and _has_letters(table, varied[0]):
        return varied[0], "since no other column varies as much"
    raise InputError(
        f"It is not clear which column of {table.path} holds the texts. Set data.text_column to "
        f"one of: {_quoted(table, prose or list(range(len(table.names))))}.",
        "data.text_column",
    )


def holds_prose(table: Table, column: int) -> bool:
    """Whether most cells have several words, and recur less than the names of classes would."""
    cells = [cell for cell in table.first_cells(column) if cell]
    if sum(map(is_phrase, cells)) <= len(cells) / 2:
        return False
    return _distinct(table, column) > len(table) / 4 or len(set(cells)) > 0.9 * len(cells)


def _guess_label_column(table: Table, among: list[int]) -> tuple[int, str]:
    for names in (_SURE_LABEL_NAMES, _LIKELY_LABEL_NAMES):
        named = [column for column in among if table.simplified[column] in names]
        if len(named) == 1:
            return named[0], "by the column's name"
        if named:
            among = named
            break
    recurring = [column for column in among if _recurs(table, column)]
    if len(recurring) == 1:
        return recurring[0], "since no other column has values that recur"
    if not among:
        raise InputError(
            f"{table.path} has no column of classes beside its texts. Add one, or name it in "
            "data.label_column.",
            "data.label_column",
        )
    raise InputError(
        f"It is not clear which column of {table.path} holds the classes. Set data.label_column "
        f"to one of: {_quoted(table, recurring or among)}.",
        "data.label_column",
    )


def _recurs(table: Table, column: int) -> bool:
    """Empty cells do not count, or else any column that is mostly empty would seem to recur."""
    cells = table.cells(column)
    filled = cells.filter(pc.not_equal(cells, ""))
    return len(pc.unique(filled)) <= max(len(filled) / 2, 2)


def _is_spare(table: Table, column: int) -> bool:
    """Whether it is empty, and its name does not say that it should have been filled."""
    if table.simplified[column] in (*TEXT_NAMES, *LABEL_NAMES):
        return False
    return not pc.any(pc.not_equal(table.cells(column), "")).as_py()


def _has_letters(table: Table, column: int) -> bool:
    cells = table.first_cells(column)
    return sum(any(map(str.isalpha, cell)) for cell in cells) > len(cells) / 2


def _distinct(table: Table, column: int) -> int:
    return len(pc.unique(table.cells(column)))


def _chosen(table: Table, key: str, name: str) -> int | None:
    return None if name == "auto" else table.requested(key, name)


def _quoted(table: Table, columns: list[int]) -> str:
    return list_names(f"'{table.names[column]}'" for column in columns)
