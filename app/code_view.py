"""Shows Python, coloured, with chosen lines marked."""

from collections.abc import Iterable

from PySide6.QtGui import (
    QColor,
    QFont,
    QFontDatabase,
    QSyntaxHighlighter,
    QTextCharFormat,
    QTextCursor,
    QTextFormat,
)
from PySide6.QtWidgets import QFrame, QPlainTextEdit, QTextEdit

from app.theme import DARK, LIGHT, Theme, blend


class _Colours(QSyntaxHighlighter):
    def __init__(self, view: "CodeView") -> None:
        super().__init__(view.document())
        self._view = view

    def highlightBlock(self, text: str) -> None:
        if not text:
            return
        from pygments.lexers.python import PythonLexer
        from pygments.token import Comment, Keyword, Name, Number, String

        theme, inside = self._view.theme, self.previousBlockState() == 1
        colours = {
            Comment: theme.muted,
            String: theme.good,
            Keyword: theme.accent,
            Number: theme.error,
        }
        self.setCurrentBlockState(inside ^ (text.count('"""') % 2))
        for start, kind, piece in PythonLexer().get_tokens_unprocessed('"""' * inside + text):
            look = QTextCharFormat()
            if colour := next((c for family, c in colours.items() if kind in family), None):
                look.setForeground(QColor(colour))
            if kind in (Name.Function, Name.Class):
                look.setFontWeight(QFont.Weight.Bold)
            self.setFormat(max(start - 3 * inside, 0), len(piece), look)


class CodeView(QPlainTextEdit):
    def __init__(self, name: str, coloured: bool = True) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setReadOnly(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
        font.setPointSizeF(self.font().pointSizeF() * 0.95)
        self.setFont(font)
        self.marked: list[int] = []
        self._colours = _Colours(self) if coloured else None

    @property
    def theme(self) -> Theme:
        return DARK if self.palette().base().color().lightness() < 128 else LIGHT

    def show_text(self, text: str) -> None:
        if text != self.toPlainText():
            place = self.verticalScrollBar().value()
            self.setPlainText(text)
            self.verticalScrollBar().setValue(place)

    def fit(self, most_lines: int) -> None:
        lines = min(self.blockCount(), most_lines) + 1
        self.setFixedHeight(lines * self.fontMetrics().lineSpacing() + 12)

    def mark(self, lines: Iterable[int]) -> None:
        self.marked, selections = list(lines), []
        for line in self.marked:
            selection = QTextEdit.ExtraSelection()
            selection.cursor = QTextCursor(self.document().findBlockByNumber(line))
            selection.format.setBackground(blend(self.theme.base, self.theme.series[1], 0.25))
            selection.format.setProperty(QTextFormat.Property.FullWidthSelection, True)
            selections.append(selection)
        self.setExtraSelections(selections)

    def restyle(self) -> None:
        if self._colours is not None:
            self._colours.rehighlight()
        self.mark(self.marked)
