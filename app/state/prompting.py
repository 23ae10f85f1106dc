"""The prompts that the user gives to the language model on show, and what it wrote."""

from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from app.state.checks import Checks
from app.state.document import Document
from app.state.model_use import predicts_from, why_no_model
from app.state.navigation import Navigation
from app.state.playback import Playback
from app.state.runs import RunController
from app.state.service import ServiceClient
from workbench_core.errors import Cancelled, TrickbenchError
from workbench_core.spec.catalog.task_options import Sampling
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.protocol.inference import (
    LARGEST_SEED,
    DirectInputs,
    PredictionPreview,
    PredictionPreviewRequest,
)

_MOST_KEPT = 50


class Continuation(NamedTuple):
    """What the model added to a prompt."""

    prompt: str
    text: str
    settings: str
    """How it was sampled, in words."""


class Prompting(QObject):
    """It also has the Monitor laid out for a language model, while one is on show."""

    changed = Signal()
    restarted = Signal()
    """Another run is on show, so `defaults` may differ."""
    progressed = Signal(str, object, object)

    def __init__(
        self,
        document: Document,
        runs: RunController,
        playback: Playback,
        service: ServiceClient,
        checks: Checks,
        navigation: Navigation,
    ) -> None:
        super().__init__(document)
        self.written: list[Continuation] = []
        """The newest comes first."""
        self.warnings: list[str] = []
        self.error = ""
        self.is_waiting = False
        self._document = document
        self._runs = runs
        self._service = service
        self._checks = checks
        self._navigation = navigation
        self._seed = 0
        self._settings = ""
        document.changed.connect(self._choose_layout)
        playback.run_replaced.connect(self._restart)

    @property
    def why_unavailable(self) -> str | None:
        feed = self._runs.shown
        if predicts_from(feed) == "prompt":
            return None
        return why_no_model(feed) or "The run on show is not of a language model."

    @property
    def defaults(self) -> Sampling:
        """How the run on show sampled while it trained."""
        feed = self._runs.shown
        options = feed.experiment.task_options if feed and feed.experiment else None
        return options if isinstance(options, Sampling) else Sampling()

    def ask(
        self, prompt: str, length: int, temperature: float, new_seed: bool, device: str
    ) -> None:
        """The same prompt, settings and weights give the same text, unless the seed is new."""
        run = self._checks.trusted_run_path()
        if run is None:
            return
        if new_seed:
            self._seed = (self._seed + 1) % LARGEST_SEED
        self._settings = f"Temperature {temperature:g}  ·  seed {self._seed}"
        if self._runs.shown is not None and self._runs.shown.live:
            self._settings += "  ·  from the latest checkpoint"
        direct = DirectInputs(
            sentences=(prompt,), length=length, temperature=temperature, seed=self._seed
        )
        self.is_waiting = True
        self.progressed.emit("Loading the model", 0, 0)
        request = PredictionPreviewRequest(run, [], device, direct, most=1)
        self._service.ask(request, self._on_reply, self._on_progress)

    def cancel(self) -> None:
        self._service.cancel()

    def _on_progress(self, doing: str, done: int, total: int) -> None:
        if self.is_waiting:  # A withdrawn request goes on reporting.
            self.progressed.emit(doing, done, total)

    def _on_reply(self, reply: PredictionPreview | TrickbenchError) -> None:
        self.is_waiting = False
        self.error, self.warnings = "", []
        if isinstance(reply, PredictionPreview):
            self.warnings = [*reply.warnings, *(each.reason for each in reply.problems)]
            for each in reply.shown:
                newest = Continuation(each.lines[0], each.lines[1], self._settings)
                others = [earlier for earlier in self.written if earlier != newest]
                self.written = [newest, *others][:_MOST_KEPT]
        elif not isinstance(reply, Cancelled):
            self.error = str(reply)
        self.changed.emit()

    def _restart(self) -> None:
        """What was written, and any reply that is still to come, is the previous run's."""
        self._service.withdraw(PredictionPreviewRequest, self._on_reply)
        self.is_waiting = False
        self.written, self.warnings, self.error = [], [], ""
        feed = self._runs.shown
        self._seed = feed.experiment.seed if feed and feed.experiment else 0
        self._choose_layout()
        self.restarted.emit()
        self.changed.emit()

    def _choose_layout(self) -> None:
        """The views draw the run on show. Until there is one, they await the document's."""
        feed = self._runs.shown
        if feed is None or (feed.status is None and not feed.live):
            takes = TASKS.get(self._document.experiment.task).predicts_from
            self._navigation.show_writing(takes == "prompt")
        elif feed.status is not None:
            self._navigation.show_writing(predicts_from(feed) == "prompt")
