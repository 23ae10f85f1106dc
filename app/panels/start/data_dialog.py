"""Asks what the user's data is for and where it lies, and makes an experiment of that."""

from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QPushButton,
    QWidget,
)

from app.state.own_data import experiment_on
from app.widgets.basic import Choice, Note
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.experiment import Experiment


class DataDialog(QDialog):
    """A choice of task, and the path of the data."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Use my data")
        self.takes = Note()
        self.task = Choice("Task")
        for entry in TASKS:
            self.task.addItem(entry.title, entry.name)
        self.path = QLineEdit(placeholderText="A folder or a file")
        self.path.setAccessibleName("Where the data is")
        folder = QPushButton("Folder…", autoDefault=False)
        file = QPushButton("File…", autoDefault=False)
        folder.clicked.connect(
            lambda: self._set_path(QFileDialog.getExistingDirectory(self, "Data"))
        )
        file.clicked.connect(lambda: self._set_path(QFileDialog.getOpenFileName(self, "Data")[0]))
        where = QHBoxLayout()
        for widget in (self.path, folder, file):
            where.addWidget(widget)
        kinds = QDialogButtonBox.StandardButton
        self.buttons = QDialogButtonBox(kinds.Ok | kinds.Cancel)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        form = QFormLayout(self)
        form.addRow("&Task", self.task)
        form.addRow("", self.takes)
        form.addRow("Data", where)
        form.addRow(self.buttons)
        self.task.currentIndexChanged.connect(self._on_edit)
        self.path.textChanged.connect(self._on_edit)
        self._on_edit()
        self.resize(560, 0)

    def experiment(self) -> Experiment:
        return experiment_on([self.path.text().strip()], self.task.currentData())

    def _set_path(self, path: str) -> None:
        if path:
            self.path.setText(path)

    def _on_edit(self) -> None:
        self.takes.say(TASKS.get(self.task.currentData()).takes)
        self.buttons.button(QDialogButtonBox.StandardButton.Ok).setEnabled(
            bool(self.path.text().strip())
        )
