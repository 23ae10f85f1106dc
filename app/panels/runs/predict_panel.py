"""Drop images here to see what the model of the run on show makes of them."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QFileDialog, QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from app.panels.editor.features import pixels_of
from app.state.service import ServiceThread
from app.widgets.basic import Note
from app.widgets.picture_grid import Picture, PictureGrid
from app.widgets.progress import Waiting
from app.widgets.table_view import TableView
from app.widgets.theme import LIGHT, Theme
from workbench_core.errors import TrickbenchError

_HINT = (
    "Drop images, a folder, a table or sentences here, to see what the run on show makes of them."
)


class PredictPanel(QWidget):
    asked = Signal(str, object)
    """A question about the run on show, and its details."""

    def __init__(self, service: ServiceThread) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self._theme = LIGHT
        self._answer: dict[str, Any] = {}
        self._inputs: list[str] = []
        self.message, self.waiting = Note(_HINT), Waiting(service, "guesses")
        choose, self.save = QPushButton("Choose files…"), QPushButton("Save as CSV…")
        self.save.setEnabled(False)
        choose.clicked.connect(
            lambda: self.predict(QFileDialog.getOpenFileNames(self, "Samples to predict for")[0])
        )
        self.save.clicked.connect(self._save)
        self.grid, self.table = PictureGrid("Predictions"), TableView("Predictions")
        self.grid.narrowest = 110
        self.table.hide()
        head = QHBoxLayout()
        head.addWidget(self.message, 1)
        for button in (choose, self.save):
            head.addWidget(button, 0, Qt.AlignmentFlag.AlignTop)
        column = QVBoxLayout(self)
        column.addLayout(head)
        for widget, stretch in ((self.waiting, 0), (self.grid, 1), (self.table, 1)):
            column.addWidget(widget, stretch)
        service.answered.connect(self._on_answer)

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self._draw()

    def predict(self, inputs: list[str]) -> None:
        if inputs:
            self._inputs = inputs
            self.asked.emit("guesses", {"inputs": inputs})

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        self.predict([url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()])

    def _save(self) -> None:
        if name := QFileDialog.getSaveFileName(
            self, "Save the predictions", "predictions.csv", "CSV (*.csv)"
        )[0]:
            self.asked.emit("predictions", {"inputs": self._inputs, "out": name, "replace": True})

    def _on_answer(self, question: str, answer: Any) -> None:
        if question not in ("guesses", "predictions"):
            return
        if isinstance(answer, TrickbenchError):
            self.message.say(str(answer), "error")
        elif question == "predictions":
            self.message.say(f"Saved {answer['count']:,} predictions.", "good")
        else:
            self._answer = answer
            self.save.setEnabled(True)
            lines = [f"By {answer['run']}. The CSV file takes all; as many as fit are shown here."]
            self.message.say(
                "\n".join(lines + [f"Left out {path}: {why}." for path, why in answer["problems"]]),
                "muted",
            )
            self._draw()

    def _draw(self) -> None:
        shown, theme = self._answer.get("shown", []), self._theme
        tops = [each["lines"] for each in shown]
        rows = bool(shown) and "pixels" not in shown[0]
        self.table.setVisible(rows)
        self.grid.setVisible(not rows)
        if rows:
            cells = [
                [Path(each["path"]).name, *top[:2]] for each, top in zip(shown, tops, strict=True)
            ]
            self.table.show_rows(["Row", *self._answer["titles"]], cells)
            return
        colours = theme.text, theme.muted, theme.muted
        self.grid.show_pictures(
            [
                Picture(
                    pixels_of(each),
                    tuple(zip(top, colours, strict=False)),
                    "\n".join([each["path"], *top]),
                )
                for each, top in zip(shown, tops, strict=True)
            ]
        )
