"""The Code panel: the experiment as a plain script, with the last edit's lines marked."""

from difflib import SequenceMatcher

from PySide6.QtCore import Signal
from PySide6.QtGui import QGuiApplication, QShowEvent
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from app.widgets.basic import Choice, Note
from app.widgets.code_view import CodeView
from workbench_core.errors import TrickbenchError

_PARTS = {
    "The model": ("(nn.Module):", "def make_model():"),
    "The data": ("class Data:",),
    "The loop": ("def main():",),
}
"""Each part of a script starts at the first line that has one of these endings."""
_MODEL_HEADING = "# The model"
_LINES_ABOVE_CHANGE = 4


class CodePanel(QWidget):
    """Shows the script that exporting would write, and scrolls to whatever changes in it."""

    shown = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.view = CodeView("Script")
        self.message = Note("Writing the script…")
        self.message.setMargin(6)
        self._parts = Choice("Go to a part of the script")
        self._parts.addItems(["Go to…", *_PARTS])
        self._parts.textActivated.connect(self._go_to)
        copy = QPushButton("Copy")
        copy.clicked.connect(lambda: QGuiApplication.clipboard().setText(self.view.toPlainText()))
        self.save = QPushButton("Save as train.py…")

        header = QHBoxLayout()
        header.setContentsMargins(8, 4, 8, 4)
        header.addWidget(self._parts, 1)
        header.addWidget(copy)
        header.addWidget(self.save)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addLayout(header)
        column.addWidget(self.message)
        column.addWidget(self.view, 1)

    def showEvent(self, event: QShowEvent) -> None:
        self.shown.emit()

    def show_answer(self, answer: str | TrickbenchError) -> None:
        """Shows a new script. After an error, the last script stays below the message."""
        if isinstance(answer, TrickbenchError):
            self.message.say(f"The script follows once this is fixed: {answer}", "error")
            return
        self.message.say("")
        old_lines = self.view.toPlainText().splitlines()
        new_lines = answer.splitlines()
        if old_lines == new_lines:
            return
        self.view.show_text(answer)
        if old_lines:
            self._show_changes(old_lines, new_lines)
        else:
            self._go_to("The model")

    def _show_changes(self, old_lines: list[str], new_lines: list[str]) -> None:
        opcodes = SequenceMatcher(None, old_lines, new_lines).get_opcodes()
        changes = [range(start, end) for tag, _, _, start, end in opcodes if tag != "equal"]
        self.view.mark(line for change in changes for line in change)
        # A change of the imports or constants is scrolled to only if there is no other.
        body_start = new_lines.index(_MODEL_HEADING) if _MODEL_HEADING in new_lines else 0
        first = next((change for change in changes if change.start > body_start), changes[0])
        self.view.verticalScrollBar().setValue(max(first.start - _LINES_ABOVE_CHANGE, 0))

    def _go_to(self, part: str) -> None:
        endings = _PARTS.get(part, ())
        lines = self.view.toPlainText().splitlines()
        start = next((number for number, line in enumerate(lines) if line.endswith(endings)), 0)
        self.view.verticalScrollBar().setValue(start)
        self._parts.setCurrentIndex(0)
