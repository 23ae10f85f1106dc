"""The user's hosts, what is known of their devices, and which of them are chosen."""

import json
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

from PySide6.QtCore import QObject, QSettings, Signal

from app.state.background import BackgroundTasks
from app.state.feed import RunFeed
from workbench_core.client.hosts import known
from workbench_core.client.hosts.service import HostReport, HostService, check_host
from workbench_core.client.hosts.ssh_config import configured_hosts
from workbench_core.errors import TrickbenchError
from workbench_core.spec.experiment.formatting import describe_progress
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.hosts import DeviceMemory, DeviceMemoryRequest
from workbench_core.spec.protocol.whole_runs import THIS_MACHINE
from workbench_core.studies.saved.question import hosts_of


@dataclass
class Host:
    """One machine that `ssh` can reach."""

    name: str
    is_added: bool = False
    """Whether it was added to Trickbench, and does not come only from the ssh configuration."""
    program: str = ""
    devices: dict[str, str] = field(default_factory=dict)
    """The name of each device's hardware, as it was when the host last answered."""
    report: HostReport | None = None
    activity: str = ""
    """What is being done to reach or check it. Empty while nothing is."""
    problem: str = ""


class Hosts(QObject):
    """Connects to a host only when the user chooses or checks it, and always in the background."""

    changed = Signal()
    choice_changed = Signal()
    """`chosen` has changed."""
    dialog_requested = Signal()

    def __init__(self, settings: QSettings, parent: QObject) -> None:
        super().__init__(parent)
        self.by_name: dict[str, Host] = {}
        self.chosen: str | None = settings.value("hosts/chosen", "", str) or None  # type: ignore[assignment]
        """The host that Train uses, or None for this machine."""
        self.problem = ""
        """Why the list of hosts could not be read or changed."""
        self._helpers: list[str] = []
        self._settings = settings
        self._files = BackgroundTasks(self)
        self._connections: dict[str, BackgroundTasks] = {}
        """A thread for each host, so that one that does not answer holds up no other."""
        if self.chosen:
            self._remember(self.chosen)

    @property
    def for_studies(self) -> tuple[str, ...]:
        """The machines of a study or a sweep, the chosen one first. Empty for this one alone."""
        return hosts_of([self.chosen or THIS_MACHINE, *self._helpers])

    def to_continue(self, feed: RunFeed) -> str | None:
        """The host on which a run resumes or branches: the one that it came home from.

        A run file may be anyone's, so the name in it counts only if it is one of the user's hosts.
        """
        was_given_up = "host" in feed.contents.facts and feed.status == "interrupted"
        return feed.host if feed.host in self.by_name and not was_given_up else None

    def choose(self, name: str | None) -> None:
        """Train on this host from now on, and ask it for its devices."""
        if name != self.chosen:
            self.chosen = name
            self._settings.setValue("hosts/chosen", name or "")
            self.choice_changed.emit()
        if name is not None and not self.by_name[name].activity:
            self._connect(name, _ask_for_devices)
        self.changed.emit()

    def use_for_studies(self, name: str, used: bool) -> None:
        """Have a further machine share the runs of studies and sweeps, or no longer."""
        self._helpers = [each for each in self._helpers if each != name]
        if used:
            self._helpers.append(name)
        self.changed.emit()

    def refresh(self) -> None:
        self._change_list(lambda: None)

    def add(self, name: str, program: str = "") -> None:
        """Raises `InputError` at once if the name or the path cannot be used."""
        known.check_host_name(name)
        known.check_program(program)
        self._change_list(partial(known.save_host, name, program))

    def remove(self, name: str) -> None:
        self._change_list(partial(known.remove_host, name))

    def check(self, name: str) -> None:
        """Run the host's doctor. The result is its `report`, or its `problem`."""
        self.by_name[name].report = None
        self._connect(name, check_host)
        self.changed.emit()

    def cancel(self, name: str) -> None:
        if name in self._connections:
            self._connections[name].drop_all()
        self.by_name[name].activity = ""
        self.changed.emit()

    def _change_list(self, change: Callable[[], object]) -> None:
        def change_and_list() -> tuple[dict[str, str], list[str]]:
            change()
            return known.saved_hosts(), configured_hosts()

        self._files.submit(change_and_list, self._on_listed)

    def _on_listed(self, lists: tuple[dict[str, str], list[str]] | TrickbenchError) -> None:
        if isinstance(lists, TrickbenchError):
            self.problem = str(lists)
            self.changed.emit()
            return
        self.problem = ""
        added, configured = lists
        names = dict.fromkeys([*added, *configured])
        for gone in self.by_name.keys() - names.keys():
            self.cancel(gone)
            self.use_for_studies(gone, False)
            if gone == self.chosen:
                self.choose(None)
        self.by_name = {name: self._remember(name) for name in names}
        for name, host in self.by_name.items():
            host.is_added, host.program = name in added, added.get(name, "")
        self.changed.emit()

    def _remember(self, name: str) -> Host:
        if name not in self.by_name:
            self.by_name[name] = Host(name, devices=self._stored_devices().get(name, {}))
        return self.by_name[name]

    def _stored_devices(self) -> dict[str, dict[str, str]]:
        try:
            return dict(json.loads(str(self._settings.value("hosts/devices", "{}"))))
        except (ValueError, TypeError):
            return {}

    def _connect(self, name: str, ask: Callable[..., HostReport | list[DeviceMemory]]) -> None:
        host = self.by_name[name]
        host.activity, host.problem = f"Connecting to {name}", ""
        if name not in self._connections:
            self._connections[name] = BackgroundTasks(self)
        tasks = self._connections[name]
        work = partial(
            ask, name, tasks.reporter(partial(self._on_progress, host)), tasks.should_stop
        )
        tasks.submit(work, partial(self._on_answer, host), key="ask", interruptible=True)

    def _on_progress(self, host: Host, doing: str, done: int, total: int) -> None:
        host.activity = describe_progress(doing, done, total)
        self.changed.emit()

    def _on_answer(
        self, host: Host, answer: HostReport | list[DeviceMemory] | TrickbenchError
    ) -> None:
        host.activity = ""
        if isinstance(answer, TrickbenchError):
            host.problem = str(answer)
        else:
            if isinstance(answer, HostReport):
                host.report = answer
                answer = answer.devices
            host.devices = {each.device: each.name for each in answer} or host.devices
            stored = self._stored_devices() | {host.name: host.devices}
            self._settings.setValue("hosts/devices", json.dumps(stored))
        self.changed.emit()


def _ask_for_devices(
    name: str, progress: Progress, cancelled: Callable[[], bool]
) -> list[DeviceMemory]:
    with closing(HostService(name)) as service:
        return service.ask(DeviceMemoryRequest(), progress, cancelled)
