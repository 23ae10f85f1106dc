"""The model: where it comes from, its graph, and what is wrong with it."""

from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from app.panels.editor.badges import Marks, health
from app.panels.editor.canvas import Canvas
from app.panels.editor.editing import Editing
from app.state.document import Document
from app.widgets.basic import Choice, Note
from app.widgets.theme import Theme
from workbench_core.errors import TrickbenchError
from workbench_core.spec.catalog.tasks import DRAWABLE, TASKS
from workbench_core.spec.experiment.boxes import Box, drawn_boxes
from workbench_core.spec.experiment.faults import Fault
from workbench_core.spec.experiment.formatting import describe_bytes, describe_count
from workbench_core.spec.experiment.model import ModelSpec
from workbench_core.spec.protocol.models import ModelReport
from workbench_core.spec.protocol.tricks import TrickAvailability
from workbench_core.store.contents import RunContents

_IMPORT, _EMPTY = "Import a model…", "Empty graph"


class ModelPanel(QWidget):
    import_wanted = Signal()
    redrawn = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._drawn: ModelSpec | None = None
        self._figures: dict[str, Any] = {}
        self._resolved: dict[str, Any] = {}
        self._health: dict[str, str] = {}
        self.faults: list[Fault] = []
        self.notes: list[str] = []
        self.canvas = Canvas()
        self.canvas.setMinimumWidth(190)
        self.graph = self.canvas.graph
        self.editing = Editing(document, self.graph)
        self.template = Choice("Model template")
        self.which = Choice("Model to edit")
        self.which.textActivated.connect(self._edit_another)
        self._offered = "", ""
        self._shapes: dict[str, ModelReport] = {}
        self.template.textActivated.connect(self._choose)
        self.summary, self.problem = Note("Working out shapes…"), Note(tone="error")
        self.fix = QPushButton("Fix")
        self.fix.setMinimumWidth(60)
        self.fix.hide()
        self.fix.clicked.connect(lambda: self.editing.fix(self.faults[0]))
        self.tools = QHBoxLayout()
        self.tools.setSpacing(0)
        self.tools.addWidget(self.template, 1)
        head = QVBoxLayout()
        head.setContentsMargins(8, 6, 8, 6)
        head.setSpacing(4)
        head.addWidget(self.which)
        head.addLayout(self.tools)
        head.addWidget(self.summary)
        # Below the canvas, so that a message never moves the graph under the mouse.
        self._foot = QWidget()
        foot = QVBoxLayout(self._foot)
        foot.setContentsMargins(8, 6, 8, 6)
        foot.addWidget(self.problem)
        foot.addWidget(self.fix)
        self._foot.hide()
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addLayout(head)
        column.addWidget(self.canvas, 1)
        column.addWidget(self._foot)
        self.canvas.dropped.connect(self.editing.drop)
        self.canvas.connected.connect(self.editing.connect_nodes)
        self.canvas.moved.connect(self.editing.move)
        self.canvas.opened.connect(self.toggle_block)
        self.editing.refused.connect(self._say)
        document.changed.connect(self._redraw)
        self._redraw()

    @property
    def marks(self) -> Marks:
        return Marks(self._document.table["tricks"], self._resolved)

    def set_theme(self, theme: Theme) -> None:
        self.graph.theme = theme
        self._dress()

    def toggle_block(self, key: str) -> None:
        if self.graph.boxes[key].children:
            self.show_opened(self.graph.opened ^ {key})

    def show_opened(self, keys: set[str]) -> None:
        self.graph.opened = keys
        self._place(self.graph.top)

    def show_shapes(self, answer: dict[str, ModelReport]) -> None:
        self._shapes, found = answer, answer.get(self.editing.name)
        if found is None or (found.box is not None) != self.editing.spec.imported:
            return
        self.faults, self.notes = found.faults, found.notes
        if found.box is not None:
            whole = found.box
            self._place(whole.children)
        else:
            self._figures = found.figures
            self._fill_in()
            top = [box for box in self.graph.top if box.family != "input"]
            whole = Box(
                "",
                "",
                "",
                parameters=sum(box.parameters for box in top),
                flops=sum(box.flops for box in top),
                bytes=sum(box.bytes for box in top),
            )
        costs = f"{describe_count(whole.flops)} FLOPs and {describe_bytes(whole.bytes)} a sample"
        self.summary.say(f"{whole.parameters:,} parameters; {costs}", "muted")
        more = f" ({len(self.faults) - 1} more)" * (len(self.faults) > 1)
        self._say(
            self.faults[0].message + more if self.faults else "",
            self.faults and self.faults[0].fix,
        )
        self._dress()

    def show_error(self, error: TrickbenchError) -> None:
        self._figures, self.faults, self.notes = {}, [], []
        own = (error.key or "model").startswith("model")
        self.summary.say("" if own else "Shapes appear once the data can be read.", "muted")
        self._say(str(error) * own)
        self._fill_in()
        self._dress()

    def show_resolved(self, answers: list[TrickAvailability]) -> None:
        self._resolved = {answer.name: answer.layers for answer in answers if answer.layers}
        self._dress()

    def show_run(self, contents: RunContents | None) -> None:
        """The run must be of this model."""
        found = health(contents, self.graph.boxes) if contents else {}
        if found != self._health:
            self._health = found
            self._dress()

    def _say(self, text: str, fix: Any = None) -> None:
        self.problem.say(text)
        self.fix.setVisible(bool(fix))
        self.fix.setText(fix.title.replace("&", "&&") if fix else "Fix")
        self._foot.setVisible(bool(text))

    def _choose(self, name: str) -> None:
        if name == _IMPORT:
            self.import_wanted.emit()
        else:
            self.editing.set(
                {self.editing.where: {"nodes": []} if name == _EMPTY else {"source": name}},
                "change of model",
            )
        self._show_source()

    def _edit_another(self, name: str) -> None:
        self.editing.chosen, self._drawn = name, None
        self._redraw()
        self.show_shapes(self._shapes)

    def _show_source(self) -> None:
        task, name = TASKS.get(self._document.experiment.task), self.editing.name
        if self._offered != (task.name, name):
            self._offered = task.name, name
            self.template.clear()
            self.template.addItems(
                [*task.models[name], *[_EMPTY] * (task.family in DRAWABLE), _IMPORT]
            )
            self.which.clear()
            self.which.addItems(list(task.models))
            self.which.setCurrentText(name)
            self.which.setVisible(len(task.models) > 1)
        source = self.editing.spec.source
        self.template.setPlaceholderText(source.rpartition("/")[2] if source else "drawn graph")
        self.template.setCurrentIndex(self.template.findText(source or ""))

    def _redraw(self) -> None:
        before, spec = self._drawn, self.editing.spec
        self._drawn = spec
        self._show_source()
        if spec == before:
            self._dress()
            return
        another = before is None or (spec.source is not None and spec.source != before.source)
        if another:
            self.graph.opened, self._figures, self._health = set(), {}, {}
            self.canvas.follows_width = True
        self.graph.editable = not spec.imported
        self.fix.hide()  # It was for the graph as it stood.
        if spec.imported:
            self.summary.say("Opening the model…", "muted")
            self._place([] if another else self.graph.top)
        else:
            self._place(drawn_boxes(spec.nodes, "", self.editing.prefix))
        if another:
            self.canvas.verticalScrollBar().setValue(self.canvas.verticalScrollBar().minimum())

    def _place(self, top: list[Box]) -> None:
        self.graph.show_boxes(top)
        self._fill_in()
        if self.canvas.follows_width:
            self.canvas.fit_width()
        self._dress()

    def _fill_in(self) -> None:
        for key, box in self.graph.boxes.items() if self.graph.editable else ():
            box.shape, box.parameters, box.flops, box.bytes = self._figures.get(
                key, (None, 0, 0, 0)
            )

    def _dress(self) -> None:
        marks = self.marks
        marked = self.graph.nodes if any(marks.named.values()) else ()
        badges = {key: (marks.badge(self.graph.boxes[key]), "") for key in marked}
        badges |= {key: (text, "trouble") for key, text in self._health.items()}
        for parts in (fault.key.split(".") for fault in self.faults):
            badges |= {
                ".".join(parts[:n]): ("⚠ inside" if n < len(parts) else "⚠", "fault")
                for n in range(1, len(parts) + 1)
            }
        self.graph.dress(badges)
        self.redrawn.emit()
