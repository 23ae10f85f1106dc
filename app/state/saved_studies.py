"""The saved studies, listed in the background, and the one of them that is on show."""

from contextlib import suppress
from functools import partial

from pydantic import JsonValue
from PySide6.QtCore import QObject, Signal

from app.state.background import BackgroundTasks
from app.state.document import Document
from app.state.measured import TrickVerdict, trick_verdicts
from app.state.navigation import Navigation
from app.state.notices import Notices
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.studies.saved.files import delete_study, list_studies
from workbench_core.studies.saved.origin import Present
from workbench_core.studies.saved.study import Study, UnreadableStudy

ListedStudy = Study | UnreadableStudy


class SavedStudies(QObject):
    """Every study in the runs folder, whether the window or a command has made it."""

    changed = Signal()
    """The list has changed, or the study on show, or what is known to be outdated."""
    trick_verdicts_changed = Signal()
    deleted = Signal(str)

    def __init__(
        self, document: Document, navigation: Navigation, notices: Notices, parent: QObject
    ) -> None:
        super().__init__(parent)
        self.studies: list[ListedStudy] = []
        """The one that changed last comes first."""
        self.shown_id: str | None = None
        self.trick_verdicts: dict[str, TrickVerdict] = {}
        """The latest verdict on each trick, for the experiment in the forms."""
        self._chosen_row: int | None = None
        self._outdated: dict[str, str] = {}
        self._document = document
        self._navigation = navigation
        self._notices = notices
        self._listing = BackgroundTasks(self)
        self._tasks = BackgroundTasks(self)
        document.changed.connect(self._match_tricks)
        navigation.sweep_requested.connect(self.select)

    @property
    def shown(self) -> ListedStudy | None:
        return next((study for study in self.studies if study.id == self.shown_id), None)

    @property
    def shown_row(self) -> int | None:
        """A verdict's only row, or the chosen row of an ablation. None if no one row is on show."""
        study = self.shown
        if not isinstance(study, Study):
            return None
        row = 0 if study.question.has_one_verdict else self._chosen_row
        return row if row is not None and row < len(study.rows) else None

    @property
    def proposal(self) -> dict[str, JsonValue]:
        """What the tuning on show proposes. Empty if the forms already have it."""
        study = self.shown
        if not isinstance(study, Study) or study.tuned is None:
            return {}
        experiment = self._document.experiment
        with suppress(InputError):  # Applying it will say why it does not suit this experiment.
            if experiment.with_values(study.tuned.values) == experiment:
                return {}
        return study.tuned.values

    def outdated_reason(self, study: Study) -> str:
        """How its data or code has changed, as last checked for the study on show or a toggle."""
        return self._outdated.get(study.id, "")

    def refresh(self) -> None:
        self._listing.submit(list_studies, self._on_listed, key="list")

    def take(self, study: Study) -> None:
        """Take in a study that this window has just saved."""
        self._listing.drop_all()  # A listing that began earlier would put the older state back.
        self._outdated.pop(study.id, None)
        self._set_studies([study, *(each for each in self.studies if each.id != study.id)])

    def show(self, study_id: str, row: int | None = None) -> None:
        """Bring a study to the front. A sweep has a panel of its own."""
        self.select(study_id, row)
        study = self.shown
        if isinstance(study, Study) and study.question.kind == "sweep":
            self._navigation.sweep_requested.emit(study_id)
        else:
            self._navigation.show_panel("Verdicts")

    def select(self, study_id: str, row: int | None = None) -> None:
        """Make it the study on show, and leave the panels as they are."""
        self.shown_id = study_id
        self._chosen_row = row
        if isinstance(self.shown, Study):
            self._check_whether_outdated(self.shown, Present())
        self.changed.emit()

    def delete(self, study_id: str) -> None:
        self._tasks.submit(partial(delete_study, study_id), partial(self._on_deleted, study_id))

    def _on_deleted(self, study_id: str, error: TrickbenchError | None) -> None:
        if error is None:
            self.deleted.emit(study_id)
        else:
            self._notices.say(str(error))
        self.refresh()

    def _on_listed(self, studies: list[ListedStudy] | TrickbenchError) -> None:
        if isinstance(studies, TrickbenchError):
            self._notices.say(f"The studies could not be listed. {studies}")
        elif list(map(_version, studies)) != list(map(_version, self.studies)):
            self._set_studies(studies)

    def _set_studies(self, studies: list[ListedStudy]) -> None:
        self.studies = studies
        self._match_tricks()
        self.changed.emit()

    def _match_tricks(self) -> None:
        readable = [study for study in self.studies if isinstance(study, Study)]
        self.trick_verdicts = trick_verdicts(readable, self._document.experiment)
        present = Present()
        for verdict in self.trick_verdicts.values():
            if verdict.study.id not in self._outdated:
                self._check_whether_outdated(verdict.study, present)
        self.trick_verdicts_changed.emit()

    def _check_whether_outdated(self, study: Study, present: Present) -> None:
        if study.status != "running":
            check = partial(study.outdated_reason, present)
            self._tasks.submit(check, partial(self._on_checked, study), key=study.id)

    def _on_checked(self, study: Study, reason: str | TrickbenchError) -> None:
        before = self.outdated_reason(study)
        self._outdated[study.id] = str(reason)
        if str(reason) != before:
            self.changed.emit()
            self.trick_verdicts_changed.emit()


def _version(study: ListedStudy) -> tuple[str, str, str]:
    return study.id, study.updated, study.status if isinstance(study, Study) else study.problem
