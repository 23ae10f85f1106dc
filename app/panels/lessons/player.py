"""Takes a class through a lesson: read, predict, watch the race, conclude."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QSizePolicy, QVBoxLayout, QWidget

from app.panels.lessons.display_pane import DisplayPane
from app.panels.lessons.text_pane import TextPane
from app.state.workbench import Workbench
from app.widgets.basic import Line, Note
from app.widgets.theme import Theme
from workbench_core.errors import TrickbenchError
from workbench_core.lessons.lesson import Lesson, Round
from workbench_core.lessons.result import Result
from workbench_core.spec.experiment.records import Record
from workbench_core.store.contents import RunContents


class Player(QWidget):
    """One round at a time: its text on the left, and its code or its race on the right."""

    finished = Signal()
    """The class has gone on from the last conclusion."""

    def __init__(self, workbench: Workbench, lesson: Lesson) -> None:
        super().__init__()
        self._workbench = workbench
        self._races = workbench.races
        self.lesson = lesson
        self.round_index = 0
        self.result: Result | None = None
        self._predicted: int | None = None
        self._frame_index = 0
        self.title = Note(tone="title")
        self.round_label = Note()
        self.round_label.setWordWrap(False)
        self.status = Line("muted")
        self.text_pane = TextPane()
        self.text_pane.chosen.connect(self.predict)
        self.display = DisplayPane()
        self.back = QPushButton("Back (←)", autoDefault=True)
        self.back.clicked.connect(self.go_back)
        self.switch = QPushButton(autoDefault=True)
        self.switch.clicked.connect(self.switch_view)
        self.next = QPushButton(autoDefault=True)
        self.next.clicked.connect(self.go_on)
        self._lay_out()

    def _lay_out(self) -> None:
        head = QHBoxLayout()
        head.addWidget(self.title, 1)
        head.addWidget(self.round_label, 0, Qt.AlignmentFlag.AlignRight)
        body = QHBoxLayout()
        for pane, share in ((self.text_pane, 42), (self.display, 58)):
            pane.setSizePolicy(QSizePolicy.Policy.Ignored, pane.sizePolicy().verticalPolicy())
            body.addWidget(pane, share)
        foot = QHBoxLayout()
        foot.addWidget(self.status, 1)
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
        return self.lesson.rounds[self.round_index]

    @property
    def racing(self) -> bool:
        return self._races.racing is not None

    @property
    def _round_has_begun(self) -> bool:
        return self.racing or self.result is not None

    @property
    def _is_last_round(self) -> bool:
        return self.round_index + 1 == len(self.lesson.rounds)

    def set_theme(self, theme: Theme) -> None:
        self.display.set_theme(theme)

    def open(self, lesson: Lesson, round_index: int = 0) -> None:
        """Show the question of that round, and stop any race."""
        self._races.abandon()
        self.lesson = lesson
        self.round_index = round_index
        self.result = None
        self._predicted = None
        self._frame_index = 0
        self.title.say(lesson.title)
        rounds = len(lesson.rounds)
        self.round_label.say(f"Round {round_index + 1} of {rounds}" if rounds > 1 else "")
        self.text_pane.show_question(lesson, self.round)
        self.display.begin(self.round)
        if not self.round.options.demonstration:
            self._races.write_code(self.round, partial(self.display.show_difference, self.round))
        self._show_state("Predict the answer, then race.")

    def predict(self, choice: int) -> None:
        if not self._round_has_begun and choice < len(self.round.choices):
            self._predicted = choice
            self.text_pane.show_prediction(choice, changeable=True)

    def go_on(self) -> None:
        if self.racing:
            return
        if self.result is None:
            self._start_race()
        elif self._frame_index < len(self.result.frames):
            self._show_result(self._frame_index + 1)
        elif self._is_last_round:
            self.finished.emit()
        else:
            self.open(self.lesson, self.round_index + 1)

    def go_back(self) -> None:
        """Go to the previous frame, or else to this round's question, or else a round back."""
        if self.result is not None and self._frame_index > 0:
            self._show_result(self._frame_index - 1)
        elif self._round_has_begun:
            self.open(self.lesson, self.round_index)
        else:
            self.open(self.lesson, max(self.round_index - 1, 0))

    def switch_view(self) -> None:
        if self.switch.isEnabled():
            self.display.show_race(not self.display.shows_race)
            self._show_state(self.status.text())

    def _start_race(self) -> None:
        if not self._workbench.check_can_race(self.round.timed):
            return
        self.text_pane.show_prediction(self._predicted, changeable=False)
        self.text_pane.findings.say("")
        self.display.race.begin(self.round)
        self.display.show_race(not self.round.options.demonstration)
        self._races.run(self.round, self.lesson.title, self._on_records, self._on_result)
        self._show_state("Starting…")

    def _on_records(self, side: int, records: list[Record]) -> None:
        self.display.race.add(side, records)
        arms_and_runs = zip(self.round.arms, self.display.race.runs, strict=True)
        parts = [f"{arm.name}: {_describe_progress(run)}" for arm, run in arms_and_runs]
        self.status.setText("  ·  ".join(parts))

    def _on_result(self, result: Result | TrickbenchError) -> None:
        if isinstance(result, TrickbenchError):
            self.text_pane.show_prediction(self._predicted, changeable=True)
            self.text_pane.findings.say(str(result), "error")
            self._show_state("The race could not run.")
        else:
            self.result = result
            self.display.race.draw()
            self._show_result(0)

    def _show_result(self, frame_index: int) -> None:
        """Show a frame of a demonstration. After the last frame comes the conclusion."""
        assert self.result is not None
        self._frame_index = frame_index
        frames = self.result.frames
        if frame_index < len(frames):
            self.display.show_frame(frames[frame_index])
            self.text_pane.show_narration(frames[frame_index].text)
            self._show_state(f"Step {frame_index + 1} of {len(frames)}")
            return
        predicted = None
        if self._predicted is not None:
            predicted = list(self.round.choices)[self._predicted]
        self.text_pane.show_conclusion(self.result, predicted)
        self._show_state("")

    def _name_of_next_step(self) -> str:
        if self.result is None:
            return "Run" if self.round.options.demonstration else "Race"
        if self._frame_index < len(self.result.frames):
            return "Next step"
        return "Finish" if self._is_last_round else "Next round"

    def _show_state(self, status: str) -> None:
        self.status.setText(status)
        self.next.setText(f"{self._name_of_next_step()} (Space)")
        self.next.setEnabled(not self.racing)
        self.back.setEnabled(self._round_has_begun or self.round_index > 0)
        has_curves = not self.round.options.demonstration
        self.switch.setText("Code (C)" if self.display.shows_race else "Curves (C)")
        self.switch.setEnabled(has_curves)
        self.switch.setVisible(has_curves)


def _describe_progress(run: RunContents) -> str:
    status = run.facts.get("status", "waiting")
    progress = run.facts.get("progress")
    if status != "running" or not progress:
        return status
    if progress["activity"] == "compiling":
        return "compiling"
    return f"{progress['step'] / run.facts['plan']['total_steps']:.0%}"
