"""Where a class stands in a lesson, and what it has guessed and measured so far."""

from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial

from PySide6.QtCore import QObject, Signal

from app.state.workbench import Workbench
from workbench_core.errors import TrickbenchError
from workbench_core.lessons import tries
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.lesson_options import Answer
from workbench_core.lessons.result import Result
from workbench_core.lessons.rounds import Round
from workbench_core.spec.experiment.records import Record
from workbench_core.store.contents import RunContents


class Stage(Enum):
    """The screens of a round. A race runs on the question's screen, or on the knob's."""

    QUESTION = auto()
    PAGES = auto()
    """The pages of a demonstration."""
    CONCLUSION = auto()
    KNOB = auto()


@dataclass(eq=False)
class Race:
    """The records of both arms, and once they have ended, the result."""

    round: Round
    runs: tuple[RunContents, RunContents] = field(
        default_factory=lambda: (RunContents(), RunContents())
    )
    result: Result | None = None


@dataclass
class _RoundState:
    """What is kept of a round while the class moves through the lesson."""

    race: Race | None = None
    """The lesson's own race, once it has ended."""
    is_announced: bool = False
    """Whether `concluded` has been emitted for that race."""
    tried: dict[int, Race] = field(default_factory=dict)
    """The student's races, by the index of the knob's value."""
    knob_index: int | None = None


class LessonPlay(QObject):
    """Moves through a lesson. No move discards a guess or a result."""

    changed = Signal()
    recorded = Signal()
    """The race that is running has new records."""
    race_started = Signal(int)
    """The lesson's own race of that round has started."""
    concluded = Signal(int)
    """That round's conclusion is shown for the first time since its race."""
    knob_tried = Signal(int, str, object)
    """The round's index, the name of the knob's value, and the `Result`."""
    finished = Signal()
    """The class has gone on from the last round."""

    def __init__(self, workbench: Workbench, lesson: Lesson, parent: QObject) -> None:
        super().__init__(parent)
        self._workbench = workbench
        self.lesson = lesson
        self.round_index = 0
        self.stage = Stage.QUESTION
        self.page_index = 0
        self.guesses: dict[int, Answer] = {}
        self.running: Race | None = None
        self.error = ""
        """Why the last race could not run."""
        self._rounds = [_RoundState() for _ in lesson.rounds]

    @property
    def round(self) -> Round:
        return self.lesson.rounds[self.round_index]

    @property
    def _state(self) -> _RoundState:
        return self._rounds[self.round_index]

    @property
    def results(self) -> dict[int, Result]:
        """The results of the lesson's own races, by round. A try of the knob is never one."""
        races = {index: state.race for index, state in enumerate(self._rounds)}
        return {index: race.result for index, race in races.items() if race and race.result}

    @property
    def result(self) -> Result | None:
        return self.results.get(self.round_index)

    @property
    def tried(self) -> dict[int, Result]:
        """The results of this round's tries, by the index of the knob's value."""
        return {index: race.result for index, race in self._state.tried.items() if race.result}

    @property
    def knob_index(self) -> int:
        return self._state.knob_index or 0

    @property
    def shown_race(self) -> Race | None:
        """The race whose figures belong on the screen."""
        if self.running is not None:
            return self.running
        if self.stage is Stage.KNOB:
            return self._state.tried.get(self.knob_index, self._state.race)
        return None if self.stage is Stage.QUESTION else self._state.race

    @property
    def can_guess(self) -> bool:
        return self.running is None and self.result is None

    @property
    def can_race_again(self) -> bool:
        return self.running is None and self.result is not None and self.stage is not Stage.PAGES

    @property
    def can_turn_knob(self) -> bool:
        is_after_race = self.stage in (Stage.CONCLUSION, Stage.KNOB)
        return self.round.knob is not None and is_after_race and self.running is None

    @property
    def can_go_back(self) -> bool:
        return self.running is not None or self.stage is not Stage.QUESTION or self.round_index > 0

    @property
    def next_move(self) -> str:
        """What `go_on` would do, as the key of its word."""
        is_untried = self.stage is Stage.KNOB and self.knob_index not in self._state.tried
        if self.result is None or is_untried or self.running is not None:
            return "run" if self.round.options.demonstration else "race"
        if self.stage is Stage.QUESTION:
            return "result"
        if self.stage is Stage.PAGES:
            return "next_step"
        return "finish" if self.round_index + 1 == len(self.lesson.rounds) else "next_round"

    def open(self, lesson: Lesson, round_index: int = 0) -> None:
        """Starts the lesson afresh."""
        self.lesson = lesson
        self.guesses = {}
        self._rounds = [_RoundState() for _ in lesson.rounds]
        self._enter_round(round_index)

    def guess(self, choice: int) -> None:
        answers = list(self.round.choices)
        if self.can_guess and choice < len(answers):
            self.guesses[self.round_index] = answers[choice]
        self.changed.emit()

    def go_on(self) -> None:
        if self.running is not None:
            return
        match self.next_move:
            case "race" | "run":
                self._start_race()
            case "result":
                self._show_page(0)
            case "next_step":
                self._show_page(self.page_index + 1)
            case "next_round":
                self._enter_round(self.round_index + 1)
            case "finish":
                self.finished.emit()

    def go_back(self) -> None:
        """Stops a race, or else goes one screen back."""
        if self.running is not None:
            self._stop_race()
            self._show(self.stage)
        elif self.stage is Stage.KNOB:
            self._show(Stage.CONCLUSION)
        elif self.stage is not Stage.QUESTION:
            self._show_page(self.page_index - 1)
        elif self.round_index > 0:
            self._enter_round(self.round_index - 1, at_its_end=True)

    def race_again(self) -> None:
        """The earlier result stays until the new race has ended, and the guess stays for good."""
        if self.can_race_again:
            self._start_race()

    def show_knob(self) -> None:
        if not self.can_turn_knob:
            return
        state = self._state
        if state.knob_index is None:
            state.knob_index = tries.original_index(self.round, self.lesson.words)
            if state.knob_index is not None and state.race is not None:
                state.tried[state.knob_index] = state.race
            else:
                state.knob_index = 0
        self._show(Stage.KNOB)

    def turn_knob(self, index: int) -> None:
        knob = self.round.knob
        if knob is not None and self.can_turn_knob and self.stage is Stage.KNOB:
            self._state.knob_index = min(max(index, 0), len(knob.values) - 1)
            self._show(Stage.KNOB)

    def _enter_round(self, index: int, at_its_end: bool = False) -> None:
        self._stop_race()
        self.round_index = index
        if at_its_end and self.result is not None:
            self._show_page(len(self.result.frames))
        else:
            self._show(Stage.QUESTION)

    def _show(self, stage: Stage) -> None:
        self.stage = stage
        self.error = ""
        self.changed.emit()

    def _show_page(self, index: int) -> None:
        """The question comes before a demonstration's pages, and the conclusion after them."""
        assert self.result is not None
        self.page_index = index
        if index < 0:
            self._show(Stage.QUESTION)
        elif index < len(self.result.frames):
            self._show(Stage.PAGES)
        else:
            self._show(Stage.CONCLUSION)
            if not self._state.is_announced:
                self._state.is_announced = True
                self.concluded.emit(self.round_index)

    def _stop_race(self) -> None:
        if self.running is not None:
            self._workbench.races.abandon()
            self.running = None

    def _start_race(self) -> None:
        if not self._workbench.check_can_race(self.round.timed):
            return
        is_try = self.stage is Stage.KNOB
        round = self.round
        if is_try:
            round = tries.turned(round, self.knob_index, self.lesson.words)
        race = self.running = Race(round)
        self._workbench.races.run(
            round,
            self.lesson,
            partial(self._on_records, race),
            partial(self._on_result, race),
            earlier=self.result if is_try else None,
        )
        self._show(Stage.KNOB if is_try else Stage.QUESTION)
        if not is_try:
            self.race_started.emit(self.round_index)

    def _on_records(self, race: Race, side: int, records: list[Record]) -> None:
        race.runs[side].add(records)
        self.recorded.emit()

    def _on_result(self, race: Race, result: Result | TrickbenchError) -> None:
        self.running = None
        if isinstance(result, TrickbenchError):
            self.error = str(result)
            self.changed.emit()
            return
        race.result = result
        state = self._state
        if self.stage is Stage.KNOB:
            state.tried[self.knob_index] = race
            self._show(Stage.KNOB)
            name = tries.value_names(self.round, self.lesson.words)[self.knob_index]
            self.knob_tried.emit(self.round_index, name, result)
        else:
            state.tried = {
                index: race if each is state.race else each for index, each in state.tried.items()
            }
            state.race = race
            state.is_announced = False
            self._show_page(0)
