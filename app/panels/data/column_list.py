"""A table's columns, each with a list from which its use is chosen."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QGridLayout, QLineEdit, QVBoxLayout, QWidget

from app.state.column_uses import GUESS, USES, ColumnUse, TableColumns
from app.state.reading import DataReading
from app.widgets.basic import Choice, Heading, Note, plain_tooltip, smaller_font

_GAP = 8
_MOST_ROWS = 50
"""A wider table is searched by name, since it may have thousands of columns."""


class ColumnRow(QWidget):
    """One column's name and use, above the reader's note on it."""

    def __init__(self, reading: DataReading) -> None:
        super().__init__()
        self._reading = reading
        self._uses: list[ColumnUse] = []
        self.column = ""
        self.name = Note(tone="plain")
        self.name.setWordWrap(False)
        self.use = Choice("Use")
        self.use.setMinimumContentsLength(14)
        self.use.setMaxVisibleItems(len(USES) + 2)
        self.use.activated.connect(self._choose)
        self.note = Note()
        self.note.setFont(smaller_font(self.font()))
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(0)
        grid.addWidget(self.name, 0, 0)
        grid.addWidget(self.use, 0, 1)
        grid.addWidget(self.note, 1, 0, 1, 2)
        grid.setColumnStretch(0, 1)

    def show_column(self, name: str, columns: TableColumns) -> None:
        self.column = name
        use, is_chosen = columns.use_of(name), columns.is_chosen(name)
        self._uses = self._reading.uses
        if use not in self._uses:
            self._uses.insert(0, use)
        if is_chosen:
            self._uses.append(GUESS)
        self.name.say(self._short_name(), "answer" if is_chosen else "plain")
        self.name.setToolTip(plain_tooltip(name))
        self.use.setAccessibleName(f"Use of {name}")
        self.use.setToolTip("You chose this use." if is_chosen else "This use is a guess.")
        self.use.offer([each.title for each in self._uses])
        self.use.setCurrentIndex(self._uses.index(use))
        self.note.say(columns.note_on(name))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.name.setText(self._short_name())

    def _short_name(self) -> str:
        """Long names often differ only at their ends, so it is the middle that is left out."""
        room = self.width() - self.use.sizeHint().width() - _GAP
        name = " ".join(self.column.split()) or "(no name)"
        return self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, max(room, 40))

    def _choose(self, index: int) -> None:
        self._reading.use_column(self.column, self._uses[index])


class ColumnList(QWidget):
    """It takes no room unless the data is a table."""

    def __init__(self, reading: DataReading) -> None:
        super().__init__()
        self._reading = reading
        self.rows: list[ColumnRow] = []
        """They are reused, so that the one being edited keeps the focus."""
        self.search = QLineEdit(placeholderText="Find a column")
        self.search.setAccessibleName("Find a column")
        self.search.setAcceptDrops(False)
        self.search.textChanged.connect(self._redraw)
        self.more = Note()
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 0)
        self._column.setSpacing(3)
        for widget in (Heading("Columns"), self.search, self.more):
            self._column.addWidget(widget)
        reading.changed.connect(self._redraw)
        self._redraw()

    def _redraw(self) -> None:
        columns = self._reading.columns
        names = columns.names
        self.setVisible(bool(names))
        self.search.setVisible(len(names) > _MOST_ROWS)
        self.more.say("")
        if len(names) > _MOST_ROWS:
            names = self._search(columns)
            self.more.say(f"{len(names):,} of the {len(columns.names):,} columns are listed.")
        while len(self.rows) < len(names):
            self.rows.append(ColumnRow(self._reading))
            self._column.addWidget(self.rows[-1])
            self._put_last_row_in_tab_order()
        for number, row in enumerate(self.rows):
            if number < len(names):
                row.show_column(names[number], columns)
            row.setVisible(number < len(names))

    def _put_last_row_in_tab_order(self) -> None:
        before = self.rows[-2].use if len(self.rows) > 1 else self.search
        QWidget.setTabOrder(before, self.rows[-1].use)

    def _search(self, columns: TableColumns) -> list[str]:
        """The first columns that match, in the table's order. Guessed features give way."""
        wanted = self.search.text().strip().casefold()
        found = [name for name in columns.names if wanted in name.casefold()]

        def rank(name: str) -> tuple[bool, bool]:
            is_plain = columns.is_feature(name) and not columns.is_chosen(name)
            return name.casefold() != wanted, is_plain

        kept = set(sorted(found, key=rank)[:_MOST_ROWS])
        return [name for name in found if name in kept][:_MOST_ROWS]
