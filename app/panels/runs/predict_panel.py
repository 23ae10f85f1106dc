"""Shows what the run on show predicts for files or typed text, or what it generates."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QFileDialog, QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from app.panels.runs.image_marks import to_marks
from app.panels.runs.predict_forms import GenerateForm, SentenceForm
from app.panels.runs.prompt_panel import PromptPanel
from app.panels.runs.table_fitting import show_fitted
from app.state.inference_device import inference_device
from app.state.model_use import predicts_from, why_no_model
from app.state.workbench import Workbench
from app.widgets.basic import Note, accept_as_copy, local_files
from app.widgets.long_note import LongNote
from app.widgets.picture import Marks, Picture
from app.widgets.picture_grid import PictureGrid
from app.widgets.progress import ProgressRow
from app.widgets.table_view import TableView
from app.widgets.theme import LIGHT, Theme
from workbench_core.errors import TrickbenchError
from workbench_core.spec.experiment.formatting import counted
from workbench_core.spec.protocol.inference import (
    DirectInputs,
    PredictionPreview,
    PredictionPreviewRequest,
    PreviewedPrediction,
    SavedPredictions,
    SavePredictionsRequest,
)
from workbench_core.spec.protocol.origins import ImageFile

_HINTS = {
    "files": "Drop images, a folder or a table here, to see what this run predicts for them.",
    "text": "Type a text for the model, or drop a file with one on each line.",
    "prompt": "Type a prompt for the model to continue, or drop a file of prompts.",
    "noise": "Press Generate for new images, or drop images here to have them scored.",
}
_WHAT_WILL_APPEAR = {
    "files": "Each sample will appear here, with the model's prediction.",
    "text": "Each text will appear here, with what the model makes of it.",
    "prompt": "",
    "noise": "The generated images will appear here. The same seed always gives the same ones.",
}


class PredictPanel(QWidget):
    """Previews the first predictions, and saves all of them as CSV."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self._workbench = workbench
        self._theme = LIGHT
        self._asked: PredictionPreviewRequest | None = None
        self._shown: PredictionPreviewRequest | None = None
        """The request that `_preview` answers. Saving repeats it."""
        self._preview: PredictionPreview | None = None
        self.message = Note()
        self.explanation = Note()
        self.warnings = LongNote("warnings", "caution")
        self.progress = ProgressRow(workbench.service.cancel)
        self.sentence = SentenceForm()
        self.sentence.submitted.connect(self._predict_text)
        self.generator = GenerateForm()
        self.generator.submitted.connect(lambda direct: self._ask([], direct))
        self.prompt = PromptPanel(workbench)
        self.prompt.column.setContentsMargins(0, 0, 0, 0)
        self.save = QPushButton()
        self.save.clicked.connect(self._save)
        self.placeholder = Note()
        self.placeholder.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.grid = PictureGrid("Predictions")
        self.table = TableView("Predictions")
        self._lay_out()
        workbench.navigation.panel_requested.connect(self._focus_if_requested)
        workbench.playback.run_replaced.connect(self._start_afresh)
        self._start_afresh()

    def _lay_out(self) -> None:
        choose = QPushButton("Choose files…")
        choose.clicked.connect(self._choose_files)
        head = QHBoxLayout()
        head.addWidget(self.message, 1)
        for button in (choose, self.save):
            head.addWidget(button, 0, Qt.AlignmentFlag.AlignTop)
        column = QVBoxLayout(self)
        column.setContentsMargins(8, 6, 8, 4)
        column.addLayout(head)
        for row in (self.sentence, self.generator, self.explanation, self.warnings, self.progress):
            column.addWidget(row)
        for view in (self.prompt, self.placeholder, self.grid, self.table):
            column.addWidget(view, 1)

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self.prompt.set_theme(theme)
        self._draw()

    def predict(self, inputs: list[str]) -> None:
        if inputs:
            self._ask([Path(each) for each in inputs], None)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if local_files(event):
            accept_as_copy(event)

    def dropEvent(self, event: QDropEvent) -> None:
        accept_as_copy(event)
        self.predict(local_files(event))

    def _start_afresh(self) -> None:
        """What is shown, and any reply that is still to come, is about the previous run."""
        self._workbench.service.withdraw(PredictionPreviewRequest, self._show_preview)
        self.progress.end()
        self._asked = self._shown = self._preview = None
        feed = self._workbench.runs.shown
        kind = predicts_from(feed)
        self.sentence.setVisible(kind == "text")
        self.prompt.setVisible(kind == "prompt")
        self.generator.setVisible(kind == "noise")
        if feed is not None and feed.experiment is not None:
            self.generator.start_from(feed.experiment.seed)
        self.message.say(why_no_model(feed) or _HINTS[kind], "muted")
        self.placeholder.setText(_WHAT_WILL_APPEAR[kind])
        self.warnings.show_lines([])
        self._draw()

    def _focus_if_requested(self, title: str) -> None:
        if title == self.accessibleName() and self.sentence.isVisible():
            self.sentence.text.setFocus()

    def _choose_files(self) -> None:
        names, _ = QFileDialog.getOpenFileNames(self, "Samples to predict for")
        self.predict(names)

    def _predict_text(self, sentence: str) -> None:
        """The earlier sentences stay listed below it."""
        earlier: Sequence[str] = ()
        if self._asked is not self._shown and self._asked and self._asked.direct:
            earlier = self._asked.direct.sentences  # Their answer has not come yet.
        elif self._preview and self._direct.sentences:
            earlier = [each.lines[0] for each in self._preview.shown]
        self._ask([], DirectInputs(sentences=tuple(dict.fromkeys([sentence, *earlier]))))

    def _ask(self, inputs: list[Path], direct: DirectInputs | None) -> None:
        if run := self._workbench.checks.trusted_run_path():
            device = inference_device(self._workbench)
            self._asked = PredictionPreviewRequest(run, inputs, device, direct)
            self.progress.report("Predicting", 0, 0)
            self._workbench.service.ask(self._asked, self._show_preview, self._report_progress)

    def _report_progress(self, doing: str, done: int, total: int) -> None:
        if self._asked is not self._shown:  # A withdrawn request goes on reporting.
            self.progress.report(doing, done, total)

    def _show_preview(self, reply: PredictionPreview | TrickbenchError) -> None:
        self.progress.end()
        if isinstance(reply, TrickbenchError):
            self._asked = self._shown
            self.message.say(str(reply), "error")
            self.warnings.show_lines([])
            return
        self._shown, self._preview = self._asked, reply
        self.message.say(self._describe(reply), "muted")
        self.warnings.show_lines(reply.warnings)
        self._draw()

    @property
    def _direct(self) -> DirectInputs:
        return (self._shown.direct if self._shown else None) or DirectInputs()

    def _describe(self, preview: PredictionPreview) -> str:
        if self._direct.generated:
            images = counted(self._direct.generated, "image")
            first = f"{images} generated by {preview.run}, from seed {self._direct.seed}."
        else:
            first = f"Predicted by {preview.run}."
        if preview.has_more:
            first += f" These are the first {len(preview.shown)}, and saving gets them all."
        left_out = [f"Left out {each.path}: {each.reason}." for each in preview.problems]
        return "\n".join([first, *left_out])

    def _save(self) -> None:
        name, _ = QFileDialog.getSaveFileName(
            self,
            "Save the predictions",
            "generated.csv" if self._direct.generated else "predictions.csv",
            "CSV (*.csv)",
        )
        if name and self._shown and (run := self._workbench.checks.trusted_run_path()):
            request = SavePredictionsRequest(
                run,
                self._shown.inputs,
                Path(name),
                replace=True,
                device=inference_device(self._workbench),
                direct=self._shown.direct,
            )
            self._workbench.service.ask(request, self._report_saved, self.progress.report)

    def _report_saved(self, reply: SavedPredictions | TrickbenchError) -> None:
        self.progress.end()
        if isinstance(reply, TrickbenchError):
            self.message.say(str(reply), "error")
            return
        message = f"Saved {counted(reply.count, 'prediction')}."
        if reply.images is not None:
            message += f" The images are in {reply.images}."
        self.message.say(message, "good")
        self.warnings.show_lines(reply.warnings)

    def _draw(self) -> None:
        preview = self._preview
        titles = preview.titles if preview else []
        pictures = []
        rows = []
        for each in preview.shown if preview else []:
            if each.image is None:
                rows.append([each.id or Path(each.path).name, *each.lines[: len(titles)]])
            else:
                pictures.append(self._picture(each))
        titles = ["Row", *titles]
        if self._direct.sentences:  # A typed sentence has no name worth a column.
            titles, rows = titles[1:], [row[1:] for row in rows]
        show_fitted(self.table, titles, rows)
        self.table.setVisible(bool(rows))
        self.grid.narrowest = 66 if self._direct.generated else 110
        self.grid.show_pictures(pictures)
        self.grid.setVisible(preview is not None and not rows)
        self.placeholder.setVisible(preview is None and self.prompt.isHidden())
        self.explanation.say(preview.explanation if preview else "")
        self.save.setText("Save the images…" if self._direct.generated else "Save as CSV…")
        self.save.setEnabled(preview is not None)

    def _picture(self, prediction: PreviewedPrediction) -> Picture:
        assert prediction.image and self._shown and self._preview
        marks: tuple[Marks, ...] = ()
        if prediction.marks is not None:
            classes = self._preview.class_names
            marks = (to_marks("Prediction", prediction.marks, classes, prediction.image),)
        colours = (self._theme.text, self._theme.muted, self._theme.muted)
        origin = None
        if prediction.shows_input:
            origin = ImageFile(path=Path(prediction.path), run=self._shown.run)
        return Picture(
            prediction.image.to_array(),
            tuple(zip(prediction.lines, colours, strict=False)),
            tip="\n".join([prediction.path, *prediction.lines]),
            name=prediction.path,
            origin=origin,
            marks=marks,
        )
