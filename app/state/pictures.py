"""Has the service read pictures again for the large viewer, and explain them."""

from collections.abc import Callable
from pathlib import Path

from app.state.inference_device import inference_device
from app.state.workbench import Workbench
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.explaining import (
    FullPicture,
    FullPictureRequest,
    HeatMap,
    HeatMapChoice,
    HeatMapRequest,
)
from workbench_core.spec.protocol.origins import Origin, RunSample

_NOT_READY = "The run's model was not loaded. It needs its data, and your trust in its code."


class PictureReader:
    """The viewer's `PictureSource`. Only the latest request of each kind is answered."""

    def __init__(self, workbench: Workbench) -> None:
        self._workbench = workbench
        self._on_picture: Callable[[FullPicture | TrickbenchError], None] | None = None
        self._on_heat_map: Callable[[HeatMap | TrickbenchError], None] | None = None

    def read(
        self, origin: Origin, on_reply: Callable[[FullPicture | TrickbenchError], None]
    ) -> None:
        """It asks the user nothing, since the viewer has a smaller copy to fall back on."""
        self.withdraw_reading()
        self._on_picture = on_reply
        self._workbench.service.ask(FullPictureRequest(origin, self._data_of(origin)), on_reply)

    def explain(
        self,
        origin: Origin,
        choice: HeatMapChoice,
        on_reply: Callable[[HeatMap | TrickbenchError], None],
        on_progress: Progress,
    ) -> None:
        """For the run on show, the user is first asked about lost data and untrusted code."""
        workbench = self._workbench
        self.withdraw_explaining()
        shown = workbench.runs.shown
        is_shown = shown is not None and shown.path == origin.run
        if is_shown and not workbench.checks.trusted_run_path(isinstance(origin, RunSample)):
            on_reply(InputError(_NOT_READY))
            return

        def note_and_pass_on(reply: HeatMap | TrickbenchError) -> None:
            if origin.run is not None:
                workbench.run_data.note_reply(origin.run, reply)
            on_reply(reply)

        self._on_heat_map = note_and_pass_on
        request = HeatMapRequest(origin, choice, self._data_of(origin), inference_device(workbench))
        workbench.service.ask(request, note_and_pass_on, on_progress)

    def withdraw_reading(self) -> None:
        if self._on_picture is not None:
            self._workbench.service.withdraw(FullPictureRequest, self._on_picture)

    def withdraw_explaining(self) -> None:
        if self._on_heat_map is not None:
            self._workbench.service.withdraw(HeatMapRequest, self._on_heat_map)

    def cancel(self) -> None:
        self._workbench.service.cancel()

    def _data_of(self, origin: Origin) -> tuple[Path, ...]:
        return self._workbench.run_data.named(origin.run) if origin.run else ()
