"""Lists the samples of the run on show whose label is probably wrong, for the user to judge."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QPushButton

from app.panels.labels.review import Review
from app.panels.labels.sample_table import Column
from app.state.inference_device import inference_device
from app.state.workbench import Workbench
from app.widgets.basic import Choice
from workbench_core.errors import Cancelled, TrickbenchError
from workbench_core.spec.protocol.label_text import describe_suspects
from workbench_core.spec.protocol.labels import (
    ListedSample,
    RunSampleViewsRequest,
    Suspect,
    SuspectList,
    SuspectsRequest,
)
from workbench_core.spec.protocol.origins import RunSample

_HINT = (
    "The samples of the run on show whose label is probably wrong will appear here, for you to "
    "keep, relabel or exclude."
)
_OTHER_DATA = "The forms hold other data than this run's, so no decision can be made."
_SUGGESTED = "the suggested class"


class SuspectReview(Review):
    """The suspects are the run's, and the decisions go to the experiment in the forms."""

    def __init__(self, workbench: Workbench) -> None:
        self.suspects: list[Suspect] = []
        self._request: SuspectsRequest | None = None
        self._data_of_run: object = None
        columns = [
            Column("Sample", self._name_in, lambda row: self.suspects[row]),
            Column("Split", lambda row: self.suspects[row].split, characters=5),
            Column("Label", lambda row: self.suspects[row].label, characters=11),
            Column("Suggested", lambda row: self.suspects[row].suggested, characters=11),
            Column("Confidence", lambda row: f"{min(self.suspects[row].confidence, 0.99):.0%}"),
            Column("Decision", lambda row: self.decision_on(self.suspects[row]), characters=14),
        ]
        super().__init__(workbench, "Find wrong labels", _HINT, columns)
        self.keep = self.add_decision("Keep", "K", "The label is right.", self._keep)
        self.exclude = self.add_decision(
            "Exclude", "E", "Leaves the sample out of later runs.", self._exclude
        )
        self.relabel = self.add_decision(
            "Relabel as", "R", "Gives the sample the class that is chosen here.", self._relabel
        )
        self.new_class = Choice("The new class")
        self.new_class.setMinimumContentsLength(len(_SUGGESTED))
        self.buttons.addWidget(self.new_class)
        self.add_clear_button()
        self.adopt = QPushButton("Edit this run's experiment")
        self.adopt.clicked.connect(self._adopt)
        self.buttons.addWidget(self.adopt)
        workbench.playback.run_replaced.connect(self._on_another_run)
        workbench.document.changed.connect(self.update_buttons)

    def start_search(self) -> None:
        workbench = self._workbench
        run = workbench.checks.trusted_run_path(reads_data=True)
        experiment = workbench.commands.read_shown_experiment() if run else None
        if run is None or experiment is None:
            return
        self.begin()
        self._data_of_run = experiment.data.sources, experiment.task
        data = workbench.run_data.named(run)
        self._request = SuspectsRequest(run, data, inference_device(workbench))
        workbench.audit_service.ask(
            self._request, self._on_reply, self.progress.report, interruptible=True
        )

    def _name_in(self, row: int) -> str:
        return self.suspects[row].text or self.suspects[row].sample

    def origin_of(self, sample: ListedSample) -> RunSample:
        assert self._request is not None
        return RunSample(run=self._request.run, index=sample.index)

    def caption_of(self, sample: ListedSample) -> tuple[tuple[str, str], ...]:
        assert isinstance(sample, Suspect)
        return (
            (f"Labelled {sample.label}", self._theme.text),
            (f"Looks like {sample.suggested}", self._theme.accent),
        )

    def why_not_decide(self) -> str:
        return super().why_not_decide() if self._forms_hold_its_data else _OTHER_DATA

    def update_buttons(self) -> None:
        super().update_buttons()
        self.adopt.setVisible(not self._forms_hold_its_data)

    def decision_on(self, sample: ListedSample) -> str:
        return super().decision_on(sample) if self._forms_hold_its_data else ""

    @property
    def _forms_hold_its_data(self) -> bool:
        experiment = self._workbench.document.experiment
        return self._data_of_run == (experiment.data.sources, experiment.task)

    def _on_another_run(self) -> None:
        self._request = None
        self.forget_results()

    def _on_reply(self, reply: SuspectList | TrickbenchError) -> None:
        self.end()
        if self._request is None or isinstance(reply, Cancelled):
            return
        run: Path = self._request.run
        self._workbench.run_data.note_reply(run, reply)
        if isinstance(reply, TrickbenchError):
            self.summary.say(str(reply), "error")
            return
        self.suspects = reply.suspects
        self.new_class.offer([_SUGGESTED, *reply.classes])
        self.views.use(partial(RunSampleViewsRequest, run, data=self._request.data))
        self.show_results(len(reply.suspects), describe_suspects(reply), reply.notes)

    def _adopt(self) -> None:
        self._workbench.commands.edit_shown_experiment()

    def _keep(self, rows: list[int]) -> None:
        self._corrections.keep([self.suspects[row] for row in rows])

    def _exclude(self, rows: list[int]) -> None:
        self._corrections.exclude([self.suspects[row] for row in rows])

    def _relabel(self, rows: list[int]) -> None:
        """A class that was chosen holds for one decision, so that the next R cannot misuse it."""
        chosen = self.new_class.currentText() if self.new_class.currentIndex() else None
        suspects = [self.suspects[row] for row in rows]
        self._corrections.relabel(suspects, [chosen or each.suggested for each in suspects])
        self.new_class.setCurrentIndex(0)
