"""Timings need the machine to themselves. This waits for that, and keeps other work away."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from workbench_core.errors import Cancelled, InputError
from workbench_core.spec.experiment.records import Fact
from workbench_core.store.activity import active_paths, listed_as_active, machine_folder
from workbench_core.store.follower import Follower
from workbench_core.store.lock import WriterLock, is_locked
from workbench_core.studies.listener import Listener
from workbench_core.studies.whole_runs.pool import DeviceLocks

_POLL_SECONDS = 0.25
OTHER_TIMINGS = "another study's timings"


class Machine:
    """One study's share of this machine. The study either times alone, or trains beside others."""

    def __init__(
        self, folder: Callable[[], Path], devices: Callable[[], list[str]], listener: Listener
    ) -> None:
        """`folder` gives the study's own, whose runs do not disturb it."""
        self.is_held = False
        self.own_runs: list[str] = []
        """The names of the study's run files, for those that do not lie in its folder."""
        self._folder = folder
        self._devices = devices
        self._listener = listener
        self._watched: dict[Path, _WatchedRun] = {}
        self._device_locks = DeviceLocks()
        self._lock_file = machine_folder() / "timing.lock"
        self._lock = WriterLock(self._lock_file)

    def disturbance(self) -> str:
        """What would spoil a timing now, in words. It is "" if the machine is quiet."""
        if other_work := self._other_work():
            return other_work
        if not all(map(self._device_locks.is_free, self._devices())):
            return "the queue"
        return ""

    def _other_work(self) -> str:
        if self.is_timed_by_another():
            return OTHER_TIMINGS
        for path in active_paths():
            if path.is_relative_to(self._folder()) or path.name in self.own_runs:
                continue
            if path.parent == self._folder().parent and path.suffix != ".h5":
                return "another study"
            if not self._watched.setdefault(path, _WatchedRun(path)).is_paused():
                return f"the run {path.name}"
        return ""

    def is_timed_by_another(self) -> bool:
        return not self.is_held and is_locked(self._lock_file)

    def hold(self) -> None:
        """Returns once the machine is quiet. No job and no other study then starts on it."""
        while True:
            disturbance = self.disturbance()
            if self.is_held and not disturbance:
                return
            # Work may begin while the locks are being taken, so the loop then looks again.
            if disturbance or not self.try_to_hold():
                self.release()
                self._wait(f"Waiting for {disturbance or 'training'} to end, to take timings")

    def try_to_hold(self) -> bool:
        """Call `release` if it returns False."""
        self.is_held = (
            self._lock_timings()
            and all(map(self._device_locks.take, self._devices()))
            and self._listener.may_time()
        )
        return self.is_held

    def release(self) -> None:
        self._unlock_timings()
        self._device_locks.hand_back(self._device_locks.held)
        if self.is_held:
            self.is_held = False
            self._listener.timing_ended()

    def close(self) -> None:
        self.release()

    def _lock_timings(self) -> bool:
        self._lock_file.parent.mkdir(parents=True, exist_ok=True)
        return self._lock.acquire(timeout=0.1)

    def _unlock_timings(self) -> None:
        self._lock.release()

    def _listed(self) -> AbstractContextManager[None]:
        return listed_as_active(self._folder())

    @contextmanager
    def shared(self) -> Iterator[None]:
        """For work that is not timed. It waits for other studies' timings, as they do for it."""
        while True:
            with self._listed():
                if not self.is_timed_by_another():
                    yield
                    return
            self._wait(f"Waiting for {OTHER_TIMINGS} to end")

    def _wait(self, message: str) -> None:
        if self._listener.cancelled():
            raise Cancelled("Cancelled.")
        self._listener.progress(message, 0, 0)
        time.sleep(_POLL_SECONDS)


class _WatchedRun:
    """Follows another process's run, and reads only what is new each time."""

    def __init__(self, path: Path) -> None:
        self._follower = Follower(path)
        self._activity = ""

    def is_paused(self) -> bool:
        with suppress(InputError):  # It may not have made its file yet.
            for record in self._follower.poll():
                if isinstance(record, Fact) and record.name == "progress":
                    self._activity = record.value["activity"]
        return self._activity == "paused"
