"""The choice of a generated data set, with sliders for its noise, wrong labels and size."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import (
    QButtonGroup,
    QGridLayout,
    QLabel,
    QPushButton,
    QSlider,
    QVBoxLayout,
    QWidget,
)

from app.state.document import Document
from app.widgets.basic import plain_tooltip
from workbench_core.spec.catalog.sources import PLANES
from workbench_core.spec.experiment.data_options import DataOptions

_CHOSEN_BUTTON = """QPushButton:checked {
    background: palette(highlight); color: palette(highlighted-text); font-weight: bold;
    border: 1px solid palette(highlight); border-radius: 3px; padding: 3px;
}"""


class OptionSlider(QWidget):
    """Offers some values of one of the data's options. The Data panel takes any other."""

    def __init__(
        self,
        document: Document,
        name: str,
        values: Sequence[float],
        describe: Callable[[float], str],
    ) -> None:
        super().__init__()
        self._document = document
        self._spec = DataOptions.specs()[name]
        self._values = values
        self._describe = describe
        self.label = QLabel()
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setMaximum(len(values) - 1)
        self.slider.setPageStep(max(len(values) // 8, 1))
        self.slider.setAccessibleName(self._spec.label)
        self.slider.valueChanged.connect(self._edit)
        self.setToolTip(plain_tooltip(f"{self._spec.help}\ndata.{name}"))
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(self.label)
        column.addWidget(self.slider)

    def show_value(self) -> None:
        value = getattr(self._document.experiment.data, self._spec.name)
        self.label.setText(f"{self._spec.label}: {self._describe(value)}")
        with QSignalBlocker(self.slider):
            self.slider.setValue(int(np.abs(np.subtract(self._values, value)).argmin()))

    def _edit(self, position: int) -> None:
        key = f"data.{self._spec.name}"
        description = f"change of {self._spec.label.lower()}"
        self._document.edit({key: self._values[position]}, description, merge_key=key)


class PlaygroundControls(QWidget):
    """Edits the document, as the Data panel does, so each change can be undone."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.sources = {name: QPushButton(title) for name, title in PLANES.items()}
        self.setStyleSheet(_CHOSEN_BUTTON)
        group = QButtonGroup(self)
        grid = QGridLayout()
        grid.setSpacing(3)
        for index, (name, button) in enumerate(self.sources.items()):
            button.setCheckable(True)
            button.clicked.connect(partial(self._choose, name))
            group.addButton(button)
            grid.addWidget(button, *divmod(index, 2))
        hundredths = [share / 100 for share in range(41)]
        counts = (20, 50, 100, 200, 400, 800, 1000, 1500, 2000)
        self.sliders = {
            "noise": OptionSlider(document, "noise", hundredths, "{:g}".format),
            "wrong_labels": OptionSlider(document, "wrong_labels", hundredths, "{:.0%}".format),
            "points": OptionSlider(document, "points", counts, "{:,}".format),
        }
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addLayout(grid)
        for slider in self.sliders.values():
            column.addWidget(slider)
        document.changed.connect(self._show_values)
        self._show_values()

    def _choose(self, source: str, *_: object) -> None:
        self._document.edit({"data.source": source}, "change of data")

    def _show_values(self) -> None:
        for name, button in self.sources.items():
            if name == self._document.experiment.data.source:
                button.setChecked(True)
        for slider in self.sliders.values():
            slider.show_value()
