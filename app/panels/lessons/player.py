"""Takes a class through a lesson: read, predict, watch the race, conclude."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from app.panels.lessons.display_pane import Stage
from app.panels.lessons.text_pane import Script
from app.state.races import Racer
from app.widgets.basic import Line, Note
from app.widgets.theme import Theme
from workbench_core.errors import TrickbenchError
from workbench_core.lessons.lesson import Lesson, Round
from workbench_core.lessons.result import Result
from workbench_core.spec.experiment.records import Record


class Player(QWidget):
    finished = Signal()
    """The class has gone on from the last conclusion."""
    changed = Signal()

    def __init__(self, lesson: Lesson, may_race: Callable[[Round], bool]) -> None:
        super().__init__()
        self.lesson, self._may_race = lesson, may_race
        self.number, self.racing = 0, False
        self.result: Result | None = None
        self._predicted: int | None = None
        self._frame = 0
        self.racer = Racer(self)
        self.title, self.place, self.doing = Note(tone="title"), Note(), Line("muted")
        self.place.setWordWrap(False)
        self.script, self.stage = Script(), Stage()
        self.back, self.switch, self.next = (QPushButton(autoDefault=True) for _ in range(3))
        self.back.setText("Back (←)")
        self._lay_out()
        self.script.chosen.connect(self.predict)
        self.racer.recorded.connect(self._on_records)
        self.back.clicked.connect(self.go_back)
        self.switch.clicked.connect(self.switch_view)
        self.next.clicked.connect(self.go_on)

    def _lay_out(self) -> None:
        head, body, foot = QHBoxLayout(), QHBoxLayout(), QHBoxLayout()
        head.addWidget(self.title, 1)
        head.addWidget(self.place, 0, Qt.AlignmentFlag.AlignRight)
        for widget, share in ((self.script, 42), (self.stage, 58)):
            policy = widget.sizePolicy()
            policy.setHorizontalPolicy(policy.Policy.Ignored)
            widget.setSizePolicy(policy)
            body.addWidget(widget, share)
        foot.addWidget(self.doing, 1)
        for button in (self.back, self.switch, self.next):
            foot.addWidget(button)
        column = QVBoxLayout(self)
        column.setContentsMargins(20, 10, 20, 10)
        column.setSpacing(10)
        column.addLayout(head)
        column.addLayout(body, 1)
        column.addLayout(foot)

    @property
    def round(self) -> Round:
        return self.lesson.rounds[self.number]

    def set_theme(self, theme: Theme) -> None:
        self.stage.set_theme(theme)

    def open(self, lesson: Lesson, number: int = 0) -> None:
        """At that round's question."""
        self.racer.drop()
        self.lesson, self.number, self.racing = lesson, number, False
        self.result, self._predicted, self._frame = None, None, 0
        self.title.say(lesson.title)
        self.place.say(f"Round {number + 1} of {len(lesson.rounds)}" * bool(lesson.rounds[1:]))
        self.script.ask(lesson, self.round)
        self.stage.begin(self.round)
        if not self.round.asks.demonstration:
            self.racer.code(self.round, partial(self.stage.show_difference, self.round))
        self._show_state("Predict the answer, then race.")

    def predict(self, choice: int) -> None:
        if not self.racing and self.result is None and choice < len(self.round.choices):
            self._predicted = choice
            self.script.mark(choice, True)

    def go_on(self) -> None:
        if self.racing:
            return
        if self.result is None:
            self._race()
        elif self._frame < len(self.result.frames):
            self._show_result(self._frame + 1)
        elif self.number + 1 < len(self.lesson.rounds):
            self.open(self.lesson, self.number + 1)
        else:
            self.finished.emit()

    def go_back(self) -> None:
        """A frame, else to this round's question, which stops its race; else a round."""
        if self.result is not None and self._frame:
            self._show_result(self._frame - 1)
        else:
            begun = self.racing or self.result is not None
            self.open(self.lesson, max(self.number - (not begun), 0))

    def switch_view(self) -> None:
        if self.switch.isEnabled():
            self.stage.show_race(self.stage.currentWidget() is not self.stage.race)
            self._show_state(self.doing.text())

    def _race(self) -> None:
        if not self._may_race(self.round):
            return
        self.racing = True
        self.script.mark(self._predicted, False)
        self.script.findings.say("")
        self.stage.race.begin(self.round)
        self.stage.show_race(not self.round.asks.demonstration)
        self.racer.run(self.round, self.lesson.title, self._on_result)
        self._show_state("Starting…")

    def _on_records(self, side: int, records: list[Record]) -> None:
        self.stage.race.add(side, records)
        parts = []
        for arm, run in zip(self.round.arms, self.stage.race.runs, strict=True):
            progress, status = run.facts.get("progress"), run.facts.get("status", "waiting")
            if progress and status == "running":
                share = progress["step"] / run.facts["plan"]["total_steps"]
                status = "compiling" if progress["activity"] == "compiling" else f"{share:.0%}"
            parts.append(f"{arm.name}: {status}")
        self.doing.setText("  ·  ".join(parts))

    def _on_result(self, result: Any) -> None:
        self.racing = False
        if isinstance(result, TrickbenchError):
            self.script.mark(self._predicted, True)
            self.script.complain(str(result))
            self._show_state("The race could not run.")
        else:
            self.result = result
            self.stage.race.draw()
            self._show_result(0)

    def _show_result(self, frame: int) -> None:
        assert self.result is not None
        self._frame, frames = frame, self.result.frames
        if frame < len(frames):
            self.stage.show_frame(frames[frame])
            self.script.narrate(frames[frame]["text"])
            self._show_state(f"Step {frame + 1} of {len(frames)}")
        else:
            predicted = (
                None if self._predicted is None else list(self.round.choices)[self._predicted]
            )
            self.script.conclude(self.result, predicted)
            self._show_state("")

    def _show_state(self, doing: str) -> None:
        begun, shown = self.racing or self.result is not None, self.round.asks.demonstration
        if self.result is None:
            action = "Run" if shown else "Race"
        elif self._frame < len(self.result.frames):
            action = "Next step"
        else:
            action = "Next round" if self.number + 1 < len(self.lesson.rounds) else "Finish"
        self.doing.setText(doing)
        self.next.setText(f"{action} (Space)")
        self.next.setEnabled(not self.racing)
        self.back.setEnabled(begun or self.number > 0)
        on_the_race = self.stage.currentWidget() is self.stage.race
        self.switch.setText("Code (C)" if on_the_race else "Curves (C)")
        self.switch.setEnabled(not shown)
        self.switch.setVisible(not shown)
        self.changed.emit()
