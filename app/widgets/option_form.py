"""A form generated from declared options, with each error shown below its field."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from PySide6.QtWidgets import QFormLayout, QLabel, QVBoxLayout, QWidget

from app.state.document import Document
from app.widgets.basic import Fold, Note, plain_tooltip
from app.widgets.fields import Field, TextField, make_field
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.spec.catalog.options import OptionSpec

_LABEL_WIDTH = 112


class OptionForm(QWidget):
    def __init__(
        self,
        document: Document,
        specs: Mapping[str, OptionSpec],
        read: Callable[[], Mapping[str, Any]] | None = None,
        write: Callable[[str, Any], None] | None = None,
    ) -> None:
        """`specs` are keyed by their dotted keys in the experiment, or in what `read` gives.

        With `write`, each key press is an edit.
        """
        super().__init__()
        self._read, self._write = read or (lambda: document.table), write
        self._rows: dict[str, QFormLayout] = {}
        self.fields: dict[str, Field] = {}
        self.errors: dict[str, Note] = {}
        self._document = document
        self._refused: set[str] = set()
        """Keys whose field shows a value that the experiment did not take."""
        self._shown: dict[str, Any] = {}
        basic, advanced = QWidget(self), QWidget(self)
        rows = {False: _rows(basic), True: _rows(advanced)}
        for key, spec in specs.items():
            if spec.editor != "none":
                self._add(rows[spec.advanced], key, spec)
        self._fold = Fold("Advanced", advanced)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        for widget in (basic, self._fold, advanced):
            column.addWidget(widget)
        if not rows[True].rowCount():
            self._fold.hide()
        document.changed.connect(self._redraw)
        document.replaced.connect(self.discard)
        self._redraw()

    def commit(self) -> str | None:
        """Take in whatever is being typed. Returns the first complaint that still stands."""
        for field in self.fields.values():
            field.commit()
        return next((self.errors[key].text() for key in self._refused), None)

    def retire(self) -> None:
        """Take it off the screen for good. It may be the very widget whose signal led here."""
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

    def show_error(self, error: TrickbenchError) -> None:
        """Mark the field at fault, if it is one of this form's."""
        if error.key in self.fields:
            self.errors[error.key].say(str(error))
            if self.fields[error.key].spec.advanced:
                self._fold.setChecked(True)

    def _add(self, rows: QFormLayout, key: str, spec: OptionSpec) -> None:
        field = self.fields[key] = make_field(spec)
        field.edited.connect(partial(self._edit, key))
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

    def _edit(self, key: str, value: Any) -> None:
        try:
            if self._write:
                self._write(key, value)
            else:
                self._document.edit(
                    {key: value}, f"change of {self.fields[key].spec.label.lower()}"
                )
        except InputError as error:
            self._refused.add(key)
            self.errors[key].say(str(error))
        else:
            self._refused.discard(key)
            self.errors[key].say("")

    def _redraw(self) -> None:
        table = self._read()
        for key, field in self.fields.items():
            value = _look_up(table, key)
            if value is None or value != self._shown.get(key):
                self._refused.discard(key)
                field.show_value(field.spec.default if value is None else value)
            self._shown[key] = value
            if when := field.spec.when:  # One that was changed stays, so that it can be put back.
                applies = _look_up(table, f"{key.rpartition('.')[0]}.{when[0]}") in when[1:]
                usual = field.spec.default == (tuple(value) if isinstance(value, list) else value)
                self._rows[key].setRowVisible(field, applies or not usual)
            if key not in self._refused:
                self.errors[key].say("")


def _look_up(value: Any, key: str) -> Any:
    """None where the key is not there, as for a trick that is off."""
    for part in key.split("."):
        if isinstance(value, list):
            value = dict(enumerate(value)).get(int(part))
        else:
            value = value.get(part) if isinstance(value, dict) else None
    return value


def _rows(parent: QWidget) -> QFormLayout:
    rows = QFormLayout(parent)
    rows.setContentsMargins(0, 0, 0, 0)
    rows.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    return rows


def keyed(prefix: str, specs: Mapping[str, OptionSpec]) -> dict[str, OptionSpec]:
    return {f"{prefix}.{name}": spec for name, spec in specs.items()}
