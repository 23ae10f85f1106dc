"""Exports a lesson as a handout, after racing the rounds that have no result yet."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from app.state.workbench import Workbench
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.lessons.handout import check_handout_path, save_handout
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.result import Result
from workbench_core.lessons.runner import LessonRunner


@dataclass(frozen=True)
class _Job:
    lesson: Lesson
    results: dict[int, Result]
    path: Path
    answers_last: bool


class HandoutExport(QObject):
    """One export at a time. What it races is kept for the next, and hidden from the player."""

    progressed = Signal(str, int, int)
    """What it is doing, and how many of how many stages are done."""
    saved = Signal(Path, list)
    """The file, and a warning for each thing that it lacks."""
    failed = Signal(str)

    def __init__(self, workbench: Workbench, parent: QObject) -> None:
        super().__init__(parent)
        self._workbench = workbench
        self._races = workbench.races
        self._job: _Job | None = None
        self._raced_lesson: Lesson | None = None
        self._raced: dict[int, Result] = {}

    @property
    def is_busy(self) -> bool:
        return self._job is not None

    def missing_rounds(self, lesson: Lesson, results: Mapping[int, Result]) -> list[int]:
        usable = self._usable(lesson, results)
        return [index for index in range(len(lesson.rounds)) if index not in usable]

    def start(
        self, lesson: Lesson, results: Mapping[int, Result], path: Path, answers_last: bool
    ) -> None:
        """The user must have agreed to replace any file at `path`."""
        try:
            check_handout_path(path, replace=True)
        except InputError as error:
            self.failed.emit(str(error))
            return
        if self._races.racing is not None:
            self.failed.emit("A race is under way. Export again when it has ended.")
            return
        if lesson is not self._raced_lesson:
            self._raced_lesson, self._raced = lesson, {}
        self._job = _Job(lesson, self._usable(lesson, results), path, answers_last)
        self._go_on(self._job)

    def cancel(self) -> None:
        if self._job is not None:
            self._job = None
            self._races.abandon()

    def _usable(self, lesson: Lesson, results: Mapping[int, Result]) -> dict[int, Result]:
        """The results whose run files are still there. The player's come first."""
        own = self._raced if lesson is self._raced_lesson else {}
        return {
            index: result
            for index, result in (*own.items(), *results.items())
            if all(path.exists() for path in result.paths)
        }

    def _go_on(self, job: _Job) -> None:
        count = len(job.lesson.rounds)
        index = next((each for each in range(count) if each not in job.results), None)
        if index is None:
            self.progressed.emit("Drawing the handout", count, count + 1)
            self._races.use_runner(partial(_write, job), partial(self._on_written, job))
            return
        round = job.lesson.rounds[index]
        workbench = self._workbench
        if not workbench.can_train or (round.timed and not workbench.can_benchmark):
            self._fail(
                f"Round {index + 1} cannot be raced beside other work, because one of them takes "
                "timings. Export again when that work has ended."
            )
            return
        self.progressed.emit(f"Racing round {index + 1} of {count}", len(job.results), count + 1)
        self._races.run(round, job.lesson, lambda *_: None, partial(self._on_raced, job, index))

    def _on_raced(self, job: _Job, index: int, result: Result | TrickbenchError) -> None:
        if isinstance(result, TrickbenchError):
            self._fail(f"Round {index + 1} could not run. {result}")
        else:
            job.results[index] = self._raced[index] = result
            self._go_on(job)

    def _on_written(self, job: _Job, warnings: list[str] | TrickbenchError) -> None:
        if isinstance(warnings, TrickbenchError):
            self._fail(str(warnings))
        else:
            self._job = None
            self.saved.emit(job.path, warnings)

    def _fail(self, reason: str) -> None:
        self._job = None
        self.failed.emit(reason)


def _write(job: _Job, runner: LessonRunner, cancelled: Callable[[], bool]) -> list[str]:
    return save_handout(
        job.lesson,
        job.results,
        job.path,
        replace=True,
        answers_last=job.answers_last,
        runner=runner,
        cancelled=cancelled,
    )
