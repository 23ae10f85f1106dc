"""Shows a user's or a model's text as it is, in any script, and never as markup."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QTextBlockFormat, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QTextEdit

from app.widgets.basic import smaller_font
from app.widgets.theme import Theme, blend
from workbench_core.lessons.text.direction import reads_right_to_left

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ufdd0-\ufdef]")
_GAP = 10


def direction_of(text: str) -> Qt.LayoutDirection:
    if not text.isascii() and reads_right_to_left(text):
        return Qt.LayoutDirection.RightToLeft
    return Qt.LayoutDirection.LeftToRight


class Passage(NamedTuple):
    """What a language model added to a prompt."""

    heading: str
    prompt: str
    continuation: str


class PassageView(QTextEdit):
    """Passages below their headings, with each prompt shaded. Their text can be copied."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setReadOnly(True)
        self.setUndoRedoEnabled(False)
        self.setAcceptDrops(False)
        self.setMinimumSize(80, 50)
        self.passages: list[Passage] = []
        self._theme: Theme | None = None

    def show_passages(self, passages: Sequence[Passage], theme: Theme) -> None:
        """Passages that only follow those on show leave the reader's place and selection alone."""
        if theme != self._theme or list(passages[: len(self.passages)]) != self.passages:
            self.clear()
            self.passages = []
        self._theme = theme
        for passage in passages[len(self.passages) :]:
            self._append(passage, theme)
            self.passages.append(passage)

    def _append(self, passage: Passage, theme: Theme) -> None:
        cursor = QTextCursor(self.document())
        cursor.movePosition(QTextCursor.MoveOperation.End)
        cursor.beginEditBlock()
        if self.passages:
            spaced = QTextBlockFormat()
            spaced.setTopMargin(_GAP)
            cursor.insertBlock(spaced)
        heading = QTextCharFormat()
        heading.setForeground(QColor(theme.muted))
        heading.setFont(smaller_font(self.font()))
        cursor.insertText(passage.heading, heading)
        # One direction for all its lines, since a line of digits or punctuation has none.
        body = QTextBlockFormat()
        body.setLayoutDirection(direction_of(passage.prompt + passage.continuation))
        cursor.insertBlock(body, QTextCharFormat())
        # Another font would break the joins of a word that the prompt ends in the middle of.
        shaded = QTextCharFormat()
        shaded.setBackground(blend(theme.base, theme.accent, 0.25))
        cursor.insertText(_printable(passage.prompt), shaded)
        cursor.insertText(_printable(passage.continuation), QTextCharFormat())
        cursor.endEditBlock()


def _printable(text: str) -> str:
    """An untrained model writes control characters, some of which Qt would act on."""
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text.replace("\r\n", "\n"))
