"""The window's menus and toolbar."""

from functools import partial

from PySide6.QtCore import QObject, QSize, Qt
from PySide6.QtGui import QAction, QActionGroup, QKeySequence, QUndoGroup
from PySide6.QtWidgets import QMainWindow, QMenu, QMessageBox, QToolBar, QWidget

from app.panels.start.page import StartPage
from app.shell.actions import RunActions
from app.shell.appearance import Appearance
from app.shell.docks import Docks
from app.shell.panel_spec import Panels
from app.shell.timeline import Timeline
from app.state.navigation import LESSON_EDITOR
from app.state.workbench import Workbench
from app.widgets.actions import add_action, name_icon, paint_icon
from app.widgets.basic import escape_mnemonics
from app.widgets.saving import SAVE_ACTION
from app.widgets.theme import THEMES, Theme
from workbench_core.spec.catalog import bundled
from workbench_core.spec.catalog.exports import EXPORTS
from workbench_core.version import __version__

_Key = QKeySequence.StandardKey
_WORKSPACES = {
    "Start": ("Ctrl+0", "home-outline"),
    "Monitor": ("Ctrl+1", "chart-line"),
    "Design": ("Ctrl+2", "graph-outline"),
    "Compare": ("Ctrl+3", "table-large"),
    "Studies": ("Ctrl+4", "scale-balance"),
    "Data": ("Ctrl+5", "database-outline"),
    "Inspect": ("Ctrl+7", "magnify"),  # Ctrl+6 goes back to the lesson.
}
"""The key and the icon of each."""


class Menus(QObject):
    """Builds the menu bar and the toolbar. Most actions call the Workbench."""

    def __init__(
        self,
        window: QMainWindow,
        workbench: Workbench,
        panels: Panels,
        docks: Docks,
        appearance: Appearance,
        timeline: Timeline,
    ) -> None:
        super().__init__(window)
        self._window = window
        self._workbench = workbench
        self._panels = panels
        self._docks = docks
        self._by_title: dict[str, QMenu] = {}
        self._fill_file_menu(self._add_menu("&File"))
        self._fill_edit_menu(self._add_menu("&Edit"))
        self._fill_data_menu(self._add_menu("&Data"))
        self.run = RunActions(self._add_menu("&Run"), workbench, timeline)
        self._add_menu("&Study")
        self.view = self._add_menu("&View")
        self._fill_view_menu(self.view, docks, appearance)
        help_menu = self._add_menu("&Help")
        self.doctor = add_action(help_menu, "&Check the installation…", self._check_installation)
        add_action(help_menu, "&About Trickbench", self._show_about)
        self.toolbar = self._make_toolbar(timeline)

        workbench.hosts.dialog_requested.connect(self._show_hosts)
        workbench.navigation.switched.connect(self._follow_workspace)
        workbench.runs.updated.connect(self._follow_runs)
        appearance.painted.connect(self._set_theme)
        appearance.presenting_changed.connect(self.present.setChecked)
        appearance.presenting_changed.connect(self.leave_presentation.setEnabled)
        self._follow_workspace(workbench.navigation.workspace)
        self._follow_runs()

    def add_entries_of_panels(self) -> None:
        """Add what needs the panels, which are built later than the menus."""
        from app.shell.panel_menus import fill_help_menu, fill_study_menu

        bar = self._window.menuBar()
        for title, following in self._by_title.items():
            for menu in self._panels.menus_before(title):
                menu.setParent(bar, menu.windowFlags())
                bar.insertMenu(following.menuAction(), menu)
        fill_study_menu(self._by_title["Study"], self._workbench, self._panels)
        fill_help_menu(self._by_title["Help"], self._window, self._workbench, self._panels)
        toggles = [dock.toggleViewAction() for dock in self._docks.by_title.values()]
        self.panel_toggles.addActions(sorted(toggles, key=QAction.text))

    def _add_menu(self, text: str) -> QMenu:
        menu = self._by_title[text.replace("&", "")] = self._window.menuBar().addMenu(text)
        return menu

    def _fill_file_menu(self, menu: QMenu) -> None:
        workbench, files = self._workbench, self._workbench.files
        add = partial(add_action, menu)
        templates = menu.addMenu("&New from template")
        for name in bundled.templates():
            shortcut = _Key.New if name == "starter" else ""
            action = add_action(templates, name, partial(files.new, name), shortcut)
            action.setProperty("does", f"A new experiment from the template '{name}'")
        self.open = add("&Open…", files.choose_and_open, _Key.Open, "folder-open-outline")
        self.recent = menu.addMenu("Open &recent")
        self.recent.aboutToShow.connect(self._list_recent)
        menu.addSeparator()
        self.save = add("&Save", workbench.save, _Key.Save, "content-save-outline")
        add("Save &as…", workbench.save_as, "Ctrl+Shift+S")
        menu.addSeparator()
        add("Save as a short PyTorch s&cript…", lambda: workbench.save_script(short=True))
        add("Save as an e&xact PyTorch script…", lambda: workbench.save_script(short=False))
        self.exports = menu.addMenu("&Export the run on show")
        for kind, export in EXPORTS.items():
            add_action(self.exports, f"{export.title}…", partial(workbench.exports.export, kind))
        self.figures = menu.addMenu("Save a &plot or a table")
        self.figures.aboutToShow.connect(self._list_figures)
        menu.addSeparator()
        add("&Quit", self._window.close, "Ctrl+Q")

    def _fill_edit_menu(self, menu: QMenu) -> None:
        self._histories = QUndoGroup(self)
        self._histories.addStack(self._workbench.document.history)
        self._histories.addStack(self._workbench.lesson_draft.history)
        self.undo = self._histories.createUndoAction(menu)
        self.redo = self._histories.createRedoAction(menu)
        for action, key, name in ((self.undo, _Key.Undo, "undo"), (self.redo, _Key.Redo, "redo")):
            action.setShortcuts(key)
            action.setIconText(name.capitalize())
            action.setProperty("does", name.capitalize())  # Its text names the latest edit.
            name_icon(action, name)
            menu.addAction(action)

    def _fill_data_menu(self, menu: QMenu) -> None:
        workbench = self._workbench
        add_action(menu, "&Use my data…", self._panels.get(StartPage).ask_for_data)
        add_action(menu, "Browse the &samples", partial(workbench.navigation.show_panel, "Samples"))
        add_action(menu, "&Check the data", workbench.data_commands.check_data)
        add_action(menu, "&Augment…", partial(workbench.navigation.show_panel, "Augmentation"))
        add_action(menu, "&Benchmark the loaders", workbench.data_commands.benchmark_loaders)

    def _fill_view_menu(self, menu: QMenu, docks: Docks, appearance: Appearance) -> None:
        add = partial(add_action, menu)
        self.workspaces: dict[str, QAction] = {}
        group = QActionGroup(menu)
        for name, (key, icon) in _WORKSPACES.items():
            switch = partial(self._workbench.navigation.switch, name)
            action = add(name, switch, key, icon, f"The {name} workspace")
            action.setCheckable(True)
            self.workspaces[name] = group.addAction(action)
        menu.addSeparator()
        self.present = add(
            "&Presentation mode", lambda: appearance.present(not appearance.presenting), "F11"
        )
        self.present.setCheckable(True)
        self.leave_presentation = add(
            "Leave the presentation", partial(appearance.present, False), "Esc"
        )
        self.leave_presentation.setEnabled(False)
        self.themes: dict[str, QAction] = {}
        group = QActionGroup(menu)
        for name, theme in THEMES.items():
            action = add(f"&{name.capitalize()} theme", partial(appearance.set_theme, theme))
            action.setCheckable(True)
            self.themes[name] = group.addAction(action)
        menu.addSeparator()
        self.panel_toggles = menu.addMenu("Pa&nels")
        self.reset_layout = add("&Reset the layout", docks.arrange)

    def _make_toolbar(self, timeline: Timeline) -> QToolBar:
        run = self.run
        file_actions = [self.open, self.save, self.undo, self.redo]
        for action in (*file_actions, self.workspaces["Start"]):
            action.setPriority(QAction.Priority.LowPriority)  # Show the icon without the text.
        toolbar = self._window.addToolBar("Toolbar")
        toolbar.setObjectName("toolbar")
        toolbar.setMovable(False)
        toolbar.setIconSize(QSize(18, 18))
        toolbar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        toolbar.addActions([run.train, run.pause, run.step, run.stop, run.resume])
        toolbar.widgetForAction(run.train).setObjectName("train")
        toolbar.addSeparator()
        toolbar.addActions(file_actions)
        toolbar.addSeparator()
        toolbar.addWidget(timeline)
        toolbar.addActions([run.branch, run.rate])
        toolbar.addSeparator()
        toolbar.addActions(list(self.workspaces.values()))
        return toolbar

    def _set_theme(self, theme: Theme) -> None:
        self.themes[theme.name].setChecked(True)
        for action in self.toolbar.actions():
            paint_icon(action, theme, theme.on_accent if action is self.run.train else theme.text)

    def _follow_workspace(self, workspace: str) -> None:
        for name, action in self.workspaces.items():
            action.setChecked(name == workspace)
        if workspace == LESSON_EDITOR:
            self._histories.setActiveStack(self._workbench.lesson_draft.history)
        else:
            self._histories.setActiveStack(self._workbench.document.history)

    def _follow_runs(self) -> None:
        self.exports.setEnabled(self._workbench.runs.shows_a_run)

    def _list_recent(self) -> None:
        files = self._workbench.files
        self.recent.clear()
        for path in files.recent():
            add_action(self.recent, escape_mnemonics(str(path)), partial(files.open, path))
        if self.recent.isEmpty():
            self.recent.addAction("Nothing yet").setEnabled(False)

    def _list_figures(self) -> None:
        """List the plots and tables that can be seen."""
        self.figures.clear()
        for action in self._window.findChildren(QAction, SAVE_ACTION):
            widget = action.parent()
            if isinstance(widget, QWidget) and not widget.visibleRegion().isEmpty():
                text = escape_mnemonics(f"{widget.accessibleName()}…")
                add_action(self.figures, text, action.trigger)
        if self.figures.isEmpty():
            self.figures.addAction("None is on show").setEnabled(False)

    def _check_installation(self) -> None:
        from app.shell.doctor_dialog import DoctorDialog

        dialog = DoctorDialog(self._window)
        dialog.exec()
        dialog.deleteLater()

    def _show_hosts(self) -> None:
        from app.shell.hosts_dialog import HostsDialog

        HostsDialog(self._workbench, self._window).open()

    def _show_about(self) -> None:
        QMessageBox.about(
            self._window,
            "About Trickbench",
            f"Trickbench {__version__}, under the MIT licence.\n\n"
            "The bundled images are from Fashion-MNIST, © 2017 Zalando SE, MIT licence.",
        )
