"""One section of the trick list: a heading that folds, and the rows below it."""

from collections.abc import Sequence

from PySide6.QtWidgets import QSizePolicy, QVBoxLayout, QWidget

from app.widgets.basic import Fold


class TrickSection(QWidget):
    """It is given its rows only while it is open, so a folded one costs nothing to show."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self._title = title
        self.body = QWidget(self)
        self.fold = Fold(title, self.body)
        self.fold.setObjectName("section")
        self.fold.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self._rows = QVBoxLayout(self.body)
        self._rows.setContentsMargins(6, 2, 0, 6)
        self._rows.setSpacing(3)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(self.fold)
        column.addWidget(self.body)

    def show_count(self, count: int) -> None:
        """An empty section takes no room."""
        self.fold.setText(f"{self._title} ({count})")
        self.setVisible(count > 0)

    def show_rows(self, rows: Sequence[QWidget]) -> None:
        """Put these first and in this order, taking them from whichever section had them."""
        for index, row in enumerate(rows):
            if self._rows.indexOf(row) != index:
                self._rows.insertWidget(index, row)
            row.show()
