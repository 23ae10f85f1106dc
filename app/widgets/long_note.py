"""A list of sentences that shows its first few, and says how many more there are."""

from PySide6.QtWidgets import QVBoxLayout, QWidget

from app.widgets.basic import Link, Note

_FIRST_LINES = 5


class LongNote(QWidget):
    """It takes no room when empty."""

    def __init__(self, noun: str, tone: str) -> None:
        """`noun` ends the link's text, as in "Show all 12 warnings"."""
        super().__init__()
        self._noun = noun
        self._lines: list[str] = []
        self._shows_all = False
        self.note = Note(tone=tone)
        self.more = Link("Show or hide the rest")
        self.more.activated.connect(self._toggle)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(2)
        column.addWidget(self.note)
        column.addWidget(self.more)
        self.hide()

    def text(self) -> str:
        return self.note.text()

    def show_lines(self, lines: list[str]) -> None:
        self._lines = lines
        shown = lines if self._shows_all else lines[:_FIRST_LINES]
        bullet = "• " if len(lines) > 1 else ""
        self.note.say("\n".join(bullet + line for line in shown))
        link = "Show fewer" if self._shows_all else f"Show all {len(lines):,} {self._noun}"
        self.more.say(link if len(lines) > _FIRST_LINES else "", "answer")
        self.setVisible(bool(lines))

    def _toggle(self) -> None:
        self._shows_all = not self._shows_all
        self.show_lines(self._lines)
