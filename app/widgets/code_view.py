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


@cache
def _lexer() -> Any:
    from pygments.lexers.python import PythonLexer

    return PythonLexer()


@lru_cache(maxsize=8192)
def _spans(line: str, in_docstring: bool) -> list[tuple[int, int, str]]:
    """The start, the length and the theme's colour of each piece that has one."""
    colours = {"Comment": "muted", "String": "good", "Keyword": "accent", "Number": "error"}
    return [
        (max(start - 3 * in_docstring, 0), len(piece), colours[name])
        for start, kind, piece in _lexer().get_tokens_unprocessed('"""' * in_docstring + line)
        for name in colours.keys() & set(kind)
    ]


class _Colours(QSyntaxHighlighter):
    def __init__(self, view: "CodeView") -> None:
        super().__init__(view.document())
        self._view = view

    def highlightBlock(self, text: str) -> None:
        inside = self.previousBlockState() == 1
        self.setCurrentBlockState(inside ^ (text.count('"""') % 2))
        theme = self._view.theme
        for start, length, colour in _spans(text, inside) if text else ():
            self.setFormat(start, length, QColor(getattr(theme, colour)))


class CodeView(QPlainTextEdit):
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
        self._colours = _Colours(self) if coloured else None

    @property
    def theme(self) -> Theme:
        return DARK if self.palette().base().color().lightness() < 128 else LIGHT

    def show_text(self, text: str) -> None:
        """Only the lines that differ are replaced, since colouring takes time."""
        old, new = self.toPlainText().split("\n"), text.split("\n")
        if len(old) != len(new):
            place = self.verticalScrollBar().value()
            self.setPlainText(text)
            self.verticalScrollBar().setValue(place)
            return
        for number in (n for n, line in enumerate(new) if line != old[n]):
            cursor = QTextCursor(self.document().findBlockByNumber(number))
            cursor.movePosition(
                QTextCursor.MoveOperation.EndOfBlock, QTextCursor.MoveMode.KeepAnchor
            )
            cursor.insertText(new[number])

    def fit(self, most_lines: int) -> None:
        lines = min(self.blockCount(), most_lines) + 1
        self.setFixedHeight(lines * self.fontMetrics().lineSpacing() + 12)

    def mark(self, lines: Iterable[int], others: Iterable[int] = ()) -> None:
        """The `others` get a second colour."""
        self.marked, self._others, selections = list(lines), list(others), []
        for line, colour in (*((n, 1) for n in self.marked), *((n, 0) for n in self._others)):
            selection = QTextEdit.ExtraSelection()
            selection.cursor = QTextCursor(self.document().findBlockByNumber(line))
            selection.format.setBackground(blend(self.theme.base, self.theme.series[colour], 0.25))
            selection.format.setProperty(QTextFormat.Property.FullWidthSelection, True)
            selections.append(selection)
        self.setExtraSelections(selections)

    def restyle(self) -> None:
        if self._colours is not None:
            self._colours.rehighlight()
        self.mark(self.marked, self._others)
