"""The list of a lesson's pages in the editor, with the buttons that rearrange its rounds."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QGridLayout, QListWidget, QPushButton, QVBoxLayout, QWidget

from app.state.lesson_writing import LessonWriting
from workbench_core.lessons.draft_choices import arm_names_of


class Outline(QWidget):
    """Its first row is the lesson as a whole, and each further one is a round."""

    chosen = Signal()

    def __init__(self, writing: LessonWriting) -> None:
        super().__init__()
        self._writing = writing
        self.list = QListWidget()
        self.list.setSpacing(3)
        self.list.setWordWrap(True)
        self.list.setAccessibleName("The lesson and its rounds")
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.currentRowChanged.connect(self.chosen)
        self.add = QPushButton("Add a round")
        self.duplicate = QPushButton("Duplicate")
        self.remove = QPushButton("Remove")
        self.up = QPushButton("Move up")
        self.down = QPushButton("Move down")
        self.add.clicked.connect(writing.add_round)
        self.duplicate.clicked.connect(lambda: writing.duplicate_round(self._index))
        self.remove.clicked.connect(lambda: writing.remove_round(self._index))
        self.up.clicked.connect(lambda: writing.move_round(self._index, -1))
        self.down.clicked.connect(lambda: writing.move_round(self._index, 1))
        buttons = QGridLayout()
        buttons.addWidget(self.add, 0, 0, 1, 2)
        for position, button in enumerate((self.duplicate, self.remove, self.up, self.down)):
            buttons.addWidget(button, 1 + position // 2, position % 2)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.list)
        column.addLayout(buttons)

    @property
    def round_index(self) -> int | None:
        """The chosen round, or None if the lesson as a whole is chosen."""
        return self._index if self._index >= 0 else None

    @property
    def _index(self) -> int:
        return self.list.currentRow() - 1

    def choose(self, round_index: int | None) -> None:
        self.list.setCurrentRow(0 if round_index is None else round_index + 1)

    def refresh(self) -> None:
        texts = self._texts()
        row = min(max(self.list.currentRow(), 0), len(texts) - 1)
        self.list.blockSignals(True)
        if self.list.count() != len(texts):
            self.list.clear()
            self.list.addItems(texts)
        for position, text in enumerate(texts):
            self.list.item(position).setText(text)
        self.list.setCurrentRow(row)
        self.list.blockSignals(False)
        rounds = len(texts) - 1
        self.duplicate.setEnabled(row > 0)
        self.remove.setEnabled(row > 0 and rounds > 1)
        self.up.setEnabled(row > 1)
        self.down.setEnabled(0 < row < rounds)

    def _texts(self) -> list[str]:
        writing = self._writing
        places = writing.checked.problems
        at_fault = {place[1] if place[:1] == ("rounds",) else None for place in places}
        texts = ["Title and opening" + ("\n⚠ Needs mending" if None in at_fault else "")]
        for index, round in enumerate(writing.draft.rounds):
            names = arm_names_of(round)
            text = f"Round {index + 1}\n{names[0]} / {names[1]}"
            result = writing.result_of(round)
            if index in at_fault:
                text += "\n⚠ Needs mending"
            elif result is not None and not result.as_claimed:
                text += "\n⚠ Not as expected"
            texts.append(text)
        return texts
