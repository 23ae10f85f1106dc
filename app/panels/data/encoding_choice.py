"""Lets the user tell a file's encoding by reading its text in each one that fits."""

from PySide6.QtWidgets import QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from app.state.reading import DataReading
from app.widgets.basic import Choice, Note


class EncodingChoice(QWidget):
    """It takes no room unless the file's encoding was refused."""

    def __init__(self, reading: DataReading) -> None:
        super().__init__()
        self._reading = reading
        self.choice = Choice("Encoding")
        self.use = QPushButton("Use it")
        self.preview = Note(tone="plain")
        line = QHBoxLayout()
        line.addWidget(self.choice, 1)
        line.addWidget(self.use)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(Note("In which encoding does the text read rightly?", "question"))
        column.addLayout(line)
        column.addWidget(self.preview)
        self.choice.currentIndexChanged.connect(self._show_preview)
        self.use.clicked.connect(self._use)
        self._reading.changed.connect(self._redraw)
        self._redraw()

    def _redraw(self) -> None:
        previews = self._reading.encodings
        self.setVisible(bool(previews))
        self.choice.offer([preview.label for preview in previews])
        self._show_preview()

    def _show_preview(self) -> None:
        index = self.choice.currentIndex()
        self.preview.say("\n".join(self._reading.encodings[index].lines) if index >= 0 else "")

    def _use(self) -> None:
        self._reading.use_encoding(self._reading.encodings[self.choice.currentIndex()].encoding)
