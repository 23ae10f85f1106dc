"""Takes a class through a lesson: read, predict, watch the race, conclude, and turn the knob."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QSizePolicy, QVBoxLayout, QWidget

from app.panels.lessons.display_pane import DisplayPane
from app.panels.lessons.text_pane import TextPane, name_button
from app.state.lesson_play import LessonPlay, Race, Stage
from app.state.workbench import Workbench
from app.widgets.basic import Line, Note
from app.widgets.theme import Theme
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.lesson_options import Answer
from workbench_core.lessons.result import Result
from workbench_core.lessons.rounds import Round
from workbench_core.lessons.vocabulary import right_to_left
from workbench_core.lessons.words import Words
from workbench_core.store.contents import RunContents


class Player(QWidget):
    """Shows a `LessonPlay`: the text on one side, and the code or the figures on the other."""

    finished = Signal()
    """The class has gone on from the last round."""
    race_started = Signal(int)
    round_concluded = Signal(int)
    knob_tried = Signal(int, str, object)
    """These three repeat the signals of `LessonPlay`."""

    def __init__(self, workbench: Workbench, lesson: Lesson) -> None:
        super().__init__()
        play = self.play = LessonPlay(workbench, lesson, self)
        self.title = Note(tone="title")
        self.round_label = Note()
        self.round_label.setWordWrap(False)
        self.status = Line("muted")
        self.text_pane = TextPane()
        self.display = DisplayPane(workbench)
        self.back = QPushButton(autoDefault=True)
        self.switch = QPushButton(autoDefault=True)
        self.again = QPushButton(autoDefault=True)
        self.knob = QPushButton(autoDefault=True)
        self.next = QPushButton(autoDefault=True)
        self._lay_out()
        self.text_pane.chosen.connect(play.guess)
        self.text_pane.turned.connect(play.turn_knob)
        self.back.clicked.connect(play.go_back)
        self.switch.clicked.connect(self.switch_view)
        self.again.clicked.connect(play.race_again)
        self.knob.clicked.connect(play.show_knob)
        self.next.clicked.connect(play.go_on)
        play.changed.connect(self._show_stage)
        play.recorded.connect(self._show_new_records)
        play.finished.connect(self.finished)
        play.race_started.connect(self.race_started)
        play.concluded.connect(self.round_concluded)
        play.knob_tried.connect(self.knob_tried)

    def _lay_out(self) -> None:
        head = QHBoxLayout()
        head.addWidget(self.title, 1)
        head.addWidget(self.round_label)
        body = QHBoxLayout()
        body.setSpacing(16)
        for pane, share in ((self.text_pane, 42), (self.display, 58)):
            pane.setSizePolicy(QSizePolicy.Policy.Ignored, pane.sizePolicy().verticalPolicy())
            body.addWidget(pane, share)
        foot = QHBoxLayout()
        foot.addWidget(self.status, 1)
        self._footer = (self.back, self.switch, self.again, self.knob, self.next)
        for button in self._footer:
            button.setMinimumWidth(60)  # Long words must not widen the window.
            foot.addWidget(button)
        column = QVBoxLayout(self)
        column.setContentsMargins(16, 8, 16, 8)
        column.setSpacing(8)
        column.addLayout(head)
        column.addLayout(body, 1)
        column.addLayout(foot)

    @property
    def lesson(self) -> Lesson:
        return self.play.lesson

    @property
    def round_index(self) -> int:
        return self.play.round_index

    @property
    def round(self) -> Round:
        return self.play.round

    @property
    def result(self) -> Result | None:
        """The result of this round's own race, once it has one."""
        return self.play.result

    @property
    def results(self) -> dict[int, Result]:
        return self.play.results

    @property
    def guesses(self) -> dict[int, Answer]:
        return self.play.guesses

    @property
    def racing(self) -> bool:
        return self.play.running is not None

    def set_theme(self, theme: Theme) -> None:
        self.text_pane.set_theme(theme)
        self.display.set_theme(theme)
        size = f"font-size: {theme.points * 0.85:.1f}pt;" if theme.points else ""
        for widget in (self.status, *self._footer):
            widget.setStyleSheet(size)
        self.knob.setStyleSheet(f"{size} color: {theme.accent}; font-weight: bold;")

    def open(self, lesson: Lesson, round_index: int = 0) -> None:
        """Starts the lesson afresh at the question of that round, and stops any race."""
        directions = Qt.LayoutDirection
        is_mirrored = right_to_left(lesson)
        self.setLayoutDirection(directions.RightToLeft if is_mirrored else directions.LeftToRight)
        self.display.forget()
        self.text_pane.forget()
        self.play.open(lesson, round_index)

    def predict(self, choice: int) -> None:
        self.play.guess(choice)

    def go_on(self) -> None:
        self.play.go_on()

    def go_back(self) -> None:
        self.play.go_back()

    def nudge_knob(self, by: int) -> None:
        """On the conclusion, the first nudge only brings up the knob."""
        if self.play.stage is Stage.KNOB:
            self.play.turn_knob(self.play.knob_index + by)
        else:
            self.play.show_knob()

    def switch_view(self) -> None:
        self.display.turn_page()
        self._show_buttons()

    def _show_stage(self) -> None:
        lesson = self.lesson
        self.title.say(lesson.title)
        count = len(lesson.rounds)
        position = lesson.words.say("round", number=self.round_index + 1, count=count)
        self.round_label.say(position if count > 1 else "")
        self.text_pane.show_stage(self.play)
        self.display.show_stage(self.play)
        self.status.setText(self._describe_stage())
        self._show_buttons()

    def _show_new_records(self) -> None:
        self.display.show_new_records()
        self.status.setText(self._describe_stage())

    def _describe_stage(self) -> str:
        play, words = self.play, self.lesson.words
        if play.running is not None:
            return _describe_race(play.running, words)
        if play.error:
            return words.say("race_failed")
        if play.stage is Stage.QUESTION:
            return words.say("predict" if play.can_guess else "already_raced")
        if play.stage is Stage.PAGES and play.result is not None:
            return words.say("page", number=play.page_index + 1, count=len(play.result.frames))
        return words.say("knob_help") if play.stage is Stage.KNOB else ""

    def _show_buttons(self) -> None:
        play = self.play
        other_page = self.display.next_page
        self._name(self.back, "back", "←")
        self._name(self.switch, other_page or "code", "C")
        self._name(self.again, "race_again", "R")
        self._name(self.knob, "knob", "K")
        self._name(self.next, play.next_move, self.lesson.words.say("space"))
        self.back.setEnabled(play.can_go_back)
        self.switch.setVisible(other_page is not None)
        self.again.setVisible(play.can_race_again)
        self.knob.setVisible(play.can_turn_knob and play.stage is not Stage.KNOB)
        self.next.setEnabled(not self.racing)

    def _name(self, button: QPushButton, word: str, key: str) -> None:
        name_button(button, f"{self.lesson.words.say(word)} ({key})")


def _describe_race(race: Race, words: Words) -> str:
    """Progress is given in steps, since a percentage would read as an accuracy."""
    if not any(run.facts for run in race.runs):
        return words.say("starting")
    if all(run.facts.get("status") in ("finished", "failed") for run in race.runs):
        return words.say("measuring")
    arms_and_runs = zip(race.round.arms, race.runs, strict=True)
    return "  ·  ".join(_describe_progress(arm.name, run, words) for arm, run in arms_and_runs)


def _describe_progress(name: str, run: RunContents, words: Words) -> str:
    status = run.facts.get("status", "running")
    progress = run.facts.get("progress")
    if status != "running":
        return words.say(status if status in ("finished", "failed") else "stopped", arm=name)
    if not progress:
        return words.say("waiting", arm=name)
    if progress["activity"] == "compiling":
        return words.say("compiling", arm=name)
    steps = run.facts["plan"]["total_steps"]
    return words.say("progress", arm=name, step=f"{progress['step']:,}", steps=f"{steps:,}")
