"""`BackgroundTasks`, which runs all of the window's background work."""

import threading

import pytest

from app.state.background import BackgroundTasks
from workbench_core.errors import Cancelled, InputError, TrickbenchError


@pytest.fixture
def tasks(qapp):
    tasks = BackgroundTasks(qapp)
    yield tasks
    tasks.shut_down()
    tasks.deleteLater()


class HeldWork:
    """Work that goes on until it is released, or asked to stop."""

    def __init__(self, tasks):
        self.tasks = tasks
        self.started = threading.Event()
        self.released = threading.Event()
        self.was_stopped = False

    def __call__(self):
        self.started.set()
        while not self.released.wait(0.001):
            if self.tasks.should_stop():
                self.was_stopped = True
                raise Cancelled("Cancelled.")
        return "held"


def hold(tasks, on_done, **options):
    work = HeldWork(tasks)
    tasks.submit(work, on_done, **options)
    assert work.started.wait(30)
    return work


def test_work_runs_on_another_thread_and_reports_on_the_main_one(tasks, qtbot):
    calls = []

    def record(value):
        calls.append((value, threading.get_ident()))

    def work():
        tasks.reporter(record)("half done")
        return threading.get_ident()

    tasks.submit(work, record)
    qtbot.waitUntil(lambda: len(calls) == 2)
    (progress, progress_thread), (work_thread, result_thread) = calls
    assert progress == "half done"
    assert progress_thread == result_thread == threading.get_ident() != work_thread


def test_an_error_goes_to_the_callback_and_later_tasks_still_run(tasks, qtbot):
    def refuse():
        raise InputError("No.")

    results = []
    for work in (refuse, lambda: 1 / 0, lambda: "fine"):
        tasks.submit(work, results.append)
    qtbot.waitUntil(lambda: len(results) == 3)
    assert isinstance(results[0], InputError)
    assert isinstance(results[1], TrickbenchError) and "ZeroDivisionError" in str(results[1])
    assert results[2] == "fine"


@pytest.mark.parametrize("interruptible", [False, True])
def test_only_the_newest_task_with_a_key_is_answered(tasks, qtbot, interruptible):
    results = []
    running = hold(tasks, results.append, key="shapes", interruptible=interruptible)
    tasks.submit(lambda: "outdated", results.append, key="shapes")
    tasks.submit(lambda: "newest", results.append, key="shapes")
    tasks.submit(lambda: "unrelated", results.append, key="data")
    if not interruptible:
        qtbot.wait(20)
        running.released.set()
    qtbot.waitUntil(lambda: "unrelated" in results)
    assert results == ["newest", "unrelated"]
    assert running.was_stopped == interruptible


def test_cancelling_ends_the_running_and_the_waiting_tasks_with_cancelled(tasks, qtbot):
    results = []
    hold(tasks, results.append)
    tasks.submit(lambda: "waiting", results.append)
    tasks.cancel_all()
    tasks.submit(lambda: "later", results.append)
    qtbot.waitUntil(lambda: "later" in results)
    assert [type(result) for result in results] == [Cancelled, Cancelled, str]


def test_nothing_is_called_or_started_after_shutting_down(tasks, qtbot):
    results = []
    running = hold(tasks, results.append)
    tasks.shut_down()
    tasks.submit(lambda: "late", results.append)
    qtbot.wait(20)
    assert running.was_stopped and not tasks.isRunning() and results == []


@pytest.mark.parametrize("interruptible", [False, True])
def test_a_replaced_task_reports_progress_unless_it_is_being_stopped(tasks, qtbot, interruptible):
    calls = []
    started, replaced = threading.Event(), threading.Event()

    def work():
        started.set()
        replaced.wait(30)
        tasks.reporter(calls.append)("progress")
        return "outdated"

    tasks.submit(work, calls.append, key="data", interruptible=interruptible)
    assert started.wait(30)
    tasks.submit(lambda: "newest", calls.append, key="data")
    replaced.set()
    qtbot.waitUntil(lambda: "newest" in calls)
    assert calls == (["newest"] if interruptible else ["progress", "newest"])
