"""Decides what a new window shows, and acts on what is chosen on the start page."""

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from app.panels.start.data_dialog import DataDialog
from app.shell.docks import PAGES
from workbench_core.errors import InputError

if TYPE_CHECKING:
    from app.shell.window import MainWindow


class Welcome(QObject):
    def __init__(self, window: "MainWindow") -> None:
        super().__init__(window)
        self._window, page = window, window.start
        page.starter.clicked.connect(self._train_the_starter)
        page.my_data.clicked.connect(self.use_my_data)
        page.open.clicked.connect(window.files.choose_and_open)
        page.lessons.chosen.connect(window.classroom.open)
        page.templates.chosen.connect(window.files.new)
        page.runs.chosen.connect(self._show_run)
        window.files.run_chosen.connect(self._show_run)
        window.document.replaced.connect(self._leave_the_page)
        window.run_list.listed.connect(page.show_runs)

    def begin(self, file: Path | None) -> None:
        """Show the window: with unsaved edits from last time, a file, or else the start page."""
        window = self._window
        recovered = window.drafts.recover()
        if not (recovered or file) and window.start.at_start.isChecked():
            window.docks.switch("Start")
        window.show()
        window.banner.say(recovered)
        if file is not None:
            window.files.open(file)

    def use_my_data(self) -> None:
        window, dialog = self._window, DataDialog(self._window)
        try:
            if dialog.exec() and window.files.adopt(dialog.experiment(), None):
                window.document.history.resetClean()
                window.docks.bring_forward("Data")
                window.check_data()
        except InputError as error:
            window.banner.say(str(error))
        dialog.deleteLater()

    def _train_the_starter(self) -> None:
        if self._window.files.new("starter"):
            self._window.train()

    def _show_run(self, path: Path) -> None:
        self._window.runs.open(path)
        self._leave_the_page()

    def _leave_the_page(self) -> None:
        if self._window.docks.workspace in PAGES:
            self._window.docks.switch("Monitor")
