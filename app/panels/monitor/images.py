"""What the model sees and makes, at any recorded step: pictures, points or sentences."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QLabel, QSlider, QStackedWidget, QVBoxLayout

from app.panels.monitor.scatter import Scatter
from app.panels.monitor.sentences import Sentences
from app.panels.monitor.view import View
from app.widgets.basic import Note
from app.widgets.picture_grid import Picture, PictureGrid
from workbench_core.store.contents import Table


class ImagesView(View):
    topics = ("images/",)

    def __init__(self) -> None:
        super().__init__("The samples that the model sees appear here, with its predictions.")

    def build(self, column: QVBoxLayout) -> None:
        self.caption, self.legend = QLabel(), Note()
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setAccessibleName("Batch to show")
        self.slider.setMaximum(0)
        self.slider.setPageStep(1)
        self.slider.valueChanged.connect(self.refresh)
        self.grid, self._pages = PictureGrid("Image batch"), QStackedWidget()
        self._pages.addWidget(self.grid)
        self.others: dict[str, Scatter | Sentences] = {}
        controls = QHBoxLayout()
        controls.addWidget(self.slider, 1)
        controls.addWidget(self.caption)
        column.addLayout(controls)
        column.addWidget(self.legend)
        column.addWidget(self._pages, 1)

    def forget(self) -> None:
        self._move_slider(0, 0)

    def draw(self) -> None:
        kind, table = next(iter(self.contents.under("images").items()))
        steps = np.unique(table["step"])
        following = self.slider.value() == self.slider.maximum()
        self._move_slider(len(steps) - 1, len(steps) - 1 if following else self.slider.value())
        step, plan = steps[self.slider.value()], self.contents.facts["plan"]
        rows = np.flatnonzero(table["step"] == step)
        self.caption.setText(f"Step {step:,}")
        self.legend.say(plan.get("legend", ""))
        if kind == "batch":
            self.grid.show_pictures(
                [self._picture(table, i, plan["classes"]) for i in rows.tolist()]
            )
            self._pages.setCurrentWidget(self.grid)
            return
        if kind not in self.others:
            self.others[kind] = Scatter() if kind == "points" else Sentences()
            self._pages.addWidget(self.others[kind])
        self.others[kind].show_rows({n: c[rows] for n, c in table.columns().items()}, self.theme)
        self._pages.setCurrentWidget(self.others[kind])

    def _picture(self, table: Table, i: int, classes: list[str]) -> Picture:
        if "caption" in table.columns():
            text = table["caption"][i].decode("utf-8", "replace")
            return Picture(table["pixels"][i], ((text, self.theme.text),) * bool(text), text)
        label, guess = classes[table["label"][i]], classes[table["prediction"][i]]
        sure = f"{table['confidence'][i]:.0%}"
        verdict, colour = f"✓ {sure}", self.theme.good
        if table["label"][i] != table["prediction"][i]:
            verdict, colour = f"✗ {guess}", self.theme.error
        lines = ((label, self.theme.text), (verdict, colour))
        return Picture(table["pixels"][i], lines, f"Label: {label}\nPredicted: {guess} ({sure})")

    def _move_slider(self, last: int, value: int) -> None:
        self.slider.blockSignals(True)
        self.slider.setMaximum(last)
        self.slider.setValue(value)
        self.slider.blockSignals(False)
