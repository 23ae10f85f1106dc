"""The right side of the player: the code that differs, the race, or a demonstration's frame."""

from PySide6.QtGui import QTextOption
from PySide6.QtWidgets import QPlainTextEdit, QStackedWidget, QVBoxLayout, QWidget

from app.panels.lessons.race_view import RaceView
from app.widgets.basic import Note
from app.widgets.code_view import CodeView
from app.widgets.theme import Theme
from workbench_core.errors import TrickbenchError
from workbench_core.lessons.lesson import Round
from workbench_core.spec.protocol.demonstrations import Frame


class DisplayPane(QStackedWidget):
    """Shows either a listing of code or the race."""

    def __init__(self) -> None:
        super().__init__()
        self.race = RaceView()
        self.caption = Note(tone="plain")
        self.code = CodeView("The lesson's code")
        self.output = CodeView("The code's output", coloured=False)
        for view in (self.code, self.output):
            view.setLineWrapMode(QPlainTextEdit.LineWrapMode.WidgetWidth)
            view.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self._listing = QWidget()
        column = QVBoxLayout(self._listing)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.caption)
        column.addWidget(self.code, 5)
        column.addWidget(self.output, 2)
        self.addWidget(self._listing)
        self.addWidget(self.race)

    @property
    def shows_race(self) -> bool:
        return self.currentWidget() is self.race

    def set_theme(self, theme: Theme) -> None:
        self.race.set_theme(theme)

    def begin(self, round: Round) -> None:
        self.race.begin(round)
        if round.options.demonstration:
            self._show_code("The code appears here, a step at a time.", "")
        else:
            self._show_code("Writing the code that differs…", "")
        self.setCurrentWidget(self._listing)

    def show_difference(self, round: Round, difference: str | TrickbenchError) -> None:
        first, second = (arm.name for arm in round.arms)
        if isinstance(difference, TrickbenchError):
            self._show_code(f"There is no plain PyTorch to show. {difference}", "")
        elif not difference:
            self._show_code("Both arms run the very same code.", "")
        else:
            self._show_code(f"The code that differs:  − {first}    + {second}", difference)
            lines = difference.split("\n")
            removed = [number for number, line in enumerate(lines) if line.startswith("-")]
            added = [number for number, line in enumerate(lines) if line.startswith("+")]
            self.code.mark(added, others=removed)

    def show_frame(self, frame: Frame) -> None:
        self._show_code(frame.title, frame.code, frame.output)
        self.code.mark(frame.marked)

    def show_race(self, shown: bool = True) -> None:
        self.setCurrentWidget(self.race if shown else self._listing)

    def _show_code(self, caption: str, code: str, output: str = "") -> None:
        self.caption.say(caption)
        self.code.setPlainText(code)
        self.code.mark(())
        self.output.setPlainText(output)
        self.output.setVisible(bool(output))
