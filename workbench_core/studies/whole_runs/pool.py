"""Spreads tasks over the queue's free devices, by taking the queue's own locks for a while."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from time import sleep
from typing import Protocol

from workbench_core.store.lock import WriterLock, is_locked
from workbench_core.studies.hosts import by_host
from workbench_core.studies.jobs import JobFolder
from workbench_core.studies.runner import dispatch

_POLL_SECONDS = 0.1
_MOST_DEVICES = 64


class DeviceLocks:
    """The devices that this process has taken from the queue."""

    def __init__(self) -> None:
        self._queue = JobFolder()
        self._held: dict[str, WriterLock] = {}

    @property
    def held(self) -> list[str]:
        return list(self._held)

    def is_free(self, device: str) -> bool:
        """Whether no runner of the queue, and no other study, has it."""
        return device in self._held or not is_locked(self._queue.lock_file(device))

    def take(self, device: str) -> bool:
        if device not in self._held and self.is_free(device):
            self._queue.path.mkdir(parents=True, exist_ok=True)
            lock = WriterLock(self._queue.lock_file(device))
            if lock.acquire(timeout=0.1):
                self._held[device] = lock
        return device in self._held

    def hand_back(self, devices: Sequence[str]) -> None:
        """Frees the devices, and starts the jobs that were queued for them meanwhile."""
        for device in devices:
            self._held.pop(device).release()
        if devices:
            dispatch(self._queue)


class Task(Protocol):
    """Work for one device."""

    @property
    def devices(self) -> list[str]:
        """The devices that it may use."""

    @property
    def takes_all_devices(self) -> bool:
        """Whether it needs all those of one machine."""

    def claim(self, device: str) -> bool:
        """Returns False while it has to wait for another process."""

    def run(self, device: str) -> None:
        """Does the work. This is called in a thread of its own."""

    def stop(self, at_once: bool) -> None:
        """Asks `run` to return, once it has saved its work or at once. It is called repeatedly."""


class DevicePool:
    """Runs tasks in order, as many at once as there are free devices.

    If the queue has every device, one task at a time shares a device with it.
    """

    def __init__(self, on_idle: Callable[[str], None] = lambda device: None) -> None:
        """`on_idle` is told of a device just before the queue gets it back."""
        self._on_idle = on_idle
        self._locks = DeviceLocks()
        self._running: dict[Future[None], tuple[Task, list[str]]] = {}

    def run(self, tasks: Sequence[Task], tick: Callable[[], None]) -> None:
        """Calls `tick` often. If that raises an error, the tasks are stopped first."""
        waiting = list(tasks)
        with ThreadPoolExecutor(_MOST_DEVICES, thread_name_prefix="study") as threads:
            try:
                while waiting or self._running:
                    tick()
                    for task in list(waiting):
                        if (devices := self._place(task)) and task.claim(devices[0]):
                            waiting.remove(task)
                            self._running[threads.submit(task.run, devices[0])] = task, devices
                    self._hand_back_idle()
                    self._wait_briefly()
            finally:
                self._stop_all()
                self._hand_back_idle()

    def _busy_devices(self) -> set[str]:
        return {device for _, devices in self._running.values() for device in devices}

    def _place(self, task: Task) -> list[str]:
        """The devices that the task can start on now, or none."""
        busy = self._busy_devices()
        if task.takes_all_devices:
            for devices in by_host(task.devices).values():
                if busy.isdisjoint(devices):
                    for device in devices:
                        self._locks.take(device)
                    return devices
            return []
        for device in task.devices:
            if device not in busy and self._locks.take(device):
                return [device]
        return [] if self._running else task.devices[:1]

    def _hand_back_idle(self) -> None:
        idle = [device for device in self._locks.held if device not in self._busy_devices()]
        for device in idle:
            self._on_idle(device)
        self._locks.hand_back(idle)

    def _wait_briefly(self) -> None:
        if not self._running:
            sleep(_POLL_SECONDS)
        for future in wait(self._running, _POLL_SECONDS, FIRST_COMPLETED).done:
            del self._running[future]
            future.result()

    def _stop_all(self) -> None:
        at_once = False
        while self._running:
            try:
                for task, _ in self._running.values():
                    task.stop(at_once)
                with suppress(Exception):  # The error that ends the pool is already on its way.
                    self._wait_briefly()
            except KeyboardInterrupt:
                at_once = True
