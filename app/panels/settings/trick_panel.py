"""The Tricks panel: the list of toggles, with what the service, runs and studies say of each."""

from app.panels.settings.trick_list import TrickList
from app.state.workbench import Workbench
from workbench_core.spec.protocol.tricks import TrickAvailability


class TrickPanel(TrickList):
    """A `TrickList` that follows the Workbench."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__(workbench.document)
        self._runs = workbench.runs
        self.failed.connect(workbench.notices.say)
        self.verdict_requested.connect(workbench.studies.judge_trick)
        workbench.analysis.tricks_checked.connect(self._show_availability)
        workbench.runs.updated.connect(self._show_evidence)
        workbench.studies.trick_status_changed.connect(self._show_verdict)

    def _show_availability(self, tricks: list[TrickAvailability]) -> None:
        for availability in tricks:
            if availability.name in self.toggles:
                self.toggles[availability.name].show_availability(availability)

    def _show_evidence(self) -> None:
        if self._runs.shown is not None:
            statuses = self._runs.shown.contents.facts.get("tricks", {})
            for name, toggle in self.toggles.items():
                toggle.show_evidence(statuses.get(name))

    def _show_verdict(self, name: str, text: str, tone: str) -> None:
        if name in self.toggles:
            self.toggles[name].verdict.say(text, tone)
