"""What the model sees and makes, at any recorded step: pictures, points or texts."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QHBoxLayout, QLabel, QPushButton, QSlider, QStackedWidget, QVBoxLayout

from app.panels.monitor.labelled_texts import LabelledTexts
from app.panels.monitor.scatter import Scatter
from app.panels.monitor.sentences import Sentences
from app.panels.monitor.view import View
from app.state.model_use import SAMPLES_TABLE, predicts_from
from app.state.workbench import Workbench
from app.widgets.basic import Note
from app.widgets.picture_grid import Picture, PictureGrid
from workbench_core.spec.protocol.origins import BATCH_SAMPLES, RunSample
from workbench_core.store.contents import Table

_PAGES: dict[str, type[Scatter | Sentences | LabelledTexts]] = {
    "points": Scatter,
    "sentences": Sentences,
    "texts": LabelledTexts,
}
"""The widget for each table under `images` that holds no pictures."""


class ImagesView(View):
    """The samples that the run recorded, with a slider over the steps that have some."""

    table_prefixes = ("images/",)
    hint_for_watched_run = "If the watched model is given batches of images, they appear here."

    def __init__(self, workbench: Workbench) -> None:
        super().__init__(
            workbench,
            "The samples that the model sees appear here, with its predictions.\n"
            "Classified rows and signals have no pictures. The Evaluation panel lists them.",
        )

    def has_data(self) -> bool:
        return self._kind is not None

    def hint_for_run(self, is_training: bool) -> str:
        if SAMPLES_TABLE in self.contents.tables:
            return "This run's samples are in the Writing panel."
        return super().hint_for_run(is_training)

    @property
    def _kind(self) -> str | None:
        recorded = self.contents.under("images")
        return next((kind for kind in ("batch", *_PAGES) if kind in recorded), None)

    def build(self, column: QVBoxLayout) -> None:
        self.caption = QLabel()
        self.legend = Note()
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setAccessibleName("Batch to show")
        self.slider.setMaximum(0)
        self.slider.setPageStep(1)
        self.slider.valueChanged.connect(self.refresh)
        self.grid = PictureGrid("Image batch")
        self._pages = QStackedWidget()
        self._pages.addWidget(self.grid)
        self.other_pages: dict[str, Scatter | Sentences | LabelledTexts] = {}
        self.try_text = QPushButton("Type a text…")
        self.try_text.clicked.connect(lambda: self._navigation.show_panel("Predict"))
        controls = QHBoxLayout()
        controls.addWidget(self.slider, 1)
        controls.addWidget(self.caption)
        controls.addWidget(self.try_text)
        column.addLayout(controls)
        column.addWidget(self.legend)
        column.addWidget(self._pages, 1)

    def reset(self) -> None:
        self._move_slider(0, 0)

    def draw(self) -> None:
        kind = self._kind
        assert kind is not None
        table = self.contents.tables[f"images/{kind}"]
        self.try_text.setVisible(predicts_from(self._runs.shown) == "text")
        steps = np.unique(table["step"])
        following = self.slider.value() == self.slider.maximum()
        self._move_slider(len(steps) - 1, len(steps) - 1 if following else self.slider.value())
        step = steps[self.slider.value()]
        plan = self.contents.facts["plan"]
        rows = np.flatnonzero(table["step"] == step)
        self.caption.setText(f"Step {step:,}")
        self.legend.say(plan.get("legend", ""))
        if kind == "batch":
            pictures = [self._picture(table, row, plan["classes"]) for row in rows.tolist()]
            self.grid.show_pictures(self._with_origins(pictures, step))
            self._pages.setCurrentWidget(self.grid)
            return
        if kind not in self.other_pages:
            self.other_pages[kind] = _PAGES[kind]()
            self._pages.addWidget(self.other_pages[kind])
        columns = {name: column[rows] for name, column in table.columns().items()}
        page = self.other_pages[kind]
        if isinstance(page, LabelledTexts):
            page.show_texts(columns, plan["classes"], self.theme)
        else:
            page.show_rows(columns, self.theme)
        self._pages.setCurrentWidget(page)

    def _with_origins(self, pictures: list[Picture], step: int) -> list[Picture]:
        """Watched runs, older runs and generated images have no record of their samples."""
        table, feed = self.contents.tables.get(BATCH_SAMPLES), self._runs.shown
        if table is None or feed is None or feed.contents.facts is not self.contents.facts:
            return pictures
        samples = table["sample"][table["step"] == step].tolist()
        if len(samples) != len(pictures):
            return pictures
        return [
            replace(picture, origin=RunSample(run=feed.path, index=index))
            for picture, index in zip(pictures, samples, strict=True)
        ]

    def _picture(self, table: Table, row: int, classes: list[str]) -> Picture:
        pixels = table["pixels"][row]
        if "caption" in table.columns():
            text = table["caption"][row].decode("utf-8", "replace")
            colours = {"✓": self.theme.good, "✗": self.theme.error}
            lines = [(line, colours.get(line[:1], self.theme.text)) for line in text.splitlines()]
            return Picture(pixels, tuple(lines), text)
        label = classes[table["label"][row]]
        prediction = classes[table["prediction"][row]]
        confidence = f"{table['confidence'][row]:.0%}"
        if table["label"][row] == table["prediction"][row]:
            outcome = (f"✓ {confidence}", self.theme.good)
        else:
            outcome = (f"✗ {prediction}", self.theme.error)
        tip = f"Label: {label}\nPredicted: {prediction} ({confidence})"
        return Picture(pixels, ((label, self.theme.text), outcome), tip)

    def _move_slider(self, last: int, value: int) -> None:
        with QSignalBlocker(self.slider):
            self.slider.setMaximum(last)
            self.slider.setValue(value)
