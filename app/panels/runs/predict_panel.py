"""Shows what the model of the run on show predicts for files that are dropped on the panel."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QFileDialog, QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from app.state.inference_device import inference_device
from app.state.workbench import Workbench
from app.widgets.basic import Note, accept_as_copy, local_files
from app.widgets.long_note import LongNote
from app.widgets.picture_grid import Picture, PictureGrid
from app.widgets.progress import ProgressRow
from app.widgets.table_view import TableView
from app.widgets.theme import LIGHT, Theme
from workbench_core.errors import TrickbenchError
from workbench_core.spec.protocol.inference import (
    PredictionPreview,
    PredictionPreviewRequest,
    SavedPredictions,
    SavePredictionsRequest,
)

_HINT = "Drop images, a folder, a table or sentences here, to see what the run on show predicts."


class PredictPanel(QWidget):
    """Previews the first predictions, and saves all of them as CSV."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self._workbench = workbench
        self._theme = LIGHT
        self._preview: PredictionPreview | None = None
        self._inputs: list[Path] = []
        self.message = Note(_HINT)
        self.warnings = LongNote("warnings", "caution")
        self.progress = ProgressRow(workbench.service.cancel)
        choose = QPushButton("Choose files…")
        choose.clicked.connect(self._choose_files)
        self.save = QPushButton("Save as CSV…")
        self.save.setEnabled(False)
        self.save.clicked.connect(self._save)
        self.grid = PictureGrid("Predictions")
        self.grid.narrowest = 110
        self.table = TableView("Predictions")
        self.table.hide()
        head = QHBoxLayout()
        head.addWidget(self.message, 1)
        for button in (choose, self.save):
            head.addWidget(button, 0, Qt.AlignmentFlag.AlignTop)
        column = QVBoxLayout(self)
        column.addLayout(head)
        column.addWidget(self.warnings)
        column.addWidget(self.progress)
        column.addWidget(self.grid, 1)
        column.addWidget(self.table, 1)

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self._draw()

    def predict(self, inputs: list[str]) -> None:
        if inputs and (run := self._workbench.checks.trusted_run_path()):
            self._inputs = [Path(each) for each in inputs]
            request = PredictionPreviewRequest(run, self._inputs, inference_device(self._workbench))
            self._workbench.service.ask(request, self._show_preview, self.progress.report)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if local_files(event):
            accept_as_copy(event)

    def dropEvent(self, event: QDropEvent) -> None:
        accept_as_copy(event)
        self.predict(local_files(event))

    def _choose_files(self) -> None:
        names, _ = QFileDialog.getOpenFileNames(self, "Samples to predict for")
        self.predict(names)

    def _save(self) -> None:
        name, _ = QFileDialog.getSaveFileName(
            self, "Save the predictions", "predictions.csv", "CSV (*.csv)"
        )
        if name and (run := self._workbench.checks.trusted_run_path()):
            device = inference_device(self._workbench)
            request = SavePredictionsRequest(
                run, self._inputs, Path(name), replace=True, device=device
            )
            self._workbench.service.ask(request, self._report_saved)

    def _report_saved(self, reply: SavedPredictions | TrickbenchError) -> None:
        if isinstance(reply, TrickbenchError):
            self.message.say(str(reply), "error")
        else:
            self.message.say(f"Saved {reply.count:,} predictions.", "good")
            self.warnings.show_lines(reply.warnings)

    def _show_preview(self, reply: PredictionPreview | TrickbenchError) -> None:
        self.progress.end()
        if isinstance(reply, TrickbenchError):
            self.message.say(str(reply), "error")
            self.warnings.show_lines([])
            return
        self._preview = reply
        self.save.setEnabled(True)
        lines = [f"Predicted by {reply.run}. The first few are shown; the CSV file gets them all."]
        lines += [f"Left out {problem.path}: {problem.reason}." for problem in reply.problems]
        self.message.say("\n".join(lines), "muted")
        self.warnings.show_lines(reply.warnings)
        self._draw()

    def _draw(self) -> None:
        if self._preview is None:
            return
        colours = (self._theme.text, self._theme.muted, self._theme.muted)
        pictures = []
        rows = []
        for each in self._preview.shown:
            if each.image is None:
                rows.append([each.id or Path(each.path).name, *each.lines[:2]])
            else:
                caption = tuple(zip(each.lines, colours, strict=False))
                tip = "\n".join([each.path, *each.lines])
                pictures.append(Picture(each.image.to_array(), caption, tip))
        self.table.setVisible(bool(rows))
        self.table.show_rows(["Row", *self._preview.titles], rows)
        self.grid.setVisible(not rows)
        self.grid.show_pictures(pictures)
