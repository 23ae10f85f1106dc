"""Turns the user's gestures into edits of the experiment, each of which can be undone."""

import json
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QMimeData, QObject, QPointF, Signal
from PySide6.QtGui import QGuiApplication

from app.panels.editor.layout import Edge, lay_out
from app.panels.editor.scene import GraphScene
from app.state.document import Document
from workbench_core.errors import InputError
from workbench_core.spec.catalog.layers import LAYERS
from workbench_core.spec.experiment.boxes import Box, drawn_boxes
from workbench_core.spec.experiment.experiment import model_key
from workbench_core.spec.experiment.faults import Fault
from workbench_core.spec.experiment.graph_editor import GraphEditor as Draft
from workbench_core.spec.experiment.graph_editor import split_key
from workbench_core.spec.experiment.model import ModelSpec
from workbench_core.spec.experiment.nodes import INPUT, outputs_of, parse_nodes

_NODES_MIME = "application/x-trickbench-nodes"
_IMPORTED = (
    "An imported model keeps its own wiring. Select a module to replace it, or choose a template."
)
Change = Callable[[Draft], Any]
"""It may return the key, or the keys, to select."""


class Editing(QObject):
    refused = Signal(str)

    def __init__(self, document: Document, scene: GraphScene) -> None:
        super().__init__(scene)
        self._document, self._scene = document, scene
        self.chosen = ""
        """The model to edit, where the task has several."""

    @property
    def name(self) -> str:
        models = self._document.experiment.models
        return self.chosen if self.chosen in models else next(iter(models))

    @property
    def where(self) -> str:
        return model_key(self.name)

    @property
    def prefix(self) -> str:
        """Of its layers' names, as tricks and run files have them."""
        return "" if self.name == "main" else f"{self.name}."

    @property
    def spec(self) -> ModelSpec:
        return self._document.experiment.models[self.name]

    @property
    def keys(self) -> list[str]:
        chosen = {item.key for item in self._scene.selected_nodes()}
        return [key for key in self._scene.boxes if key in chosen]

    def change(self, description: str, change: Change, typing: object = None) -> None:
        """Raises `InputError`, and then changes nothing."""
        if self.spec.imported:
            raise InputError(_IMPORTED)
        draft = Draft(self.spec.nodes)
        result = change(draft)
        values = {f"{self.where}.nodes": draft.to_tables()}
        if draft.moved or "repeat" in description:
            values |= self._followed(draft)
        self._document.edit(values, description, typing)
        if result:
            self._scene.select([result] if isinstance(result, str) else result)

    def attempt(self, description: str, change: Change) -> None:
        try:
            self.change(description, change)
        except InputError as error:
            self.refused.emit(str(error))

    def set(self, values: dict[str, Any], description: str) -> None:
        try:
            self._document.edit(values, description)
        except InputError as error:
            self.refused.emit(str(error))

    def add(self, op: str) -> None:
        """After the selected node, or else before the last."""
        keys, ends = self.keys, outputs_of(self.spec.nodes)

        def change(draft: Draft) -> str:
            if not keys and ends and draft.node(ends[0]).inputs:
                return draft.insert(ends[0], 0, {"op": op})
            return draft.append(keys[-1] if keys else INPUT, {"op": op})

        self.attempt(f"adding {LAYERS.get(op).title}", change)

    def drop(self, op: str, point: QPointF) -> None:
        node, edge = self._scene.node_at(point), self._scene.edge_near(point)

        def change(draft: Draft) -> str:
            if node is not None:
                return draft.append(node.key, {"op": op})
            if edge is not None:
                return draft.insert(*edge.edge, {"op": op})
            scope = self._scene.scope_at(point)
            key = draft.add(scope, {"op": op})
            if not scope:  # Inside a block, whose border moves too, the layout knows best.
                x, y, w, h = lay_out(
                    drawn_boxes(parse_nodes(draft.to_tables(), "nodes")), self._scene.opened
                ).rects[key]
                draft.nudge(key, point.x() - x - w / 2, point.y() - y - h / 2)
            return key

        self.attempt(f"adding {LAYERS.get(op).title}", change)

    def connect_nodes(self, source: str, target: str) -> None:
        if split_key(target)[1] == INPUT:
            self.refused.emit(
                "Nothing can lead into the input. Drag from the upper node to the lower."
            )
        else:
            self.attempt("connecting", lambda draft: draft.connect(source, target))

    def move(self, keys: list[str], offset: QPointF, edge: Edge | None) -> None:
        def change(draft: Draft) -> None:
            if (
                edge
                and split_key(edge[0])[0] == split_key(keys[0])[0]
                and draft.node(keys[0]).op != INPUT
            ):
                draft.splice(keys[0], *edge)
                return
            for key in keys:
                if not any(key.startswith(f"{other}.") for other in keys):
                    draft.nudge(key, offset.x(), offset.y())

        self.attempt("moving", change)

    def delete(self) -> None:
        keys, edges = self.keys, self._scene.selected_edges()
        self.attempt(
            "deleting", lambda draft: draft.remove(keys) if keys else draft.disconnect(edges)
        )

    def copy(self) -> bool:
        try:
            if self.spec.imported:
                raise InputError(_IMPORTED)
            tables = Draft(self.spec.nodes).copy(self.keys)
        except InputError as error:
            self.refused.emit(str(error))
            return False
        data = QMimeData()
        data.setData(_NODES_MIME, json.dumps(tables).encode())
        QGuiApplication.clipboard().setMimeData(data)
        return True

    def cut(self) -> None:
        if self.copy():
            self.delete()

    def paste(self) -> None:
        """After the selected node; with none, unconnected."""
        data = QGuiApplication.clipboard().mimeData()
        if data is None or not data.hasFormat(_NODES_MIME):
            self.refused.emit("There are no nodes to paste. Copy some first.")
            return
        tables = json.loads(bytes(data.data(_NODES_MIME).data()))
        scope, after = split_key(self.keys[-1]) if self.keys else ("", None)
        self.attempt("pasting", lambda draft: draft.paste(scope, tables, after))

    def group(self) -> None:
        self.attempt("grouping", lambda draft: draft.group(self.keys))

    def ungroup(self) -> None:
        if blocks := [key for key in self.keys if self._scene.boxes[key].children]:
            self.attempt("ungrouping", lambda draft: draft.ungroup(blocks[0]))
        else:
            self.refused.emit("Select a block first.")

    def tidy(self) -> None:
        if any(any(box.nudge) for box in self._scene.boxes.values()):
            self.attempt("the automatic layout", Draft.tidy)

    def fix(self, fault: Fault) -> None:
        if fix := fault.fix:
            self.attempt(fix.title.lower(), lambda draft: fix.apply(draft, fault.key))

    def replace(self, key: str, op: str, every: bool) -> None:
        box, title = self._scene.boxes[key], f"replacing by {LAYERS.get(op).title}"
        if self.spec.imported:
            table = self.spec.to_table()["replace"] | {box.kind if every else box.layer: op}
            self.set({f"{self.where}.replace": table}, title)
            return

        def change(draft: Draft) -> None:
            for each in (
                [k for k, b in self._scene.boxes.items() if b.kind == box.kind] if every else [key]
            ):
                draft.change_op(each, op)

        self.attempt(title, change)

    def _followed(self, draft: Draft) -> dict[str, Any]:
        """The tricks that name layers, with the names that the edit has changed or removed."""
        after = Box(
            "",
            "",
            "",
            children=drawn_boxes(
                parse_nodes(draft.to_tables(), f"{self.where}.nodes"), "", self.prefix
            ),
        )
        layers = {box.key: box.layer for box in after.walk()}
        renamed = {
            box.layer: [layers[new] for new in draft.keys_of(key) if new in layers]
            for key, box in self._scene.boxes.items()
        }
        values: dict[str, Any] = {}
        for name, options in self._document.experiment.tricks.items():
            for option, spec in options.specs().items():
                value = getattr(options, option)
                if spec.editor == "layers" and not isinstance(value, str):
                    pairs = value if isinstance(value, dict) else dict.fromkeys(value)
                    kept = {
                        new: each for old, each in pairs.items() for new in renamed.get(old, [old])
                    }
                    values[f"tricks.{name}.{option}"] = (
                        kept if isinstance(value, dict) else list(kept)
                    )
        return values
