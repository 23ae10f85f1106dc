"""Turns the user's gestures into edits of the experiment, each of which can be undone."""

import json
from collections.abc import Callable, Mapping

from PySide6.QtCore import QMimeData, QObject, QPointF, Signal
from PySide6.QtGui import QGuiApplication

from app.panels.editor import steadying
from app.panels.editor.layout import Edge
from app.panels.editor.scene import GraphScene
from app.state.document import Document
from workbench_core.errors import InputError
from workbench_core.spec.catalog.layers import LAYERS
from workbench_core.spec.experiment.boxes import by_key, drawn_boxes
from workbench_core.spec.experiment.experiment import model_key
from workbench_core.spec.experiment.faults import Fault
from workbench_core.spec.experiment.graph_editor import GraphEditor, join_key, split_key
from workbench_core.spec.experiment.model import ModelSpec
from workbench_core.spec.experiment.nodes import INPUT, outputs_of, parse_nodes

_NODES_MIME = "application/x-trickbench-nodes"
_OUT_OF_THE_WAY = 10_000

Change = Callable[[GraphEditor], str | list[str] | None]
"""Edits a graph. It may return the key, or the keys, of the nodes to select afterwards."""


class Editing(QObject):
    """The editor's commands. Each acts on the scene's selection, and edits the document."""

    refused = Signal(str)
    """Says why a command could not be carried out."""

    def __init__(self, document: Document, scene: GraphScene) -> None:
        super().__init__(scene)
        self._document = document
        self._scene = scene
        self.chosen_model = ""
        """The name of the model that the user chose, where the task has several."""

    @property
    def name(self) -> str:
        """The name of the model that is being edited."""
        models = self._document.experiment.models
        return self.chosen_model if self.chosen_model in models else next(iter(models))

    @property
    def where(self) -> str:
        """The model's key in the experiment."""
        return model_key(self.name)

    @property
    def layer_prefix(self) -> str:
        """What tricks and run files put before the names of this model's layers."""
        return "" if self.name == "main" else f"{self.name}."

    @property
    def spec(self) -> ModelSpec:
        return self._document.experiment.models[self.name]

    @property
    def keys(self) -> list[str]:
        """The keys of the selected nodes, in the graph's order."""
        selected = {item.key for item in self._scene.selected_nodes()}
        return [key for key in self._scene.boxes if key in selected]

    def change(
        self,
        description: str,
        change: Change,
        merge_key: object = None,
        renames_layers: bool = False,
    ) -> None:
        """Makes one undo command of the change, or raises `InputError` and changes nothing.

        Pass `renames_layers` if layers get other names although every node keeps its key.
        """
        editor = self._graph_editor()
        to_select = change(editor)
        values: dict[str, object] = {f"{self.where}.nodes": editor.to_tables()}
        if editor.moved or renames_layers:
            values |= self._renamed_in_tricks(editor)
        self._document.edit(values, description, merge_key)
        if to_select:
            self._scene.select([to_select] if isinstance(to_select, str) else to_select)

    def attempt(self, description: str, change: Change) -> None:
        """Like `change`, but emits `refused` instead of raising."""
        try:
            self.change(description, change)
        except InputError as error:
            self.refused.emit(str(error))

    def set(self, values: Mapping[str, object], description: str) -> None:
        """Sets experiment keys, or emits `refused`."""
        try:
            self._document.edit(values, description)
        except InputError as error:
            self.refused.emit(str(error))

    def add(self, op: str) -> None:
        """Adds a layer after the selected node. With no selection, it goes before the output."""
        keys = self.keys
        outputs = outputs_of(self.spec.nodes)

        def change(editor: GraphEditor) -> str:
            if not keys and outputs and editor.node(outputs[0]).inputs:
                key = editor.insert(outputs[0], 0, {"op": op})
            else:
                key = editor.append(keys[-1] if keys else INPUT, {"op": op})
            steadying.follow_neighbours(editor, key)
            return key

        self.attempt(f"adding {LAYERS.get(op).title}", change)

    def drop(self, op: str, point: QPointF) -> None:
        """Adds a layer after the node at that point, on the edge there, or else unconnected."""
        node = self._scene.node_at(point)
        edge = self._scene.edge_near(point)

        def change(editor: GraphEditor) -> str:
            if node is not None:
                key = editor.append(node.key, {"op": op})
            elif edge is not None:
                key = editor.insert(*edge.edge, {"op": op})
            else:
                return self._add_unconnected(editor, op, point)
            steadying.follow_neighbours(editor, key)
            return key

        self.attempt(f"adding {LAYERS.get(op).title}", change)

    def connect_nodes(self, source: str, target: str) -> None:
        if split_key(target)[1] == INPUT:
            self.refused.emit(
                "Nothing can lead into the input. Drag from the upper node to the lower."
            )
        else:
            self._rewire("connecting", lambda editor: editor.connect(source, target))

    def move(self, keys: list[str], offset: QPointF, edge: Edge | None) -> None:
        """Moves nodes by the offset. A node that was dropped on an edge is put into that edge."""

        def change(editor: GraphEditor) -> None:
            if edge is not None:
                same_scope = split_key(edge[0])[0] == split_key(keys[0])[0]
                if same_scope and editor.node(keys[0]).op != INPUT:
                    editor.splice(keys[0], *edge)
                    steadying.follow_neighbours(editor, keys[0])
                    return
            moved_blocks = tuple(f"{key}." for key in keys)
            outermost = [key for key in keys if not key.startswith(moved_blocks)]
            steadying.move(editor, self._scene.layout, outermost, (offset.x(), offset.y()))

        self.attempt("moving", change)

    def delete(self) -> None:
        """Deletes the selected nodes. If there are none, it deletes the selected edges."""
        keys = self.keys
        edges = self._scene.selected_edges()
        if keys:
            self.attempt("deleting", lambda editor: editor.remove(keys))
        else:
            self._rewire("deleting", lambda editor: editor.disconnect(edges))

    def copy(self) -> bool:
        """Puts the selected nodes on the clipboard, and returns whether it could."""
        try:
            tables = self._graph_editor().copy(self.keys)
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
        """Pastes after the selected node. With no selection, the new nodes are unconnected."""
        data = QGuiApplication.clipboard().mimeData()
        if data is None or not data.hasFormat(_NODES_MIME):
            self.refused.emit("There are no nodes to paste. Copy some first.")
            return
        tables = json.loads(bytes(data.data(_NODES_MIME).data()))
        scope, after = split_key(self.keys[-1]) if self.keys else ("", None)
        self.attempt("pasting", lambda editor: editor.paste(scope, tables, after))

    def group(self) -> None:
        self.attempt("grouping", lambda editor: editor.group(self.keys))

    def ungroup(self) -> None:
        blocks = [key for key in self.keys if self._scene.boxes[key].children]
        if blocks:
            self.attempt("ungrouping", lambda editor: editor.ungroup(blocks[0]))
        else:
            self.refused.emit("Select a block first.")

    def tidy(self) -> None:
        """Returns every dragged node to its place in the automatic layout."""
        if any(any(box.nudge) for box in self._scene.boxes.values()):
            self.attempt("the automatic layout", GraphEditor.tidy)

    def fix(self, fault: Fault) -> None:
        fix = fault.fix
        if fix is not None:
            self.attempt(fix.title.lower(), lambda editor: fix.apply(editor, fault.key))

    def replace(self, key: str, op: str, every: bool) -> None:
        """Turns the node into another layer. With `every`, all nodes of its kind change."""
        box = self._scene.boxes[key]
        description = f"replacing by {LAYERS.get(op).title}"
        if self.spec.imported:
            pattern = box.kind if every else box.layer
            replacements = self.spec.to_table()["replace"] | {pattern: op}
            self.set({f"{self.where}.replace": replacements}, description)
            return
        keys = [key]
        if every:
            keys = [other.key for other in self._scene.boxes.values() if other.kind == box.kind]

        def change(editor: GraphEditor) -> None:
            for each in keys:
                editor.change_op(each, op)

        self.attempt(description, change)

    def _graph_editor(self) -> GraphEditor:
        if self.spec.imported:
            raise InputError(
                "An imported model keeps its own wiring. Select a module to replace it, or choose "
                "a template."
            )
        return GraphEditor(self.spec.nodes)

    def _rewire(self, description: str, change: Callable[[GraphEditor], None]) -> None:
        """Changes edges, and leaves every node where it is."""

        def change_in_place(editor: GraphEditor) -> None:
            change(editor)
            steadying.keep_in_place(editor, self._scene.layout, self._scene.opened)

        self.attempt(description, change_in_place)

    def _add_unconnected(self, editor: GraphEditor, op: str, point: QPointF) -> str:
        """The new node is centred on the point, or as near to it as there is room."""
        before, opened = self._scene.layout, self._scene.opened
        scope = self._scene.scope_at(point)
        key = editor.add(scope, {"op": op})
        editor.nudge(key, 0, -_OUT_OF_THE_WAY)  # Or it could take the place of a dragged node.
        steadying.keep_in_place(editor, before, opened)
        layout = steadying.layout_of(editor, opened)
        # The point is measured from the input of its block, which moves as the block grows.
        origin = join_key(scope, INPUT)
        (old_x, old_y), (new_x, new_y) = (
            each.places[origin].top_port() for each in (before, layout)
        )
        x, y, width, height = layout.places[key].rect
        right = point.x() + new_x - old_x - x - width / 2
        down = point.y() + new_y - old_y - y - height / 2
        steadying.move(editor, layout, [key], (right, down))
        steadying.keep_in_place(editor, before, opened)
        return key

    def _renamed_in_tricks(self, editor: GraphEditor) -> dict[str, object]:
        """New values for the tricks' options that name layers, so that they follow the edit."""
        new_names = self._new_layer_names(editor)
        values: dict[str, object] = {}
        for trick, options in self._document.experiment.tricks.items():
            for option, spec in options.specs().items():
                layers = getattr(options, option)
                if spec.editor != "layers" or isinstance(layers, str):  # Such as "auto".
                    continue
                renamed = {}
                for old in layers:
                    for new in new_names.get(old, [old]):
                        renamed[new] = layers[old] if isinstance(layers, dict) else None
                key = f"tricks.{trick}.{option}"
                values[key] = renamed if isinstance(layers, dict) else list(renamed)
        return values

    def _new_layer_names(self, editor: GraphEditor) -> dict[str, list[str]]:
        """What each layer is called after the edit. A removed layer has no names."""
        nodes = parse_nodes(editor.to_tables(), f"{self.where}.nodes")
        after = by_key(drawn_boxes(nodes, layers=self.layer_prefix))
        return {
            box.layer: [str(after[new].layer) for new in editor.keys_of(key) if new in after]
            for key, box in self._scene.boxes.items()
            if box.layer
        }
