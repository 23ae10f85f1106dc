"""Chooses a torchvision or timm model, or a class in the user's file, and its weights."""

from pathlib import Path
from typing import Any

from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QHBoxLayout,
    QLineEdit,
    QListWidget,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from app.widgets.basic import Note
from workbench_core.errors import InputError
from workbench_core.spec.catalog.providers import has_hub_weights, names_hub_weights
from workbench_core.spec.catalog.tasks import DRAWABLE, TASKS
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.experiment import Experiment

_MOST_LISTED, _SIDE = 300, 160


class ImportDialog(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Import a model")
        self._names: list[str] = []
        self.search = QLineEdit(placeholderText="Search, such as resnet18", clearButtonEnabled=True)
        self.search.setAccessibleName("Search the models")
        self.search.textChanged.connect(self._fill)
        own = QPushButton("From a file…", autoDefault=False)
        own.clicked.connect(self._choose_file)
        self.list, self.message = QListWidget(), Note("Listing the models…")
        self.list.setAccessibleName("Models")
        self.list.currentTextChanged.connect(self._follow_choice)
        self.list.itemDoubleClicked.connect(self.accept)
        self.pretrained = QCheckBox("Download its pretrained weights")
        self.prepare = QCheckBox(
            f"Normalise as for ImageNet, and resize to {_SIDE} pixels if no size is set"
        )
        self.pretrained.toggled.connect(self.prepare.setChecked)
        self.buttons = QDialogButtonBox(
            QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel
        )
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        head = QHBoxLayout()
        head.addWidget(self.search, 1)
        head.addWidget(own)
        column = QVBoxLayout(self)
        column.addLayout(head)
        for widget in (self.list, self.message, self.pretrained, self.prepare, self.buttons):
            column.addWidget(widget)
        self.resize(520, 440)
        self._follow_choice("")

    def show_names(self, names: list[str]) -> None:
        self._names = [name for name in self._names if not has_hub_weights(name)] + names
        self._fill()

    def values(self, experiment: Experiment, where: str) -> dict[str, Any]:
        source = self.list.currentItem().text()
        values: dict[str, Any] = {
            where: {"source": source, "pretrained": self.pretrained.isChecked()}
        }
        if self.prepare.isChecked() and TASKS.get(experiment.task).family in DRAWABLE:
            others = [each.to_table() for each in experiment.data.augment if each.op != "normalise"]
            values["data.augment"] = [
                *others,
                {"op": "normalise", "mean": "imagenet", "std": "imagenet"},
            ]
            if experiment.data.image_size == "auto":
                values["data.image_size"] = _SIDE
        return values

    def _fill(self) -> None:
        words = self.search.text().lower().split()
        found = [name for name in self._names if all(word in name.lower() for word in words)]
        found.sort(
            key=lambda name: (
                name.lower().partition(":")[2] not in words and name.lower() not in words
            )
        )
        self.list.clear()
        self.list.addItems(found[:_MOST_LISTED])
        self.list.setCurrentRow(0)
        more = f"The first {_MOST_LISTED} of {len(found):,}. " * (len(found) > _MOST_LISTED)
        self.message.say(
            f"{more}The head and the input channels are adapted to your data."
            if found
            else "No model matches.",
            "muted",
        )

    def _follow_choice(self, source: str) -> None:
        self.buttons.button(QDialogButtonBox.StandardButton.Ok).setEnabled(bool(source))
        self.pretrained.setEnabled(has_hub_weights(source))
        self.pretrained.setChecked(names_hub_weights(source))

    def _choose_file(self) -> None:
        if name := QFileDialog.getOpenFileName(self, "A file with your model", "", "Python (*.py)")[
            0
        ]:
            try:
                self._names[:0] = [f"{name}:{found}" for found in user_code.classes_in(Path(name))]
                self.search.setText(Path(name).name)
                self._fill()
            except InputError as error:
                self.message.say(str(error), "error")
