"""Shows a lesson's view, which matplotlib draws on another thread."""

import time
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, Protocol

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PySide6.QtCore import QEvent, QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QImage, QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from app.widgets.figures.screen_style import style_of
from app.widgets.picture import Picture, to_image
from app.widgets.saving import offer_figure
from app.widgets.theme import LIGHT, Theme
from app.widgets.viewer.opening import open_pictures
from workbench_core.errors import TrickbenchError
from workbench_core.lessons.views.base import Scene, View
from workbench_core.lessons.views.drawing import view_figure
from workbench_core.lessons.words import ENGLISH, Words
from workbench_core.studies.figures.files import drawing
from workbench_core.studies.figures.fonts import choose_fonts
from workbench_core.studies.figures.style import PAPER, SERIES_COLOURS, Style

MakeScene = Callable[[Style, tuple[str, ...]], Scene]
"""Takes the style and the arms' colours. It is called on another thread."""

_PIXELS_PER_INCH = 100
_FONT_POINTS = 11.5
"""At 100 pixels an inch, this is 16 pixels."""
_WIDTH_INCHES = 7.2
_HEIGHT_INCHES = 3.0
_HEIGHT_INCHES_ALONE = 5.6
_SMALLEST_ZOOM = 0.6
_ZOOM_OF_THE_LARGE_PICTURE = 3
_PRESENTED_POINTS = 16
_RESIZE_DELAY_MS = 80
_SHORTEST_PAUSE_MS = 300
_PAUSE_PER_DRAWING = 3
"""A live view rests this many times as long as it took to draw, to leave the CPU to the race."""
_REDRAWING_EVENTS = (QEvent.Type.Show, QEvent.Type.Resize, QEvent.Type.DevicePixelRatioChange)


class Tasks(Protocol):
    """Runs work on another thread, as `BackgroundTasks` does."""

    def submit(
        self, work: Callable[[], Any], on_done: Callable[[Any], None], key: Hashable = None
    ) -> None: ...

    def drop(self, key: Hashable) -> None: ...


class LessonView(QWidget):
    """Draws a view to fill its room, while it can be seen. A click opens it large."""

    def __init__(self, tasks: Tasks) -> None:
        super().__init__()
        self.image: QImage | None = None
        """None until the view has been drawn."""
        self.problem = ""
        """Why the view could not be drawn."""
        self._tasks = tasks
        self._theme = LIGHT
        self._words = ENGLISH
        self._shown: tuple[View, MakeScene] | None = None
        self._is_live = False
        self._is_stale = False
        self._is_drawing = False
        self._delay = QTimer(self, singleShot=True)
        self._delay.timeout.connect(self._draw)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(120, 90)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAccessibleName("The lesson's figure")
        offer_figure(self, self._figure_for_paper)

    @property
    def is_busy(self) -> bool:
        """Whether a newer picture than the one on screen is on its way."""
        return self.isVisible() and (self._is_stale or self._is_drawing)

    def show_view(self, view: View, make: MakeScene, words: Words, live: bool = False) -> None:
        """The old picture stays until the new one is ready. A `live` one waits for its turn."""
        self._shown = view, make
        self._words = words
        self._is_live = live
        self._is_stale = True
        if not live:
            self._delay.start(0)
        elif not self._delay.isActive() and not self._is_drawing:
            self._delay.start(_SHORTEST_PAUSE_MS)

    def clear(self) -> None:
        self._tasks.drop(self)
        self._delay.stop()
        self._shown = None
        self._is_stale = self._is_drawing = False
        self.image = None
        self.problem = ""
        self.update()

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self._draw_soon()

    def event(self, event: QEvent) -> bool:
        if event.type() in _REDRAWING_EVENTS:
            self._draw_soon()
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(self._theme.base))
            if self.image is not None:
                size = self.image.deviceIndependentSize()
                if size.width() > self.width() + 1 or size.height() > self.height() + 1:
                    size.scale(self.size().toSizeF(), Qt.AspectRatioMode.KeepAspectRatio)
                painter.drawImage(QRectF(0, 0, size.width(), size.height()), self.image)
            elif self._shown is not None:
                painter.setPen(QColor(self._theme.muted))
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                text = self.problem or self._words.say("drawing")
                painter.drawText(self.rect().adjusted(16, 8, -16, -8), flags, text)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        event.accept()  # Or the release would go to the parent.

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.open_large()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.open_large()
        else:
            super().keyPressEvent(event)

    def open_large(self) -> None:
        if self._shown is not None and self.image is not None:
            view, make = self._shown
            dpi = _PIXELS_PER_INCH * _ZOOM_OF_THE_LARGE_PICTURE
            render = partial(_render, view, make, self._theme, _designed_size(view), dpi)
            self._tasks.submit(render, self._on_large_picture, key=(self, "large"))

    def _on_large_picture(self, pixels: np.ndarray | TrickbenchError) -> None:
        if not isinstance(pixels, TrickbenchError) and self.isVisible():
            open_pictures(self, [Picture(pixels, name=self._words.say("figure"))], 0)

    def _figure_for_paper(self) -> Callable[[], Figure] | None:
        if self._shown is None or self.image is None:
            return None
        view, make = self._shown
        return lambda: view_figure(view, make(PAPER, SERIES_COLOURS), _designed_size(view))

    def _draw_soon(self) -> None:
        if self._shown is not None:
            self._is_stale = True
            self._delay.start(_RESIZE_DELAY_MS)

    def _draw(self) -> None:
        if self._shown is None or not self.isVisible() or self.size().isEmpty():
            return
        view, make = self._shown
        # The type shrinks where it must, so that a view always has the room it was designed for.
        width, height = _designed_size(view)
        fitting = min(self.width() / width, self.height() / height) / _PIXELS_PER_INCH
        largest = max(self._theme.points / _PRESENTED_POINTS, 1)
        dpi = _PIXELS_PER_INCH * min(max(fitting, _SMALLEST_ZOOM), largest)
        size = self.width() / dpi, self.height() / dpi
        ratio = self.devicePixelRatio()
        render = partial(_render, view, make, self._theme, size, dpi * ratio)
        self._is_stale = False
        self._is_drawing = True
        self._tasks.submit(render, partial(self._on_drawn, ratio, time.monotonic()), key=self)

    def _on_drawn(self, ratio: float, start: float, pixels: np.ndarray | TrickbenchError) -> None:
        self._is_drawing = False
        if isinstance(pixels, TrickbenchError):
            self.image = None
            self.problem = self._words.say("figure_failed", reason=pixels)
        else:
            self.image = to_image(pixels)
            self.image.setDevicePixelRatio(ratio)
            self.problem = ""
        self.update()
        if self._is_live and self._is_stale:
            pause = round(1000 * _PAUSE_PER_DRAWING * (time.monotonic() - start))
            self._delay.start(max(pause, _SHORTEST_PAUSE_MS))


def _designed_size(view: View) -> tuple[float, float]:
    return _WIDTH_INCHES, _HEIGHT_INCHES_ALONE if view.stands_alone else _HEIGHT_INCHES


def _render(
    view: View, make: MakeScene, theme: Theme, size: tuple[float, float], dpi: float
) -> np.ndarray:
    """The view's pixels, as height x width x 3."""
    scene = make(style_of(theme, _FONT_POINTS), theme.series)
    with drawing(is_for_screen=True):
        figure = view_figure(view, scene, size)
        figure.set_dpi(dpi)
        choose_fonts(figure)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        return np.asarray(canvas.buffer_rgba())[:, :, :3].copy()
