"""Small widgets that many panels share."""

import html

from PySide6.QtCore import QEvent, QSize, Qt, Signal
from PySide6.QtGui import (
    QDropEvent,
    QFont,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import (
    QComboBox,
    QFrame,
    QLabel,
    QScrollArea,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)


class Note(QLabel):
    """Wrapped plain text, so that a user's `<b>` stays text. It takes no room when empty."""

    def __init__(self, text: str = "", tone: str = "muted") -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(True)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setProperty("tone", tone)
        self.setText(text)
        if not text:
            self.hide()

    def say(self, text: str, tone: str | None = None) -> None:
        """Set the text. `tone` names a style in the theme's style sheet, such as `error`."""
        if tone and tone != self.property("tone"):
            self.setProperty("tone", tone)
            self.style().polish(self)
        self.setText(text)
        self.setVisible(bool(text))

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())  # A long path must not widen a dock.


class Heading(Note):
    """The title of a section of a panel, with some room above it."""

    def __init__(self, text: str) -> None:
        super().__init__(text, "heading")
        self.setContentsMargins(0, 8, 0, 0)


class Link(Note):
    """A `Note` that leads somewhere, by a click or by the keyboard. It takes no room when empty."""

    activated = Signal()

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleDescription(name)
        self.setToolTip(plain_tooltip(name))
        self.setTextInteractionFlags(Qt.TextInteractionFlag.NoTextInteraction)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.activated.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Space, Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.activated.emit()
        else:
            super().keyPressEvent(event)


class Line(QLabel):
    """One line of plain text that changes often, and so never asks for more room."""

    def __init__(self, tone: str = "") -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("tone", tone)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def paintEvent(self, event: QPaintEvent) -> None:
        """A text that is too long ends in an ellipsis, since half a number would mislead."""
        room = self.contentsRect()
        fitted = self.fontMetrics().elidedText(
            self.text(), Qt.TextElideMode.ElideRight, room.width()
        )
        if fitted == self.text():
            super().paintEvent(event)
            return
        with QPainter(self) as painter:
            painter.drawText(room, self.alignment(), fitted)


class LineHolder(QWidget):
    """Holds a `Line` outside any layout. Otherwise each new text lays the whole window out."""

    def __init__(self, line: Line) -> None:
        super().__init__()
        self._line = line
        line.setParent(self)
        self.setSizePolicy(line.sizePolicy())

    def sizeHint(self) -> QSize:
        return self._line.sizeHint()

    def event(self, event: QEvent) -> bool:
        is_request = event.type() == QEvent.Type.LayoutRequest
        if is_request and self.sizeHint().height() != self.height():  # The line has a new font.
            self.updateGeometry()
        return super().event(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._line.resize(event.size())


class Choice(QComboBox):
    """A combo box that lets the wheel scroll the form instead of changing the value."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(6)

    def texts(self) -> list[str]:
        return [self.itemText(index) for index in range(self.count())]

    def values(self) -> list[object]:
        return [self.itemData(index) for index in range(self.count())]

    def offer(self, texts: list[str]) -> None:
        """Replace the items, unless they are these already, which keeps the user's choice."""
        if texts != self.texts():
            self.clear()
            self.addItems(texts)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


class Fold(QToolButton):
    """A button that shows and hides `body`, which starts hidden."""

    def __init__(self, text: str, body: QWidget) -> None:
        super().__init__()
        self._body = body
        self.setText(text)
        self.setAccessibleName(text)
        self.setCheckable(True)
        self.setAutoRaise(True)
        self.setIconSize(QSize(10, 10))
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.toggled.connect(self._show)
        self._show(False)

    def _show(self, opened: bool) -> None:
        self.setArrowType(Qt.ArrowType.DownArrow if opened else Qt.ArrowType.RightArrow)
        self._body.setVisible(opened)


class ScrollingPanel(QScrollArea):
    """A column of widgets that scrolls up and down only."""

    def __init__(self) -> None:
        super().__init__()
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumWidth(280)
        body = QWidget()
        self.column = QVBoxLayout(body)
        self.column.setContentsMargins(10, 8, 10, 8)
        self.setWidget(body)


def plain_tooltip(text: str) -> str:
    """Make plain text into HTML, which is the only kind of tooltip that Qt wraps."""
    return "<p>" + html.escape(text).replace("\n", "<br>") + "</p>"


def escape_mnemonics(text: str) -> str:
    """Keep an `&` visible in a button or a menu, where Qt would take it for a shortcut."""
    return text.replace("&", "&&")


def smaller_font(font: QFont) -> QFont:
    font = QFont(font)
    font.setPointSizeF(font.pointSizeF() * 0.82)
    return font


def local_files(event: QDropEvent) -> list[str]:
    """The paths that are being dragged or dropped."""
    return [url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()]


def accept_as_copy(event: QDropEvent) -> None:
    """Accept dragged files. After a move, the file manager would delete them."""
    event.setDropAction(Qt.DropAction.CopyAction)
    event.accept()
