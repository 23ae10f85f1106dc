"""Shows one of a lesson's texts, with its formulas and pictures."""

import html
import math

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QSize, QSizeF, Qt
from PySide6.QtGui import (
    QAbstractTextDocumentLayout,
    QColor,
    QHelpEvent,
    QImage,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPalette,
)
from PySide6.QtWidgets import QLabel, QSizePolicy, QToolTip, QWidget

from app.widgets.lesson_document import LessonDocument, picture_image
from app.widgets.picture import Picture
from app.widgets.viewer.opening import open_pictures
from workbench_core.lessons import markup
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.text.blocks import Block, Illustration

_LARGE_SIDE = 1600
_RESTYLING = (QEvent.Type.FontChange, QEvent.Type.PaletteChange, QEvent.Type.StyleChange)


class LessonText(QLabel):
    """As high as its text needs at its width, and hidden while it has none.

    It paints itself. It is a label so that the theme's tones give it their font and colour.
    """

    def __init__(self, parent: QWidget | None = None, tone: str = "plain") -> None:
        self._documents: dict[tuple[int, float], LessonDocument] = {}
        super().__init__(parent)
        self._blocks: list[Block] = []
        self._plain = ""
        self._picture_lines = 10.0
        self.setProperty("tone", tone)
        self.setMouseTracking(True)
        policy = QSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)

    def show_text(self, lesson: Lesson, text: str) -> None:
        self._blocks = markup.parse(lesson, text)
        self._plain = markup.to_terminal(lesson, text)
        self.setAccessibleName(self._plain)
        self._lay_out_again()
        if not self.isWindow() or not self._blocks:  # Showing it without a parent opens a window.
            self.setVisible(bool(self._blocks))

    def clear(self) -> None:
        self._blocks = []
        self._plain = ""
        self._lay_out_again()
        self.hide()

    def text(self) -> str:
        """What it shows, without the markup."""
        return self._plain

    def limit_pictures(self, lines: float) -> None:
        """Keeps each picture within the height of this many lines of text."""
        self._picture_lines = lines
        self._lay_out_again()

    def document(self, width: int | None = None) -> LessonDocument:
        """The text as it is laid out at that width, which by default is the widget's."""
        key = (max(self.width() if width is None else width, 1), self.devicePixelRatioF())
        if key not in self._documents:
            if len(self._documents) > 4:
                self._documents.clear()
            room = QSizeF(key[0], self._picture_lines * self.fontMetrics().height())
            self._documents[key] = LessonDocument(
                self._blocks, self.font(), self._colour(), room, key[1]
            )
        return self._documents[key]

    def hasHeightForWidth(self) -> bool:
        return True

    def heightForWidth(self, width: int) -> int:
        self.ensurePolished()
        return math.ceil(self.document(width).size().height()) if self._blocks else 0

    def sizeHint(self) -> QSize:
        width = 40 * self.fontMetrics().averageCharWidth()
        return QSize(width, self.heightForWidth(width))

    def minimumSizeHint(self) -> QSize:
        return QSize(60, self.fontMetrics().height() if self._blocks else 0)

    def paintEvent(self, event: QPaintEvent) -> None:
        document = self.document()
        document.draw_images()
        context = QAbstractTextDocumentLayout.PaintContext()
        palette = QPalette(self.palette())
        palette.setColor(QPalette.ColorRole.Text, self._colour())
        context.palette = palette
        with QPainter(self) as painter:
            painter.setPen(self._colour())
            document.documentLayout().draw(painter, context)

    def event(self, event: QEvent) -> bool:
        if event.type() in _RESTYLING:
            self._lay_out_again()
        elif isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            style = self.document().documentLayout().formatAt(QPointF(event.pos()))
            if tip := style.toCharFormat().toolTip():
                QToolTip.showText(event.globalPos(), f"<p>{html.escape(tip)}</p>", self)
                return True
        return super().event(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._illustration_at(event.position()):
            self.setCursor(Qt.CursorShape.PointingHandCursor)
        else:
            self.unsetCursor()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        shown = self._illustration_at(event.position())
        if shown and event.button() == Qt.MouseButton.LeftButton:
            open_pictures(self, [_enlarged(shown)], 0)
        else:
            event.ignore()

    def _illustration_at(self, position: QPointF) -> Illustration | None:
        document = self.document()
        return document.illustrations.get(document.documentLayout().imageAt(position))

    def _colour(self) -> QColor:
        return self.palette().color(self.foregroundRole())

    def _lay_out_again(self) -> None:
        self._documents.clear()
        self.updateGeometry()
        self.update()


def _enlarged(shown: Illustration) -> Picture:
    picture = shown.picture
    size = QSizeF(picture.width, picture.height)
    if picture.kind == "svg":
        size.scale(_LARGE_SIDE, _LARGE_SIDE, Qt.AspectRatioMode.KeepAspectRatio)
    paper = QImage(size.toSize().expandedTo(QSize(1, 1)), QImage.Format.Format_RGBX8888)
    paper.fill(Qt.GlobalColor.white)
    with QPainter(paper) as painter:
        painter.drawImage(0, 0, picture_image(picture, paper.size(), QColor("black")))
    pixels = np.frombuffer(paper.constBits(), np.uint8).reshape(paper.height(), paper.width(), 4)
    return Picture(pixels[..., :3].copy(), name=shown.description)
