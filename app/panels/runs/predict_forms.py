"""The rows of the Predict panel in which a text is typed, or images are asked for."""

import secrets

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QHBoxLayout, QLabel, QLineEdit, QPushButton, QSpinBox, QWidget

from workbench_core.spec.protocol.inference import MOST_GENERATED, DirectInputs

_FIRST_COUNT = 24
_LARGEST_SEED = 2**31 - 1
"""The most that a spin box can hold."""
_NEW_SEEDS = 10_000
"""A new seed is below this, so that it is easy to note down."""


class SentenceForm(QWidget):
    """A field for one sentence or text."""

    submitted = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.text = QLineEdit()
        self.text.setAccessibleName("Text to predict for")
        self.text.setPlaceholderText("Type a text, and press Return")
        self.text.returnPressed.connect(self._submit)
        self.submit = QPushButton("Predict")
        self.submit.setEnabled(False)
        self.submit.clicked.connect(self._submit)
        self.text.textChanged.connect(lambda text: self.submit.setEnabled(bool(text.strip())))
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.text, 1)
        row.addWidget(self.submit)

    def _submit(self) -> None:
        if sentence := self.text.text().strip():
            self.text.selectAll()  # It can then be corrected, or typed over.
            self.submitted.emit(sentence)


class GenerateForm(QWidget):
    """A number of images and a seed."""

    submitted = Signal(object)
    """The `DirectInputs` that ask for the images."""

    def __init__(self) -> None:
        super().__init__()
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        self.count = _add_number(row, "Images", 1, MOST_GENERATED)
        self.count.setValue(_FIRST_COUNT)
        self.seed = _add_number(row, "Seed", 0, _LARGEST_SEED)
        self.generate = QPushButton("Generate")
        self.generate.clicked.connect(self._submit)
        self.new_seed = QPushButton("New seed")
        self.new_seed.setToolTip("Generate other images, from a random seed")
        self.new_seed.clicked.connect(self._submit_with_new_seed)
        for box in (self.count, self.seed):
            box.lineEdit().returnPressed.connect(self._submit)
        row.addWidget(self.generate)
        row.addWidget(self.new_seed)
        row.addStretch(1)

    def start_from(self, seed: int) -> None:
        self.seed.setValue(seed if seed <= _LARGEST_SEED else 0)

    def _submit(self) -> None:
        self.submitted.emit(DirectInputs(generated=self.count.value(), seed=self.seed.value()))

    def _submit_with_new_seed(self) -> None:
        step = 1 + secrets.randbelow(_NEW_SEEDS - 1)
        self.seed.setValue((self.seed.value() + step) % _NEW_SEEDS)
        self._submit()


def _add_number(row: QHBoxLayout, name: str, lowest: int, highest: int) -> QSpinBox:
    box = QSpinBox()
    box.setAccessibleName(name)
    box.setRange(lowest, highest)
    label = QLabel(name)
    label.setBuddy(box)
    row.addWidget(label)
    row.addWidget(box)
    row.addSpacing(8)
    return box
