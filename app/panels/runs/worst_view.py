"""The worst samples of any task but classification, with the truth beside the prediction."""

from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractItemView, QHBoxLayout, QLabel, QVBoxLayout, QWidget

from app.panels.runs.image_marks import to_marks
from app.panels.runs.table_fitting import show_fitted
from app.widgets.basic import Note, plain_tooltip
from app.widgets.marks import legend_html
from app.widgets.picture import Picture
from app.widgets.picture_grid import PictureGrid
from app.widgets.table_view import TableView
from app.widgets.theme import LIGHT, Theme
from app.widgets.viewer.opening import open_pictures
from workbench_core.spec.protocol.inference import MetricEvaluation
from workbench_core.spec.protocol.origins import RunSample
from workbench_core.studies.evaluation.wording import worst_table


class WorstView(QWidget):
    """A table of the samples. If they are images, those are shown beside it.

    Where the prediction is something to look at too, such as a mask, only the selected one is.
    """

    def __init__(self) -> None:
        super().__init__()
        self._theme = LIGHT
        self._evaluation: MetricEvaluation | None = None
        self._run = Path()
        self.table = TableView("Worst samples")
        self.table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.table.itemSelectionChanged.connect(self._draw)
        self.table.activated.connect(lambda index: self._open(index.row()))
        self.grid = PictureGrid("Pictures of the worst samples")
        self.words = Note(tone="plain")
        self.legend = QLabel()
        self.legend.setTextFormat(Qt.TextFormat.RichText)
        self.legend.setWordWrap(True)
        self._details = QWidget()
        column = QVBoxLayout(self._details)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.words)
        column.addWidget(self.legend)
        column.addWidget(self.grid, 1)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 6, 0, 0)
        row.setSpacing(12)
        row.addWidget(self.table, 2)
        row.addWidget(self._details, 5)

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self._draw()

    def show_evaluation(self, evaluation: MetricEvaluation, run: Path) -> None:
        self.table.clearSelection()
        self._evaluation = evaluation
        self._run = run
        has_images = any(each.image for each in evaluation.pictures)
        self._details.setVisible(has_images)
        whole = worst_table(evaluation)
        titles, *rows = whole
        # Beside pictures there is room only for the score. A saved copy has it all, with the paths.
        shown = slice(1, 2 if has_images else None)
        show_fitted(
            self.table,
            ["Sample", *map(str, titles[shown])],
            [[Path(str(row[0])).name, *row[shown]] for row in rows],
        )
        self.table.cells = whole
        for number, sample in enumerate(evaluation.worst):
            if item := self.table.item(number, 0):
                item.setToolTip(plain_tooltip(sample.path))
        self.table.selectRow(0)

    def _draw(self) -> None:
        selected = self.table.selectionModel().selectedRows()
        if self._evaluation is None or not selected:
            return
        number = selected[0].row()
        sample = self._evaluation.worst[number]
        named = {"Truth": sample.truth, "Prediction": sample.prediction}
        self.words.say("\n".join(f"{title}: {text}" for title, text in named.items() if text))
        pictures = self._pictures_of(number)
        if len(pictures) < 2:
            pictures = self._pictures_before(len(self._evaluation.worst))
        self.grid.narrowest = 110 if sample.truth else 66
        self.grid.show_pictures(pictures)
        self.legend.setText(legend_html([marks for each in pictures for marks in each.marks]))
        self.legend.setVisible(bool(self.legend.text()))

    def _open(self, number: int) -> None:
        if self._pictures_of(number):
            everything = self._pictures_before(self.table.rowCount())
            open_pictures(self, everything, len(self._pictures_before(number)))

    def _pictures_before(self, end: int) -> list[Picture]:
        return [picture for number in range(end) for picture in self._pictures_of(number)]

    def _pictures_of(self, number: int) -> list[Picture]:
        """None, the sample alone, or the truth and the prediction."""
        assert self._evaluation is not None
        evaluation, theme = self._evaluation, self._theme
        found, sample = evaluation.pictures[number], evaluation.worst[number]
        if found.image is None:
            return []
        plain = Picture(
            found.image.to_array(),
            tip=f"{sample.path}\n{evaluation.ranked_by}: {sample.score:.4g}",
            name=sample.path,
            origin=None if found.sample is None else RunSample(run=self._run, index=found.sample),
        )
        if found.output is not None:
            # The viewer would show the origin's input, and that of a denoiser is not its target.
            truth = replace(plain, origin=None)
            output = replace(truth, pixels=found.output.to_array())
            return [self._titled(truth, "Truth"), self._titled(output, "Prediction")]
        if found.truth is not None and found.prediction is not None:
            pair = []
            for title, marks in (("Truth", found.truth), ("Prediction", found.prediction)):
                drawn = to_marks(title, marks, evaluation.class_names, found.image)
                pair.append(self._titled(replace(plain, marks=(drawn,)), title))
            return pair
        if sample.truth:
            lines = ((sample.truth, theme.text), (f"→ {sample.prediction}", theme.muted))
            return [replace(plain, lines=lines)]
        return [self._titled(plain, f"{sample.score:.3g}")]

    def _titled(self, picture: Picture, title: str) -> Picture:
        return replace(picture, lines=((title, self._theme.text),))
