"""The page of the tally."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QFileDialog, QStackedWidget

from app.state.background import BackgroundTasks
from app.state.workbench import Workbench
from app.widgets.basic import accept_as_copy, local_files
from app.widgets.theme import LIGHT, Theme
from workbench_core.errors import TrickbenchError

if TYPE_CHECKING:  # These are imported on first use, so that the window opens sooner.
    from app.panels.tally.view import TallyView
    from workbench_core.lessons.tally.counts import Tally

_FOLDER = "tally/folder"


class TallyPage(QStackedWidget):
    """Reads a folder of answers in the background. The view is built for the first one."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self._tasks = BackgroundTasks(workbench)
        self._theme = LIGHT
        self.view: TallyView | None = None
        self.setAcceptDrops(True)
        workbench.course.tally_requested.connect(self.choose_folder)

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        if self.view is not None:
            self.view.set_theme(theme)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        """A folder that is dropped here holds answers. The window would take it for data."""
        paths = local_files(event)
        if len(paths) == 1 and Path(paths[0]).is_dir():
            accept_as_copy(event)

    def dropEvent(self, event: QDropEvent) -> None:
        accept_as_copy(event)
        self.open(Path(local_files(event)[0]))

    def choose_folder(self) -> None:
        last = str(self._workbench.settings.value(_FOLDER, ""))
        if name := QFileDialog.getExistingDirectory(self, "The folder of the answers", last):
            self.open(Path(name))

    def open(self, folder: Path) -> None:
        from workbench_core.lessons.tally.counts import tally_folder

        self._workbench.notices.inform("Reading the answers…")
        self._tasks.submit(partial(tally_folder, folder), self._show, key="tally")

    def _show(self, tally: "Tally | TrickbenchError") -> None:
        from app.panels.tally.view import TallyView

        if isinstance(tally, TrickbenchError):
            self._workbench.notices.say(str(tally))
            return
        if self.view is None:
            self.view = TallyView(self._workbench)
            self.view.set_theme(self._theme)
            self.view.another_folder.clicked.connect(self.choose_folder)
            self.view.reading_requested.connect(self.open)
            self.addWidget(self.view)
            self.setFocusProxy(self.view)
        self._workbench.settings.setValue(_FOLDER, str(tally.folder))
        self._workbench.notices.say("")
        self.view.show_tally(tally)
        self._workbench.navigation.switch("Tally")
