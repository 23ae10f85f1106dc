"""Builds the model editor's four panels and its menu, and connects them to the Workbench."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QObject, QPoint, Qt, QTimer
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QMenu, QToolButton

from app.panels.editor.code_panel import CodePanel
from app.panels.editor.health import node_of
from app.panels.editor.import_dialog import ImportDialog
from app.panels.editor.inspector import Inspector
from app.panels.editor.model_panel import ModelPanel
from app.panels.editor.opening import OpeningProgress
from app.panels.editor.palette import Palette
from app.state.feed import RunFeed
from app.state.model_use import takes_text
from app.state.playback import touches
from app.state.workbench import Workbench
from app.widgets.actions import add_action, paint_icon
from app.widgets.saving import ask_to_save_figure, figure_of_snapshot
from app.widgets.theme import Theme
from workbench_core.errors import TrickbenchError
from workbench_core.spec.protocol.exports import ShowScriptRequest
from workbench_core.spec.protocol.models import (
    LayerOutputRequest,
    ModelNamesRequest,
    ModelReport,
)

_Key = QKeySequence.StandardKey
_OUTPUT_DELAY_MS = 300
_OUTPUT_DELAY_WHILE_TRAINING_MS = 3000


class EditorController(QObject):
    """Owns the Model, Layers, Node and Code panels, which share one selection."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__(workbench)
        self._workbench = workbench
        self._document = workbench.document
        self.model = ModelPanel(workbench.document)
        self.opening = OpeningProgress(workbench)
        self.model.header.addWidget(self.opening)
        self.palette = Palette()
        self.inspector = Inspector(workbench.document, self.model)
        self.code = CodePanel()
        self.import_dialog: ImportDialog | None = None
        self.menu = QMenu("&Model")
        self.actions: dict[str, QAction] = {}
        """The menu's actions, by their plain text."""
        self._fill_menu()
        self._inspected_layer = ""
        self._returns_to_graph = False
        """Whether the search for a layer was started from the graph, by its key."""
        self._output_is_for: object = None
        self._output_timer = QTimer(self, singleShot=True)
        self._output_timer.timeout.connect(self._request_layer_output)

        self.palette.chosen.connect(self._add_layer)
        self.inspector.name.returnPressed.connect(self.model.canvas.setFocus)
        self.model.import_wanted.connect(self.choose_import)
        self.model.graph.selectionChanged.connect(self._announce_selection)
        self.inspector.layer_shown.connect(self._inspect_layer)
        self.inspector.verdict_requested.connect(workbench.studies.judge_settings)
        self.code.script_wanted.connect(self._request_code)
        self.code.save.clicked.connect(lambda: workbench.save_script(self.code.shows_short))
        workbench.analysis.shapes_inferred.connect(self._show_shapes)
        workbench.analysis.tricks_checked.connect(self.model.show_resolved)
        workbench.analysis.settled.connect(self._show_run)
        workbench.analysis.settled.connect(self._request_code)
        workbench.playback.changed.connect(self._on_playback)
        workbench.diagnosis.layer_requested.connect(self._select_layer)
        workbench.closing.connect(self._on_closing)

    def set_theme(self, theme: Theme) -> None:
        self.model.set_theme(theme)
        for action in self.actions.values():
            paint_icon(action, theme)

    def eventFilter(self, canvas: QObject, event: QEvent) -> bool:
        """Give the canvas its layout shortcut, which the start page has too.

        Qt triggers neither of two actions that claim the same keys.
        """
        action = self.actions["Automatic layout"]
        if isinstance(event, QKeyEvent) and action.shortcut() == QKeySequence(
            event.keyCombination()
        ):
            if event.type() == QEvent.Type.KeyPress:
                action.trigger()
            event.accept()
            return True
        return False

    def choose_import(self) -> None:
        if self.import_dialog is None:
            self.import_dialog = ImportDialog(self.model)
            self.import_dialog.accepted.connect(self._import_model)
        saved_at = self._document.path
        self.import_dialog.folder = saved_at.parent if saved_at else None
        self.import_dialog.takes_text = takes_text(self._document.experiment.task)
        # The names are listed each time, because the task decides which models suit.
        request = ModelNamesRequest(self._document.experiment)
        self._workbench.service.ask(request, self._show_model_names)
        self.import_dialog.open()

    def _show_model_names(self, reply: list[str] | TrickbenchError) -> None:
        assert self.import_dialog is not None
        if isinstance(reply, TrickbenchError):
            self.import_dialog.message.say(str(reply), "error")
        else:
            self.import_dialog.show_names(reply)

    def _import_model(self) -> None:
        assert self.import_dialog is not None
        editing = self.model.editing
        values = self.import_dialog.values(editing.where)
        editing.set(values, "importing a model")

    def _show_shapes(self, reply: dict[str, ModelReport] | TrickbenchError) -> None:
        if isinstance(reply, TrickbenchError):
            self.model.show_error(reply)
        else:
            self.model.show_shapes(reply)

    def _request_code(self) -> None:
        if self.code.isVisible():
            request = ShowScriptRequest(self._document.experiment, self.code.wants_short)
            self._workbench.service.ask(request, self.code.show_answer)

    def _run_of_this_model(self) -> RunFeed | None:
        """The run on show, if it trained the very model that is being edited."""
        feed = self._workbench.runs.shown
        if feed and feed.experiment and feed.experiment.models == self._document.experiment.models:
            return feed
        return None

    def _on_playback(self, tables: set[str] | None) -> None:
        feed = self._workbench.runs.shown
        if touches(tables, ("histograms/",)) or (feed is not None and not feed.live):
            self._show_run()

    def _show_run(self) -> None:
        feed = self._run_of_this_model()
        self.model.show_run(self._workbench.playback.contents if feed else None)
        if self.inspector.box is not None and not self._output_timer.isActive():
            training = feed is not None and feed.live
            self._output_timer.start(
                _OUTPUT_DELAY_WHILE_TRAINING_MS if training else _OUTPUT_DELAY_MS
            )

    def _select_layer(self, layer: str) -> None:
        graph = self.model.graph
        key = node_of(layer, {key: graph.boxes[key] for key in graph.nodes})
        if key is not None and self._run_of_this_model():
            graph.select([key])
            self.model.canvas.ensureVisible(graph.nodes[key])

    def _announce_selection(self) -> None:
        box = self.inspector.box
        if box is not None and box.layer:
            # A repeated block's layers are named by a pattern. Its first repeat stands for it.
            self._workbench.navigation.layer_selected.emit(box.layer.replace("*", "0"))

    def _inspect_layer(self, layer: str) -> None:
        if layer != self._inspected_layer:
            self.inspector.features.show_answer(None)
        self._inspected_layer = layer
        self._output_timer.start(_OUTPUT_DELAY_MS)

    def _request_layer_output(self) -> None:
        """Ask only if something that the output depends on has changed."""
        experiment = self._document.experiment
        feed = self._run_of_this_model()
        weights = (feed.path, feed.live, feed.step) if feed else None
        layer = self._inspected_layer
        subject = (layer, experiment.models, experiment.data, experiment.seed, weights)
        if subject != self._output_is_for and self.inspector.features.isVisible():
            self._output_is_for = subject
            request = LayerOutputRequest(experiment, layer, feed.path if feed else None)
            self._workbench.service.ask(request, self.inspector.features.show_answer)

    def _on_closing(self) -> None:
        self._output_timer.stop()
        self.model.canvas.removeEventFilter(self)
        # The scene deletes its items one by one, and each would change the selection.
        self.model.graph.blockSignals(True)

    def _fill_menu(self) -> None:
        model = self.model
        canvas = model.canvas
        editing = model.editing
        add = self._add_action
        add("&Import a model…", self.choose_import)
        self.menu.addSeparator()
        add("Add a layer…", self._search_layers, "Ctrl+I")
        add("Co&nnect to another node", canvas.start_connecting, "Ctrl+J")
        add("Select an &edge into the node", canvas.select_next_edge, "Ctrl+E")
        add("&Rename", self._edit_name, "F2")
        self.menu.addSeparator()
        add("Cu&t", editing.cut, _Key.Cut)
        add("&Copy", editing.copy, _Key.Copy)
        add("&Paste", editing.paste, _Key.Paste)
        add("&Delete", editing.delete, _Key.Delete)
        add("Select &all", self._select_all, _Key.SelectAll)
        self.menu.addSeparator()
        add("&Group into a block", editing.group, "Ctrl+G")
        add("&Ungroup", editing.ungroup, "Ctrl+Shift+G")
        add("&Open all blocks", lambda: model.show_opened(set(model.graph.boxes)))
        add("Fo&ld all blocks", lambda: model.show_opened(set()))
        self.menu.addSeparator()
        add("&Zoom in", partial(canvas.zoom_by, 1.25), _Key.ZoomIn)
        add("Zoo&m out", partial(canvas.zoom_by, 0.8), _Key.ZoomOut)
        add("&Fit the whole graph", canvas.fit, "Ctrl+9", "fit-to-screen-outline")
        add("Automatic la&yout", self._lay_out_automatically, "Ctrl+0", "sitemap-outline")
        add("&Save as SVG, PDF or PNG…", self._save_picture)
        canvas.installEventFilter(self)
        canvas.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        canvas.customContextMenuRequested.connect(self._show_context_menu)

    def _add_action(
        self, text: str, callback: Callable[[], object], shortcut: _Key | str = "", icon: str = ""
    ) -> None:
        """Its shortcut works while the canvas has the focus. With an icon, it gets a button."""
        action = add_action(self.menu, text, callback, shortcut, icon)
        action.setShortcutContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
        self.model.canvas.addAction(action)
        self.actions[text.replace("&", "").rstrip("…")] = action
        if icon:
            button = QToolButton(autoRaise=True)
            button.setDefaultAction(action)
            button.setAccessibleName(action.iconText())
            self.model.tools.addWidget(button)

    def _show_context_menu(self, point: QPoint) -> None:
        self.menu.popup(self.model.canvas.mapToGlobal(point))

    def _search_layers(self) -> None:
        self._workbench.navigation.show_panel("Layers")
        self._returns_to_graph = True
        self.palette.search.setFocus()
        self.palette.search.selectAll()

    def _add_layer(self, op: str) -> None:
        self.model.editing.add(op)
        self.model.canvas.show_selection()
        if self._returns_to_graph:
            self._returns_to_graph = False
            self.model.canvas.setFocus()

    def _edit_name(self) -> None:
        if self.inspector.box is not None:
            self._workbench.navigation.show_panel("Node")
            self.inspector.name.setFocus()
            self.inspector.name.selectAll()

    def _select_all(self) -> None:
        self.model.graph.select([box.key for box in self.model.graph.top])

    def _lay_out_automatically(self) -> None:
        self.model.editing.tidy()
        self.model.canvas.fit_width()

    def _save_picture(self) -> None:
        if self.model.graph.nodes:
            make = figure_of_snapshot(self.model.graph.snapshot())
            ask_to_save_figure(self.model, "Model graph", make)
