"""A list of cards, each with a picture, a title and a line on what it does."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from PySide6.QtCore import (
    QModelIndex,
    QPersistentModelIndex,
    QPointF,
    QRect,
    QRectF,
    QSize,
    Qt,
    QTimer,
    Signal,
)
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontMetrics,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPen,
    QShowEvent,
)
from PySide6.QtWidgets import (
    QFrame,
    QListWidget,
    QListWidgetItem,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from app.widgets.basic import plain_tooltip
from app.widgets.sketch import HEIGHT, WIDTH, Drawing, Sketch
from app.widgets.theme import LIGHT, Theme, blend

_PADDING = 8
_GAP = 6
"""Between two cards, and between a card and the scroll bar."""
_BAR_HEIGHT = 4
_LEAST_TEXT_WIDTH = 190
"""A card leaves its picture out rather than give its text less."""
_WRAPPED = Qt.TextFlag.TextWordWrap


@dataclass(frozen=True)
class Section:
    """A heading above a group of cards, with a bar that shows how many of them are done."""

    title: str
    summary: str
    done: int
    total: int


@dataclass(frozen=True)
class Card:
    """One thing that can be opened from a list."""

    key: object
    """What the list hands over when the card is chosen."""
    title: str
    summary: str
    facts: str = ""
    """A short last line, such as the time that it takes."""
    picture: Drawing | None = None
    tip: str = ""
    is_done: bool = False
    """Whether it carries a tick."""
    section: Section | None = None
    """The section that it begins. That shares its row, so the keyboard never stops on a heading."""


class CardList(QListWidget):
    """A card opens with one click, or with Enter."""

    chosen = Signal(object)
    """The key of the card."""
    left_sideways = Signal(int)
    """The left arrow (-1) or the right arrow (1) was pressed."""
    digit_pressed = Signal(int)
    delete_pressed = Signal(object)
    """The key of the current card."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.theme = LIGHT
        self.cards: Sequence[Card] = ()
        self.setAccessibleName(name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.verticalScrollBar().setSingleStep(24)
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setWordWrap(True)  # So that heights are asked for again when the width changes.
        self.setMinimumHeight(40)
        self._delegate = _CardDelegate(self)
        self.setItemDelegate(self._delegate)
        self._wanted_at_top = False
        self.viewport().setAutoFillBackground(False)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self.itemClicked.connect(lambda item: self.chosen.emit(self.keys[self.row(item)]))

    @property
    def keys(self) -> list[object]:
        return [card.key for card in self.cards]

    def show_cards(self, cards: Sequence[Card]) -> None:
        if cards == self.cards:
            return
        current = self.keys[self.currentRow()] if self.currentRow() >= 0 else None
        scrolled = self.verticalScrollBar().value()
        self.clear()
        self.cards = cards
        for card in cards:
            item = QListWidgetItem(card.title, self)
            description = f"{card.summary} {card.facts}"
            if card.section:
                description += f". It begins {card.section.title}. {card.section.summary}"
            item.setData(Qt.ItemDataRole.AccessibleDescriptionRole, description)
            if card.tip:
                item.setToolTip(plain_tooltip(card.tip))
        if current in self.keys:
            self.setCurrentRow(self.keys.index(current))
            self.verticalScrollBar().setValue(scrolled)

    def select(self, key: object) -> None:
        """Make that card the current one, and scroll it to the top."""
        self.setCurrentRow(self.keys.index(key))
        self._wanted_at_top = not self.isVisible()  # Heights are unknown until it is shown.
        self.scrollTo(self.currentIndex(), QListWidget.ScrollHint.PositionAtTop)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if self._wanted_at_top:
            self._wanted_at_top = False
            QTimer.singleShot(0, self, self._scroll_current_to_top)

    def _scroll_current_to_top(self) -> None:
        self.doItemsLayout()
        self.scrollTo(self.currentIndex(), QListWidget.ScrollHint.PositionAtTop)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if not self._is_on_a_heading(event):
            super().mousePressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if not self._is_on_a_heading(event):
            super().mouseReleaseEvent(event)

    def _is_on_a_heading(self, event: QMouseEvent) -> bool:
        point = event.position().toPoint()
        index = self.indexAt(point)
        if not index.isValid():
            return False
        heading_height = self._delegate.section_height(self.cards[index.row()])
        return point.y() < self.visualRect(index).top() + heading_height

    def set_theme(self, theme: Theme) -> None:
        self.theme = theme
        self.doItemsLayout()  # The size of type may have changed too.
        self.scrollTo(self.currentIndex())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = event.key()
        if key in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.currentRow() >= 0:
            self.chosen.emit(self.keys[self.currentRow()])
        elif key in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            self.left_sideways.emit(-1 if key == Qt.Key.Key_Left else 1)
        elif key == Qt.Key.Key_Delete and self.currentRow() >= 0:
            self.delete_pressed.emit(self.keys[self.currentRow()])
        elif Qt.Key.Key_1 <= key <= Qt.Key.Key_9:
            self.digit_pressed.emit(key - Qt.Key.Key_0)
        else:
            super().keyPressEvent(event)


class _Paragraph(NamedTuple):
    text: str
    font: QFont
    colour: str
    height: int


class _CardDelegate(QStyledItemDelegate):
    def __init__(self, cards: CardList) -> None:
        super().__init__(cards)
        self._list = cards

    def sizeHint(
        self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> QSize:
        card = self._list.cards[index.row()]
        text_height = sum(paragraph.height for paragraph in self._paragraphs(card))
        height = max(text_height, self._picture_size(card).height())
        height += self.section_height(card)
        return QSize(self._list.viewport().width(), height + 2 * _PADDING + _GAP)

    def section_height(self, card: Card) -> int:
        if card.section is None:
            return 0
        text_height = sum(each.height for each in self._section_paragraphs(card.section))
        return _PADDING + text_height + _BAR_HEIGHT + 2 * _GAP

    def paint(
        self,
        painter: QPainter,
        option: QStyleOptionViewItem,
        index: QModelIndex | QPersistentModelIndex,
    ) -> None:
        card = self._list.cards[index.row()]
        frame = option.rect.adjusted(0, self.section_height(card), -_GAP, -_GAP)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if card.section is not None:
            self._paint_section(painter, option.rect.adjusted(2, _PADDING, -_GAP, 0), card.section)
        self._paint_frame(painter, frame, option.state)
        size = self._picture_size(card)
        if card.picture is not None and not size.isEmpty():
            top = frame.top() + (frame.height() - size.height()) // 2
            place = QRect(frame.left() + _PADDING, top, size.width(), size.height())
            self._paint_picture(painter, place, card.picture)
        paragraphs = self._paragraphs(card)
        width = self._text_width(card)
        left = frame.right() - _PADDING - width
        top = frame.top() + (frame.height() - sum(each.height for each in paragraphs)) // 2
        _paint_paragraphs(painter, paragraphs, left, top, width)
        if card.is_done:
            self._paint_tick(painter, frame)
        painter.restore()

    def _paint_section(self, painter: QPainter, place: QRect, section: Section) -> None:
        """The heading, above a bar with a segment for each card."""
        theme = self._list.theme
        paragraphs = self._section_paragraphs(section)
        bottom = _paint_paragraphs(painter, paragraphs, place.left(), place.top(), place.width())
        pitch = place.width() / section.total
        gap = min(3, pitch / 4)
        painter.setPen(Qt.PenStyle.NoPen)
        for index in range(section.total):
            painter.setBrush(QColor(theme.good if index < section.done else theme.line))
            segment = QRectF(place.left() + index * pitch, bottom + 4, pitch - gap, _BAR_HEIGHT)
            painter.drawRoundedRect(segment, 2, 2)

    def _paint_tick(self, painter: QPainter, frame: QRect) -> None:
        theme = self._list.theme
        centre = QPointF(frame.right() - 17, frame.bottom() - 16)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(theme.good))
        painter.drawEllipse(centre, 10, 10)
        painter.setPen(QPen(QColor(theme.base), 2.2))
        painter.drawPolyline([centre + QPointF(*each) for each in ((-5, 0), (-1.5, 4), (5, -4))])

    def _paint_frame(self, painter: QPainter, frame: QRect, state: QStyle.StateFlag) -> None:
        theme = self._list.theme
        has_focus = bool(state & QStyle.StateFlag.State_HasFocus)
        is_marked = has_focus or bool(state & QStyle.StateFlag.State_MouseOver)
        painter.setPen(
            QPen(QColor(theme.accent if is_marked else theme.line), 2 if has_focus else 1)
        )
        painter.setBrush(blend(theme.base, theme.accent, 0.06 if is_marked else 0))
        inset = 1 if has_focus else 0.5
        painter.drawRoundedRect(QRectF(frame).adjusted(inset, inset, -inset, -inset), 6, 6)

    def _paint_picture(self, painter: QPainter, place: QRect, picture: Drawing) -> None:
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(self._list.theme.window))
        painter.drawRoundedRect(place, 4, 4)
        painter.translate(place.topLeft())
        painter.scale(place.width() / WIDTH, place.height() / HEIGHT)
        picture(Sketch(painter, self._list.theme))
        painter.restore()

    def _picture_size(self, card: Card) -> QSize:
        room = self._list.viewport().width()
        width = min(max(room // 5, 108), 150)
        if card.picture is None or room - width - 4 * _PADDING < _LEAST_TEXT_WIDTH:
            return QSize(0, 0)
        return QSize(width, width * HEIGHT // WIDTH)

    def _text_width(self, card: Card) -> int:
        picture = self._picture_size(card).width()
        taken = picture + _PADDING if picture else 0
        return self._list.viewport().width() - _GAP - 2 * _PADDING - 4 - taken

    def _paragraphs(self, card: Card) -> list[_Paragraph]:
        theme = self._list.theme
        lines = (
            (card.title, 0.95, theme.text),
            (card.summary, 0.88, theme.muted),
            (card.facts, 0.82, theme.good if card.is_done else theme.accent),
        )
        return _wrap(lines, self._text_width(card), self._list.font().toString())

    def _section_paragraphs(self, section: Section) -> list[_Paragraph]:
        theme = self._list.theme
        lines = ((section.title, 1.05, theme.text), (section.summary, 0.88, theme.muted))
        return _wrap(lines, self._list.viewport().width() - _GAP - 2, self._list.font().toString())


def _paint_paragraphs(
    painter: QPainter, paragraphs: list[_Paragraph], left: int, top: int, width: int
) -> int:
    """Returns where the last one ends."""
    for paragraph in paragraphs:
        painter.setFont(paragraph.font)
        painter.setPen(QColor(paragraph.colour))
        painter.drawText(QRect(left, top, width, paragraph.height), _WRAPPED, paragraph.text)
        top += paragraph.height
    return top


@lru_cache(maxsize=512)
def _wrap(
    lines: tuple[tuple[str, float, str], ...], width: int, font_description: str
) -> list[_Paragraph]:
    """Each line is a text, its relative size and its colour. The first is bold.

    A list asks for every card's height many times while it is laid out.
    """
    paragraphs: list[_Paragraph] = []
    for text, scale, colour in lines:
        font = QFont()
        font.fromString(font_description)
        font.setPointSizeF(font.pointSizeF() * scale)
        font.setBold(not paragraphs)
        if text:
            height = QFontMetrics(font).boundingRect(0, 0, width, 1000, _WRAPPED, text).height()
            paragraphs.append(_Paragraph(text, font, colour, height + 2))
    return paragraphs
