"""Decides when the Monitor shows the decision boundary, and fetches the points to be trained on."""

from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QObject, Signal

from app.state.analysis import Analysis
from app.state.document import Document
from app.state.navigation import Navigation
from app.state.playback import Playback
from app.state.runs import RunController
from app.state.service import ServiceClient
from workbench_core.errors import TrickbenchError
from workbench_core.spec.catalog.sources import PLANES
from workbench_core.spec.experiment.data_options import PLANE_OPTIONS
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.planes import LabelledPoint, PlaneSamples, PlaneSamplesRequest
from workbench_core.store.boundary import FRAMES, Plane, Points


class Preview(NamedTuple):
    """The document's samples, on which no run on show has trained."""

    plane: Plane
    classes: list[str]
    training: Points
    validation: Points


class Playground(QObject):
    """The Monitor follows whichever came last: the experiment that was opened, or the run."""

    changed = Signal()

    def __init__(
        self,
        document: Document,
        service: ServiceClient,
        analysis: Analysis,
        runs: RunController,
        playback: Playback,
        navigation: Navigation,
    ) -> None:
        super().__init__(document)
        self._document = document
        self._service = service
        self._runs = runs
        self._playback = playback
        self._navigation = navigation
        self._experiment = document.experiment
        self._asked_about: object = None
        self._preview: Preview | None = None
        self._has_newer_data = False
        """Whether the data has been changed since the user last chose something of a run."""
        self._run_is_undecided = False
        document.changed.connect(self._on_edit)
        document.replaced.connect(self._on_document_replaced)
        analysis.settled.connect(self._ask_for_points)
        playback.run_replaced.connect(self._on_run_replaced)
        playback.changed.connect(self._on_playback)
        runs.ended.connect(self.changed)

    @property
    def has_generated_points(self) -> bool:
        """Whether the document's data is one of the playground's own sources."""
        return self._document.experiment.data.source in PLANES

    @property
    def awaits_training(self) -> bool:
        """Whether the document's points are to be shown in place of the run's boundary."""
        return self.has_generated_points and self._has_newer_data and self._runs.training is None

    @property
    def preview(self) -> Preview | None:
        """It stays until the next arrives, so that dragging a slider does not blank the plot."""
        return self._preview if self.awaits_training else None

    def _on_edit(self) -> None:
        before, self._experiment = self._experiment, self._document.experiment
        if _choice_of_points(before) != _choice_of_points(self._experiment):
            self._has_newer_data = True
            self.changed.emit()

    def _on_document_replaced(self) -> None:
        self._has_newer_data = True
        self._preview = self._asked_about = None
        self._navigation.show_boundary(self.has_generated_points)
        self.changed.emit()

    def _ask_for_points(self) -> None:
        experiment = self._document.experiment
        wanted = experiment.data, experiment.seed, experiment.task
        if self.has_generated_points and wanted != self._asked_about:
            self._asked_about = wanted
            self._service.ask(PlaneSamplesRequest(experiment), self._on_points)

    def _on_points(self, reply: PlaneSamples | TrickbenchError | None) -> None:
        self._preview = None
        if isinstance(reply, PlaneSamples):
            plane = Plane(reply.names, reply.low, reply.high, reply.sizes)
            self._preview = Preview(
                plane, reply.classes, _points(reply.training), _points(reply.validation)
            )
        elif isinstance(reply, TrickbenchError):  # The Data panel says what is wrong.
            self._asked_about = None
        self.changed.emit()

    def _on_run_replaced(self) -> None:
        self._has_newer_data = False
        self._run_is_undecided = True

    def _on_playback(self) -> None:
        if self._playback.rewound_to is not None:
            self._has_newer_data = False
        feed = self._runs.shown
        if not self._run_is_undecided or feed is None:
            return
        has_boundary = FRAMES in feed.contents.tables
        if has_boundary or feed.step > 1:  # The first frame follows the first step.
            self._run_is_undecided = False
            self._navigation.show_boundary(has_boundary)


def _choice_of_points(experiment: Experiment) -> list[object]:
    names = ("source", "validation", "share", *PLANE_OPTIONS)
    return [getattr(experiment.data, name) for name in names]


def _points(listed: list[LabelledPoint]) -> Points:
    table = np.array(listed, float).reshape(-1, 3)
    return Points(table[:, :2], table[:, 2].astype(int))
