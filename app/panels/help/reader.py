"""Shows one page of the manual, follows its links, and remembers the way back."""

from typing import NamedTuple

from PySide6.QtCore import Qt, QUrl, Signal
from PySide6.QtGui import QDesktopServices, QFontDatabase, QImage, QResizeEvent, QTextCursor
from PySide6.QtWidgets import QFrame, QTextBrowser, QTextEdit

from app.panels.help.manual import HOME, Manual, Place
from app.panels.help.rendering import page_style, to_html
from app.widgets.theme import LIGHT, Theme, blend

_LONGEST_LINE = 120
"""In characters of average width. A wider window gets margins, since long lines read badly."""
_PICTURE_WIDTH = 860
_MOST_MARKS = 500


class _Visit(NamedTuple):
    place: Place
    scrolled: int = 0


class Reader(QTextBrowser):
    """It reads only files that come with Trickbench. A link to the web goes to the browser."""

    moved = Signal()
    declined = Signal(str)
    """Why a link leads nowhere."""

    def __init__(self, manual: Manual) -> None:
        super().__init__()
        self._manual = manual
        self._theme = LIGHT
        self._visits: list[_Visit] = []
        self._position = -1
        self._marked_words: list[str] = []
        self.setAccessibleName("The manual")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setBackgroundRole(self.palette().ColorRole.Base)
        self.setAutoFillBackground(True)
        self.setOpenLinks(False)
        self.document().setDocumentMargin(24)
        self.anchorClicked.connect(self.follow)

    @property
    def place(self) -> Place:
        return self._visits[self._position].place if self._visits else Place(HOME)

    def can_travel(self, steps: int) -> bool:
        return 0 <= self._position + steps < len(self._visits)

    def travel(self, steps: int) -> None:
        """Go back (-1) or forward (1), to where the page was left."""
        if self.can_travel(steps):
            self._remember_scrolling()
            self._position += steps
            self._show_again()
            self.moved.emit()

    def open(self, place: Place) -> None:
        if self._manual.read(place.page) is None:
            where = self._manual.file(place.page) or f"{place.page}, in Trickbench's source code"
            self.declined.emit(f"That link leads out of the manual, to {where}.")
            return
        is_loaded = bool(self._visits) and place.page == self.place.page
        if not self._visits or place != self.place:
            self._remember_scrolling()
            self._position += 1
            self._visits[self._position :] = [_Visit(place)]
        if not is_loaded:
            self._load()
        self.verticalScrollBar().setValue(0)
        if place.anchor:
            self.scrollToAnchor(place.anchor)
        self.moved.emit()

    def follow(self, link: QUrl) -> None:
        if link.isRelative():
            self.open(self.place.follow(link.toString()))
        elif link.scheme() not in ("http", "https") or not QDesktopServices.openUrl(link):
            self.declined.emit(f"No web browser could be opened for {link.toString()}")

    def mark(self, words: list[str]) -> None:
        """Highlight these words, on this page and on those that follow."""
        self._marked_words = words
        marks: list[QTextEdit.ExtraSelection] = []
        for word in words:
            cursor = self.document().find(word, 0)
            while not cursor.isNull() and len(marks) < _MOST_MARKS:
                mark = QTextEdit.ExtraSelection()
                mark.cursor = QTextCursor(cursor)
                mark.format.setBackground(blend(self._theme.base, self._theme.series[1], 0.4))
                marks.append(mark)
                cursor = self.document().find(word, cursor)
        self.setExtraSelections(marks)

    def reveal_a_mark(self) -> None:
        """Scroll on to the next marked word, unless it is in view."""
        tops = [self.cursorRect(mark.cursor).top() for mark in self.extraSelections()]
        nearest = min((top for top in tops if top >= 0), default=0)
        height = self.viewport().height()
        if nearest > height - 2 * self.fontMetrics().height():
            bar = self.verticalScrollBar()
            bar.setValue(bar.value() + nearest - height // 3)

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        if self._visits:
            self._remember_scrolling()
            self._show_again()

    def loadResource(self, kind: int, name: QUrl | str) -> QImage:
        link = QUrl(name)
        file = self._manual.file(self.place.follow(link.toString()).page)
        if file is None or not link.isRelative():
            # Given no image at all, Qt would go on to look for one by itself.
            return QImage(bytes(4), 1, 1, QImage.Format.Format_ARGB32).copy()
        image = QImage(str(file))
        density = self.devicePixelRatioF()
        width = round(min(_PICTURE_WIDTH, self.viewport().width() - 70, image.width()) * density)
        image = image.scaledToWidth(width, Qt.TransformationMode.SmoothTransformation)
        image.setDevicePixelRatio(density)
        return image

    def resizeEvent(self, event: QResizeEvent) -> None:
        spare = self.width() - _LONGEST_LINE * self.fontMetrics().averageCharWidth()
        margin = max(spare // 2, 0)
        if margin != self.viewportMargins().left():
            self.setViewportMargins(margin, 0, margin, 0)
        super().resizeEvent(event)

    def _remember_scrolling(self) -> None:
        if self._visits:
            self._visits[self._position] = _Visit(self.place, self.verticalScrollBar().value())

    def _show_again(self) -> None:
        self._load()
        self.verticalScrollBar().setValue(self._visits[self._position].scrolled)

    def _load(self) -> None:
        code_font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont).family()
        document = self.document()
        document.setDefaultStyleSheet(page_style(self._theme, code_font))
        self.setHtml(to_html(self._manual.read(self.place.page) or ""))
        # Qt lays a long page out bit by bit, and cannot scroll to a part that it has not reached.
        document.documentLayout().blockBoundingRect(document.lastBlock())
        self.verticalScrollBar().setMaximum(
            int(document.size().height()) - self.viewport().height()
        )
        self.mark(self._marked_words)
