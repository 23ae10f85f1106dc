"""A classifier's confusion matrix, beside its worst mistakes or the samples of one cell."""

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QVBoxLayout, QWidget

from app.panels.runs.confusion import ConfusionMatrix
from app.panels.runs.table_fitting import show_fitted
from app.state.workbench import Workbench
from app.widgets.basic import Link, Note
from app.widgets.picture import Picture
from app.widgets.picture_grid import PictureGrid
from app.widgets.saving import drawn_by
from app.widgets.table_view import TableView
from app.widgets.theme import LIGHT, Theme
from workbench_core.errors import TrickbenchError
from workbench_core.spec.experiment.formatting import counted
from workbench_core.spec.protocol.inference import (
    ClassEvaluation,
    SampleImage,
    SampleImagesRequest,
    SampleOutcome,
)
from workbench_core.spec.protocol.origins import RunSample
from workbench_core.studies.evaluation.classifier import worst_mistakes

if TYPE_CHECKING:
    from app.widgets.figures.dialog import MakeFigure

_MOST_SAMPLES = 40


class MistakesView(QWidget):
    """It shows samples that have no picture as rows, and a text in place of its name."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self._theme = LIGHT
        self._evaluation: ClassEvaluation | None = None
        self._run = Path()
        self._asked_for: list[SampleOutcome] = []
        self._listed: list[tuple[SampleOutcome, SampleImage]] = []
        self.matrix = ConfusionMatrix(self._matrix_for_paper)
        self.matrix.clicked.connect(self._list_cell)
        self.fit_all = QCheckBox("Fit all classes")
        self.fit_all.hide()
        self.fit_all.toggled.connect(self.matrix.fit_all)
        self.matrix.crowded.connect(self.fit_all.setVisible)
        self.title = Note(tone="plain")
        self.back = Link("Show the worst mistakes again")
        self.back.setWordWrap(False)
        self.back.activated.connect(self._list_worst)
        self.grid = PictureGrid("Samples")
        self.rows = TableView("Samples")
        self._matrix_side = QWidget()
        self._lay_out()

    def _lay_out(self) -> None:
        above_matrix = QHBoxLayout()
        above_matrix.addWidget(Note("Click a cell to see its samples."), 1)
        above_matrix.addWidget(self.fit_all)
        left = QVBoxLayout(self._matrix_side)
        left.setContentsMargins(0, 0, 0, 0)
        left.addLayout(above_matrix)
        left.addWidget(self.matrix, 1)
        above_samples = QHBoxLayout()
        above_samples.addWidget(self.title, 1)
        above_samples.addWidget(self.back)
        samples_side = QWidget()
        right = QVBoxLayout(samples_side)
        right.setContentsMargins(0, 0, 0, 0)
        right.addLayout(above_samples)
        right.addWidget(self.grid, 1)
        right.addWidget(self.rows, 1)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 6, 0, 0)
        row.setSpacing(12)
        row.addWidget(self._matrix_side, 1)
        row.addWidget(samples_side, 1)

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self.matrix.theme = theme
        self._draw_samples()

    def show_evaluation(self, evaluation: ClassEvaluation, run: Path) -> None:
        self._evaluation = evaluation
        self._run = run
        names = [each.name for each in evaluation.classes]
        self._matrix_side.setVisible(evaluation.confusion is not None)
        self.matrix.show_counts(evaluation.confusion or [], names)
        self._list_worst()

    def clear(self) -> None:
        self._workbench.service.withdraw(SampleImagesRequest, self._on_images)
        self._listed = []
        self._draw_samples()

    def _list_worst(self) -> None:
        evaluation = self._evaluation
        assert evaluation is not None
        self.clear()
        self.matrix.clear_choice()
        self.back.say("")
        count = sum(each.label != each.prediction for each in evaluation.each)
        title = counted(count, "mistake")
        if count > len(evaluation.worst):
            title = f"The worst {len(evaluation.worst)} of {title}"
        if any(each.image for each in evaluation.pictures):
            title += ": the label, and below it the prediction"
        self.title.say(f"{title}.", "plain")
        if not count:
            self.title.say("The model made no mistake on these samples.")
        samples = [
            SampleImage(path=mistake.path, image=pictures.image, text=mistake.text)
            for mistake, pictures in zip(evaluation.worst, evaluation.pictures, strict=True)
        ]
        self._listed = list(zip(worst_mistakes(evaluation.each), samples, strict=True))
        self._draw_samples()

    def _list_cell(self, label: int, prediction: int) -> None:
        evaluation = self._evaluation
        assert evaluation is not None
        cell = (label, prediction)
        in_cell = [each for each in evaluation.each if (each.label, each.prediction) == cell]
        self._asked_for = in_cell[:_MOST_SAMPLES]
        title = f"{len(in_cell):,} labelled '{evaluation.classes[label].name}'"
        if label == prediction:
            title += " and predicted so"
        else:
            title += f" and taken for '{evaluation.classes[prediction].name}'"
        if len(in_cell) > _MOST_SAMPLES:
            title += f", of which these are the worst {_MOST_SAMPLES}"
        self.title.say(f"{title}.", "plain")
        self.back.say("Worst mistakes", "answer")
        self.clear()
        if in_cell and (run := self._workbench.checks.trusted_run_path()):
            indices = [outcome.sample for outcome in self._asked_for]
            request = SampleImagesRequest(run, indices, self._workbench.run_data.named(run))
            self._workbench.service.ask(request, self._on_images)

    def _on_images(self, reply: list[SampleImage] | TrickbenchError) -> None:
        if isinstance(reply, TrickbenchError):
            self.title.say(str(reply), "error")
            return
        self._listed = list(zip(self._asked_for, reply, strict=True))
        self._draw_samples()

    def _draw_samples(self) -> None:
        rows = []
        pictures = []
        for outcome, sample in self._listed:
            assert self._evaluation is not None
            label = self._evaluation.classes[outcome.label].name
            prediction = self._evaluation.classes[outcome.prediction].name
            name = sample.text or Path(sample.path).name
            rows.append([name, label, prediction, f"{outcome.confidence:.1%}"])
            if sample.image is not None:
                predicted = f"{prediction} ({outcome.confidence:.0%})"
                picture = Picture(
                    sample.image.to_array(),
                    self._caption(label, prediction),
                    tip=f"{sample.path}\nLabel: {label}\nPredicted: {predicted}",
                    name=sample.path,
                    origin=RunSample(run=self._run, index=outcome.sample),
                )
                pictures.append(picture)
        shows_rows = bool(rows) and not pictures
        self.grid.setVisible(not shows_rows)
        self.grid.show_pictures(pictures)
        self.rows.setVisible(shows_rows)
        has_texts = any(sample.text for _, sample in self._listed)
        elide = Qt.TextElideMode.ElideRight if has_texts else Qt.TextElideMode.ElideMiddle
        self.rows.setTextElideMode(elide)
        show_fitted(self.rows, ("Sample", "Label", "Prediction", "Confidence"), rows)

    def _caption(self, label: str, prediction: str) -> tuple[tuple[str, str], ...]:
        if label == prediction:
            return (label, self._theme.text), (f"✓ {prediction}", self._theme.good)
        return (label, self._theme.text), (f"✗ {prediction}", self._theme.error)

    def _matrix_for_paper(self) -> "MakeFigure | None":
        evaluation = self._evaluation
        if evaluation is None:
            return None
        return drawn_by(lambda figures: figures.confusion_figure(evaluation))
