"""The model of the application: its state and its rules, with no widgets."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QSettings, Signal

from app.state.analysis import Analysis
from app.state.autosave import Autosave
from app.state.background import BackgroundTasks
from app.state.checks import Checks
from app.state.corrections import CorrectionList
from app.state.course import CourseProgress
from app.state.data_commands import DataCommands
from app.state.diagnosis import Diagnosis
from app.state.document import Document
from app.state.exports import Exports
from app.state.feed import RunFeed
from app.state.files import Files
from app.state.garbage import MainThreadCollector
from app.state.hosted_runs import HostedRuns
from app.state.hosts import Hosts
from app.state.lesson_draft import LessonDraft
from app.state.library import RunLibrary
from app.state.navigation import LESSON_EDITOR, Navigation
from app.state.notices import Notices
from app.state.playback import Playback
from app.state.playground import Playground
from app.state.prompting import Prompting
from app.state.prompts import Prompts
from app.state.queue import QueueController
from app.state.races import RaceController
from app.state.reading import DataReading
from app.state.redraws import RedrawScheduler
from app.state.run_commands import RunCommands
from app.state.run_data import RunData
from app.state.runs import RunController
from app.state.sample_pages import SamplePages
from app.state.saved_studies import SavedStudies
from app.state.service import ServiceClient, has_data_on_host
from app.state.shown_run import ShownRun
from app.state.studies import StudyController
from app.state.sweeps import SweepController
from workbench_core.client.library import RunSummary
from workbench_core.errors import TrickbenchError
from workbench_core.locations import user_folder
from workbench_core.spec.catalog.sources import missing_downloads
from workbench_core.studies.saved.study import Study
from workbench_core.studies.sweeps.explanation import Explanation
from workbench_core.studies.sweeps.study import explain_sweep


class Workbench(QObject):
    """Everything that a window shows. Panels call its parts and subscribe to their signals.

    The rules that involve several parts are here, such as when a run may start.
    """

    started = Signal()
    """The window has been painted, so slow preparations may begin."""
    closing = Signal()

    def __init__(self, prompts: Prompts, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.closed = False
        self._has_listed_runs = False
        settings_file = user_folder("config") / "window.ini"
        self.settings = QSettings(str(settings_file), QSettings.Format.IniFormat, self)
        self._garbage = MainThreadCollector(self)
        self.tasks = BackgroundTasks(self)
        """For short work on files. Long work should have a `BackgroundTasks` of its own."""
        self.drawing = BackgroundTasks(self)
        """Draws all matplotlib figures, since matplotlib is safe on one thread at a time only."""
        self.notices = Notices(self)
        self.navigation = Navigation(self)
        self.redraws = RedrawScheduler(self)
        self.hosts = Hosts(self.settings, self)
        self.service = ServiceClient(self, self.hosts)
        self.audit_service = ServiceClient(self, self.hosts)
        """An audit may take minutes, and the samples must be open to browsing meanwhile."""

        self.document = Document(self)
        self.files = Files(self.document, self.settings, self.notices, prompts)
        self.autosave = Autosave(self.document, self)
        self.analysis = Analysis(self.document, self.service, self.hosts, prompts)
        self.reading = DataReading(self.document, self.service, self.analysis)
        self.sample_pages = SamplePages(self.document, self.service, self.reading)
        self.corrections = CorrectionList(self.document, self.reading, self.notices)

        self.runs = RunController(user_folder("runs"), self)
        self.playback = Playback(self.runs, self.tasks)
        self.playground = Playground(
            self.document, self.service, self.analysis, self.runs, self.playback, self.navigation
        )
        self.library = RunLibrary(self.runs.folder, self.notices, self)
        self.shown_run = ShownRun(self.runs, self.document, self.library)
        self.hosted_runs = HostedRuns(self.runs, self.library, self.notices, self.tasks)
        self.run_data = RunData(prompts)
        self.checks = Checks(
            self.document, self.runs, self.run_data, self.hosts, self.notices, prompts
        )
        self.prompting = Prompting(
            self.document, self.runs, self.playback, self.service, self.checks, self.navigation
        )
        self.data_commands = DataCommands(
            self.document, self.files, self.reading, self.checks, self.navigation, self.notices
        )
        self.exports = Exports(
            self.runs,
            self.service,
            self.notices,
            prompts,
            self.run_data,
            self.checks.trusted_run_path,
        )
        self.commands = RunCommands(
            self.runs,
            self.run_data,
            self.hosts,
            self.document,
            self.files,
            self.navigation,
            self.notices,
            self.tasks,
            self.check_can_train,
        )

        self.saved_studies = SavedStudies(self.document, self.navigation, self.notices, self)
        self.studies = StudyController(
            self.document,
            self.saved_studies,
            self.hosts,
            self.checks,
            lambda: self.is_training,
            self,
        )
        self.diagnosis = Diagnosis(
            self.runs,
            self.commands,
            self.studies,
            self.checks,
            self.navigation,
            self.notices,
            self.tasks,
        )
        self.queue = QueueController(self.hosts, self)
        self.sweeps = SweepController(self.queue, lambda: self.can_train, self)
        self.races = RaceController(self)
        self.lesson_draft = LessonDraft(self.navigation, self.notices, self)
        self.course = CourseProgress(self.settings, self.notices, self)
        self._connect_parts()

    def _connect_parts(self) -> None:
        self.document.replaced.connect(self._on_document_replaced)
        self.files.run_opened.connect(self.open_run)
        self.files.lesson_opened.connect(self.navigation.lesson_requested)
        self.navigation.lesson_finished.connect(self.course.mark)
        self.navigation.switched.connect(self._on_workspace)
        self.runs.updated.connect(self._on_runs_updated)
        self.diagnosis.changed.connect(self._on_runs_updated)
        self.hosts.choice_changed.connect(self._on_host_chosen)
        self.runs.started.connect(self.library.refresh)
        self.runs.started.connect(self.reading.retry_if_downloaded)
        self.runs.ended.connect(self._on_run_ended)
        self.queue.advanced.connect(self.library.refresh)
        self.studies.asked.connect(lambda: self.navigation.show_panel("Verdicts"))
        self.sweeps.saved.connect(self.saved_studies.refresh)
        self.saved_studies.deleted.connect(self.sweeps.forget)
        self.library.selection_changed.connect(self._show_single_selection)
        self.library.listed.connect(self._attach_to_running_run)

    def start(self) -> None:
        """Start the processes that import torch, and list the runs, the queue and the studies."""
        if self.closed:
            return
        self.runs.warm_up()
        self.hosts.refresh()
        self.hosted_runs.attach_all()
        self.analysis.start()
        self.library.follow_folder()
        self.library.refresh()
        self.queue.refresh()
        self.saved_studies.refresh()
        self.lesson_draft.offer_unfinished()
        self.started.emit()

    def shut_down(self) -> None:
        """End all background work. A study or a run of ours stops, unless the run is on a host."""
        if self.closed:
            return
        self.closed = True
        self.studies.cancel()  # First, so that it saves its state while the other parts end.
        self.settings.sync()
        self.closing.emit()
        self.document.history.blockSignals(True)
        for part in (self.autosave, self.analysis, self.queue, self.races, self.runs):
            part.shut_down()
        self.lesson_draft.shut_down()
        self.diagnosis.shut_down()
        self.corrections.shut_down()
        self.service.shut_down()
        self.audit_service.shut_down()
        for tasks in self.findChildren(BackgroundTasks):
            tasks.shut_down()
        self.redraws.stop()
        self._garbage.shut_down()

    @property
    def begins_with_start_page(self) -> bool:
        return self.settings.value("start_page", True, bool) is True

    def set_begins_with_start_page(self, on: bool) -> None:
        self.settings.setValue("start_page", on)

    # What is busy. Training and timing exclude each other, because they share the CPU.

    @property
    def can_train(self) -> bool:
        """Whether nothing is taking timings that a run would spoil."""
        return not (self.studies.is_taking_timings or self.races.is_taking_timings)

    @property
    def is_training(self) -> bool:
        """Whether this window's own run or race is computing. A study's timings wait for it."""
        run = self.runs.training_here
        return (run is not None and not run.paused) or self.races.racing is not None

    @property
    def can_benchmark(self) -> bool:
        """Whether nothing is training that would spoil timings."""
        in_background = self.queue.is_training or self.sweeps.confirming or self.studies.busy
        return not (self.runs.training_here or self.races.racing or in_background)

    def check_can_train(self) -> bool:
        """Return `can_train`, and tell the user the reason if it is False."""
        if not self.can_train:
            who = "A study" if self.studies.is_taking_timings else "A lesson"
            self.notices.say(
                f"{who} is taking timings, and a run would spoil them. Wait, or cancel it."
            )
        return self.can_train

    def check_can_benchmark(self) -> bool:
        """Return `can_benchmark`, and tell the user the reason if it is False."""
        if not self.can_benchmark:
            what = "A study is running" if self.studies.busy else "A run is training"
            self.notices.say(f"{what}, which would spoil the timings. Wait for it, or stop it.")
        return self.can_benchmark

    def check_can_race(self, timed: bool) -> bool:
        """A lesson's race trains, and one that is `timed` also takes timings."""
        return self.check_can_train() and (not timed or self.check_can_benchmark())

    # The commands that involve several parts.

    def train(self, single_step: bool = False) -> None:
        # A study's timings may begin while a dialog is open, so that check comes last.
        if self.checks.check_document() and self.check_can_train():
            self.runs.train(self.document.experiment, single_step, self.hosts.chosen)
            self.navigation.switch("Monitor")
            self.navigation.raise_panel("Curves")
            self.navigation.raise_panel("Boundary")  # In a presentation, they share one place.

    def use_host(self, name: str) -> None:
        """Choose a host, and leave the choice among its devices to it."""
        self.hosts.choose(name)
        self.document.edit({"train.device": "auto"}, "change of device")

    def step(self) -> None:
        """Take one step and pause. With no run in progress, start one."""
        if self.runs.controlled is None:
            self.train(single_step=True)
        else:
            self.runs.send("step")

    def resume(self) -> None:
        """Continue the run on show, on the machine that it last trained on."""
        self._resume(device=None)

    def resume_on_another_device(self) -> None:
        """Like `resume`, but on that machine's first GPU, or else on its CPU."""
        self._resume(device="auto")

    def _resume(self, device: str | None) -> None:
        feed = self.runs.shown
        if feed is not None and feed.status == "detached":
            self.hosted_runs.attach_shown()
            return
        if feed is None or self.commands.read_shown_experiment() is None:
            return
        run = self.checks.trusted_run_path(reads_data=True, trains=True)
        if run and self.check_can_train():
            self.runs.resume(self.run_data.named(run), self.hosts.to_continue(feed), device)

    def save(self) -> None:
        if self.navigation.workspace == LESSON_EDITOR:
            self.lesson_draft.hand_out_requested.emit()
        elif self.checks.commit_forms():
            self.files.save()

    def save_as(self) -> None:
        if self.navigation.workspace == LESSON_EDITOR:
            self.lesson_draft.hand_out_requested.emit()
        elif self.checks.commit_forms():
            self.files.save_as()

    def save_script(self, short: bool = False) -> None:
        if self.checks.commit_forms():
            self.exports.save_script(self.document.experiment, short=short)

    def open_run(self, path: Path) -> None:
        """Show a run, leaving the start page or the lesson if one is open."""
        self.runs.open(path)
        self.navigation.leave_page()

    def continue_study(self, study: Study) -> None:
        if study.question.kind != "sweep":
            self.studies.resume(study)
        elif self.checks.is_trusted(study.question.experiment) and self.check_can_train():
            self.saved_studies.show(study.id)
            self.sweeps.confirm(study.id)

    def open_runs_of(self, study: Study) -> None:
        """A sweep's runs are among all the others. Any other study keeps them in its folder."""
        if study.question.kind == "sweep":
            self.tasks.submit(partial(explain_sweep, study), self._select_runs_of_sweep)
        else:
            self.library.show_folder(study.folder, study.title)
        self.navigation.show_panel("All runs")

    def _select_runs_of_sweep(self, sweep: Explanation | TrickbenchError) -> None:
        if isinstance(sweep, TrickbenchError):
            self.notices.say(str(sweep))
        else:
            runs = [run for setting in sweep.settings for run in setting.runs]
            self.library.selection_requested.emit(runs)

    def _on_document_replaced(self) -> None:
        self.navigation.leave_page()
        if missing_downloads(self.document.experiment.data.sources):
            self.navigation.raise_panel("Data")

    def _on_workspace(self, workspace: str) -> None:
        if workspace == "Design":
            self.analysis.start_shape_service()
        elif workspace in ("Compare", "Inspect", "Start"):
            self.library.refresh()

    def _on_host_chosen(self) -> None:
        if has_data_on_host(self.document.experiment):
            self.reading.refresh(afresh=True)

    def _on_runs_updated(self) -> None:
        is_training = self.runs.controlled is not None and not self.runs.paused
        self.redraws.throttled = is_training or self.runs.is_watching
        self.redraws.beside_a_film = self.navigation.has_boundary
        if self.runs.shown is not None:
            self.notices.report_run(self.runs.shown, self.runs.can_resume, self.diagnosis.notice)

    def _on_run_ended(self, feed: RunFeed) -> None:
        self.library.refresh()
        self.run_data.note_reply(feed.path, feed.error)
        if feed.error is not None:
            self.document.fault_found.emit(feed.error)

    def _show_single_selection(self, paths: list[Path]) -> None:
        if len(paths) != 1 or not self.library.selection_is_visible:
            return
        if self.runs.shown is None or self.runs.shown.path != paths[0]:
            self.runs.open(paths[0])

    def _attach_to_running_run(self, runs: list[RunSummary]) -> None:
        """A window that opens while a run is training shows that run."""
        running = [run for run in runs if run.status == "running"]
        if running and not self._has_listed_runs and self.runs.shown is None:
            self.runs.open(running[0].path)
        self._has_listed_runs = True
