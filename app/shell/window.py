"""The main window: a Workbench, with the panels, menus and bars that show it."""

from collections.abc import Iterator
from pathlib import Path

from PySide6.QtCore import QByteArray, QSize, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QShowEvent
from PySide6.QtWidgets import QMainWindow

from app.panels.start.page import StartPage
from app.shell.appearance import Appearance, saved_theme
from app.shell.banner import Banner
from app.shell.docks import Docks
from app.shell.menus import Menus
from app.shell.panel_spec import Panels, PanelSpec
from app.shell.prompts import DialogPrompts
from app.shell.staging import StagedBuild
from app.shell.status_bar import RunStatus
from app.shell.timeline import Timeline
from app.state.workbench import Workbench
from app.widgets.basic import accept_as_copy, local_files
from app.widgets.theme import apply_theme

_START_PAGE = PanelSpec("Start", StartPage)
"""The one panel that is built before the first paint."""
_FIRST_PAINT_MS = 100
"""Background work waits this long, so that painting the panels does not compete with it."""
_LARGEST_FIRST_SIZE = QSize(1920, 1080)
_FRAME = QSize(16, 48)
"""Room for the title bar and the borders, whose size is unknown until the window is shown."""


class MainWindow(QMainWindow):
    """Builds the parts of the window. The rules of the application are in the Workbench."""

    def __init__(self, staged: bool = False) -> None:
        """If `staged`, the table of panels is imported and built only after the first paint."""
        super().__init__()
        self.workbench = workbench = Workbench(DialogPrompts(self), self)
        apply_theme(saved_theme(workbench.settings))  # Panels take colours from the palette.
        self.panels = Panels(workbench)
        self.banner = Banner(workbench, self)
        self.status = RunStatus(workbench)
        self.timeline = Timeline(workbench)
        self.docks = Docks(self, workbench)
        self.docks.add(_START_PAGE, self.panels.build(_START_PAGE))
        self.appearance = Appearance(self, workbench.settings, self.panels, self.docks)
        self.menus = Menus(self, workbench, self.panels, self.docks, self.appearance, self.timeline)
        self.statusBar().addWidget(self.status, 1)
        self.setAcceptDrops(True)
        self._has_been_shown = False
        self._opens_maximised = False
        self._file_to_open: Path | None = None
        self.build = StagedBuild(self, self._build_panels())

        workbench.document.changed.connect(self._show_title)
        workbench.document.history.cleanChanged.connect(self._show_title)
        # Before the docks are laid out, or the status bar would take its room from one of them.
        self.docks.switching.connect(self._show_bars)
        self.appearance.presenting_changed.connect(self._show_bars)
        self.appearance.painted.connect(self.status.set_theme)
        self.appearance.paint()
        self._show_title()
        self._restore_geometry()
        if not staged:
            self.build.finish()

    def begin(self, file: Path | None) -> None:
        """Show the window, with unsaved edits from last time, a file, or else the start page."""
        workbench = self.workbench
        recovery_notice = workbench.autosave.recover()
        if not recovery_notice and file is None and workbench.begins_with_start_page:
            workbench.navigation.switch("Start")
        if self._opens_maximised:
            self.showMaximized()
        else:
            self.show()
        workbench.notices.say(recovery_notice)
        self._file_to_open = file
        if self.build.is_finished:
            self._open_first_file()

    def shut_down(self) -> None:
        """Remember the layout and end all background work, without asking anything."""
        if self.workbench.closed:
            return
        self.build.cancel()
        self.workbench.settings.setValue("geometry", self.appearance.normal_geometry)
        self.docks.remember()
        self.hide()
        self.workbench.shut_down()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if not self._has_been_shown:
            self._has_been_shown = True
            self.docks.restore()  # Again, because sizes count only once the window has its own.
            if self.build.is_finished:
                self._start_soon()
            else:
                self.build.start()

    def closeEvent(self, event: QCloseEvent) -> None:
        workbench = self.workbench
        if not workbench.closed and not (
            workbench.lesson_draft.may_leave() and workbench.files.may_discard()
        ):
            event.ignore()
            return
        self.workbench.document.history.setClean()  # Saved or discarded, so nothing to autosave.
        self.shut_down()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if local_files(event):
            accept_as_copy(event)

    def dropEvent(self, event: QDropEvent) -> None:
        accept_as_copy(event)
        if paths := local_files(event):
            self.workbench.data_commands.take_dropped([Path(path) for path in paths])

    def _build_panels(self) -> Iterator[None]:
        """Build everything but the start page, pausing after each part."""
        from app.shell.panel_table import PANELS
        from app.state.pictures import PictureReader
        from app.widgets.viewer.opening import ViewerOwner

        ViewerOwner(self, PictureReader(self.workbench))
        for spec in PANELS:
            yield
            self.docks.add(spec, self.panels.build(spec))
        yield
        self.menus.add_entries_of_panels()
        self.appearance.paint()
        self.docks.complete()
        if self._has_been_shown:
            self._start_soon()
            self._open_first_file()

    def _start_soon(self) -> None:
        QTimer.singleShot(_FIRST_PAINT_MS, self.workbench, self.workbench.start)

    def _open_first_file(self) -> None:
        if self._file_to_open is not None:
            self.workbench.files.open(self._file_to_open)

    def _restore_geometry(self) -> None:
        geometry = self.workbench.settings.value("geometry")
        if not (isinstance(geometry, QByteArray) and self.restoreGeometry(geometry)):
            room = self.screen().availableSize()
            self.resize((room - _FRAME).boundedTo(_LARGEST_FIRST_SIZE))
            self._opens_maximised = room.boundedTo(_LARGEST_FIRST_SIZE) == room

    def _show_title(self) -> None:
        document = self.workbench.document
        name = document.experiment.name
        if document.path:
            name += f" ({document.path.name})"
        self.setWindowTitle(f"{name.replace('[*]', '[*][*]')}[*] – Trickbench")
        self.setWindowModified(not document.history.isClean())

    def _show_bars(self) -> None:
        on_a_page = self.workbench.navigation.on_a_page
        self.menus.toolbar.setVisible(not (self.appearance.presenting and on_a_page))
        self.statusBar().setVisible(not on_a_page)
