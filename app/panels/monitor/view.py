"""What all the monitor's views share."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QStackedWidget, QVBoxLayout, QWidget

from app.widgets.basic import Note
from app.widgets.theme import LIGHT, Theme
from workbench_core.store.contents import RunContents


class View(QStackedWidget):
    """Shows a hint until the run has something for it to draw."""

    topics: tuple[str, ...]
    """The beginnings of the names of the tables that it draws."""

    def __init__(self, hint: str) -> None:
        super().__init__()
        self.contents = RunContents()
        self.theme = LIGHT
        self.hint = Note(hint)
        self.hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.hint.setMargin(20)
        self.addWidget(self.hint)
        self._built = False
        self.setMinimumSize(200, 150)
        self.setBackgroundRole(self.palette().ColorRole.Base)
        self.setAutoFillBackground(True)

    def build(self, column: QVBoxLayout) -> None:
        """Make the widgets. This waits until the window is up, so that it opens sooner."""
        raise NotImplementedError

    def draw(self) -> None:
        raise NotImplementedError

    def restyle(self) -> None:
        """Take on `self.theme`; `draw` follows."""

    def forget(self) -> None:
        """Another run is about to be drawn."""

    def show_run(self, contents: RunContents) -> None:
        if contents.facts is not self.contents.facts and self._built:  # Rewinding keeps those.
            self.forget()
        self.contents = contents

    def prepare(self) -> None:
        if not self._built:
            self._built = True
            body = QWidget()
            column = QVBoxLayout(body)
            column.setContentsMargins(6, 6, 6, 4)
            column.setSpacing(4)
            self.build(column)
            self.addWidget(body)
            self.restyle()

    def has_data(self) -> bool:
        return any(name.startswith(self.topics) for name in self.contents.tables)

    def refresh(self) -> None:
        if has_data := self.has_data():
            self.prepare()
            self.draw()
        self.setCurrentIndex(int(has_data))

    def set_theme(self, theme: Theme) -> None:
        self.theme = theme
        if self._built:
            self.restyle()
            self.refresh()
