"""Fetches the pictures or rows of listed samples as they come into view, and remembers them."""

from collections.abc import Callable, Iterable

from PySide6.QtCore import QObject, Signal

from app.state.service import ServiceClient
from workbench_core.errors import Cancelled, TrickbenchError
from workbench_core.spec.protocol.base import Request
from workbench_core.spec.protocol.labels import SampleView

MakeRequest = Callable[[list[int]], Request[list[SampleView]]]
_MOST_KEPT = 500


class SampleViews(QObject):
    """The samples of one dataset at a time, by their indices."""

    arrived = Signal()
    failed = Signal(str)

    def __init__(self, service: ServiceClient, parent: QObject) -> None:
        super().__init__(parent)
        self._service = service
        self._make_request: MakeRequest | None = None
        self._views: dict[int, SampleView] = {}
        self._wanted: list[int] = []
        self._asked_with: MakeRequest | None = None
        """What made the request that is unanswered, if there is one."""

    def use(self, make_request: MakeRequest | None) -> None:
        """Turn to another dataset, or to none."""
        self._make_request = make_request
        self._views.clear()
        self._wanted = []

    def get(self, index: int) -> SampleView | None:
        return self._views.get(index)

    def want(self, indices: Iterable[int]) -> None:
        """Fetch those that are missing, in place of any that were wanted before."""
        self._wanted = list(dict.fromkeys(indices))
        missing = [index for index in self._wanted if index not in self._views]
        if missing and self._make_request is not None and self._asked_with is None:
            self._asked_with = self._make_request
            self._service.ask(self._make_request(missing), self._on_reply)

    def _on_reply(self, reply: list[SampleView] | TrickbenchError) -> None:
        is_current, self._asked_with = self._asked_with is self._make_request, None
        if isinstance(reply, Cancelled):
            return
        if is_current and isinstance(reply, TrickbenchError):
            self._make_request = None  # Or each repaint would ask again.
            self.failed.emit(str(reply))
        elif is_current and not isinstance(reply, TrickbenchError):
            if len(self._views) > _MOST_KEPT:
                self._views = {i: self._views[i] for i in self._wanted if i in self._views}
            self._views |= {view.index: view for view in reply}
            self.arrived.emit()
        self.want(self._wanted)
