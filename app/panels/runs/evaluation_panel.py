"""The run on show, scored class by class, with the images behind each figure."""

from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QTabWidget, QVBoxLayout, QWidget

from app.panels.editor.features import pixels_of
from app.panels.runs.confusion import Confusion
from app.state.service import ServiceThread
from app.widgets.basic import Note, plain_tooltip
from app.widgets.picture_grid import Picture, PictureGrid
from app.widgets.progress import Waiting
from app.widgets.table_view import TableView
from app.widgets.theme import LIGHT, Theme
from workbench_core.errors import TrickbenchError
from workbench_core.studies.scores import class_table, describe_scores

_HINT = (
    "Choose a run, and press Evaluate for its scores; a classifier's come with its worst mistakes."
)
_MOST_SHOWN = 40


class EvaluationPanel(QWidget):
    asked = Signal(str, object)
    """A question about the run on show, and its details."""

    def __init__(self, service: ServiceThread) -> None:
        super().__init__()
        self._theme = LIGHT
        self.scores: dict[str, Any] = {}
        self._listed: list[list[Any]] = []
        self._wanted = False
        self.evaluate, self.test = QPushButton("Evaluate"), QPushButton("Score the test split")
        self.test.setToolTip(
            plain_tooltip("Do this once, at the very end: what you tune by is no longer a test.")
        )
        self.evaluate.clicked.connect(lambda: self.ask("val"))
        self.test.clicked.connect(lambda: self.ask("test"))
        self.summary, self.waiting = Note(_HINT), Waiting(service, "evaluate")
        self.matrix, self.grid = Confusion(), PictureGrid("Samples")
        self.matrix.clicked.connect(self._open_cell)
        self.classes, self.rows, self.tabs = (
            TableView("Scores of each class"),
            TableView("Samples"),
            QTabWidget(),
        )
        self.tabs.setDocumentMode(True)
        samples = QVBoxLayout(holder := QWidget())
        samples.setContentsMargins(0, 2, 0, 0)
        samples.addWidget(self.grid)
        samples.addWidget(self.rows)
        self.tabs.addTab(holder, "Worst mistakes")
        self.tabs.addTab(self.classes, "By class")
        head, self._body = QHBoxLayout(), QWidget()
        head.addWidget(self.summary, 1)
        for button in (self.evaluate, self.test):
            head.addWidget(button, 0, Qt.AlignmentFlag.AlignTop)
        body = QHBoxLayout(self._body)
        body.setContentsMargins(0, 0, 0, 0)
        body.addWidget(self.matrix, 1)
        body.addWidget(self.tabs, 1)
        column = QVBoxLayout(self)
        column.setContentsMargins(8, 6, 8, 4)
        column.addLayout(head)
        column.addWidget(self.waiting)
        column.addWidget(self._body, 99)
        column.addStretch(1)
        self._body.hide()
        service.answered.connect(self._on_answer)

    def set_theme(self, theme: Theme) -> None:
        self._theme = self.matrix.theme = theme

    def ask(self, split: str) -> None:
        self._wanted = True
        self.asked.emit("evaluate", {"split": split})

    def forget(self) -> None:
        """Another run is on show."""
        self.scores, self._wanted = {}, False
        self._body.hide()
        self.summary.say(_HINT, "muted")

    def _open_cell(self, label: int, guess: int) -> None:
        names = [self.scores["classes"][each]["name"].replace("&", "&&") for each in (label, guess)]
        self._list(
            f"{names[0]} as {names[1]}",
            [row for row in self.scores["each"] if row[1:3] == [label, guess]],
        )

    def _list(self, title: str, rows: list[list[Any]]) -> None:
        self._listed = rows[:_MOST_SHOWN]
        self.tabs.setTabText(0, f"{title} ({len(rows):,})")
        self.tabs.setCurrentIndex(0)
        self.asked.emit("pictures", {"samples": [row[0] for row in self._listed]})

    def _on_answer(self, question: str, answer: Any) -> None:
        if question not in ("evaluate", "pictures") or not self._wanted:
            return
        if isinstance(answer, TrickbenchError):
            self.summary.say(str(answer), "error")
        elif question == "evaluate" and "metrics" in answer:
            self.summary.say(describe_scores(answer), "plain")
        elif question == "evaluate":
            self.scores, (header, *rows) = answer, class_table(answer)
            self.summary.say(f"{describe_scores(answer)} Click a cell to see its samples.", "plain")
            self.matrix.setVisible(bool(answer["confusion"]))
            self.matrix.show_counts(answer["confusion"] or [], [row[0] for row in rows])
            self.classes.show_rows(header, rows)
            self._body.show()
            self._list("Worst mistakes", [row for row in answer["each"] if row[1] != row[2]])
        elif len(answer) == len(self._listed) and self.scores:
            self._show_samples(answer)

    def _show_samples(self, found: list[dict[str, Any]]) -> None:
        names, theme = [each["name"] for each in self.scores["classes"]], self._theme
        rows = [
            [each["path"], names[row[1]], names[row[2]], row[3]]
            for each, row in zip(found, self._listed, strict=True)
        ]
        images = any("pixels" in each for each in found)
        self.grid.setVisible(images)
        self.rows.setVisible(not images)
        self.rows.show_rows(("Sample", "Label", "Prediction", "Confidence"), rows)
        self.grid.show_pictures(
            [
                Picture(
                    pixels_of(each),
                    (
                        (label, theme.text),
                        (
                            f"{'✓' if label == guess else '✗'} {guess}",
                            theme.good if label == guess else theme.error,
                        ),
                    ),
                    f"{path}\n{guess}: {sure:.0%}",
                )
                for each, (path, label, guess, sure) in zip(found, rows, strict=True)
                if "pixels" in each
            ]
        )
