"""Sends requests to the service process, without ever making the window wait."""

from collections.abc import Callable

from PySide6.QtCore import QObject

from app.state.background import BackgroundTasks
from app.state.hosts import Hosts
from workbench_core.client.hosts.service import HostService
from workbench_core.client.service import Service
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.spec.catalog.sources import missing_downloads
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.host_paths import is_on_host
from workbench_core.spec.protocol.base import Progress, ReplyT, Request, ignore_progress


def has_data_on_host(experiment: Experiment) -> bool:
    return any(map(is_on_host, experiment.data.sources))


def _refuse_to_download(experiment: Experiment) -> None:
    if missing := missing_downloads(experiment.data.sources):
        raise InputError(
            f"{missing} must be downloaded first. Press Download in the Data panel, or Train.",
            "data.source",
        )


class ServiceClient(QObject):
    """One service process, which starts with the first request and answers one at a time.

    Requests about data that lies on a host go to a service on the chosen one of `hosts`.
    """

    def __init__(self, parent: QObject, hosts: Hosts) -> None:
        super().__init__(parent)
        self._hosts = hosts
        self._service = Service()
        self._host_service: HostService | None = None
        self._tasks = BackgroundTasks(self)

    def ask(
        self,
        request: Request[ReplyT],
        on_reply: Callable[[ReplyT | TrickbenchError], None],
        on_progress: Progress = ignore_progress,
        interruptible: bool = False,
        may_download: bool = False,
    ) -> None:
        """The reply, or the error, goes to `on_reply` and nowhere else.

        A request replaces an unanswered one of the same type with the same callback. If that
        one is `interruptible`, the process is restarted rather than left to finish it.
        Most requests follow an edit unasked, so only one that `may_download` fetches a dataset.
        """
        progress = self._tasks.reporter(on_progress)
        experiment = getattr(request, "experiment", None)
        host = self._hosts.chosen if experiment and has_data_on_host(experiment) else None

        def work() -> ReplyT:
            if experiment and not may_download:
                _refuse_to_download(experiment)
            return self._service_on(host).ask(request, progress, self._tasks.should_stop)

        self._tasks.submit(
            work,
            on_reply,
            key=(type(request).__name__, on_reply),
            interruptible=interruptible,
        )

    def withdraw(
        self, kind: type[Request[ReplyT]], on_reply: Callable[[ReplyT | TrickbenchError], None]
    ) -> None:
        """Make sure that `on_reply` does not get the reply to an unanswered request."""
        self._tasks.drop((kind.__name__, on_reply))

    def cancel(self) -> None:
        """End every request with `Cancelled`, since the waiting ones would read the same data."""
        self._tasks.cancel_all()

    def shut_down(self) -> None:
        self._tasks.shut_down()
        self._service.close()
        if self._host_service is not None:
            self._host_service.close()

    def _service_on(self, host: str | None) -> Service:
        if host is None:
            return self._service
        if self._host_service is not None and self._host_service.host != host:
            self._host_service.close()
            self._host_service = None
        if self._host_service is None:
            self._host_service = HostService(host)
        return self._host_service
