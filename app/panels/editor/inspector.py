"""The selected node: its arguments, what tricks do to it, and what it puts out."""

from functools import partial
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QMenu,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from app.panels.editor.features import Features
from app.panels.editor.model_panel import ModelPanel
from app.state.document import Document
from app.widgets.basic import Note, ScrollingPanel
from app.widgets.option_form import OptionForm, keyed
from workbench_core.errors import InputError
from workbench_core.spec.catalog.layers import FAMILIES, LAYERS
from workbench_core.spec.experiment.boxes import Box
from workbench_core.spec.experiment.files import parse_value
from workbench_core.spec.experiment.formatting import describe_bytes, describe_count
from workbench_core.spec.experiment.model import ModelOptions
from workbench_core.spec.experiment.nodes import Node, walk

_NOT_ALONE = ("block", "input", "output")


class Inspector(ScrollingPanel):
    layer_shown = Signal(str)

    def __init__(self, document: Document, model: ModelPanel) -> None:
        super().__init__()
        self._document, self._model, self._editing = document, model, model.editing
        self.box: Box | None = None
        self.form: OptionForm | None = None
        self._form_for: object = None
        self.heading, self.facts = Note(tone="heading"), Note()
        self.name, self.rate = QLineEdit(), QLineEdit(placeholderText="1")
        self.frozen, self.checkpointed = QCheckBox("Freeze"), QCheckBox("Checkpoint")
        self.replace, self.restore = QPushButton("Replace…"), QPushButton("Undo all replacements")
        self.complaint, self.features = Note(tone="error"), Features()
        self._arguments, self._node_rows = QVBoxLayout(), QWidget()
        self._lay_out()
        self.name.editingFinished.connect(self._rename)
        self.rate.editingFinished.connect(self._set_rate)
        self.frozen.clicked.connect(lambda: self._mark("freeze", self.frozen.isChecked()))
        self.checkpointed.clicked.connect(
            lambda: self._mark("checkpointing", self.checkpointed.isChecked())
        )
        self.replace.setMenu(menu := QMenu(self.replace))
        menu.aboutToShow.connect(partial(self._list_replacements, menu))
        self.restore.clicked.connect(
            lambda: self._editing.set(
                {f"{self._editing.where}.replace": {}}, "restoring the modules"
            )
        )
        model.graph.selectionChanged.connect(self._redraw)
        model.redrawn.connect(self._redraw)
        self._redraw()

    def _lay_out(self) -> None:
        self._naming = QWidget()
        for holder, label, field in (
            (self._naming, "Name", self.name),
            (self._node_rows, "Rate factor", self.rate),
        ):
            rows = QFormLayout(holder)
            rows.setContentsMargins(0, 0, 0, 0)
            rows.addRow(label, field)
            rows.labelForField(field).setFixedWidth(112)
            field.setAccessibleName(label)
        self.rate.setToolTip("This node's multiple of the learning rate")
        switches = QHBoxLayout()
        for button in (self.frozen, self.checkpointed, self.replace):
            switches.addWidget(button)
        rows.addRow(switches)
        for widget in (self.heading, self.facts, self._naming):
            self.column.addWidget(widget)
        self.column.addLayout(self._arguments)
        for widget in (self._node_rows, self.complaint, self.restore, self.features):
            self.column.addWidget(widget)
        self.column.addStretch()

    def _node(self) -> Node | None:
        return dict(walk(self._editing.spec.nodes)).get(self.box.key) if self.box else None

    def _redraw(self) -> None:
        keys, before = self._editing.keys, self.box
        self.box = box = (
            self._model.graph.boxes[keys[0]]
            if len(keys) == 1 and "input" not in keys[0].split(".")[-1:]
            else None
        )
        node, spec = self._node(), self._editing.spec
        self._naming.setVisible(node is not None)
        self._node_rows.setVisible(box is not None and box.layer is not None)
        self.features.setVisible(box is not None and box.layer is not None)
        self.restore.setVisible(box is None and bool(spec.replace))
        self._show_form(node, spec.imported)
        if (box and box.key) != (before and before.key):
            self.complaint.say("")
        if box is None:
            self.heading.say(f"{len(keys)} nodes" if keys[1:] else "The whole model")
            hint = (
                "Click a node to change it. Drag from the dot below a node to connect it, "
                "and double-click a block to open it."
            )
            self.facts.say("\n".join(self._model.notes or [hint]))
            return
        self.heading.say(f"{box.title}: {box.kind}")
        does = LAYERS.get(node.op).does if node else box.detail
        shape = "×".join(map(str, box.shape or "?"))
        costs = (
            f"{box.parameters:,} parameters, {describe_count(box.flops)} FLOPs and "
            f"{describe_bytes(box.bytes)} a sample."
        )
        faults = [fault.message for fault in self._model.faults if fault.key == box.key]
        self.facts.say("\n".join(filter(None, [does, *(faults or [f"Puts out {shape}. {costs}"])])))
        marks = self._model.marks
        self.frozen.setChecked(bool(marks.of("freeze", box.layer)))
        self.checkpointed.setChecked(bool(marks.of("checkpointing", box.layer)))
        for widget in (self.frozen, self.rate):
            widget.setEnabled(box.parameters > 0)
        factor = marks.of("layer_rates", box.layer)
        for field, text in (
            (self.name, box.title),
            (self.rate, "" if factor is None else f"{factor:g}"),
        ):
            if not field.isModified() or box.key != (before and before.key):
                field.setText(text)
        self.replace.setEnabled(node is None or node.op not in _NOT_ALONE)
        if box.layer:
            self.layer_shown.emit(box.layer.replace("*", "0"))

    def _show_form(self, node: Node | None, imported: bool) -> None:
        wanted = (self.box.key, node and node.op) if self.box else imported
        if wanted == self._form_for:
            return
        self._form_for = wanted
        if self.form is not None:
            self.form.retire()
        self.form = None
        if self.box is None:
            specs = {k: s for k, s in ModelOptions.specs().items() if imported or k != "arguments"}
            self.form = OptionForm(self._document, keyed(self._editing.where, specs))
        elif node is not None:
            key = self.box.key
            self.form = OptionForm(
                self._document,
                node.arguments.specs(),
                partial(self._read, key),
                partial(self._write, key),
            )
        if self.form is not None:
            self._arguments.addWidget(self.form)

    def _read(self, key: str) -> dict[str, Any]:
        node = dict(walk(self._editing.spec.nodes)).get(key)
        return node.arguments.to_table() if node else {}

    def _write(self, key: str, name: str, value: Any) -> None:
        self._editing.change(
            f"change of {name}", lambda draft: draft.set(key, {name: value}), (key, name)
        )

    def _rename(self) -> None:
        box, name = self.box, self.name.text().strip()
        self.name.setModified(False)
        if box is not None and name != box.title:
            try:
                self._editing.change("renaming", lambda draft: draft.rename(box.key, name))
            except InputError as error:
                self.complaint.say(str(error))

    def _set_rate(self) -> None:
        if self.rate.isModified():
            self.rate.setModified(False)
            text = self.rate.text().strip()
            self._mark("layer_rates", parse_value(text) if text else None)

    def _mark(self, name: str, value: Any) -> None:
        if self.box is None:
            return
        try:
            values = self._model.marks.changed(name, self.box, value, self._model.graph.boxes)
            self._document.edit(values, self._document.experiment.catalog.get(name).title)
        except InputError as error:
            self.complaint.say(str(error))
        else:
            self.complaint.say("")
        self._redraw()

    def _list_replacements(self, menu: QMenu) -> None:
        menu.clear()
        assert self.box is not None
        for title, every in (("This one by", False), (f"Every {self.box.kind} by", True)):
            choices = menu.addMenu(title)
            for family, heading in FAMILIES.items():
                entries = [
                    e
                    for e in LAYERS
                    if e.family == family and e.name not in (*_NOT_ALONE, "module")
                ]
                inner = choices.addMenu(heading)
                for entry in entries:
                    inner.addAction(
                        entry.title, partial(self._editing.replace, self.box.key, entry.name, every)
                    )
