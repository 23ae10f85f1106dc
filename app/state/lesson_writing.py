"""What a teacher can do with the lesson's draft, and what that draft amounts to."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

from PySide6.QtCore import QObject, Signal

from app.state.background import BackgroundTasks
from app.state.navigation import LESSON_EDITOR
from app.state.notices import Notice, NoticeAction
from app.state.workbench import Workbench
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.lessons import drafting
from workbench_core.lessons.authoring import Comparison, lesson_of, recording_of
from workbench_core.lessons.draft import Draft, DraftRound, Place
from workbench_core.lessons.draft_checks import UNTITLED, CheckedDraft, check_draft, result_for
from workbench_core.lessons.draft_pictures import add_picture, copy_pictures
from workbench_core.lessons.files import load_lesson
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.lesson_options import SIDES
from workbench_core.lessons.result import Result
from workbench_core.lessons.settings import settings_between, with_settings
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import load_template
from workbench_core.store.contents import RunContents
from workbench_core.store.places import Places
from workbench_core.store.run import read_contents

Owner = tuple[str, str] | Literal["shared"]
"""Whose experiment is meant: an arm's, by its round's id and its side, or the shared one."""


class LessonWriting(QObject):
    """The rules of the lesson editor. `Workbench.lesson_draft` holds the draft itself."""

    checked_changed = Signal()
    place_requested = Signal(object)
    """Asks the editor to show the field at this `Place`."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__(workbench)
        self._workbench = workbench
        self._notices = workbench.notices
        self._tasks = BackgroundTasks(self)
        self.document = workbench.lesson_draft
        self.checked = CheckedDraft()
        self._checked_draft: Draft | None = None
        self.known_metrics: list[str] = []
        """The validation metrics of the runs that the draft's rounds were made from."""
        self.document.changed.connect(self._check_in_background)
        self.document.replaced.connect(self._on_replaced)
        self.document.restored.connect(self.place_requested)
        self._check_in_background()

    @property
    def draft(self) -> Draft:
        assert self.document.draft is not None
        return self.document.draft

    @property
    def is_checked(self) -> bool:
        """Whether `checked` is about the draft as it now is."""
        return self._checked_draft is self.document.draft

    @property
    def experiment(self) -> Experiment:
        """The shared experiment, or a stand-in while that is not known to be valid."""
        return self.checked.experiment or self._workbench.document.experiment

    # Beginning.

    def new(self) -> None:
        """Both arms start as the experiment that is being edited."""
        self._start(drafting.new_draft(self._workbench.document.experiment))

    def edit(self, source: Lesson | Path) -> None:
        """The draft is a copy. The lesson's own file stays as it is."""
        try:
            lesson = load_lesson(source) if isinstance(source, Path) else source
            self._start(drafting.draft_of(lesson), partial(copy_pictures, lesson))
        except InputError as error:
            self._notices.say(str(error))

    def start_from_comparison(self, comparison: Comparison) -> None:
        try:
            lesson = lesson_of(comparison.first, comparison.second, comparison.first.name)
        except InputError as error:
            self._notices.say(str(error))
            return
        if self._start(drafting.draft_of_comparison(lesson)):
            self.document.write()
            self._offer_runs(self.draft.rounds[0].id, comparison.runs)

    def add_comparison(self, comparison: Comparison) -> None:
        """Add it as a further round, or start a lesson with it if no draft is open."""
        if self.document.draft is None:
            self.start_from_comparison(comparison)
            return
        try:
            lesson = lesson_of(comparison.first, comparison.second, self.draft.title)
            round = drafting.round_of_comparison(lesson, self._shared_experiment())
        except InputError as error:
            self._notices.say(str(error))
            return
        self._insert_round(len(self.draft.rounds), round, "new round")
        self._workbench.navigation.switch(LESSON_EDITOR)
        self._offer_runs(round.id, comparison.runs)

    def _start(self, draft: Draft, fill_folder: Callable[[Path], None] | None = None) -> bool:
        is_left_unfinished = self.document.is_on_disk and not self.document.handed_out
        if not self.document.start(draft, fill_folder):
            return False
        self._workbench.navigation.switch(LESSON_EDITOR)
        if is_left_unfinished:
            self._notices.confirm("The lesson that you were writing is kept, under Drafts.")
        else:
            self._notices.say("")
        return True

    def _offer_runs(self, round_id: str, runs: list[RunContents]) -> None:
        def attach_both() -> None:
            for side, run in zip(SIDES, runs, strict=True):
                self._attach(round_id, side, run)

        for run in runs:
            self.known_metrics += [name for name in run.under("metrics") if name.startswith("val/")]
        if runs:
            text = "Students race both arms afresh. Your two runs can be shown beside theirs."
            action = NoticeAction("Attach the two runs", attach_both)
            self._notices.post(Notice(text, tone="info", actions=(action,)))

    # Rounds.

    def add_round(self) -> None:
        round = drafting.new_round(self.experiment.task)
        self._insert_round(len(self.draft.rounds), round, "new round")

    def duplicate_round(self, index: int) -> None:
        self._insert_round(index + 1, drafting.duplicate(self.draft.rounds[index]), "copy of round")

    def move_round(self, index: int, by: int) -> None:
        rounds = list(self.draft.rounds)
        if 0 <= index + by < len(rounds):
            rounds.insert(index + by, rounds.pop(index))
            self._set_rounds(rounds, index + by, "move of round")

    def remove_round(self, index: int) -> None:
        """A lesson keeps at least one round."""
        rounds = list(self.draft.rounds)
        if len(rounds) > 1:
            del rounds[index]
            self._set_rounds(rounds, min(index, len(rounds) - 1), "removal of round")
            self._notices.confirm(f"Round {index + 1} is removed. Undo (Ctrl+Z) brings it back.")

    def set_measure(self, index: int, name: str) -> None:
        round = drafting.with_measure(self.draft.rounds[index], name)
        self.document.edit(("rounds", index), round, "change of measure")

    def _insert_round(self, index: int, round: DraftRound, description: str) -> None:
        rounds = list(self.draft.rounds)
        rounds.insert(index, round)
        self._set_rounds(rounds, index, description)

    def _set_rounds(self, rounds: list[DraftRound], shown: int, description: str) -> None:
        self.document.edit(("rounds",), tuple(rounds), description)
        self.place_requested.emit(("rounds", shown))

    # The experiments of the arms.

    def take_current(self, owner: Owner) -> None:
        if self._workbench.checks.commit_forms():
            self._take(owner, self._workbench.document.experiment)

    def take_template(self, owner: Owner, name: str) -> None:
        try:
            self._take(owner, load_template(name))
        except InputError as error:
            self._notices.say(str(error))

    def take_run(self, owner: Owner, path: Path) -> None:
        def read() -> Experiment:
            experiment = Places(read_contents(path).facts, path).experiment()
            return experiment.with_values({"train.device": "auto"})

        self._tasks.submit(read, self._for_this_draft(partial(self._take, owner)))

    def open_as_experiment(self, owner: Owner) -> None:
        """Put it into the ordinary panels, and offer to take it back."""
        try:
            experiment = self._shared_experiment()
            if owner != "shared":
                settings = self.draft.value_at((*self._place_of(owner), "settings"))
                experiment = with_settings(experiment, settings, self.document.folder)
        except InputError as error:
            self._notices.say(str(error))
            return
        folder = self.document.folder

        def take_back() -> None:
            self.document.resume(folder)
            if self.document.folder == folder:
                self.take_current(owner)

        if self._workbench.files.adopt(experiment):
            text = (
                "Change these settings as you like, and then take them back into the lesson. "
                "Later, “Take from > The current experiment” in the lesson editor does the same."
            )
            action = NoticeAction("Take them back", take_back)
            self._notices.post(Notice(text, tone="info", actions=(action,)))

    def attach_run(self, round_id: str, side: str, path: Path) -> None:
        attach = self._for_this_draft(partial(self._attach, round_id, side))
        self._tasks.submit(partial(read_contents, path), attach)

    def _attach(self, round_id: str, side: str, run: RunContents) -> None:
        try:
            place = self._place_of((round_id, side))
            round = self._check_now().rounds.get(round_id)
            if round is None:
                raise InputError("Mend this round's marked fields first, and then attach the run.")
            recording = recording_of(run, round, round.arms[SIDES.index(side)])
            self.document.edit((*place, "recorded"), recording.to_table(), "attached run")
        except InputError as error:
            self._notices.say(str(error))

    def _take(self, owner: Owner, experiment: Experiment) -> None:
        try:
            if owner == "shared":
                self.document.edit(("experiment",), experiment.to_table(), "shared settings")
                self.place_requested.emit(("experiment",))
                return
            base = self._shared_experiment()
            settings = settings_between(base, experiment.with_values({"name": base.name}))
            place = (*self._place_of(owner), "settings")
            self.document.edit(place, settings, "settings of the arm")
            self.place_requested.emit(place)
        except InputError as error:
            self._notices.say(str(error))

    def _place_of(self, arm: tuple[str, str]) -> Place:
        round_id, side = arm
        index = self.document.draft.index_of(round_id) if self.document.draft else None
        if index is None:
            raise InputError("That round is no longer in the lesson that you are writing.")
        return ("rounds", index, side)

    def _shared_experiment(self) -> Experiment:
        return drafting.shared_experiment(self.draft, self.document.folder)

    def _for_this_draft(self, use: Callable[..., None]) -> Callable[[object], None]:
        """A callback for background work, whose result must not land in another draft."""
        folder = self.document.folder

        def on_done(result: object) -> None:
            if isinstance(result, TrickbenchError):
                self._notices.say(str(result))
            elif self.document.folder == folder:
                use(result)

        return on_done

    # Pictures, trying out, and the finished lesson.

    def add_picture(self, file: Path) -> str | None:
        """The name by which a text shows it, or None after telling the user why it cannot."""
        try:
            return add_picture(file, self.document.folder)
        except InputError as error:
            self._notices.say(str(error))
            return None

    def result_of(self, round: DraftRound) -> Result | None:
        """What the round measured when it was last tried with these arms."""
        valid = self.checked.rounds.get(round.id)
        return None if valid is None else result_for(valid, self.document.results)

    def try_out(self, round_index: int = 0) -> None:
        if lesson := self.finished_lesson():
            self._workbench.navigation.try_lesson_requested.emit(lesson, round_index)

    def finished_lesson(self) -> Lesson | None:
        """The draft as a lesson, or None after leading the user to its first problem."""
        checked = self._check_now()
        for place, problem in checked.problems.items():
            where = f"Round {int(place[1]) + 1}: " if place[:1] == ("rounds",) else ""
            self._notices.say(f"The lesson is not ready yet. {where}{problem}")
            self.place_requested.emit(place)
            break
        return checked.lesson

    def suggested_file_name(self) -> str:
        """The file that this draft was last saved as, or else a name made from its title."""
        title = self.draft.title.strip() or UNTITLED
        words = "".join(each if each.isalnum() else " " for each in title.lower()).split()
        return self.document.last_file or f"{'-'.join(words)[:60] or 'lesson'}.lesson"

    # Checking.

    def _on_replaced(self) -> None:
        self._checked_draft = None
        self.known_metrics = []
        self.checked = CheckedDraft()
        self._check_in_background()

    def _check_in_background(self) -> None:
        if (draft := self.document.draft) is None:
            self._tasks.drop("check")
            return
        check = partial(check_draft, draft, self.document.folder)
        self._tasks.submit(check, partial(self._take_check, draft), key="check")

    def _check_now(self) -> CheckedDraft:
        """Checks afresh, since a file that the draft names may have changed."""
        self._tasks.drop("check")
        self._take_check(self.draft, check_draft(self.draft, self.document.folder))
        return self.checked

    def _take_check(self, draft: Draft, checked: CheckedDraft | TrickbenchError) -> None:
        if isinstance(checked, TrickbenchError):
            checked = CheckedDraft(problems={(): str(checked)})
        self.checked = checked
        self._checked_draft = draft
        self.checked_changed.emit()
