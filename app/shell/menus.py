"""The window's actions, menus and toolbar."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import qtawesome
from PySide6.QtCore import QSize, Qt, QUrl
from PySide6.QtGui import QAction, QActionGroup, QDesktopServices, QKeySequence
from PySide6.QtWidgets import QMenu, QMessageBox, QWidget

from app.shell.docks import WORKSPACES
from app.widgets.saving import SAVES
from app.widgets.theme import THEMES, Theme, blend
from workbench_core.spec.catalog import bundled
from workbench_core.spec.catalog.exports import EXPORTS
from workbench_core.version import __version__

if TYPE_CHECKING:
    from app.shell.window import MainWindow

_Key = QKeySequence.StandardKey


class Menus:
    branch: QAction
    rate: QAction
    present: QAction
    leave: QAction

    def __init__(self, window: "MainWindow") -> None:
        self._window = window
        self._icons: dict[QAction, str] = {}
        self._file_menu()
        self._edit_menu()
        self._data_menu()
        window.menuBar().addMenu(window.desk.menu)
        window.menuBar().addMenu(window.tricks.menu)
        self._icons |= window.desk.icons
        self._run_menu()
        self._study_menu()
        window.menuBar().addMenu(window.classroom.menu)
        self._view_menu()
        menu = window.menuBar().addMenu("&Help")
        self.doctor = self._add(menu, "&Check the installation…", window.check_installation)
        self._add(menu, "&About Trickbench", self._about)
        self.toolbar = window.addToolBar("Toolbar")
        self.toolbar.setObjectName("toolbar")
        self.toolbar.setMovable(False)
        self.toolbar.setIconSize(QSize(18, 18))
        self.toolbar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.toolbar.addActions([self.train, self.pause, self.step, self.stop, self.resume])
        self.toolbar.addSeparator()
        self.toolbar.addActions([self.open, self.save, self.undo, self.redo])
        self.toolbar.widgetForAction(self.train).setObjectName("train")
        for action in (self.open, self.save, self.undo, self.redo):
            action.setPriority(QAction.Priority.LowPriority)  # An icon, without its text.
        self.toolbar.addSeparator()
        self.toolbar.addWidget(window.bench.timeline)
        self.toolbar.addActions([self.branch, self.rate])
        self.toolbar.addSeparator()
        self.toolbar.addActions(list(self.workspaces.values()))

    def set_theme(self, theme: Theme) -> None:
        self.themes[theme.name].setChecked(True)
        faded = blend(theme.muted, theme.window, 0.4)
        for action, name in self._icons.items():
            colour = theme.on_accent if action is self.train else theme.text
            action.setIcon(qtawesome.icon(f"mdi6.{name}", color=colour, color_disabled=faded))
        self.train.setIconVisibleInMenu(False)  # Its colour suits the button alone.

    def follow_workspace(self) -> None:
        for name, action in self.workspaces.items():
            action.setChecked(name == self._window.docks.workspace)

    def follow_runs(self) -> None:
        """Enable what makes sense for the runs as they now stand."""
        runs = self._window.runs
        idle, steered = runs.training is None, runs.steered
        paused = steered is not None and steered.paused
        self.train.setEnabled(idle)
        self.pause.setEnabled(steered is not None)
        self.pause.setText("&Continue" if paused else "&Pause")
        self.pause.setChecked(paused)
        self.stop.setEnabled(steered is not None)
        self.resume.setEnabled(idle and runs.shown is not None and runs.shown.resumable)
        self.reuse.setEnabled(runs.shown is not None and runs.shown.status is not None)
        self.branch.setEnabled(idle and self.reuse.isEnabled())
        self.rate.setEnabled(paused)
        self.exports.setEnabled(self.reuse.isEnabled())

    def _add(
        self,
        menu: QMenu,
        text: str,
        do: Callable[[], object],
        shortcut: QKeySequence.StandardKey | str = "",
        icon: str = "",
        tip: str = "",
    ) -> QAction:
        action = menu.addAction(text)
        action.triggered.connect(lambda: do())
        action.setShortcut(QKeySequence(shortcut))
        if tip:
            action.setToolTip(f"{tip} ({action.shortcut().toString()})")
        if icon:
            self._icons[action] = icon
        return action

    def _file_menu(self) -> None:
        window, files = self._window, self._window.files
        menu = window.menuBar().addMenu("&File")
        templates = menu.addMenu("&New from template")
        for name in bundled.templates():
            self._add(
                templates, name, partial(files.new, name), _Key.New if name == "starter" else ""
            )
        self.open = self._add(
            menu, "&Open…", files.choose_and_open, _Key.Open, "folder-open-outline"
        )
        self.recent = menu.addMenu("Open &recent")
        self.recent.aboutToShow.connect(self._list_recent)
        menu.addSeparator()
        self.save = self._add(
            menu,
            "&Save",
            lambda: window.take_in_forms() and files.save(),
            _Key.Save,
            "content-save-outline",
        )
        self._add(
            menu, "Save &as…", lambda: window.take_in_forms() and files.save_as(), "Ctrl+Shift+S"
        )
        menu.addSeparator()
        self._add(menu, "Save as a PyTorch s&cript…", window.save_script)
        self.exports = menu.addMenu("&Export the run on show")
        for kind, export in EXPORTS.items():
            self._add(self.exports, f"{export.title}…", partial(window.exporting.export, kind))
        self.figures = menu.addMenu("Save a &plot or a table")
        self.figures.aboutToShow.connect(self._list_figures)
        menu.addSeparator()
        self._add(menu, "&Quit", window.close, "Ctrl+Q")

    def _list_recent(self) -> None:
        self.recent.clear()
        for path in self._window.files.recent():
            text = str(path).replace("&", "&&")
            self._add(self.recent, text, partial(self._window.files.open, path))
        if self.recent.isEmpty():
            self.recent.addAction("Nothing yet").setEnabled(False)

    def _edit_menu(self) -> None:
        menu, history = self._window.menuBar().addMenu("&Edit"), self._window.document.history
        self.undo, self.redo = history.createUndoAction(menu), history.createRedoAction(menu)
        for action, key, name in ((self.undo, _Key.Undo, "undo"), (self.redo, _Key.Redo, "redo")):
            action.setShortcuts(key)
            action.setIconText(name.capitalize())
            self._icons[action] = name
            menu.addAction(action)

    def _data_menu(self) -> None:
        window = self._window
        menu = window.menuBar().addMenu("&Data")
        self._add(menu, "&Use my data…", window.welcome.use_my_data)
        self._add(menu, "&Check the data", window.check_data)
        self._add(menu, "&Augment…", partial(window.docks.bring_forward, "Augmentation"))
        self._add(menu, "&Race the loaders", window.race_loaders)

    def _run_menu(self) -> None:
        window, runs = self._window, self._window.runs
        menu = window.menuBar().addMenu("&Run")
        add = partial(self._add, menu)
        self.train = add("&Train", window.train, "F5", "play", "Start a new run")
        self.pause = add("&Pause", window.toggle_pause, "F6", "pause", "Pause or continue")
        self.pause.setCheckable(True)
        self.step = add("St&ep", window.step, "F7", "debug-step-over", "Take one step, then pause")
        stop = partial(runs.send, "stop")
        self.stop = add("&Stop", stop, "Shift+F5", "stop", "Save a checkpoint and stop")
        self.resume = add(
            "&Resume", window.resume, "F8", "replay", "Go on from the last checkpoint"
        )
        menu.addSeparator()
        timeline = window.bench.timeline
        self.branch = add(
            "&Branch…",
            timeline.branch,
            "Ctrl+B",
            "source-branch",
            "A new run from the step on show, with changes",
        )
        self.rate = add(
            "Change the &learning rate…",
            timeline.change_rate,
            "Ctrl+L",
            "tune-vertical",
            "Change a paused run's learning rate",
        )
        self.rate.setIconText("Rate")
        self.reuse = add("E&dit this run's experiment", window.reuse_experiment)
        add("Predict &with this run…", partial(window.docks.bring_forward, "Predict"))
        add("Re&fresh the run list", window.run_list.refresh, "Ctrl+R")
        add("Open the runs f&older", self._open_runs_folder)

    def _study_menu(self) -> None:
        window, bench = self._window, self._window.bench
        add = partial(self._add, menu := window.menuBar().addMenu("&Study"))
        add("&Try a change…", partial(window.docks.bring_forward, "Verdicts"))
        add("&Ablate the tricks", bench.verdicts.ablate)
        add("Make it &fast", bench.verdicts.make_it_fast)
        add("Make it f&it", bench.verdicts.make_it_fit)
        menu.addSeparator()
        add("New &sweep…", partial(self._in_panel, "Queue", bench.queue.new_sweep))
        add(
            "&Evaluate the run on show",
            partial(self._in_panel, "Evaluation", bench.evaluation.evaluate.click),
        )
        bench.table.menu.addAction(window.classroom.save_comparison)
        bench.table.view.addAction(window.classroom.save_comparison)
        bench.verdicts.as_lesson.clicked.connect(window.classroom.save_comparison.trigger)
        menu.addMenu(bench.table.menu)

    def _in_panel(self, title: str, do: Callable[[], None]) -> None:
        self._window.docks.bring_forward(title)
        do()

    def _list_figures(self) -> None:
        self.figures.clear()
        for action in self._window.findChildren(QAction, SAVES):
            if (
                isinstance(widget := action.parent(), QWidget)
                and not widget.visibleRegion().isEmpty()
            ):
                self._add(
                    self.figures, f"{widget.accessibleName()}…".replace("&", "&&"), action.trigger
                )
        if self.figures.isEmpty():
            self.figures.addAction("None is on show").setEnabled(False)

    def _open_runs_folder(self) -> None:
        folder = self._window.runs.folder
        if not (folder.is_dir() and QDesktopServices.openUrl(QUrl.fromLocalFile(folder))):
            self._window.banner.say(f"Runs are saved in {folder}")

    def _view_menu(self) -> None:
        window = self._window
        menu = window.menuBar().addMenu("&View")
        spaces, self.workspaces = QActionGroup(menu), {}
        for number, (name, icon) in enumerate({"Start": "home-outline", **WORKSPACES}.items()):
            switch = partial(window.docks.switch, name)
            action = self._add(menu, name, switch, f"Ctrl+{number}", icon, f"The {name} workspace")
            action.setCheckable(True)
            action.setChecked(name == window.docks.workspace)
            self.workspaces[name] = spaces.addAction(action)
        self.workspaces["Start"].setPriority(QAction.Priority.LowPriority)
        menu.addSeparator()
        appearance = window.appearance
        self.present = self._add(
            menu, "&Presentation mode", lambda: appearance.present(not appearance.presenting), "F11"
        )
        self.present.setCheckable(True)
        self.leave = self._add(
            menu, "Leave the presentation", partial(appearance.present, False), "Esc"
        )
        self.leave.setEnabled(False)
        group, self.themes = QActionGroup(menu), {}
        for name, theme in THEMES.items():
            action = self._add(
                menu, f"&{name.capitalize()} theme", partial(window.appearance.set_theme, theme)
            )
            action.setCheckable(True)
            self.themes[name] = group.addAction(action)
        menu.addSeparator()
        menu.addActions([dock.toggleViewAction() for dock in window.docks.by_title.values()])
        menu.addSeparator()
        self.reset_layout = self._add(menu, "&Reset the layout", window.docks.arrange)

    def _about(self) -> None:
        QMessageBox.about(
            self._window,
            "About Trickbench",
            f"Trickbench {__version__}, under the MIT licence.\n\n"
            "The bundled images are from Fashion-MNIST, © 2017 Zalando SE, MIT licence.",
        )
