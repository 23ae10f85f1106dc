"""The fields of the lesson editor. Each reports every key press, so that none is ever pending."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QEvent, QObject, QSize, QStringListModel, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QTextCursor
from PySide6.QtWidgets import (
    QCompleter,
    QFileDialog,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QMenu,
    QPlainTextEdit,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from app.widgets.basic import Choice, plain_tooltip
from workbench_core.lessons.draft import Cell, Rows
from workbench_core.lessons.markup import plain_to_markdown
from workbench_core.lessons.settings import describe_cell

Suggestions = Callable[[], Sequence[str]]

_MOST_LINES = 14
_FORMULAS = {
    "In the line": "$x^2$",
    "On a line of its own": "\n\n$$y = w x + b$$\n\n",
    "A fraction": r"$\frac{a}{b}$",
    "A sum": r"$\sum_{i=1}^{n} x_i$",
    "A step of gradient descent": "\n\n" r"$$w \leftarrow w - \eta \, \nabla L(w)$$" "\n\n",
}


class Field(QWidget):
    """Shows and edits one value of a draft."""

    edited = Signal(object)
    is_typed = True
    """Whether its consecutive edits are undone as one."""

    def __init__(self) -> None:
        super().__init__()
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(0, 0, 0, 0)
        self.column.setSpacing(3)

    def show_value(self, value: Any) -> None:
        raise NotImplementedError

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Leaves the keys for undo and redo to the window, whose history is the whole lesson's."""
        if event.type() == QEvent.Type.ShortcutOverride and isinstance(event, QKeyEvent):
            keys = QKeySequence.StandardKey
            return event.matches(keys.Undo) or event.matches(keys.Redo)
        return False

    def _hold(self, control: QWidget, name: str) -> None:
        control.setAccessibleName(name)
        control.installEventFilter(self)
        self.column.addWidget(control)
        self.setFocusProxy(control)


class LineField(Field):
    """One line of text. A value that is too large to type is described, and cannot be edited."""

    def __init__(self, name: str, hint: str = "", suggest: Suggestions | None = None) -> None:
        super().__init__()
        self.text = QLineEdit(placeholderText=hint)
        self.text.setMaxLength(2**24)
        self._is_showing = False
        self._suggest = suggest
        self._hold(self.text, name)
        self.text.textChanged.connect(self._on_text_changed)
        if suggest is not None:
            self._suggestions = QStringListModel(self)
            completer = QCompleter(self._suggestions, self)
            completer.setFilterMode(Qt.MatchFlag.MatchContains)
            completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
            completer.setMaxVisibleItems(12)
            self.text.setCompleter(completer)
            if popup := completer.popup():
                popup.setMinimumWidth(280)  # A key may be longer than its field.

    def show_value(self, value: Cell) -> None:
        is_text = isinstance(value, str)
        text = value if isinstance(value, str) else describe_cell(value)
        self.text.setReadOnly(not is_text)
        tip = "" if is_text else plain_tooltip(f"{text}\nTo change it, edit it as an experiment.")
        self.text.setToolTip(tip)
        if text != self.text.text():
            self._is_showing = True
            self.text.setText(text)
            self._is_showing = False
            if not self.text.hasFocus():
                self.text.setCursorPosition(0)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if self._suggest is not None and not self.text.isReadOnly():
            is_click = event.type() == QEvent.Type.MouseButtonRelease
            is_down = isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Down
            if is_click or event.type() in (QEvent.Type.FocusIn, QEvent.Type.KeyPress):
                self._renew_suggestions(self._suggest())
            if (is_click and not self.text.text()) or (
                is_down and event.type() == QEvent.Type.KeyPress
            ):
                self._list_all_suggestions()
        return super().eventFilter(watched, event)

    def _renew_suggestions(self, suggestions: Sequence[str]) -> None:
        if list(suggestions) != self._suggestions.stringList():
            self._suggestions.setStringList(list(suggestions))

    def _list_all_suggestions(self) -> None:
        completer = self.text.completer()
        popup = completer.popup()
        if popup is not None and not popup.isVisible():
            completer.setCompletionPrefix("")
            completer.complete()

    def _on_text_changed(self, text: str) -> None:
        if not self._is_showing:
            self.edited.emit(text)


class ChoiceField(Field):
    """A drop-down list of values, each with a title."""

    is_typed = False

    def __init__(self, name: str, titles: Callable[[], Mapping[str, str]]) -> None:
        super().__init__()
        self._titles = titles
        self.choice = Choice(name)
        self._hold(self.choice, name)
        self.choice.activated.connect(self._on_chosen)

    def show_value(self, value: str) -> None:
        titles = dict(self._titles())
        titles.setdefault(value, value)
        if list(titles) != self.choice.values() or list(titles.values()) != self.choice.texts():
            self.choice.clear()
            for each, title in titles.items():
                self.choice.addItem(title, each)
        self.choice.setCurrentIndex(list(titles).index(value))

    def _on_chosen(self) -> None:
        self.edited.emit(self.choice.currentData())


class _TextBox(QPlainTextEdit):
    """At least as high as a given number of lines. It grows with its text, up to a limit."""

    def __init__(self, lines: int) -> None:
        super().__init__(tabChangesFocus=True, undoRedoEnabled=False)
        self._lines = lines
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        # Lines are wrapped only once the width is known, which changes the scroll range.
        self._growing = QTimer(self, singleShot=True, interval=0)
        self._growing.timeout.connect(self.updateGeometry)
        self.textChanged.connect(self._growing.start)
        self.verticalScrollBar().rangeChanged.connect(self._on_range_changed)

    def _on_range_changed(self, *_: int) -> None:
        self._growing.start()

    def sizeHint(self) -> QSize:
        document = self.document()
        for number in range(min(document.blockCount(), _MOST_LINES)):
            self.blockBoundingRect(document.findBlockByNumber(number))  # This wraps its lines.
        needed = document.lineCount()
        lines = min(max(needed, self._lines), _MOST_LINES)
        return QSize(200, lines * (self.fontMetrics().lineSpacing() + 1) + 14)

    def minimumSizeHint(self) -> QSize:
        return QSize(100, self.sizeHint().height())

    def exact_text(self) -> str:
        """`toPlainText` would turn each no-break space into an ordinary one."""
        return self.document().toRawText().replace("\u2029", "\n").replace("\u2028", "\n")


class MarkdownField(Field):
    """Several lines of text, with buttons that insert a picture or a formula."""

    def __init__(
        self, name: str, hint: str, lines: int, add_picture: Callable[[Path], str | None]
    ) -> None:
        super().__init__()
        self._add_picture = add_picture
        self._shown = ""
        self._is_showing = False
        self.text = _TextBox(lines)
        self.text.setPlaceholderText(hint)
        self._hold(self.text, name)
        self.text.textChanged.connect(self._on_text_changed)
        self.picture = flat_button("Picture…", f"Insert a picture into: {name}")
        self.picture.clicked.connect(self._choose_picture)
        self.formula = flat_button("Formula", f"Insert a formula into: {name}")
        menu = attach_menu(self.formula)
        for title, source in _FORMULAS.items():
            menu.addAction(title, partial(self._insert_formula, source))
        self.tools = [self.picture, self.formula]

    def show_value(self, value: str) -> None:
        if value != self._shown:
            self._shown = value
            self._is_showing = True
            self.text.setPlainText(value)
            self._is_showing = False
            if self.text.hasFocus():
                self.text.moveCursor(QTextCursor.MoveOperation.End)

    def _on_text_changed(self) -> None:
        if not self._is_showing:
            self._shown = self.text.exact_text()
            self.edited.emit(self._shown)

    def _choose_picture(self) -> None:
        kinds = "Pictures (*.png *.jpg *.jpeg *.svg)"
        chosen, _ = QFileDialog.getOpenFileName(self, "Insert a picture", "", kinds)
        if chosen and (name := self._add_picture(Path(chosen))):
            description = plain_to_markdown(Path(chosen).stem).replace("]", r"\]")
            self._insert("\n\n![", description, f"]({name})\n\n")

    def _insert_formula(self, source: str) -> None:
        example = source.strip("\n$")
        before, _, after = source.partition(example)
        self._insert(before, example, after)

    def _insert(self, before: str, selected: str, after: str) -> None:
        """Inserts behind any selection, and selects the part that the teacher will replace."""
        cursor = self.text.textCursor()
        cursor.setPosition(cursor.selectionEnd())
        if cursor.atStart():
            before = before.lstrip("\n")
        cursor.insertText(before + selected + after)
        end = cursor.position() - len(after)
        cursor.setPosition(end - len(selected.encode("utf-16-le")) // 2)  # Qt counts in UTF-16.
        cursor.setPosition(end, QTextCursor.MoveMode.KeepAnchor)
        self.text.setTextCursor(cursor)
        self.text.setFocus()


@dataclass(frozen=True)
class Column:
    """One column of a `RowsField`."""

    make: Callable[[Callable[[], Sequence[Cell]]], Field]
    """Builds a cell's field. It is given a function that returns the values of the cell's row."""
    share: int = 1
    blank: str = ""
    caption: str = ""
    """A word that stands before the cell."""


class RowsField(Field):
    """A small table, whose rows can be added and removed."""

    def __init__(self, add_text: str, columns: Sequence[Column]) -> None:
        super().__init__()
        self._columns = columns
        self._values: Rows = ()
        self._lines: list[QWidget] = []
        self.cells: list[list[Field]] = []
        self.removers: list[QToolButton] = []
        self.add = flat_button(f"+ {add_text}", add_text)
        self.add.clicked.connect(self._add_row)
        self.column.addWidget(self.add, 0, Qt.AlignmentFlag.AlignLeft)

    def show_value(self, value: Rows) -> None:
        self._values = value
        while len(self._lines) < len(value):
            self._build_line()
        for index, line in enumerate(self._lines):
            line.setVisible(index < len(value))  # A spare line waits, hidden, to be used again.
        for row, cells in zip(value, self.cells, strict=False):
            for cell, field in zip(row, cells, strict=True):
                field.show_value(cell)

    def _build_line(self) -> None:
        index = len(self._lines)
        line = QWidget()
        layout = QHBoxLayout(line)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        cells = []
        for position, column in enumerate(self._columns):
            field = column.make(partial(self._row, index))
            field.edited.connect(partial(self._edit_cell, index, position))
            if column.caption:
                layout.addWidget(QLabel(column.caption))
            layout.addWidget(field, column.share)
            cells.append(field)
        remove = flat_button("✕", "Remove this row")
        remove.clicked.connect(lambda: self._remove_row(index))
        layout.addWidget(remove)
        self.column.insertWidget(index, line)
        self._lines.append(line)
        self.cells.append(cells)
        self.removers.append(remove)

    def _row(self, index: int) -> Sequence[Cell]:
        if index < len(self._values):
            return self._values[index]
        return [column.blank for column in self._columns]

    def _edit_cell(self, index: int, position: int, value: Cell) -> None:
        row = list(self._values[index])
        row[position] = value
        self._report((*self._values[:index], tuple(row), *self._values[index + 1 :]), typed=True)

    def _add_row(self) -> None:
        self._report((*self._values, tuple(column.blank for column in self._columns)), typed=False)
        self.cells[len(self._values) - 1][0].setFocus()

    def _remove_row(self, index: int) -> None:
        self.add.setFocus()
        self._report((*self._values[:index], *self._values[index + 1 :]), typed=False)

    def _report(self, rows: Rows, typed: bool) -> None:
        self.is_typed = typed
        self.edited.emit(rows)


def flat_button(text: str, does: str) -> QToolButton:
    button = QToolButton(autoRaise=True)
    button.setText(text)
    button.setAccessibleName(does)
    button.setToolTip(plain_tooltip(does))
    return button


def attach_menu(button: QToolButton) -> QMenu:
    menu = QMenu(button)
    button.setMenu(menu)
    button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    return menu
