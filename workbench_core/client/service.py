"""Sends requests to the service process, which does whatever needs torch."""

from collections.abc import Callable

from workbench_core.client.child import Child
from workbench_core.errors import Cancelled
from workbench_core.spec.protocol.base import Progress, ReplyT, Request, ignore_progress
from workbench_core.spec.protocol.messages import Failure, ProgressUpdate, ServiceJob, ServiceReply

_POLL_SECONDS = 0.05


class Service:
    """A handle on a service process, for use by one thread at a time.

    The process starts with the first request, and starts again if it has died or was cancelled.
    """

    def __init__(self) -> None:
        self._child: Child | None = None

    def start(self) -> None:
        """Starts the process unless it is running, and does not wait for it to be ready."""
        self._living_child(cancelled=lambda: False)

    def ask(
        self,
        request: Request[ReplyT],
        progress: Progress = ignore_progress,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> ReplyT:
        """Waits for the reply. Raises the handler's error, or `Cancelled` once `cancelled()`."""
        job = ServiceJob(name=type(request).__name__, fields=request.dump())
        return request.load_reply(self.do(job, progress, cancelled))

    def do(self, job: ServiceJob, progress: Progress, cancelled: Callable[[], bool]) -> object:
        """As `ask`, for a request and a reply in the form in which they travel."""
        child = self._living_child(cancelled)
        try:
            child.send(job)
            reply = _wait_for_reply(child, progress, cancelled)
        except BaseException:
            # The service may still be at work, and its reply must not reach the next caller.
            self.close()
            raise
        if isinstance(reply, Failure):
            raise reply.to_error()
        return reply.answer

    def close(self) -> None:
        """Kills the process, if there is one."""
        if self._child is not None:
            self._child.kill()
            self._child = None

    def _living_child(self, cancelled: Callable[[], bool]) -> Child:
        if self._child is None or not self._child.alive:
            self.close()
            self._child = self._new_child(cancelled)
        return self._child

    def _new_child(self, cancelled: Callable[[], bool]) -> Child:
        return Child("workbench_core.backend.service.process")


def _wait_for_reply(
    child: Child, progress: Progress, cancelled: Callable[[], bool]
) -> ServiceReply | Failure:
    while True:
        message = child.receive(_POLL_SECONDS)
        if isinstance(message, ServiceReply | Failure):
            return message
        if isinstance(message, ProgressUpdate):
            progress(*message.progress)
        if cancelled():
            raise Cancelled("Cancelled.")
