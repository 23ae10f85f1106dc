"""The right side of the player: the code that differs, the race, or a demonstration's frame."""

from collections.abc import Mapping
from typing import Any

from PySide6.QtGui import QTextOption
from PySide6.QtWidgets import QPlainTextEdit, QStackedWidget, QVBoxLayout, QWidget

from app.panels.lessons.race_view import RaceView
from app.widgets.basic import Note
from app.widgets.code_view import CodeView
from app.widgets.theme import Theme
from workbench_core.errors import TrickbenchError
from workbench_core.lessons.lesson import Round


class Stage(QStackedWidget):
    def __init__(self) -> None:
        super().__init__()
        self.race = RaceView()
        self.caption, self.code = Note(tone="plain"), CodeView("The lesson's code")
        self.output = CodeView("What the code gave", coloured=False)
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

    def set_theme(self, theme: Theme) -> None:
        self.race.set_theme(theme)

    def begin(self, round: Round) -> None:
        self.race.begin(round)
        waiting = (
            "The code appears here, a step at a time."
            if round.asks.demonstration
            else "Writing the code that differs…"
        )
        self._list(waiting, "")
        self.setCurrentWidget(self._listing)

    def show_difference(self, round: Round, difference: str | TrickbenchError) -> None:
        a, b = (arm.name for arm in round.arms)
        if isinstance(difference, TrickbenchError):
            self._list(f"There is no plain PyTorch to show. {difference}", "")
        elif not difference:
            self._list("Both arms run the very same code.", "")
        else:
            self._list(f"The code that differs:  − {a}    + {b}", difference)
            lines = difference.split("\n")
            a_lines, b_lines = (
                [n for n, line in enumerate(lines) if line[:1] == sign] for sign in "-+"
            )
            self.code.mark(b_lines, others=a_lines)

    def show_frame(self, frame: Mapping[str, Any]) -> None:
        self._list(frame["title"], frame["code"], frame["output"])
        self.code.mark(frame["marked"])

    def show_race(self, shown: bool = True) -> None:
        self.setCurrentWidget(self.race if shown else self._listing)

    def _list(self, caption: str, code: str, output: str = "") -> None:
        self.caption.say(caption)
        self.code.setPlainText(code)
        self.code.mark(())
        self.output.setPlainText(output)
        self.output.setVisible(bool(output))
