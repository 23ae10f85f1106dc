"""Runs one study at a time: a verdict, ablation, cross-validation, tuning or judgement."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import partial

from pydantic import JsonValue
from PySide6.QtCore import QObject, Signal

from app.state.background import BackgroundTasks
from app.state.checks import Checks
from app.state.document import Document
from app.state.hosts import Hosts
from app.state.saved_studies import SavedStudies
from app.state.verdict_choices import Measure, VerdictChoices, in_the_forms_words
from workbench_core.errors import Cancelled, InputError, TrickbenchError
from workbench_core.spec.catalog.optimizers import OPTIMIZERS
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import parse_settings
from workbench_core.spec.protocol.verdict_settings import VerdictSettings
from workbench_core.spec.protocol.whole_runs import Cost
from workbench_core.studies.conduct import add_seeds, conduct, resume
from workbench_core.studies.listener import Listener
from workbench_core.studies.saved.question import Question, hosts_of
from workbench_core.studies.saved.study import Study
from workbench_core.studies.tuning.memory import parse_budget

_POLL_SECONDS = 0.1


class StudyController(QObject):
    """Runs the study in the background. What it finds goes to `SavedStudies` as it is saved."""

    asked = Signal()
    """The user has asked for a study, which has now either started or been refused."""
    changed = Signal()
    """Any of the public attributes has changed."""

    def __init__(
        self,
        document: Document,
        saved: SavedStudies,
        hosts: Hosts,
        checks: Checks,
        is_training: Callable[[], bool],
        parent: QObject,
    ) -> None:
        super().__init__(parent)
        self.choices = VerdictChoices()
        self.question: Question | None = None
        """The question of the study that is under way."""
        self.study_id: str | None = None
        """Its id, once it has been saved."""
        self.progress = ("", 0, 0)
        """What it is doing, how much of that is done, and the total."""
        self.cost: Cost | None = None
        self.is_taking_timings = False
        self.problem = ""
        """Why the latest request was refused."""
        self._approval: Future[bool] | None = None
        self._document = document
        self._saved = saved
        self._hosts = hosts
        self._checks = checks
        self._is_training = is_training
        self._tasks = BackgroundTasks(self)

    @property
    def busy(self) -> bool:
        return self.question is not None

    @property
    def awaits_approval(self) -> bool:
        """Whether a long study has stated its cost, and waits for `approve` or `cancel`."""
        return self._approval is not None

    # New questions on the experiment in the forms.

    def judge_trick(self, name: str, quick: bool) -> None:
        """A quick verdict takes none of the choices. The other kind always measures quality."""
        choices = self.choices
        if quick:
            choices = VerdictChoices(measure="quick")
        elif choices.measure in ("quick", "speed"):
            choices = replace(choices, measure="all")

        def question(experiment: Experiment) -> Question:
            settings = choices.settings_for(experiment)
            return Question(kind="verdict", experiment=experiment, trick=name, settings=settings)

        self._ask(question)

    def judge_change(self, text: str) -> None:
        """`text` names a trick or an optimizer, or has settings such as `seed=1; train.lr=0.1`."""
        self._ask(partial(_question_on_change, text.strip(), self.choices))

    def judge_settings(self, tried: Mapping[str, JsonValue]) -> None:
        """`tried` has dotted keys, with the values of the new arm."""
        self._ask(partial(_question_on_settings, dict(tried), self.choices))

    def ablate(self, cumulative: bool = False, order: str = "") -> None:
        """`order` names the tricks that a cumulative ablation adds first."""

        def question(experiment: Experiment) -> Question:
            settings = self.choices.settings_for(experiment).changed(
                cumulative=cumulative, order=tuple(order.replace(",", " ").split())
            )
            return Question(kind="ablation", experiment=experiment, settings=settings)

        self._ask(question)

    def cross_validate(self, folds: int, repeats: int) -> None:
        def question(experiment: Experiment) -> Question:
            settings = VerdictSettings(folds=folds, seeds=repeats)
            return Question(kind="folds", experiment=experiment, settings=settings)

        self._ask(question)

    def make_it_fast(self) -> None:
        self._ask(lambda experiment: Question(kind="tuning", experiment=experiment, goal="speed"))

    def make_it_fit(self, budget: str) -> None:
        """`budget` is an amount of memory such as `2GiB`, or empty for the tuner's default."""

        def question(experiment: Experiment) -> Question:
            size = parse_budget(budget) if budget else None
            return Question(kind="tuning", experiment=experiment, goal="memory", budget=size)

        self._ask(question)

    def judge_values(
        self, experiment: Experiment, tried: Mapping[str, JsonValue], measure: Measure
    ) -> None:
        """A verdict on a change to an experiment that need not be the one in the forms."""

        def question() -> Question:
            choices = VerdictChoices(seeds=self.choices.seeds, measure=measure)
            return Question(
                kind="verdict",
                experiment=experiment,
                tried=dict(tried),
                settings=choices.settings_for(experiment),
                hosts=self._hosts.for_studies,
            )

        self._start(question, lambda question: partial(conduct, question))

    def judge_commands(self, make_question: Callable[[], Question]) -> None:
        """A judgement does not depend on the experiment, so the forms need not be valid."""
        self._start(make_question, lambda question: partial(conduct, question))

    # Saved studies, and the one under way.

    def resume(self, study: Study) -> None:
        self._start(lambda: study.question, lambda _: partial(resume, study.id))

    def ask_again(self, study: Study) -> None:
        """Put its question to the data and the code as they are now."""
        self._start(lambda: study.question, lambda question: partial(conduct, question))

    def add_seeds(self, study: Study, count: int) -> None:
        self._start(lambda: study.question, lambda _: partial(add_seeds, study.id, count))

    def approve(self) -> None:
        if self._approval is not None:
            self._approval.set_result(True)
            self._approval = None
            self.changed.emit()

    def cancel(self) -> None:
        """What the study has finished is kept, and it can be continued."""
        self._tasks.cancel_all()

    def _ask(self, question_on: Callable[[Experiment], Question]) -> None:
        def question_on_hosts() -> Question:
            question = question_on(self._document.experiment)
            hosts = self._hosts.for_studies
            if question.kind == "tuning":  # It only takes timings, so it has nothing to share.
                hosts = hosts_of(hosts[:1])
            return question.model_copy(update={"hosts": hosts})

        if self._checks.commit_forms():
            self._start(question_on_hosts, lambda question: partial(conduct, question))

    def _start(
        self,
        make_question: Callable[[], Question],
        entry_point: Callable[[Question], Callable[[Listener], Study]],
    ) -> None:
        try:
            if self.busy:
                raise InputError("One study runs at a time. Wait for this one, or stop it.")
            question = make_question()
            if not all(map(self._checks.is_trusted, question.experiments())):
                return
            if question.commands and not self._checks.trusts_commands(question.commands):
                return
        except InputError as error:
            self.problem = in_the_forms_words(str(error))
        else:
            self.problem = ""
            self.question = question
            self.progress = ("Starting", 0, 0)
            self._tasks.submit(partial(self._work, entry_point(question)), self._on_end)
        self.asked.emit()
        self.changed.emit()

    # On the study's thread.

    def _work(self, entry_point: Callable[[Listener], Study]) -> Study:
        listener = Listener(
            progress=self._tasks.reporter(self._on_progress),
            cancelled=self._tasks.should_stop,
            on_update=self._tasks.reporter(self._on_update),
            on_cost=partial(self._await_answer, self._on_cost),
            may_time=partial(self._await_answer, self._on_timing_wanted),
            timing_ended=self._tasks.reporter(self._on_timing_ended),
        )
        return entry_point(listener)

    def _await_answer(self, ask: Callable[..., None], *arguments: object) -> bool:
        """Let the main thread decide, so that nothing there can change while it does."""
        answer: Future[bool] = Future()
        self._tasks.reporter(ask)(answer, *arguments)
        while not wait([answer], _POLL_SECONDS).done:
            if self._tasks.should_stop():
                return False
        return answer.result()

    # Its reports, on the main thread.

    def _on_progress(self, doing: str, done: int, total: int) -> None:
        self.progress = (doing, done, total)
        self.changed.emit()

    def _on_update(self, study: Study) -> None:
        is_first = self.study_id is None
        self.study_id = study.id
        self._saved.take(study)
        if is_first:  # Only then, so that the user can look at other studies meanwhile.
            self._saved.select(study.id)

    def _on_cost(self, answer: Future[bool], cost: Cost) -> None:
        self.cost = cost
        if cost.is_long:
            self._approval = answer
        else:
            answer.set_result(True)
        self.changed.emit()

    def _on_timing_wanted(self, answer: Future[bool]) -> None:
        self.is_taking_timings = not self._is_training()
        answer.set_result(self.is_taking_timings)

    def _on_timing_ended(self) -> None:
        self.is_taking_timings = False

    def _on_end(self, result: Study | TrickbenchError) -> None:
        if isinstance(result, Study):
            self._on_update(result)
        elif not isinstance(result, Cancelled) and not self._shows_own_failure():
            self.problem = in_the_forms_words(str(result))
        self.question = self.cost = self._approval = self.study_id = None
        self.is_taking_timings = False
        self._saved.refresh()
        self.changed.emit()

    def _shows_own_failure(self) -> bool:
        shown = self._saved.shown
        return isinstance(shown, Study) and shown.id == self.study_id and bool(shown.error)


def _question_on_change(text: str, choices: VerdictChoices, experiment: Experiment) -> Question:
    if not text:
        raise InputError("Type a change, such as train.lr=0.01, or the name of a trick.")
    if text.lower() in OPTIMIZERS and text not in experiment.catalog:
        text = f"train.optimizer={text.lower()}"
    if "=" not in text and "." not in text:
        settings = choices.settings_for(experiment)
        trick = experiment.catalog.get(text).name
        return Question(kind="verdict", experiment=experiment, trick=trick, settings=settings)
    return _question_on_settings(parse_settings(text.split(";")), choices, experiment)


def _question_on_settings(
    tried: dict[str, JsonValue], choices: VerdictChoices, experiment: Experiment
) -> Question:
    settings = choices.settings_for_change(experiment, tried)
    return Question(kind="verdict", experiment=experiment, tried=tried, settings=settings)
