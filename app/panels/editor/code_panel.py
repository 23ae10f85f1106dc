"""The Code panel: the experiment as a plain script, with the last edit's lines marked."""

from difflib import SequenceMatcher

from PySide6.QtCore import Signal
from PySide6.QtGui import QGuiApplication, QShowEvent
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from app.widgets.basic import Choice, Note
from app.widgets.code_view import CodeView
from workbench_core.errors import Cancelled, TrickbenchError
from workbench_core.spec.protocol.exports import ShownScript

_PARTS = {
    "The model": ("(nn.Module):", "(nn.Sequential):", "def make_model():", "def make_model(seed):"),
    "The data": ("class Data:", "(Dataset):", ", split):"),
    "The loop": ("def main():", "def main(args):"),
}
"""Each part of a script starts at the first line that has one of these endings."""
_KINDS = {
    "Short script": "To keep and edit, with DataLoader, arguments and a checkpoint.",
    "Exact script": "Longer, and repeats the run's losses step by step.",
}
_LINES_ABOVE_CHANGE = 4


class CodePanel(QWidget):
    """Shows the script that exporting would write, and scrolls to whatever changes in it."""

    script_wanted = Signal()
    """The panel has come into view, or the user has chosen the other kind of script."""

    def __init__(self) -> None:
        super().__init__()
        self.view = CodeView("Script")
        self.message = Note("Writing the script…")
        self.message.setMargin(6)
        self.shows_short = True
        self.kind = Choice("Kind of script")
        self.kind.addItems(list(_KINDS))
        self.kind.setToolTip("\n".join(f"{name}: {text}" for name, text in _KINDS.items()))
        self.kind.currentIndexChanged.connect(self.script_wanted)
        self._parts = Choice("Go to a part of the script")
        self._parts.addItems(["Go to…", *_PARTS])
        self._parts.textActivated.connect(self._go_to)
        copy = QPushButton("Copy")
        copy.clicked.connect(lambda: QGuiApplication.clipboard().setText(self.view.toPlainText()))
        self.save = QPushButton("Save…")

        header = QHBoxLayout()
        header.setContentsMargins(8, 4, 8, 4)
        header.addWidget(self.kind, 1)
        header.addWidget(self._parts, 1)
        header.addWidget(copy)
        header.addWidget(self.save)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addLayout(header)
        column.addWidget(self.message)
        column.addWidget(self.view, 1)

    @property
    def wants_short(self) -> bool:
        return self.kind.currentText() == "Short script"

    def showEvent(self, event: QShowEvent) -> None:
        self.script_wanted.emit()

    def show_answer(self, answer: ShownScript | TrickbenchError) -> None:
        """Shows a new script. After an error, the last script stays below the message."""
        if isinstance(answer, Cancelled):
            self.message.say("This is an earlier script. The next edit writes it again.", "muted")
            return
        if isinstance(answer, TrickbenchError):
            self.message.say(f"The script follows once this is fixed: {answer}", "error")
            return
        self.message.say(answer.note, "muted")
        is_same_kind = answer.is_short == self.shows_short
        self.shows_short = answer.is_short
        old_lines = self.view.toPlainText().splitlines()
        new_lines = answer.text.splitlines()
        if old_lines == new_lines:
            return
        self.view.show_text(answer.text)
        if old_lines and is_same_kind:
            self._show_changes(old_lines, new_lines)
        else:
            self.view.mark([])
            self._go_to("The model")

    def _show_changes(self, old_lines: list[str], new_lines: list[str]) -> None:
        opcodes = SequenceMatcher(None, old_lines, new_lines).get_opcodes()
        changes = [range(start, end) for tag, _, _, start, end in opcodes if tag != "equal"]
        self.view.mark(line for change in changes for line in change)
        # A change of the imports or constants is scrolled to only if there is no other.
        body_start = _start_of("The model", new_lines)
        first = next((change for change in changes if change.start > body_start), changes[0])
        self.view.verticalScrollBar().setValue(max(first.start - _LINES_ABOVE_CHANGE, 0))

    def _go_to(self, part: str) -> None:
        start = _start_of(part, self.view.toPlainText().splitlines())
        self.view.verticalScrollBar().setValue(start)
        self._parts.setCurrentIndex(0)


def _start_of(part: str, lines: list[str]) -> int:
    endings = _PARTS.get(part, ())
    return next((number for number, line in enumerate(lines) if line.endswith(endings)), 0)
