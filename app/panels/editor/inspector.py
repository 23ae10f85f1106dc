"""The Node panel: the selected node's arguments, its marks, and what it puts out."""

from collections.abc import Mapping
from functools import partial
from typing import cast

from pydantic import JsonValue
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QMenu,
    QPushButton,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from app.panels.editor.features import Features
from app.panels.editor.hint_list import HintList
from app.panels.editor.marks import declared_marks
from app.panels.editor.model_panel import ModelPanel
from app.state.document import Document
from app.state.node_choices import NodeChoice, other_choices
from app.widgets.basic import Note, ScrollingPanel
from app.widgets.option_form import OptionForm, keyed
from workbench_core.errors import InputError
from workbench_core.spec.catalog.layers import FAMILIES, LAYERS
from workbench_core.spec.experiment.boxes import Box
from workbench_core.spec.experiment.formatting import describe_bytes, describe_count
from workbench_core.spec.experiment.graph_editor import split_key
from workbench_core.spec.experiment.model import FOR_IMPORTED_MODELS, ModelOptions
from workbench_core.spec.experiment.nodes import INPUT, Node, NodeTable, walk
from workbench_core.spec.experiment.typed_numbers import read_number

_STRUCTURAL_LAYERS = ("block", "input", "output")
"""These can neither be replaced nor replace another layer."""
_HINT = (
    "Click a node to change it. Drag from the dot below a node to connect it, and double-click a "
    "block to open it."
)


class Inspector(ScrollingPanel):
    """Shows the one selected node. With any other selection, it shows the model's own options."""

    layer_shown = Signal(str)
    """The name of the layer whose output `features` should show."""
    verdict_requested = Signal(object)
    """The experiment keys and values of another choice for the node."""

    def __init__(self, document: Document, model: ModelPanel) -> None:
        super().__init__()
        self._document = document
        self._model = model
        self._editing = model.editing
        self.box: Box | None = None
        self.form: OptionForm | None = None
        self._form_is_for: object = None
        self._choices: list[NodeChoice] = []

        self.heading = Note(tone="heading")
        self.facts = Note()
        self.name = QLineEdit()
        self.switches: dict[str, QCheckBox] = {}
        """The controls of the marks that are on or off, by their trick's name."""
        self.factors: dict[str, QLineEdit] = {}
        """The controls of the marks that give a layer a number, by their trick's name."""
        self.replace = QPushButton("Replace…")
        self.restore = QPushButton("Undo all replacements")
        self.helps = QToolButton(autoRaise=True)
        self.helps.setObjectName("helps")
        self.helps.setText("Would another choice help?")
        self.helps.setToolTip("Train with this choice and with another, and get a verdict.")
        self.helps.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.helps.setMenu(QMenu(self.helps))
        self.error = Note(tone="error")
        self.hints = HintList(model.editing)
        self.features = Features()
        self._name_row = QWidget()
        self._form_holder = QVBoxLayout()
        self._mark_rows = QWidget()
        self._lay_out()

        self.name.editingFinished.connect(self._rename)
        menu = QMenu(self.replace)
        menu.aboutToShow.connect(partial(self._list_replacements, menu))
        self.replace.setMenu(menu)
        self.restore.clicked.connect(self._undo_replacements)
        model.graph.selectionChanged.connect(self._redraw)
        model.redrawn.connect(self._redraw)
        self._redraw()

    def _lay_out(self) -> None:
        _add_row(_form_in(self._name_row), "Name", self.name)
        self._add_mark_controls()
        for widget in (self.heading, self.facts, self._name_row):
            self.column.addWidget(widget)
        self.column.addLayout(self._form_holder)
        self.column.addWidget(self.helps, alignment=Qt.AlignmentFlag.AlignRight)
        # Hints come and go with each edit, so above the fields they would move those about.
        for widget in (self._mark_rows, self.error, self.hints, self.restore, self.features):
            self.column.addWidget(widget)
        self.column.addStretch()

    def _add_mark_controls(self) -> None:
        rows = _form_in(self._mark_rows)
        buttons = QHBoxLayout()
        for trick, mark in declared_marks().items():
            if mark.has_factor:
                field = QLineEdit(placeholderText="1")
                field.setToolTip(f"This node's factor in tricks.{trick}.{mark.option}.")
                field.editingFinished.connect(partial(self._set_factor, trick))
                _add_row(rows, mark.label, field)
                self.factors[trick] = field
            else:
                check_box = QCheckBox(mark.label)
                check_box.clicked.connect(lambda *_, trick=trick: self._switch(trick))
                buttons.addWidget(check_box)
                self.switches[trick] = check_box
        buttons.addWidget(self.replace)
        rows.addRow(buttons)

    def _node(self, key: str) -> Node | None:
        """The drawn node with that key. An imported model has none."""
        return dict(walk(self._editing.spec.nodes)).get(key)

    def _redraw(self) -> None:
        keys = self._editing.keys
        previous_key = self.box.key if self.box else None
        key = keys[0] if len(keys) == 1 and split_key(keys[0])[1] != INPUT else None
        self.box = None if key is None else self._model.graph.boxes[key]
        node = None if key is None else self._node(key)
        is_layer = self.box is not None and self.box.layer is not None
        self._name_row.setVisible(node is not None)
        self._mark_rows.setVisible(is_layer)
        self.features.setVisible(is_layer)
        self.restore.setVisible(self.box is None and bool(self._editing.spec.replace))
        self.hints.show_hints(self._model.hints, key)
        self._show_form(node)
        self._offer_verdicts(key)
        if key != previous_key:
            self.error.say("")
        if self.box is None:
            self.heading.say(f"{len(keys)} nodes" if len(keys) > 1 else "The whole model")
            self.facts.say("\n".join(self._model.notes) or _HINT)
        else:
            self._show_box(self.box, node, newly_selected=key != previous_key)

    def _offer_verdicts(self, key: str | None) -> None:
        choices = other_choices(self._editing.spec, self._editing.where, key) if key else []
        if choices != self._choices:  # A redraw must not empty the menu while it is open.
            self._choices = choices
            menu = self.helps.menu()
            menu.clear()
            for title, values in choices:
                menu.addAction(title, partial(self.verdict_requested.emit, values))
        self.helps.setVisible(bool(choices))

    def _show_box(self, box: Box, node: Node | None, newly_selected: bool) -> None:
        self.heading.say(f"{box.title}: {box.kind}")
        self.facts.say(self._describe(box, node))
        marks = self._model.marks
        for trick, check_box in self.switches.items():
            check_box.setChecked(marks.has(trick, box))
            check_box.setEnabled(marks.can_mark(trick, box))
        # A redraw of the same node must not overwrite what the user is typing.
        if newly_selected or not self.name.isModified():
            self.name.setText(box.title)
        for trick, field in self.factors.items():
            field.setEnabled(marks.can_mark(trick, box))
            if newly_selected or not field.isModified():
                factor = marks.factor(trick, box)
                field.setText("" if factor is None else f"{factor:g}")
        self.replace.setEnabled(node is None or node.op not in _STRUCTURAL_LAYERS)
        if box.layer:
            self.layer_shown.emit(box.layer.replace("*", "0"))  # The first of a block's repeats.

    def _describe(self, box: Box, node: Node | None) -> str:
        description = LAYERS.get(node.op).does if node else box.detail
        lines = [description] if description else []
        faults = [fault.message for fault in self._model.faults if fault.key == box.key]
        if faults:
            lines += faults
        else:
            shape = "×".join(map(str, box.shape)) if box.shape else "?"
            lines.append(
                f"Puts out {shape}. {box.parameters:,} parameters, {describe_count(box.flops)} "
                f"FLOPs and {describe_bytes(box.bytes)} a sample."
            )
        return "\n".join(lines)

    def _show_form(self, node: Node | None) -> None:
        """Keeps the form if it is for the same subject, so that typing in it can go on."""
        imported = self._editing.spec.imported
        subject: object = (self._editing.where, imported)
        if self.box is not None:
            subject = (self.box.key, node.op if node else None)
        if subject == self._form_is_for:
            return
        self._form_is_for = subject
        if self.form is not None:
            self.form.retire()
        self.form = None
        if self.box is None:
            specs = dict(ModelOptions.specs())
            if not imported:
                for name in FOR_IMPORTED_MODELS:
                    del specs[name]
            self.form = OptionForm(self._document, keyed(self._editing.where, specs))
        elif node is not None:
            read = partial(self._read_arguments, self.box.key)
            write = partial(self._write_argument, self.box.key)
            self.form = OptionForm(self._document, node.arguments.specs(), read, write)
        if self.form is not None:
            self._form_holder.addWidget(self.form)

    def _read_arguments(self, key: str) -> NodeTable:
        node = self._node(key)
        return node.argument_table() if node else {}

    def _write_argument(self, key: str, name: str, value: object) -> None:
        arguments = {name: cast(JsonValue, value)}  # The edit checks it, as it parses the nodes.
        self._editing.change(
            f"change of {name}",
            lambda editor: editor.set(key, arguments),
            merge_key=(key, name),
            renames_layers=name == "repeat",  # The layers of a repeated block are numbered.
        )

    def _rename(self) -> None:
        box = self.box
        name = self.name.text().strip()
        self.name.setModified(False)
        if box is not None and name != box.title:
            try:
                self._editing.change("renaming", lambda editor: editor.rename(box.key, name))
            except InputError as error:
                self.error.say(str(error))

    def _set_factor(self, trick: str) -> None:
        field = self.factors[trick]
        if not field.isModified():
            return
        field.setModified(False)
        if self.box is not None and self.box.layer:
            text = field.text().strip()
            try:
                factor = read_number(text) if text else None
            except InputError as error:
                self.error.say(str(error))
                return
            self._edit_mark(trick, self._model.marks.set_factor(trick, self.box.layer, factor))

    def _switch(self, trick: str) -> None:
        if self.box is not None and self.box.layer:
            on = self.switches[trick].isChecked()
            values = self._model.marks.switch(trick, self.box.layer, on, self._model.graph.boxes)
            self._edit_mark(trick, values)

    def _edit_mark(self, trick: str, values: Mapping[str, object]) -> None:
        try:
            self._document.edit(values, self._document.experiment.catalog.get(trick).title)
        except InputError as error:
            self.error.say(str(error))
        else:
            self.error.say("")
        self._redraw()

    def _undo_replacements(self) -> None:
        self._editing.set({f"{self._editing.where}.replace": {}}, "restoring the modules")

    def _list_replacements(self, menu: QMenu) -> None:
        menu.clear()
        assert self.box is not None
        # The user's own module is left out, because a menu cannot ask for its source.
        layers = [entry for entry in LAYERS if entry.name not in (*_STRUCTURAL_LAYERS, "module")]
        for title, every in (("This one by", False), (f"Every {self.box.kind} by", True)):
            families = menu.addMenu(title)
            menus = {family: families.addMenu(heading) for family, heading in FAMILIES.items()}
            for entry in layers:
                replace = partial(self._editing.replace, self.box.key, entry.name, every)
                menus[entry.family].addAction(entry.title, replace)


def _form_in(parent: QWidget) -> QFormLayout:
    rows = QFormLayout(parent)
    rows.setContentsMargins(0, 0, 0, 0)
    return rows


def _add_row(rows: QFormLayout, label: str, field: QLineEdit) -> None:
    """Adds a row that lines up with the rows of an `OptionForm`."""
    rows.addRow(label, field)
    rows.labelForField(field).setFixedWidth(112)
    field.setAccessibleName(label)
