"""The model: a choice of template above its graph."""

from typing import Any

from PySide6.QtWidgets import QVBoxLayout, QWidget

from app.document import Document
from app.editor.canvas import Canvas
from app.theme import LIGHT, Theme
from app.widgets import Choice, Note
from workbench_core.catalog import bundled
from workbench_core.errors import TrickbenchError
from workbench_core.experiment.experiment import model_key


class ModelPanel(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._theme = document, LIGHT
        self._shapes: dict[str, Any] = {}
        self._faulty: str | None = None
        self.template = Choice("Model template")
        self.template.addItems(list(bundled.models()))
        self.template.setPlaceholderText("drawn graph")
        self.template.textActivated.connect(self._choose)
        self.summary = Note("Working out shapes…")
        self.canvas = Canvas()
        self.canvas.setMinimumWidth(190)
        head = QVBoxLayout()
        head.setContentsMargins(8, 6, 8, 6)
        head.setSpacing(4)
        head.addWidget(self.template)
        head.addWidget(self.summary)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addLayout(head)
        column.addWidget(self.canvas, 1)
        document.changed.connect(self._redraw)

    @property
    def _name(self) -> str:
        return next(iter(self._document.experiment.models))

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self._redraw()

    def show_shapes(self, answer: dict[str, Any]) -> None:
        self._shapes, self._faulty = answer[self._name], None
        count = sum(node["parameters"] for node in self._shapes.values())
        self.summary.say(f"{count:,} parameters", "muted")
        self._redraw()

    def show_error(self, error: TrickbenchError) -> None:
        key, self._shapes = error.key or "model", {}
        self._faulty = key.partition(".nodes.")[2]
        if key.startswith("model"):
            self.summary.say(str(error), "error")
        else:
            self.summary.say("Shapes appear once the data can be read.", "muted")
        self._redraw()

    def _choose(self, source: str) -> None:
        self._document.edit({f"{model_key(self._name)}.source": source}, "change of model")

    def _redraw(self) -> None:
        model = self._document.experiment.models[self._name]
        self.template.setCurrentIndex(self.template.findText(model.source or ""))
        self.canvas.draw(model.nodes, self._shapes, self._faulty, self._theme)
