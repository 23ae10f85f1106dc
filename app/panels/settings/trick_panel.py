"""The Tricks panel: the list of toggles, with what the service, runs and studies say of each."""

from app.panels.settings.trick_list import TrickList
from app.panels.settings.trick_toggle import TrickToggle
from app.state.workbench import Workbench
from workbench_core.spec.catalog.trick_results import TrickStatuses
from workbench_core.spec.experiment.formatting import describe_progress


class TrickPanel(TrickList):
    """A `TrickList` that follows the Workbench."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__(workbench.document, workbench.settings)
        self._runs = workbench.runs
        self._shown_run = workbench.shown_run
        self._navigation = workbench.navigation
        self._studies = workbench.studies
        self._saved = workbench.saved_studies
        self.failed.connect(workbench.notices.say)
        self.prepare_toggles(self._prepare)
        workbench.analysis.tricks_checked.connect(self.show_availability)
        workbench.runs.updated.connect(self._show_evidence)
        workbench.shown_run.changed.connect(self._show_evidence)
        workbench.studies.changed.connect(self._show_verdicts)
        workbench.saved_studies.trick_verdicts_changed.connect(self._show_verdicts)
        workbench.document.changed.connect(self._show_verdicts)

    def _prepare(self, toggle: TrickToggle) -> None:
        toggle.verdict_requested.connect(self._studies.judge_trick)
        toggle.study_requested.connect(self._open_study)
        toggle.play_lesson = self._navigation.lesson_requested.emit
        toggle.show_evidence(self._statuses().get(toggle.entry.name), self._other_run())
        toggle.verdict.say(*self._describe_verdict(toggle.entry.name))

    def _statuses(self) -> TrickStatuses:
        shown = self._runs.shown
        return {} if shown is None else shown.contents.facts.get("tricks", {})

    def _other_run(self) -> str:
        return "" if self._shown_run.matches_forms else self._shown_run.caption.title

    def _show_evidence(self) -> None:
        statuses = self._statuses()
        for name, toggle in self.toggles.built.items():
            toggle.show_evidence(statuses.get(name), self._other_run())

    def _show_verdicts(self) -> None:
        for name, toggle in self.toggles.built.items():
            toggle.verdict.say(*self._describe_verdict(name))

    def _describe_verdict(self, trick: str) -> tuple[str, str]:
        """The text beside a toggle, and its tone."""
        if self._is_being_judged(trick):
            if self._studies.awaits_approval:
                return "The study is long, and waits for your yes.", "muted"
            return describe_progress(*self._studies.progress) + "…", "muted"
        verdict = self._saved.trick_verdicts.get(trick)
        if verdict is None:
            return "", "muted"
        if reason := self._saved.outdated_reason(verdict.study):
            return f"{verdict.describe()} This may no longer hold. {reason}", "muted"
        return verdict.describe(), "answer"

    def _is_being_judged(self, trick: str) -> bool:
        return self._studies.question is not None and self._studies.question.trick == trick

    def _open_study(self, trick: str) -> None:
        if self._is_being_judged(trick):
            self._navigation.show_panel("Verdicts")
        elif verdict := self._saved.trick_verdicts.get(trick):
            self._saved.show(verdict.study.id, verdict.row)
