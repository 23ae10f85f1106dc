"""Asks the Workbench's questions in dialogs."""

from pathlib import Path
from typing import Literal

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.layer_names import list_names

_Button = QMessageBox.StandardButton


class DialogPrompts:
    """The window's implementation of `app.state.prompts.Prompts`."""

    def __init__(self, window: QWidget) -> None:
        self._window = window

    def may_run(self, path: Path, source: bytes) -> bool:
        imported = user_code.neighbours(path)
        text = f"{path} is Python code."
        if imported:
            text += f" It imports {list_names([each.name for each in imported], 5)}."
        text += " It can do anything that you can.\n\nRun it?"
        for each in imported:
            source += b"\n# %s\n%s" % (bytes(each), user_code.read_source(each))
        return self._trusts("Trust this file?", text, source.decode("utf-8", "replace"))

    def may_run_commands(self, commands: str) -> bool:
        text = f"This study runs commands, which can do anything that you can.\n\n{commands}"
        return self._trusts("Trust these commands?", f"{text}\n\nRun them?")

    def _trusts(self, title: str, text: str, details: str = "") -> bool:
        box = QMessageBox(QMessageBox.Icon.Warning, title, text, parent=self._window)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setStandardButtons(_Button.Yes | _Button.No)
        box.setDefaultButton(_Button.No)
        box.setDetailedText(details)
        answer = box.exec()
        box.deleteLater()
        return answer == _Button.Yes

    def about_unsaved_edits(self) -> Literal["save", "discard", "cancel"]:
        answer = QMessageBox.question(
            self._window,
            "Unsaved changes",
            "Save the changes to this experiment?",
            _Button.Save | _Button.Discard | _Button.Cancel,
            _Button.Save,
        )
        if answer == _Button.Save:
            return "save"
        return "discard" if answer == _Button.Discard else "cancel"

    def file_to_open(self, folder: Path) -> Path | None:
        kinds = "Experiments, lessons and runs (*.toml *.trickbench *.lesson *.h5);;All files (*)"
        name, _ = QFileDialog.getOpenFileName(self._window, "Open", str(folder), kinds)
        return Path(name) if name else None

    def where_to_save(self, folder: Path, name: str) -> Path | None:
        kinds = "Experiments (*.trickbench *.toml)"
        dialog = QFileDialog(self._window, "Save experiment", str(folder), kinds)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix("trickbench")
        dialog.selectFile(name)
        path = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
        dialog.deleteLater()
        return path

    def where_to_export(self, name: str) -> Path | None:
        chosen, _ = QFileDialog.getSaveFileName(self._window, "Export", name)
        return Path(chosen) if chosen else None

    def where_is_data(self, source: str) -> Path | None:
        text = f"This run read its data from {source}.\n\nWhere is that data now?"
        box = QMessageBox(QMessageBox.Icon.Question, "Locate the data", text, parent=self._window)
        box.setTextFormat(Qt.TextFormat.PlainText)
        folder = box.addButton("Choose a folder…", QMessageBox.ButtonRole.AcceptRole)
        file = box.addButton("Choose a file…", QMessageBox.ButtonRole.AcceptRole)
        box.addButton(_Button.Cancel)
        box.exec()
        chosen = ""
        if box.clickedButton() == folder:
            chosen = QFileDialog.getExistingDirectory(self._window, "Locate the data")
        elif box.clickedButton() == file:
            chosen, _ = QFileDialog.getOpenFileName(self._window, "Locate the data")
        box.deleteLater()
        return Path(chosen) if chosen else None
