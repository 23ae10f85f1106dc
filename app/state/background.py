"""Runs slow work on a thread, so that the window never waits for it."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import QObject, QThread, Signal

from workbench_core.errors import Cancelled, TrickbenchError, first_line

T = TypeVar("T")


@dataclass(eq=False)
class _Task:
    key: Hashable
    work: Callable[[], Any]
    on_done: Callable[[Any], None]
    interruptible: bool
    cancelled: bool = False
    """Its work has been asked to stop."""
    dropped: bool = False
    """Its result is no longer wanted."""

    def drop(self) -> None:
        self.dropped = True
        if self.interruptible:
            self.cancelled = True


class BackgroundTasks(QThread):
    """A queue of tasks that run one at a time on a thread, which starts with the first of them.

    Each task has its own callback, which is called on the main thread.
    """

    _posted = Signal(object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._condition = threading.Condition()
        self._waiting: dict[Hashable, _Task] = {}
        self._running: _Task | None = None
        self._undelivered: set[_Task] = set()
        """Tasks that have started, and whose callback has not been called yet."""
        self._closed = False
        self._posted.connect(self._deliver)

    def submit(
        self,
        work: Callable[[], T],
        on_done: Callable[[T | TrickbenchError], None],
        key: Hashable = None,
        interruptible: bool = False,
    ) -> None:
        """Queue `work`. Its result, or the error that it raised, goes to `on_done`.

        A task replaces an earlier one with the same `key`, whose callback is then never called.
        If that one is running, it is asked to stop only if it is `interruptible`.
        """
        task = _Task(object() if key is None else key, work, on_done, interruptible)
        with self._condition:
            if self._closed:
                return
            self._drop_started(task.key)
            self._waiting[task.key] = task
            self._condition.notify()
        self.start()

    def drop(self, key: Hashable) -> None:
        """Forget the task with this key, without calling its callback."""
        with self._condition:
            self._waiting.pop(key, None)
            self._drop_started(key)

    def _drop_started(self, key: Hashable) -> None:
        for task in self._undelivered:
            if task.key == key:
                task.drop()

    def cancel_all(self) -> None:
        """Ask the running task to stop, and end the waiting ones with `Cancelled`."""
        with self._condition:
            waiting = list(self._waiting.values())
            self._waiting.clear()
            if self._running is not None:
                self._running.cancelled = True
        for task in waiting:
            task.on_done(Cancelled("Cancelled."))

    def drop_all(self) -> None:
        """Forget every task, without calling its callback."""
        with self._condition:
            self._waiting.clear()
            for task in self._undelivered:
                task.drop()

    def shut_down(self) -> None:
        """Ask the running task to stop and wait for it. No callback is called afterwards."""
        with self._condition:
            self._closed = True
            self._condition.notify()
        self.wait()

    # For the work to call, on the thread.

    def should_stop(self) -> bool:
        return self._closed or (self._running is not None and self._running.cancelled)

    def reporter(self, callback: Callable[..., None]) -> Callable[..., None]:
        """Wrap `callback`, so that the work can report its progress to the main thread.

        A replaced task that is left to finish goes on reporting, since its successor waits for it.
        """

        def call_back(task: _Task | None, *arguments: object) -> None:
            if task is None or not (task.dropped and task.cancelled):
                callback(*arguments)

        def report(*arguments: object) -> None:
            self._posted.emit(None, partial(call_back, self._running, *arguments))

        return report

    def run(self) -> None:
        while task := self._take_next():
            try:
                result = task.work()
            except TrickbenchError as error:
                result = error
            except Exception as error:
                result = TrickbenchError(f"{type(error).__name__}: {first_line(error)}")
            self._posted.emit(task, partial(task.on_done, result))
            self._posted.emit(None, partial(self._undelivered.discard, task))

    def _take_next(self) -> _Task | None:
        with self._condition:
            self._running = None
            self._condition.wait_for(lambda: self._waiting or self._closed)
            if self._closed:
                return None
            self._running = self._waiting.pop(next(iter(self._waiting)))
            self._undelivered.add(self._running)
            return self._running

    def _deliver(self, task: _Task | None, call: Callable[[], None]) -> None:
        dropped = task is not None and task.dropped
        if not (dropped or self._closed):
            call()
