"""The dialog in which a figure gets its size, title and labels, beside a preview of the file."""

import re
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QRectF, QSizeF, Qt, QTimer, Signal
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QHBoxLayout,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from app.widgets.basic import Note
from app.widgets.figures.form import FigureForm
from app.widgets.file_choice import choose_file
from workbench_core.errors import TrickbenchError, first_line
from workbench_core.studies.figure_options import RESOLUTIONS, FigureOptions

if TYPE_CHECKING:  # matplotlib is imported on the drawing thread, since that takes a while.
    from matplotlib.figure import Figure

    from workbench_core.studies.figures.files import Rendered

MakeFigure = Callable[[], "Figure"]
"""Draws a new figure. It is called on another thread, so it must not touch a widget."""

_KINDS = "SVG (*.svg);;PDF (*.pdf);;PNG (*.png)"
_TYPING_DELAY_MS = 250
_POLL_MS = 25
_PREVIEW_PIXELS = 1400
_PREVIEW_DPI = 200
_MARGIN = 12
_LAST_OPTIONS = "last_figure_options"
"""A property of the main window, so that the figures of one paper can share a size."""


class Preview(QWidget):
    """Shows a page as large as it fits."""

    def __init__(self) -> None:
        super().__init__()
        self.image: QImage | None = None
        self.setAccessibleName("Preview")
        self.setMinimumSize(420, 320)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), self.palette().mid())
            if self.image is None:
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, "Drawing…")
                return
            ratio = self.devicePixelRatio()
            room = QSizeF(self.width() - 2 * _MARGIN, self.height() - 2 * _MARGIN) * ratio
            scaled = self.image.scaled(
                room.toSize(),
                Qt.AspectRatioMode.KeepAspectRatio,
                Qt.TransformationMode.SmoothTransformation,
            )
            scaled.setDevicePixelRatio(ratio)
            page = QRectF(0, 0, scaled.width() / ratio, scaled.height() / ratio)
            page.moveCenter(QRectF(self.rect()).center())
            painter.drawImage(page.topLeft().toPoint(), scaled)


class FigureDialog(QDialog):
    """Draws the preview and the file in the background, and deletes itself once it is closed."""

    saved = Signal(Path)

    def __init__(self, parent: QWidget, name: str, make: MakeFigure) -> None:
        super().__init__(parent.window())
        self.setWindowTitle(f"Save a figure: {name}")
        self._make = make
        self._suggested_file = "-".join(re.findall(r"\w+", name.lower()))[:60]
        self._window = parent.window()
        self._drawer = ThreadPoolExecutor(1, thread_name_prefix="figure")
        self._job: tuple[Future[Any], Callable[[Any], None]] | None = None
        self._poll = QTimer(self, singleShot=True, interval=_POLL_MS)
        self._poll.timeout.connect(self._collect)
        self._delay = QTimer(self, singleShot=True, interval=_TYPING_DELAY_MS)
        self._delay.timeout.connect(self._draw_preview)
        self._is_saving = False

        self.form = FigureForm(self._window.property(_LAST_OPTIONS) or FigureOptions())
        self.form.changed.connect(self._delay.start)
        self.preview = Preview()
        self.message = Note(tone="error")
        choices = QDialogButtonBox.StandardButton
        self.buttons = QDialogButtonBox(choices.Save | choices.Cancel)
        self.buttons.button(choices.Save).setText("Save…")
        self.buttons.accepted.connect(self._choose_file)
        self.buttons.rejected.connect(self.reject)
        self._lay_out()
        self._draw_preview()

    def _lay_out(self) -> None:
        side = QVBoxLayout()
        side.addWidget(self.form)
        side.addWidget(Note("PNG, PDF and SVG all look like the preview, whatever the theme."))
        side.addStretch()
        body = QHBoxLayout()
        body.addWidget(self.preview, 1)
        body.addLayout(side)
        column = QVBoxLayout(self)
        column.addLayout(body, 1)
        column.addWidget(self.message)
        column.addWidget(self.buttons)
        self.resize(960, 520)

    @property
    def is_idle(self) -> bool:
        return self._job is None and not self._delay.isActive()

    def save(self, path: Path) -> None:
        """The dialog closes once the file is written, and otherwise says why it was not."""
        options = self.form.options()
        self._delay.stop()
        self._set_saving(True)
        self._start(partial(_write, self._make, path, options), partial(self._on_saved, path))

    def done(self, result: int) -> None:
        self._poll.stop()
        self._delay.stop()
        self._drawer.shutdown(wait=False, cancel_futures=not self._is_saving)
        super().done(result)
        self.deleteLater()

    def _choose_file(self) -> None:
        if path := choose_file(self, _KINDS, self._suggested_file):
            self.save(path)

    def _draw_preview(self) -> None:
        options = self.form.options()
        self._start(partial(_preview, self._make, options), self._on_previewed)

    def _on_previewed(self, rendered: "Rendered") -> None:
        self.preview.image = QImage.fromData(rendered.content)
        self.preview.update()
        self.form.show_figure(rendered.size, rendered.labels)
        self.message.say(" ".join(rendered.warnings), "caution")

    def _on_saved(self, path: Path, _: object) -> None:
        kept = replace(self.form.options(), title="", x_label=None, y_label=None)
        self._window.setProperty(_LAST_OPTIONS, kept)
        self.saved.emit(path)
        self.accept()

    def _set_saving(self, is_saving: bool) -> None:
        self._is_saving = is_saving
        self.form.setEnabled(not is_saving)
        self.buttons.setEnabled(not is_saving)
        self.message.say("Saving…" if is_saving else "", "muted")

    def _start(self, work: Callable[[], Any], on_done: Callable[[Any], None]) -> None:
        """The work replaces any that was started before."""
        if self._job is not None:
            self._job[0].cancel()
        self._job = self._drawer.submit(work), on_done
        self._poll.start()

    def _collect(self) -> None:
        assert self._job is not None
        future, on_done = self._job
        if not future.done():
            self._poll.start()
            return
        self._job = None
        error = future.exception()
        if error is None:
            on_done(future.result())
            return
        self._set_saving(False)
        if isinstance(error, TrickbenchError):
            self.message.say(str(error), "error")
        else:
            self.message.say(f"The figure could not be drawn: {first_line(error)}", "error")


def _preview(make: MakeFigure, options: FigureOptions) -> "Rendered":
    from workbench_core.studies.figures.files import render

    figure = make()
    longest_side = max(options.size or figure.get_size_inches())
    dpi = min(max(round(_PREVIEW_PIXELS / longest_side), RESOLUTIONS[0]), _PREVIEW_DPI)
    return render(figure, "png", replace(options, dpi=dpi))


def _write(make: MakeFigure, path: Path, options: FigureOptions) -> None:
    from workbench_core.studies.figures import save_figure

    save_figure(make(), path, replace=True, options=options)
