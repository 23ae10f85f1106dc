"""Asks the Workbench's questions in dialogs."""

from pathlib import Path
from typing import Literal

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.own_code.choices import CodeChoice
from workbench_core.spec.experiment.own_code.copies import copy_holding, original_of
from workbench_core.spec.experiment.own_code.layout import layout_of
from workbench_core.spec.experiment.own_code.modules import is_library
from workbench_core.store.code_changes import CodeChanges

_Button = QMessageBox.StandardButton
_MOST_LISTED = 10


class DialogPrompts:
    """The window's implementation of `app.state.prompts.Prompts`."""

    def __init__(self, window: QWidget) -> None:
        self._window = window

    def may_run(self, path: Path, source: bytes) -> bool:
        imported = user_code.neighbours(path)
        text = _trust_question(path, imported)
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

    def which_code(self, changes: CodeChanges) -> CodeChoice | None:
        lines = [f"Changed: {file}" for file in changes.edited]
        lines += [f"Missing: {file}" for file in changes.missing]
        text = (
            f"This run's code is no longer as it was in training.\n\n{_listed(lines)}\n\n"
            "The run stores a copy of that code. The current files may give other results."
        )
        box = QMessageBox(QMessageBox.Icon.Question, "Which code?", text, parent=self._window)
        box.setTextFormat(Qt.TextFormat.PlainText)
        stored = box.addButton("Use the stored copy", QMessageBox.ButtonRole.AcceptRole)
        current = box.addButton("Use the current files", QMessageBox.ButtonRole.AcceptRole)
        box.addButton(_Button.Cancel)
        box.setDefaultButton(stored)
        box.exec()
        box.deleteLater()
        if box.clickedButton() == stored:
            return "stored"
        return "current" if box.clickedButton() == current else None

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


def _trust_question(path: Path, imported: list[Path]) -> str:
    text = f"{path} is Python code."
    if copy_holding(path):
        text = f"The run's stored copy of {original_of(path)} is Python code."
    elif is_library(path):
        text = f"The experiment calls something in the installed module {path}."
    if imported:
        text += f" It imports these files:\n\n{_listed(_describe_imports(path, imported))}"
    return f"{text}\n\nIt can do anything that you can. Run it?"


def _describe_imports(path: Path, imported: list[Path]) -> list[str]:
    """Their paths within the project. Those edited since `path` was trusted come first."""
    root = layout_of(path).root
    untrusted = user_code.untrusted_parts(path)
    edited = [] if path in untrusted else untrusted
    lines = []
    for file in sorted(imported, key=lambda file: file not in edited):
        name = file.relative_to(root) if file.is_relative_to(root) else file
        lines.append(f"{name} (changed)" if file in edited else str(name))
    return lines


def _listed(lines: list[str]) -> str:
    if len(lines) > _MOST_LISTED + 1:
        lines = [*lines[:_MOST_LISTED], f"and {len(lines) - _MOST_LISTED:,} more"]
    return "\n".join(lines)
