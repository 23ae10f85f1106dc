"""The Model panel: where the model comes from, its graph, and what is wrong with it."""

from collections.abc import Mapping

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from app.panels.editor.canvas import Canvas
from app.panels.editor.editing import Editing
from app.panels.editor.health import training_problems
from app.panels.editor.items import Badge
from app.panels.editor.marks import ChosenLayers, Marks
from app.state.document import Document
from app.widgets.basic import Choice, Note, escape_mnemonics
from app.widgets.theme import Theme
from workbench_core.errors import Cancelled, TrickbenchError
from workbench_core.spec.catalog.tasks import DRAWABLE, TASKS
from workbench_core.spec.experiment.boxes import Box, NodeFigures, drawn_boxes
from workbench_core.spec.experiment.faults import Fault, Fix
from workbench_core.spec.experiment.formatting import describe_bytes, describe_count
from workbench_core.spec.experiment.graph_editor import split_key
from workbench_core.spec.experiment.hints import Hint
from workbench_core.spec.experiment.model import ModelSpec
from workbench_core.spec.experiment.remedies import Advice, Remedy
from workbench_core.spec.protocol.models import ModelReport
from workbench_core.spec.protocol.tricks import TrickAvailability
from workbench_core.store.contents import RunContents

_IMPORT = "Import a model…"
_EMPTY_GRAPH = "Empty graph"


class ModelPanel(QWidget):
    """Draws a graph as soon as it is edited, and fills in shapes when the service has them."""

    import_wanted = Signal()
    redrawn = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._drawn_spec: ModelSpec | None = None
        self._choices_are_for = ("", "")
        """The task and the model whose sources `template` offers."""
        self._reports: Mapping[str, ModelReport] = {}
        self._figures: Mapping[str, NodeFigures] = {}
        self._automatic_layers: dict[str, ChosenLayers] = {}
        self._training_problems: dict[str, str] = {}
        self.faults: list[Fault] = []
        self.notes: list[str] = []
        self.hints: list[Hint] = []
        self._advice: Advice | None = None

        self.canvas = Canvas()
        self.graph = self.canvas.graph
        self.editing = Editing(document, self.graph)
        self.template = Choice("Model template")
        self.model_choice = Choice("Model to edit")
        self.summary = Note("Working out shapes…")
        self.problem = Note(tone="error")
        self.prompt = Note(tone="answer")
        self.fix = QPushButton("Fix")
        self.tools = QHBoxLayout()
        self._footer = QWidget()
        self._lay_out()

        self.model_choice.textActivated.connect(self._edit_another_model)
        self.template.textActivated.connect(self._choose_source)
        self.fix.clicked.connect(self._apply_fix)
        self.canvas.dropped.connect(self.editing.drop)
        self.canvas.connected.connect(self.editing.connect_nodes)
        self.canvas.moved.connect(self.editing.move)
        self.canvas.opened.connect(self.toggle_block)
        self.canvas.prompted.connect(self._show_prompt)
        self.editing.refused.connect(self._show_problem)
        document.changed.connect(self._redraw)
        self._redraw()

    def _lay_out(self) -> None:
        self.canvas.setMinimumWidth(190)
        self.fix.setMinimumWidth(60)
        self.fix.hide()
        self.tools.setSpacing(0)
        self.tools.addWidget(self.template, 1)
        header = self.header = QVBoxLayout()
        header.setContentsMargins(8, 6, 8, 6)
        header.setSpacing(4)
        header.addWidget(self.model_choice)
        header.addLayout(self.tools)
        header.addWidget(self.summary)
        # Problems go below the canvas, so that a message never moves the graph under the mouse.
        footer = QVBoxLayout(self._footer)
        footer.setContentsMargins(8, 6, 8, 6)
        footer.addWidget(self.prompt)
        footer.addWidget(self.problem)
        footer.addWidget(self.fix)
        self._footer.hide()
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addLayout(header)
        column.addWidget(self.canvas, 1)
        column.addWidget(self._footer)

    @property
    def marks(self) -> Marks:
        return Marks(self._document.experiment.tricks, self._automatic_layers)

    def set_theme(self, theme: Theme) -> None:
        self.graph.theme = theme
        self._restyle()

    def toggle_block(self, key: str) -> None:
        if self.graph.boxes[key].children:
            self.show_opened(self.graph.opened ^ {key})

    def show_opened(self, keys: set[str]) -> None:
        """Opens the blocks with these keys, and folds all others."""
        self.graph.opened = keys
        self._show_boxes(self.graph.top)

    def show_shapes(self, reports: Mapping[str, ModelReport]) -> None:
        """Shows the service's report on the model that is being edited."""
        self._reports = reports
        report = reports.get(self.editing.name)
        if report is None or (report.box is not None) != self.editing.spec.imported:
            return  # The report is of a model that has since been replaced.
        self.faults = report.faults or report.suspect
        self.notes = report.notes
        self.hints = report.hints
        self._advice = report.advice
        if report.box is not None:
            whole = report.box
            if not self.graph.top:
                self.graph.opened = _lone_blocks(whole.children)
            self._show_boxes(whole.children)
        else:
            self._figures = report.figures
            self._apply_figures()
            whole = _sum_of(self.graph.top)
        costs = f"{describe_count(whole.flops)} FLOPs and {describe_bytes(whole.bytes)} a sample"
        self.summary.say(f"{whole.parameters:,} parameters; {costs}", "muted")
        self._show_first_fault()
        self._restyle()

    def show_error(self, error: TrickbenchError) -> None:
        """Shows why there are no shapes. Another panel explains an error in the data."""
        self._figures = {}
        self.faults = []
        self.notes = []
        self.hints = []
        self._advice = None
        if isinstance(error, Cancelled):
            self.summary.say("Opening the model was cancelled. The next edit tries again.", "muted")
            self._show_problem("")
        elif self._is_about_the_model(error):
            self.summary.say("", "muted")
            self._show_problem(str(error))
        else:
            waiting = "Shapes appear once the data can be read."
            if (error.key or "").startswith("data."):
                waiting += " The Data panel says what is wrong."
            self.summary.say(waiting, "muted")
            self._show_problem("")
        self._apply_figures()
        self._restyle()

    def show_resolved(self, tricks: list[TrickAvailability]) -> None:
        """Takes in the layers that tricks choose for themselves where an option is `auto`."""
        self._automatic_layers = {trick.name: trick.layers for trick in tricks if trick.layers}
        self._restyle()

    def show_run(self, contents: RunContents | None) -> None:
        """Marks the nodes that train badly in a run, which must be a run of this model."""
        problems = training_problems(contents, self.graph.boxes) if contents else {}
        if problems != self._training_problems:
            self._training_problems = problems
            self._restyle()

    def _is_about_the_model(self, error: TrickbenchError) -> bool:
        """A model's own tokenizer is fetched first, so that is where a wrong name is noticed."""
        if error.key == "data.tokenizer":
            is_models_own = self._document.experiment.data.tokenizer == "auto"
            return is_models_own and self.editing.spec.imported
        return (error.key or "model").startswith("model")

    def _show_first_fault(self) -> None:
        """If there is no fault, it shows the service's advice on the model."""
        if self.faults:
            first, *others = self.faults
            text = f"{first.message} ({len(others)} more)" if others else first.message
            self._show_problem(text, first.fix)
        elif self._advice is not None:
            self._show_problem(self._advice.message, self._advice.remedy)
        else:
            self._show_problem("")

    def _apply_fix(self) -> None:
        if self.faults:
            self.editing.fix(self.faults[0])
        elif self._advice is not None and (remedy := self._advice.remedy):
            self.editing.set(remedy.values, remedy.title.lower())

    def _show_problem(self, text: str, fix: Fix | Remedy | None = None) -> None:
        self.problem.say(text)
        self.fix.setVisible(fix is not None)
        self.fix.setText(escape_mnemonics(fix.title) if fix else "Fix")
        self._footer.setVisible(bool(text or self.prompt.text()))

    def _show_prompt(self, text: str) -> None:
        self.prompt.say(text)
        self._footer.setVisible(bool(text or self.problem.text()))

    def _choose_source(self, choice: str) -> None:
        if choice == _IMPORT:
            self.import_wanted.emit()
        elif choice == _EMPTY_GRAPH:
            self.editing.set({self.editing.where: {"nodes": []}}, "change of model")
        else:
            self.editing.set({self.editing.where: {"source": choice}}, "change of model")
        self._show_source()

    def _edit_another_model(self, name: str) -> None:
        self.editing.chosen_model = name
        self._drawn_spec = None
        self._redraw()
        self.show_shapes(self._reports)

    def _show_source(self) -> None:
        task = TASKS.get(self._document.experiment.task)
        name = self.editing.name
        if self._choices_are_for != (task.name, name):
            self._choices_are_for = (task.name, name)
            self.template.clear()
            self.template.addItems(task.models[name])
            if task.family in DRAWABLE:
                self.template.addItem(_EMPTY_GRAPH)
            self.template.addItem(_IMPORT)
            self.model_choice.clear()
            self.model_choice.addItems(list(task.models))
            self.model_choice.setCurrentText(name)
            self.model_choice.setVisible(len(task.models) > 1)
        source = self.editing.spec.source
        self.template.setPlaceholderText(source.rpartition("/")[2] if source else "drawn graph")
        self.template.setCurrentIndex(self.template.findText(source or ""))

    def _redraw(self) -> None:
        before = self._drawn_spec
        spec = self.editing.spec
        self._drawn_spec = spec
        self._show_source()
        if spec == before:
            self._restyle()
            return
        # An edited template has no source any more, but it is still the same model.
        is_new_model = before is None or spec.source not in (None, before.source)
        if is_new_model:
            self.graph.opened = set()
            self._figures = {}
            self._training_problems = {}
            self.canvas.follows_width = True
        self.graph.editable = not spec.imported
        self.fix.hide()  # The fix and the hints were for the graph before this edit.
        self.hints = []
        if spec.imported:
            self.summary.say("Opening the model…", "muted")
            self._show_boxes([] if is_new_model else self.graph.top)
        else:
            top = drawn_boxes(spec.nodes, layers=self.editing.layer_prefix)
            kept = sum(box.key in self.graph.nodes for box in top)
            self._show_boxes(top, keep_still=not is_new_model and 2 * kept >= len(top))
        if is_new_model:
            scroll_bar = self.canvas.verticalScrollBar()
            scroll_bar.setValue(scroll_bar.minimum())

    def _show_boxes(self, top: list[Box], keep_still: bool = False) -> None:
        self.graph.show_boxes(top)
        self._apply_figures()
        self.canvas.show_change(keep_still)
        self._restyle()

    def _apply_figures(self) -> None:
        """Copies the shapes and costs into a drawn graph's boxes. Imported boxes have their own."""
        if not self.graph.editable:
            return
        for key, box in self.graph.boxes.items():
            figures = self._figures.get(key)
            if figures is None:
                box.shape = None
                box.parameters = box.flops = box.bytes = 0
            else:
                box.shape = list(figures.shape)
                box.parameters = figures.parameters
                box.flops = figures.flops
                box.bytes = figures.bytes

    def _restyle(self) -> None:
        """A node shows one badge: a fault, a problem in training, its marks, or else a hint."""
        badges: dict[str, Badge] = {}
        marks = self.marks
        if not marks.is_empty:
            badges = {key: Badge(marks.badge(self.graph.boxes[key])) for key in self.graph.nodes}
        for key in self.graph.nodes:
            is_bare = key not in badges or not badges[key].text
            if is_bare and any(hint.is_within(key) for hint in self.hints):
                badges[key] = Badge(f"hint · {self.graph.boxes[key].kind}")
        for key, text in self._training_problems.items():
            badges[key] = Badge(text, "trouble")
        for fault in self.faults:
            badges[fault.key] = Badge("⚠", "fault")
            block, _ = split_key(fault.key)
            while block:
                badges[block] = Badge("⚠ inside", "fault")
                block, _ = split_key(block)
        self.graph.restyle(badges)
        self.redrawn.emit()


def _lone_blocks(boxes: list[Box]) -> set[str]:
    """The keys of the blocks that only wrap a model. Folded, they would hide all of it."""
    layers = [box for box in boxes if box.family != "input"]
    if len(layers) == 1 and layers[0].children:
        return {layers[0].key} | _lone_blocks(layers[0].children)
    return set()


def _sum_of(boxes: list[Box]) -> Box:
    """A box with the total costs of a graph's nodes, not counting its input."""
    nodes = [box for box in boxes if box.family != "input"]
    return Box(
        key="",
        kind="",
        family="",
        parameters=sum(box.parameters for box in nodes),
        flops=sum(box.flops for box in nodes),
        bytes=sum(box.bytes for box in nodes),
    )
