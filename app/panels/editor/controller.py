"""The model editor's panels and actions, and its questions to the service."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QObject, Qt, QTimer
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QToolButton, QWidget

from app.panels.editor.code_panel import CodePanel
from app.panels.editor.import_dialog import ImportDialog
from app.panels.editor.inspector import Inspector
from app.panels.editor.model_panel import ModelPanel
from app.panels.editor.palette import Palette
from app.state.document import Document
from app.state.feed import Feed
from app.state.service import ServiceThread
from app.widgets.saving import FIGURES, choose_and_save
from workbench_core.errors import TrickbenchError
from workbench_core.store.contents import RunContents

_Key = QKeySequence.StandardKey


class Desk(QObject):
    def __init__(self, document: Document, service: ServiceThread, window: QWidget) -> None:
        super().__init__(window)
        self._document, self._service, self._window = document, service, window
        self.model, self.palette, self.code = ModelPanel(document), Palette(), CodePanel()
        self.inspector = Inspector(document, self.model)
        self.dialog: ImportDialog | None = None
        self.icons: dict[QAction, str] = {}
        self.menu = self._make_menu()
        self._quick, self._quick_is_warm = ServiceThread(self), False
        self._feed: Feed | None = None
        self._layer, self._looked_at = "", ("", None, None, 0)
        self._looking = QTimer(self, singleShot=True, interval=300)
        self._looking.timeout.connect(self._ask_features)
        self.palette.chosen.connect(self.model.editing.add)
        self.model.import_wanted.connect(self.choose_import)
        self.inspector.layer_shown.connect(self._look_at)
        self.code.shown.connect(self.ask_code)
        service.answered.connect(self._on_answer)
        self._quick.answered.connect(self._on_quick_answer)

    def begin_editing(self) -> None:
        """Shapes get a service of their own, so that they never wait behind a slow question."""
        if not self._quick.isRunning():
            self._quick.ask("shapes", self._document.experiment)
            self._quick.start()

    @property
    def warm(self) -> bool:
        return self._quick_is_warm

    def ask_shapes(self) -> None:
        (self._quick if self._quick_is_warm else self._service).ask(
            "shapes", self._document.experiment
        )

    def ask_code(self) -> None:
        if self.code.isVisible():
            self._service.ask("code", self._document.experiment)

    def show_feed(self, feed: Feed | None, contents: RunContents | None = None) -> None:
        """`contents` are the feed's, if they have been rewound."""
        same = (
            feed and feed.experiment and feed.experiment.models == self._document.experiment.models
        )
        self._feed = feed if same else None
        self.model.show_run(contents or feed.contents if feed and same else None)
        if self.inspector.box is not None and not self._looking.isActive():
            self._looking.start(3000 if feed and feed.live else 300)

    def choose_import(self) -> None:
        if self.dialog is None:
            self.dialog = ImportDialog(self._window)
            self.dialog.accepted.connect(self._import)
        self._service.ask("library", self._document.experiment)  # The task decides what suits.
        self.dialog.open()

    def save_picture(self) -> None:
        choose_and_save(self._window, FIGURES, self.model.graph.save_picture)

    def shut_down(self) -> None:
        self._looking.stop()
        self._quick.shut_down()
        self.model.graph.blockSignals(True)  # Its items go one by one, each changing the selection.

    def _tidy(self) -> None:
        self.model.editing.tidy()
        self.model.canvas.fit_width()

    def _import(self) -> None:
        assert self.dialog is not None
        editing = self.model.editing
        editing.set(
            self.dialog.values(self._document.experiment, editing.where), "importing a model"
        )

    def _look_at(self, layer: str) -> None:
        if layer != self._layer:
            self.inspector.features.show_answer(None)
        self._layer = layer
        self._looking.start(300)

    def _ask_features(self) -> None:
        feed, experiment = self._feed, self._document.experiment
        step = feed.contents.facts.get("progress", {}).get("step", 0) if feed else 0
        subject: Any = (
            self._layer,
            (experiment.models, experiment.data, experiment.seed),
            feed and (feed.path, feed.live),
            step,
        )
        if subject != self._looked_at and self.inspector.features.isVisible():
            self._looked_at = subject
            self._service.ask(
                "features",
                experiment,
                details={"layer": self._layer, "run": feed and str(feed.path)},
            )

    def _on_quick_answer(self, question: str, answer: Any) -> None:
        if self._quick_is_warm:
            self._show_shapes(answer)
        else:
            self._quick_is_warm = True
            self.ask_shapes()

    def _on_answer(self, question: str, answer: Any) -> None:
        failed = isinstance(answer, TrickbenchError)
        if question == "shapes" and not self._quick_is_warm:
            self._show_shapes(answer)
        elif question == "code":
            self.code.show_answer(answer)
        elif question == "features":
            self.inspector.features.show_answer(answer)
        elif question == "tricks" and not failed:
            self.model.show_resolved(answer)
        elif question == "library" and self.dialog is not None:
            self.dialog.message.say(str(answer), "error") if failed else self.dialog.show_names(
                answer
            )

    def _show_shapes(self, answer: Any) -> None:
        self.model.show_error(answer) if isinstance(
            answer, TrickbenchError
        ) else self.model.show_shapes(answer)

    def _make_menu(self) -> QMenu:
        model, canvas, editing = self.model, self.model.canvas, self.model.editing
        menu = QMenu("&Model", self._window)
        self.actions: dict[str, QAction] = {}

        def add(text: str, do: Callable[[], object], keys: _Key | str = "", icon: str = "") -> None:
            action = self.actions[text.replace("&", "").rstrip("…")] = menu.addAction(text)
            action.triggered.connect(lambda: do())
            action.setShortcut(QKeySequence(keys))
            action.setShortcutContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
            canvas.addAction(action)
            if icon:
                self.icons[action] = icon
                model.tools.addWidget(button := QToolButton(autoRaise=True))
                button.setDefaultAction(action)
                button.setAccessibleName(action.iconText())

        add("&Import a model…", self.choose_import)
        menu.addSeparator()
        add("Cu&t", editing.cut, _Key.Cut)
        add("&Copy", editing.copy, _Key.Copy)
        add("&Paste", editing.paste, _Key.Paste)
        add("&Delete", editing.delete, _Key.Delete)
        add(
            "Select &all",
            lambda: model.graph.select([box.key for box in model.graph.top]),
            _Key.SelectAll,
        )
        menu.addSeparator()
        add("&Group into a block", editing.group, "Ctrl+G")
        add("&Ungroup", editing.ungroup, "Ctrl+Shift+G")
        add("&Open all blocks", lambda: model.show_opened(set(model.graph.boxes)))
        add("Fo&ld all blocks", lambda: model.show_opened(set()))
        menu.addSeparator()
        add("&Zoom in", lambda: canvas.zoom_by(1.25), _Key.ZoomIn)
        add("Zoo&m out", lambda: canvas.zoom_by(0.8), _Key.ZoomOut)
        add("&Fit the whole graph", canvas.fit, "Ctrl+9", "fit-to-screen-outline")
        add(
            "Automatic la&yout",
            self._tidy,
            "Ctrl+0",
            "sitemap-outline",
        )
        add("&Save as SVG, PDF or PNG…", self.save_picture)
        canvas.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        canvas.customContextMenuRequested.connect(
            lambda point: menu.popup(canvas.mapToGlobal(point))
        )
        return menu
