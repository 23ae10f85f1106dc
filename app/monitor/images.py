"""The batch as the model sees it, with each image's label and prediction."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QLabel, QSlider, QVBoxLayout

from app.monitor.view import View
from app.picture_grid import Picture, PictureGrid


class ImagesView(View):
    topics = ("images/batch",)

    def __init__(self) -> None:
        super().__init__("The images that the model sees appear here,\nwith its predictions.")

    def build(self, column: QVBoxLayout) -> None:
        self.caption = QLabel()
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setAccessibleName("Batch to show")
        self.slider.setMaximum(0)
        self.slider.setPageStep(1)
        self.slider.valueChanged.connect(self.refresh)
        self.grid = PictureGrid("Image batch")
        controls = QHBoxLayout()
        controls.addWidget(self.slider, 1)
        controls.addWidget(self.caption)
        column.addLayout(controls)
        column.addWidget(self.grid, 1)

    def forget(self) -> None:
        self._move_slider(0, 0)

    def draw(self) -> None:
        table, classes = (
            self.contents.tables["images/batch"],
            self.contents.facts["plan"]["classes"],
        )
        steps = np.unique(table["step"])
        following = self.slider.value() == self.slider.maximum()
        self._move_slider(len(steps) - 1, len(steps) - 1 if following else self.slider.value())
        step = steps[self.slider.value()]
        pictures = []
        for i in np.flatnonzero(table["step"] == step):
            label, guess = classes[table["label"][i]], classes[table["prediction"][i]]
            sure = f"{table['confidence'][i]:.0%}"
            verdict, colour = f"✓ {sure}", self.theme.good
            if table["label"][i] != table["prediction"][i]:
                verdict, colour = f"✗ {guess}", self.theme.error
            lines = ((label, self.theme.text), (verdict, colour))
            tip = f"Label: {label}\nPredicted: {guess} ({sure})"
            pictures.append(Picture(table["pixels"][i], lines, tip))
        self.caption.setText(f"Step {step:,}")
        self.grid.show_pictures(pictures)

    def _move_slider(self, last: int, value: int) -> None:
        self.slider.blockSignals(True)
        self.slider.setMaximum(last)
        self.slider.setValue(value)
        self.slider.blockSignals(False)
