"""The hints in the Node panel, each with the button that fixes it."""

from functools import partial

from PySide6.QtWidgets import QPushButton, QVBoxLayout, QWidget

from app.panels.editor.editing import Editing
from app.widgets.basic import Note
from workbench_core.spec.experiment.hints import Hint, follow_hints

_MOST_SHOWN = 2
"""A block may hold many, which would push its own options out of sight."""


class HintList(QWidget):
    """Shows the hints on the selected node, or else counts those of the whole model."""

    def __init__(self, editing: Editing) -> None:
        super().__init__()
        self._editing = editing
        self._all: list[Hint] = []
        self._shown: list[Hint] = []
        self.overview = Note()
        self.messages = [Note() for _ in range(_MOST_SHOWN)]
        self.fixes = [QPushButton("Fix") for _ in range(_MOST_SHOWN)]
        self.fix_all = QPushButton("Fix all hints")

        column = QVBoxLayout(self)
        column.setContentsMargins(0, 4, 0, 4)
        column.addWidget(Note("Hints", tone="heading"))
        column.addWidget(self.overview)
        for place, (message, button) in enumerate(zip(self.messages, self.fixes, strict=True)):
            column.addWidget(message)
            column.addWidget(button)
            button.clicked.connect(partial(self._fix_one, place))
        column.addWidget(self.fix_all)
        self.fix_all.clicked.connect(lambda: self._follow(self._all, "fixing every hint"))

    def show_hints(self, hints: list[Hint], key: str | None) -> None:
        """`hints` are all of the model's, and `key` is that of the selected node."""
        self._all = hints
        self._shown = [hint for hint in hints if key and hint.is_within(key)][:_MOST_SHOWN]
        self.setVisible(bool(self._shown if key else hints))
        self.overview.say("The model trains as it is. Click a node marked 'hint' to read more.")
        self.overview.setVisible(key is None)
        for place, (message, button) in enumerate(zip(self.messages, self.fixes, strict=True)):
            is_used = place < len(self._shown)
            if is_used:
                message.say(self._shown[place].message)
                button.setText(self._shown[place].title)
            message.setVisible(is_used)
            button.setVisible(is_used)
        titles = {1: "Fix the hint", 2: "Fix both hints"}
        self.fix_all.setText(titles.get(len(hints), f"Fix all {len(hints)} hints"))
        self.fix_all.setVisible(key is None or len(hints) > 1)

    def _fix_one(self, place: int) -> None:
        hint = self._shown[place]
        self._follow([hint], hint.title.lower())

    def _follow(self, hints: list[Hint], description: str) -> None:
        self._editing.attempt(description, lambda editor: follow_hints(editor, hints))
