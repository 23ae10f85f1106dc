"""Asks for the name of a file to write."""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget


def choose_file(parent: QWidget, kinds: str, suggested: str = "") -> Path | None:
    """A name without an ending gets that of the chosen kind. None if the user cancels."""
    dialog = QFileDialog(parent, "Save", "", kinds)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.selectFile(suggested)
    dialog.setDefaultSuffix(_suffix_of(dialog.selectedNameFilter()))
    dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(_suffix_of(kind)))
    path = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
    dialog.deleteLater()
    return path


def _suffix_of(kind: str) -> str:
    return kind.rpartition(".")[2].rstrip(")")
