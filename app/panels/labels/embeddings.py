"""A map of what one layer of the run on show makes of its samples, beside the selected ones."""

from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHBoxLayout, QLabel, QPushButton, QToolButton, QVBoxLayout, QWidget

from app.panels.labels.map_plot import MapPlot, PointGroup
from app.state.inference_device import inference_device
from app.state.sample_views import SampleViews
from app.state.workbench import Workbench
from app.widgets.basic import Choice, Note
from app.widgets.marks import class_colour
from app.widgets.picture import Picture
from app.widgets.picture_grid import PictureGrid
from app.widgets.progress import ProgressRow
from app.widgets.table_view import TableView
from app.widgets.theme import LIGHT, Theme, blend
from workbench_core.errors import Cancelled, TrickbenchError
from workbench_core.spec.protocol.embeddings import (
    BEFORE_HEAD,
    EmbeddingMap,
    EmbeddingMapRequest,
    MapPoint,
)
from workbench_core.spec.protocol.labels import RunSampleViewsRequest, SampleView
from workbench_core.spec.protocol.origins import RunSample

_HINT = (
    "Press Draw the map. Each sample becomes a point, and samples that the layer finds alike lie "
    "close together."
)
_HOW_TO_SELECT = "Click a point, or drag a box around some, to see their samples."
_ON_TSNE = "In t-SNE, only closeness means something: the gaps and the sizes of clusters do not."
_PAGE_SIZE = 20
_SPLIT_NAMES = {"val": "validation", "train": "training"}


class EmbeddingExplorer(QWidget):
    """The first map is drawn when asked. After that, each choice draws it again."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self._theme = LIGHT
        self._request: EmbeddingMapRequest | None = None
        self.map: EmbeddingMap | None = None
        self.selection: list[MapPoint] = []
        """The selected points, with the mistakes first."""
        self._page = 0
        self.views = SampleViews(workbench.audit_service, self)
        self.layer = _choice("Layer", {BEFORE_HEAD: BEFORE_HEAD}, characters=16)
        self.split = _choice("Split", {name: key for key, name in _SPLIT_NAMES.items()})
        self.projection = _choice("Method", {"t-SNE": "tsne", "PCA": "pca"})
        self.colouring = _choice("Colour by", {"class": "class", "error": "error"})
        self.draw = QPushButton("Draw the map")
        self.summary = Note(_HINT)
        self.progress = ProgressRow(workbench.audit_service.cancel)
        self.plot = MapPlot()
        self.selected = Note(_HOW_TO_SELECT)
        self.previous = self._page_button("‹", "Previous samples", -1)
        self.next = self._page_button("›", "Next samples", 1)
        self.pictures = PictureGrid("The selected samples")
        self.rows = TableView("The selected samples")
        self.results = QWidget()
        self._lay_out()
        self.draw.clicked.connect(self._ask)
        for choice in (self.layer, self.split, self.projection):
            choice.activated.connect(self._ask_again)
        self.colouring.activated.connect(self._draw_points)
        self.plot.selected.connect(self._select)
        self.views.arrived.connect(self._show_page)
        self.views.failed.connect(lambda text: self.selected.say(text, "error"))
        workbench.playback.run_replaced.connect(self._on_another_run)

    def _page_button(self, text: str, name: str, step: int) -> QToolButton:
        button = QToolButton()
        button.setText(text)
        button.setAccessibleName(name)
        button.setToolTip(name)
        button.clicked.connect(lambda: self._turn_to(self._page + step))
        return button

    def _lay_out(self) -> None:
        controls = QHBoxLayout()
        for choice in (self.layer, self.split, self.projection, self.colouring):
            label = QLabel(choice.accessibleName())
            label.setBuddy(choice)
            controls.addWidget(label)
            controls.addWidget(choice)
            controls.addSpacing(6)
        controls.addStretch(1)
        controls.addWidget(self.draw)
        paging = QHBoxLayout()
        paging.addWidget(self.selected, 1)
        paging.addWidget(self.previous)
        paging.addWidget(self.next)
        samples = QVBoxLayout()
        samples.addLayout(paging)
        samples.addWidget(self.pictures, 1)
        samples.addWidget(self.rows, 1)
        self.rows.hide()
        results = QHBoxLayout(self.results)
        results.setContentsMargins(0, 0, 0, 0)
        results.addWidget(self.plot, 2)
        results.addLayout(samples, 1)
        self.results.hide()
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addLayout(controls)
        column.addWidget(self.summary)
        column.addWidget(self.progress)
        column.addWidget(self.results, 999)
        column.addStretch(1)

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self.plot.set_theme(theme)
        self._draw_points()
        self._show_page()

    # Asking for a map.

    def _ask(self) -> None:
        workbench = self._workbench
        if run := workbench.checks.trusted_run_path(reads_data=True):
            self._request = EmbeddingMapRequest(
                run,
                self.layer.currentText(),
                self.split.currentData(),
                self.projection.currentData(),
                data=workbench.run_data.named(run),
                device=inference_device(workbench),
            )
            self.progress.begin()
            workbench.audit_service.ask(
                self._request, self._on_reply, self.progress.report, interruptible=True
            )

    def _ask_again(self) -> None:
        if self._request is not None:
            self._ask()

    def _on_another_run(self) -> None:
        self._request = None
        self._forget_map()
        self.layer.offer([BEFORE_HEAD])
        self.summary.say(_HINT, "muted")

    def _forget_map(self) -> None:
        self.map, self.selection = None, []
        self.views.use(None)
        self.results.hide()

    def _on_reply(self, reply: EmbeddingMap | TrickbenchError) -> None:
        self.progress.end()
        request = self._request
        if request is None:
            return
        self._workbench.run_data.note_reply(request.run, reply)
        if isinstance(reply, TrickbenchError):
            self._forget_map()  # It is not the map of what is now chosen.
            if isinstance(reply, Cancelled):
                self.summary.say(_HINT, "muted")
            else:
                self.summary.say(str(reply), "error")
            return
        self.map = reply
        self.layer.offer(reply.layers)
        self.layer.setCurrentText(reply.layer)
        self.views.use(partial(RunSampleViewsRequest, request.run, data=request.data))
        sentences = [_describe(reply), _ON_TSNE if request.projection == "tsne" else ""]
        self.summary.say(" ".join(filter(None, [*sentences, *reply.warnings])), "muted")
        self.plot.name_axes(*reply.axes)
        self._draw_points()
        self.plot.enableAutoRange()
        self._select(np.zeros(0, int))
        self.results.show()

    # The points.

    def _draw_points(self) -> None:
        if self.map is None:
            return
        points = self.map.points
        labels = np.array([point.label for point in points])
        if self.colouring.currentData() == "class":
            groups = [
                PointGroup(
                    self.map.classes[each], class_colour(each), np.flatnonzero(labels == each)
                )
                for each in np.unique(labels).tolist()
            ]
        else:
            is_right = labels == [point.prediction for point in points]
            right, wrong = np.flatnonzero(is_right), np.flatnonzero(~is_right)
            faint = blend(self._theme.base, self._theme.muted, 0.45)
            groups = [
                PointGroup(f"Right ({len(right):,})", faint, right),
                PointGroup(f"Wrong ({len(wrong):,})", QColor(self._theme.error), wrong, "x"),
            ]
        self.plot.show_groups(np.array([(point.x, point.y) for point in points]), groups)

    def _select(self, members: np.ndarray) -> None:
        if self.map is not None:
            points = [self.map.points[member] for member in members]
            self.selection = sorted(points, key=lambda point: point.label == point.prediction)
            self.plot.mark(members)
            self._turn_to(0)

    # The selected samples.

    @property
    def _points_on_page(self) -> list[MapPoint]:
        return self.selection[self._page * _PAGE_SIZE :][:_PAGE_SIZE]

    def _turn_to(self, page: int) -> None:
        self._page = page
        count, first = len(self.selection), page * _PAGE_SIZE
        for button in (self.previous, self.next):
            button.setVisible(count > _PAGE_SIZE)
        self.previous.setEnabled(page > 0)
        self.next.setEnabled(first + _PAGE_SIZE < count)
        wrong = sum(point.label != point.prediction for point in self.selection)
        text = f"{count:,} selected, {wrong:,} wrong."
        if count > _PAGE_SIZE:
            text += f" Here are {first + 1:,} to {first + len(self._points_on_page):,}."
        self.selected.say(text if count else _HOW_TO_SELECT, "plain" if count else "muted")
        self.views.want(point.sample for point in self._points_on_page)
        self._show_page()

    def _show_page(self) -> None:
        if self.map is None or self._request is None:
            return
        points, classes = self._points_on_page, self.map.classes
        shown = [(point, view) for point in points if (view := self.views.get(point.sample))]
        has_pictures = not shown or any(view.image for _, view in shown)
        self.pictures.setVisible(has_pictures)
        self.rows.setVisible(not has_pictures)
        if has_pictures:
            self.pictures.show_pictures([self._picture(*pair) for pair in shown if pair[1].image])
            return
        names = [cell.name for cell in shown[0][1].cells]
        rows = [
            [Path(view.path).name, classes[point.label], classes[point.prediction]]
            + [cell.text for cell in view.cells[: len(names)]]
            for point, view in shown
        ]
        self.rows.show_rows(["Sample", "Label", "Prediction", *names], rows)

    def _picture(self, point: MapPoint, view: SampleView) -> Picture:
        assert self.map is not None and self._request is not None and view.image is not None
        label, prediction = self.map.classes[point.label], self.map.classes[point.prediction]
        outcome = (f"✗ {prediction}", self._theme.error)
        if label == prediction:
            outcome = (f"✓ {prediction}", self._theme.good)
        return Picture(
            view.image.to_array(),
            ((label, self._theme.text), outcome),
            f"Label: {label}\nPredicted: {prediction} ({point.confidence:.0%})",
            name=view.path,
            origin=RunSample(run=self._request.run, index=point.sample),
        )


def _choice(name: str, values: dict[str, str], characters: int = 0) -> Choice:
    choice = Choice(name)
    for text, value in values.items():
        choice.addItem(text, value)
    choice.setMinimumContentsLength(characters or max(map(len, values)))
    return choice


def _describe(drawn: EmbeddingMap) -> str:
    count, samples = len(drawn.points), f"{_SPLIT_NAMES[drawn.split]} samples"
    if count == drawn.split_size:
        return f"All {count:,} {samples}."
    return f"{count:,} of the {drawn.split_size:,} {samples}."
