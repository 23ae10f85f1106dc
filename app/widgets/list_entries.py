"""Paints list entries of three lines: a title, a line of details, and a sentence."""

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QSize, Qt
from PySide6.QtGui import QFont, QFontMetrics, QPainter, QPalette
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem

_Index = QModelIndex | QPersistentModelIndex
_Role = QPalette.ColorRole
_MARGIN = 6


class EntryDelegate(QStyledItemDelegate):
    """The lines are those of the item's text. The title is bold, and the details are muted."""

    def sizeHint(self, option: QStyleOptionViewItem, index: _Index) -> QSize:
        return QSize(0, 3 * option.fontMetrics.height() + 2 * _MARGIN)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        palette = option.palette
        roles = [_Role.Text, _Role.PlaceholderText, _Role.Text]
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(option.rect, palette.highlight())
            roles = [_Role.HighlightedText] * 3
        painter.setPen(palette.mid().color())
        painter.drawLine(option.rect.bottomLeft(), option.rect.bottomRight())
        box = option.rect.adjusted(_MARGIN, _MARGIN, -_MARGIN, 0)
        for number, (line, role) in enumerate(zip(index.data().split("\n"), roles, strict=False)):
            font = QFont(option.font)
            font.setBold(number == 0)
            painter.setFont(font)
            painter.setPen(palette.color(role))
            fitting = QFontMetrics(font).elidedText(line, Qt.TextElideMode.ElideRight, box.width())
            painter.drawText(box, Qt.AlignmentFlag.AlignTop, fitting)
            box.translate(0, option.fontMetrics.height())
        painter.restore()
