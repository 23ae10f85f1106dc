"""A form generated from declared options, with each error shown below its field."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Protocol, cast

from PySide6.QtCore import SignalInstance
from PySide6.QtWidgets import QFormLayout, QLabel, QVBoxLayout, QWidget

from app.widgets.basic import Fold, Note, plain_tooltip
from app.widgets.fields import Field, TextField, make_field
from app.widgets.tab_order import order_tabs
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.spec.catalog.options import OptionSpec

_LABEL_WIDTH = 112


class Editable(Protocol):
    """What a form needs of the document that it edits."""

    @property
    def table(self) -> Mapping[str, object]: ...
    @property
    def changed(self) -> SignalInstance: ...
    @property
    def replaced(self) -> SignalInstance: ...
    @property
    def fault_found(self) -> SignalInstance: ...
    @property
    def commit_requested(self) -> SignalInstance: ...

    def edit(self, values: Mapping[str, object], description: str) -> None: ...


class OptionForm(QWidget):
    """A field for each option, with the advanced ones folded away."""

    def __init__(
        self,
        document: Editable,
        specs: Mapping[str, OptionSpec],
        read: Callable[[], Mapping[str, object]] | None = None,
        write: Callable[[str, object], None] | None = None,
        fold: str = "Advanced",
        own_fields: Mapping[str, Field] | None = None,
    ) -> None:
        """`specs` are keyed by their dotted keys in the experiment, or in what `read` gives.

        `write` replaces the document's `edit`, and is called on every key press. `fold` is the
        title of the advanced options. `own_fields` replace the usual fields for their keys.
        """
        super().__init__()
        self._read = read or (lambda: document.table)
        self._write = write
        self._rows: dict[str, QFormLayout] = {}
        self.fields: dict[str, Field] = {}
        self.errors: dict[str, Note] = {}
        self._document = document
        self._refused: set[str] = set()
        """Keys whose field shows a value that the experiment did not take."""
        self._shown: dict[str, object] = {}
        self._offered: Collection[str] = specs.keys()
        basic = QWidget(self)
        advanced = QWidget(self)
        basic_rows = _form_layout(basic)
        advanced_rows = _form_layout(advanced)
        for key, spec in specs.items():
            if spec.editor != "none":
                field = (own_fields or {}).get(key) or make_field(spec)
                self._add(advanced_rows if spec.advanced else basic_rows, key, field)
        self._fold = Fold(fold, advanced)
        self._column = column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        for widget in (basic, self._fold, advanced):
            column.addWidget(widget)
        order_tabs(column)
        document.changed.connect(self._redraw)
        document.replaced.connect(self.discard)
        document.fault_found.connect(self.show_error)
        document.commit_requested.connect(self._on_commit_requested)
        self._redraw()

    def commit(self) -> str | None:
        """Take in whatever is being typed. Returns the first complaint that still stands."""
        for field in self.fields.values():
            field.commit()
        return next((self.errors[key].text() for key in self._refused), None)

    def retire(self) -> None:
        """Remove the form for good. This is safe even inside a handler of its own signals."""
        self._document.changed.disconnect(self._redraw)
        for field in self.fields.values():
            field.blockSignals(True)
        self._refused.clear()
        self.hide()
        self.deleteLater()

    def discard(self) -> None:
        """Drop refused values, and show the experiment's own again."""
        self._shown.clear()
        self._redraw()

    def add_below(self, key: str, widget: QWidget) -> None:
        """Give `widget` a row of its own, below a field and its error."""
        rows = self._rows[key]
        row, _ = cast(tuple[int, object], rows.getWidgetPosition(self.errors[key]))
        rows.insertRow(row + 1, widget)

    def show_only(self, keys: Collection[str]) -> None:
        """Hide the other fields, unless one has an error to show."""
        self._offered = keys
        self._show_rows()

    def show_error(self, error: TrickbenchError) -> None:
        """Mark the field at fault, if it is one of this form's."""
        if error.key in self.fields:
            self.errors[error.key].say(str(error))
            if self.fields[error.key].spec.advanced:
                self._fold.setChecked(True)
            self._show_rows()

    def focusNextPrevChild(self, forwards: bool) -> bool:
        order_tabs(self._column)  # Again, because rows may have been added below a field.
        return super().focusNextPrevChild(forwards)

    def _on_commit_requested(self, complain: Callable[[str], None]) -> None:
        if complaint := self.commit():
            complain(complaint)

    def _add(self, rows: QFormLayout, key: str, field: Field) -> None:
        self.fields[key] = field
        spec = field.spec
        field.edited.connect(partial(self._edit, key))
        field.refused.connect(partial(self._refuse, key))
        if self._write and isinstance(field, TextField) and spec.editor != "class":
            field.text.textEdited.connect(field.commit)
        self._rows[key] = rows
        label = QLabel(spec.label)
        label.setFixedWidth(_LABEL_WIDTH)
        label.setWordWrap(True)
        label.setToolTip(plain_tooltip(f"{spec.help}\n{key}"))
        label.setBuddy(field)
        rows.addRow(label, field)
        self.errors[key] = Note(tone="error")
        rows.addRow(self.errors[key])

    def _edit(self, key: str, value: object) -> None:
        try:
            if self._write:
                self._write(key, value)
            else:
                self._document.edit(
                    {key: value}, f"change of {self.fields[key].spec.label.lower()}"
                )
        except InputError as error:
            self._refuse(key, str(error))
        else:
            self._refused.discard(key)
            self.errors[key].say("")

    def _refuse(self, key: str, reason: str) -> None:
        self._refused.add(key)
        self.errors[key].say(reason)

    def _redraw(self) -> None:
        table = self._read()
        for key, field in self.fields.items():
            value = _look_up(table, key)
            if value is None or value != self._shown.get(key):
                self._refused.discard(key)
                field.show_value(field.spec.default if value is None else value)
            self._shown[key] = value
            if key not in self._refused:
                self.errors[key].say("")
        self._show_rows()

    def _show_rows(self) -> None:
        table = self._read()
        has_advanced_rows = False
        for key, field in self.fields.items():
            is_shown = key in self._offered or bool(self.errors[key].text())
            if field.spec.when and not _is_relevant(table, key, field.spec):
                is_shown = False
            self._rows[key].setRowVisible(field, is_shown)
            has_advanced_rows |= is_shown and field.spec.advanced
        self._fold.setVisible(has_advanced_rows)


def _is_relevant(table: Mapping[str, object], key: str, spec: OptionSpec) -> bool:
    """Whether an option's condition holds, or it has been changed and may need putting back."""
    sibling, *wanted = spec.when
    section = key.rpartition(".")[0]
    if _look_up(table, f"{section}.{sibling}") in wanted:
        return True
    value = _look_up(table, key)
    if isinstance(value, list):
        value = tuple(value)
    return value != spec.default


def _look_up(value: object, key: str) -> object:
    """The value at a dotted key, or None if it is not there, as for a trick that is off."""
    for part in key.split("."):
        if isinstance(value, list):
            value = dict(enumerate(value)).get(int(part))
        elif isinstance(value, dict):
            value = value.get(part)
        else:
            return None
    return value


def _form_layout(parent: QWidget) -> QFormLayout:
    rows = QFormLayout(parent)
    rows.setContentsMargins(0, 0, 0, 0)
    rows.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    return rows


def keyed(prefix: str, specs: Mapping[str, OptionSpec]) -> dict[str, OptionSpec]:
    """The options of a section, by their dotted keys in the experiment."""
    return {f"{prefix}.{name}": spec for name, spec in specs.items()}
