"""Shows a matplotlib figure, so that the screen and the paper get the same plot."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from app.state.background import BackgroundTasks
from app.widgets.saving import offer_figure
from app.widgets.theme import LIGHT, Theme
from workbench_core.errors import TrickbenchError

if TYPE_CHECKING:  # matplotlib is imported on first use, so that the window opens sooner.
    from matplotlib.figure import Figure

MakeFigure = Callable[[Theme], "Figure"]

_PIXELS_PER_INCH = 100
_LARGEST_ZOOM = 1.3
_WIDTH_WITHOUT_ZOOM = 1000
_MARGIN = 8
_MOST_STRETCH = 1.8
"""How much taller than on paper a figure may become, to fill the room that it has."""
_RESIZE_DELAY_MS = 80


class _Picture(NamedTuple):
    image: QImage
    least_height: int


class FigureView(QWidget):
    """Draws its figure in the background, to fit its width, and only while it can be seen."""

    def __init__(
        self, name: str, tasks: BackgroundTasks, for_paper: Callable[[], Callable[[], "Figure"]]
    ) -> None:
        """`for_paper` gives what draws the figure for saving."""
        super().__init__()
        self.setAccessibleName(name)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.image: QImage | None = None
        """None until the figure has been drawn."""
        self._problem = ""
        self._tasks = tasks
        self._theme = LIGHT
        self._make: MakeFigure | None = None
        self._delay = QTimer(self, singleShot=True, interval=_RESIZE_DELAY_MS)
        self._delay.timeout.connect(self._draw)
        offer_figure(self, for_paper)

    def show_figure(self, make: MakeFigure) -> None:
        """`make` is called on another thread, again after each change of size or theme."""
        self._make = make
        self.image = None
        self._problem = ""
        self.update()
        self._draw()

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self._draw()

    def showEvent(self, event: QShowEvent) -> None:
        self._delay.start()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._delay.start()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(self._theme.base))
            if self.image is None:
                painter.setPen(QColor(self._theme.muted))
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect(), flags, self._problem or "Drawing…")
            else:
                painter.drawImage(_MARGIN, _MARGIN, self.image)

    def _draw(self) -> None:
        if self._make is None or not self.isVisible():
            return
        room = self.size() - QSize(2 * _MARGIN, 2 * _MARGIN)
        render = partial(_render, self._make, self._theme, room, self.devicePixelRatio())
        self._tasks.submit(render, partial(self._on_drawn, self._make), key=self)

    def _on_drawn(self, make: MakeFigure, picture: _Picture | TrickbenchError) -> None:
        if make is not self._make:
            return
        if isinstance(picture, TrickbenchError):
            self._problem = f"The figure could not be drawn. {picture}"
        else:
            self.image = picture.image
            self.setMinimumHeight(picture.least_height + 2 * _MARGIN)
            self.setMaximumHeight(round(picture.least_height * _MOST_STRETCH) + 2 * _MARGIN)
        self.update()


def _render(make: MakeFigure, theme: Theme, room: QSize, pixel_ratio: float) -> _Picture:
    """Fills the room's width. The figure is never less tall than on paper, where its rows fit."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    from workbench_core.studies.figures.files import drawing
    from workbench_core.studies.figures.fonts import choose_fonts

    figure = make(theme)
    zoom = min(max(room.width() / _WIDTH_WITHOUT_ZOOM, 1), _LARGEST_ZOOM)
    dpi = _PIXELS_PER_INCH * zoom
    least_height = round(figure.get_figheight() * dpi)
    height = min(max(room.height(), least_height), round(least_height * _MOST_STRETCH))
    figure.set_dpi(dpi * pixel_ratio)
    figure.set_size_inches(room.width() / dpi, height / dpi)
    with drawing(is_for_screen=True):
        choose_fonts(figure)
        pixels, (columns, rows) = FigureCanvasAgg(figure).print_to_buffer()
    image = QImage(pixels, columns, rows, QImage.Format.Format_RGBA8888).copy()
    image.setDevicePixelRatio(pixel_ratio)
    return _Picture(image, least_height)
