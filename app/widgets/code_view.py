"""Shows Python, coloured, with chosen lines marked."""

from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

from PySide6.QtGui import (
    QColor,
    QFontDatabase,
    QSyntaxHighlighter,
    QTextCursor,
    QTextFormat,
)
from PySide6.QtWidgets import QFrame, QPlainTextEdit, QTextEdit

from app.widgets.theme import DARK, LIGHT, Theme, blend

_TOKEN_COLOURS = {"Comment": "muted", "String": "good", "Keyword": "accent", "Number": "error"}


@cache
def _lexer() -> Any:
    from pygments.lexers.python import PythonLexer

    return PythonLexer()


@lru_cache(maxsize=8192)
def _spans(line: str, in_docstring: bool) -> list[tuple[int, int, str]]:
    """The start, the length and the name of the theme's colour, for each coloured token."""
    opening = '"""' if in_docstring else ""
    spans = []
    for start, kind, token in _lexer().get_tokens_unprocessed(opening + line):
        for name in _TOKEN_COLOURS.keys() & set(kind):
            spans.append((max(start - len(opening), 0), len(token), _TOKEN_COLOURS[name]))
    return spans


class _Highlighter(QSyntaxHighlighter):
    """Colours line by line. A line's state is 1 if it ends inside a docstring."""

    def __init__(self, view: "CodeView") -> None:
        super().__init__(view.document())
        self._view = view

    def highlightBlock(self, text: str) -> None:
        in_docstring = self.previousBlockState() == 1
        opens_or_closes = text.count('"""') % 2 == 1
        self.setCurrentBlockState(int(in_docstring != opens_or_closes))
        if not text:
            return
        theme = self._view.theme
        for start, length, colour in _spans(text, in_docstring):
            self.setFormat(start, length, QColor(getattr(theme, colour)))


class CodeView(QPlainTextEdit):
    """Read-only text in a fixed-width font, coloured as Python unless `coloured` is False."""

    def __init__(self, name: str, coloured: bool = True) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setReadOnly(True)
        self.setUndoRedoEnabled(False)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
        font.setPointSizeF(self.font().pointSizeF() * 0.95)
        self.setFont(font)
        self.marked: list[int] = []
        self._others: list[int] = []
        self._highlighter = _Highlighter(self) if coloured else None

    @property
    def theme(self) -> Theme:
        return DARK if self.palette().base().color().lightness() < 128 else LIGHT

    def show_text(self, text: str) -> None:
        """Only the lines that differ are replaced, since colouring takes time."""
        old, new = self.toPlainText().split("\n"), text.split("\n")
        if len(old) != len(new):
            position = self.verticalScrollBar().value()
            self.setPlainText(text)
            self.verticalScrollBar().setValue(position)
            return
        for number, line in enumerate(new):
            if line == old[number]:
                continue
            cursor = QTextCursor(self.document().findBlockByNumber(number))
            cursor.movePosition(
                QTextCursor.MoveOperation.EndOfBlock, QTextCursor.MoveMode.KeepAnchor
            )
            cursor.insertText(line)

    def fit(self, most_lines: int) -> None:
        """Become as tall as the text, up to that many lines."""
        lines = min(self.blockCount(), most_lines) + 1
        self.setFixedHeight(lines * self.fontMetrics().lineSpacing() + 12)

    def mark(self, lines: Iterable[int], others: Iterable[int] = ()) -> None:
        """Highlight `lines` in one colour and `others` in another. Lines count from 0."""
        self.marked = list(lines)
        self._others = list(others)
        selections = [self._highlight(line, self.theme.series[1]) for line in self.marked]
        selections += [self._highlight(line, self.theme.series[0]) for line in self._others]
        self.setExtraSelections(selections)

    def _highlight(self, line: int, colour: str) -> QTextEdit.ExtraSelection:
        selection = QTextEdit.ExtraSelection()
        selection.cursor = QTextCursor(self.document().findBlockByNumber(line))
        selection.format.setBackground(blend(self.theme.base, colour, 0.25))
        selection.format.setProperty(QTextFormat.Property.FullWidthSelection, True)
        return selection

    def restyle(self) -> None:
        if self._highlighter is not None:
            self._highlighter.rehighlight()
        self.mark(self.marked, self._others)
