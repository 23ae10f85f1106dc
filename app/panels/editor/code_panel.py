"""The experiment as a plain script, with the lines marked that the last edit changed."""

from difflib import SequenceMatcher

from PySide6.QtCore import Signal
from PySide6.QtGui import QGuiApplication, QShowEvent
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from app.widgets.basic import Choice, Note
from app.widgets.code_view import CodeView
from workbench_core.errors import TrickbenchError

_PARTS = {
    "Go to…": "",
    "The model": "(nn.Module):",
    "The data": "class Data:",
    "The loop": "def main():",
}


class CodePanel(QWidget):
    shown = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.view, self.message = CodeView("Script"), Note("Writing the script…")
        self.message.setMargin(6)
        self._parts = Choice("Go to a part of the script")
        self._parts.addItems(list(_PARTS))
        self._parts.textActivated.connect(self._go_to)
        copy, self.save = QPushButton("Copy"), QPushButton("Save as train.py…")
        copy.clicked.connect(lambda: QGuiApplication.clipboard().setText(self.view.toPlainText()))
        head = QHBoxLayout()
        head.setContentsMargins(8, 4, 8, 4)
        for widget, stretch in ((self._parts, 1), (copy, 0), (self.save, 0)):
            head.addWidget(widget, stretch)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addLayout(head)
        column.addWidget(self.message)
        column.addWidget(self.view, 1)

    def showEvent(self, event: QShowEvent) -> None:
        self.shown.emit()

    def show_answer(self, answer: str | TrickbenchError) -> None:
        if isinstance(answer, TrickbenchError):
            self.message.say(f"The script follows once this is mended: {answer}", "error")
            return
        self.message.say("")
        old, new = self.view.toPlainText().splitlines(), answer.splitlines()
        if old == new:
            return
        self.view.show_text(answer)
        if not old:
            self._go_to("The model")
            return
        changes = [
            each for each in SequenceMatcher(None, old, new).get_opcodes() if each[0] != "equal"
        ]
        self.view.mark(line for *_, start, end in changes for line in range(start, end))
        past_imports = new.index("# The model") if "# The model" in new else 0
        first = next((start for *_, start, _ in changes if start > past_imports), changes[0][3])
        self.view.verticalScrollBar().setValue(max(first - 4, 0))

    def _go_to(self, part: str) -> None:
        lines = self.view.toPlainText().splitlines()
        starts = (
            n
            for n, line in enumerate(lines)
            if line.endswith(_PARTS[part]) or (line == "def make_model():" and part == "The model")
        )
        self.view.verticalScrollBar().setValue(next(starts, 0))
        self._parts.setCurrentIndex(0)
