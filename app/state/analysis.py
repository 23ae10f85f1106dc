"""After each edit, has the service work out the model's shapes and which tricks can run."""

from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from app.state.document import Document
from app.state.hosts import Hosts
from app.state.prompts import Prompts, ask_for_trust
from app.state.service import ServiceClient, has_data_on_host
from workbench_core.errors import Cancelled, TrickbenchError
from workbench_core.spec.protocol.machine import DevicesRequest
from workbench_core.spec.protocol.models import ModelReport, ShapesRequest
from workbench_core.spec.protocol.tricks import TrickAvailability, TricksRequest

_SETTLING_MS = 250
"""Every request but the one for the shapes waits this long for another edit."""

_Shapes = dict[str, ModelReport] | TrickbenchError


class Analysis(QObject):
    """What follows from the document, and needs torch to be worked out.

    It must be made before the panels, so that the service works on an edit while they redraw.
    """

    devices_listed = Signal(object)
    """The name of each device's hardware, by device."""
    shapes_inferred = Signal(object)
    """A `ModelReport` by the name of each model, or a `TrickbenchError`."""
    tricks_checked = Signal(object)
    """A list of `TrickAvailability`."""
    settled = Signal()
    """The user has stopped editing for a moment, so panels may send their own requests."""

    def __init__(
        self, document: Document, service: ServiceClient, hosts: Hosts, prompts: Prompts
    ) -> None:
        super().__init__(document)
        self.shape_service_is_ready = False
        self._document = document
        self._service = service
        self._hosts = hosts
        self._prompts = prompts
        self._shape_service: ServiceClient | None = None
        self._python_files: list[Path] = []
        self._started = False
        self._settling = QTimer(self, singleShot=True, interval=_SETTLING_MS)
        self._settling.timeout.connect(self._on_settled)
        document.changed.connect(self.refresh)
        hosts.choice_changed.connect(self.refresh)

    def start(self) -> None:
        self._started = True
        self._service.ask(DevicesRequest(), self._on_devices)
        self.refresh()

    def start_shape_service(self) -> None:
        """Give shapes a process of their own, so that they never wait behind a slow request."""
        if self._shape_service is None:
            self._shape_service = ServiceClient(self, self._hosts)
            request = ShapesRequest(self._document.experiment)
            self._shape_service.ask(request, self._on_shape_service_ready)

    def refresh(self) -> None:
        if self._started:
            self._ask_for_shapes()
            self._settling.start()
        files = self._document.experiment.python_files()
        if files != self._python_files:
            self._python_files = files
            QTimer.singleShot(0, self, self._offer_trust)  # Not from inside an undo command.

    def cancel(self) -> None:
        """Stop opening the model. The other requests go too, since they would open it again."""
        self._settling.stop()
        self._service.cancel()
        if self._shape_service is not None:
            self._shape_service.cancel()

    def shut_down(self) -> None:
        self._started = False
        self._settling.stop()
        if self._shape_service is not None:
            self._shape_service.shut_down()

    def _ask_for_shapes(self) -> None:
        request = ShapesRequest(self._document.experiment)
        if self._shape_service is not None and self.shape_service_is_ready:
            self._shape_service.ask(request, self._on_shapes)
        else:
            self._service.ask(request, self._on_shared_service_shapes)

    def _on_shape_service_ready(self, reply: _Shapes) -> None:
        self.shape_service_is_ready = True
        if isinstance(reply, Cancelled):
            self._on_shapes(reply)
        else:
            self._ask_for_shapes()

    def _on_shared_service_shapes(self, reply: _Shapes) -> None:
        # Once the shape service has taken over, this reply may be older than its own.
        if not self.shape_service_is_ready:
            self._on_shapes(reply)

    def _on_shapes(self, reply: _Shapes) -> None:
        if isinstance(reply, TrickbenchError):
            self._document.fault_found.emit(reply)
        self.shapes_inferred.emit(reply)

    def _on_devices(self, reply: dict[str, str] | TrickbenchError) -> None:
        if not isinstance(reply, TrickbenchError):
            self.devices_listed.emit(reply)

    def _on_settled(self) -> None:
        self.settled.emit()
        experiment = self._document.experiment
        if self._answers_for_a_host:
            experiment = experiment.with_values({"train.device": "auto"})
        self._service.ask(TricksRequest(experiment), self._on_tricks)

    @property
    def _answers_for_a_host(self) -> bool:
        """Whether this machine checks the tricks, since asking the host would copy the data."""
        return self._hosts.chosen is not None and not has_data_on_host(self._document.experiment)

    def _on_tricks(self, reply: list[TrickAvailability] | TrickbenchError) -> None:
        if isinstance(reply, TrickbenchError):
            self._document.fault_found.emit(reply)
        elif self._answers_for_a_host:
            self.tricks_checked.emit([self._leave_to_the_host(trick) for trick in reply])
        else:
            self.tricks_checked.emit(reply)

    def _leave_to_the_host(self, trick: TrickAvailability) -> TrickAvailability:
        if not trick.reason:
            return trick
        reason = f"On this machine: {trick.reason} The run checks it again on {self._hosts.chosen}."
        return trick.model_copy(update={"available": True, "reason": reason})

    def _offer_trust(self) -> None:
        if self._python_files and ask_for_trust(self._prompts, self._document.experiment):
            self.refresh()
