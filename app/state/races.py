"""Trains the two arms of a lesson's round, in the background."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from PySide6.QtCore import QObject

from app.state.background import BackgroundTasks
from workbench_core.errors import TrickbenchError
from workbench_core.spec.experiment.records import Record

if TYPE_CHECKING:  # The lessons are imported on first use, so that the window opens sooner.
    from workbench_core.lessons.lesson import Lesson
    from workbench_core.lessons.result import Result
    from workbench_core.lessons.rounds import Round
    from workbench_core.lessons.runner import LessonRunner
    from workbench_core.lessons.setup import Setup

T = TypeVar("T")


class RaceController(QObject):
    """Owns the `LessonRunner`, and knows whether a race is under way."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.racing: Round | None = None
        """The round whose arms are training."""
        self._tasks = BackgroundTasks(self)
        self._runner: LessonRunner | None = None

    @property
    def is_taking_timings(self) -> bool:
        return self.racing is not None and self.racing.timed

    def write_code(self, round: "Round", on_done: Callable[[str | TrickbenchError], None]) -> None:
        """Get the code in which the arms differ, or that with which a demonstration opens."""

        def write() -> str:
            runner = self._get_runner()
            return runner.opening_code(round) if round.options.demonstration else runner.code(round)

        self._tasks.submit(write, on_done, key="code")

    def fetch_setup(
        self, round: "Round", on_done: "Callable[[Setup | TrickbenchError], None]"
    ) -> None:
        """Get the arms' networks and some of their data. This also starts their processes early."""
        self._tasks.submit(lambda: self._get_runner().setup(round), on_done, key="setup")

    def run(
        self,
        round: "Round",
        lesson: "Lesson",
        on_records: Callable[[int, list[Record]], None],
        on_done: "Callable[[Result | TrickbenchError], None]",
        earlier: "Result | None" = None,
    ) -> None:
        """`on_records` gets the number of an arm, and its new records.

        An arm that is the same as in the `earlier` race is not trained again.
        """

        def race() -> "Result":
            watch = self._tasks.reporter(on_records)
            return self._get_runner().run(round, lesson.title, watch, lesson.words, earlier)

        def finish(result: "Result | TrickbenchError") -> None:
            self.racing = None
            on_done(result)

        self.racing = round
        # Only a race is worth interrupting, because that restarts the arms' processes.
        self._tasks.submit(race, finish, key="race", interruptible=True)

    def use_runner(
        self,
        work: "Callable[[LessonRunner, Callable[[], bool]], T]",
        on_done: Callable[[T | TrickbenchError], None],
    ) -> None:
        """Do other work in a race's place. It is given the runner, and a way to ask for a stop."""
        self._tasks.submit(
            lambda: work(self._get_runner(), self._tasks.should_stop),
            on_done,
            key="race",
            interruptible=True,
        )

    def abandon(self) -> None:
        """Stop the race. Its callbacks are not called after this."""
        self.racing = None
        self._tasks.drop("race")

    def release_processes(self) -> None:
        """End the arms' processes, which hold a copy of torch each."""
        self.abandon()
        self._tasks.drop_all()
        self._tasks.submit(self._close_runner, lambda _: None)

    def shut_down(self) -> None:
        self._tasks.shut_down()
        self._close_runner()

    def _get_runner(self) -> "LessonRunner":
        from workbench_core.lessons.runner import LessonRunner

        if self._runner is None:
            self._runner = LessonRunner(self._tasks.should_stop)
        return self._runner

    def _close_runner(self) -> None:
        if self._runner is not None:
            self._runner.close()
            self._runner = None
