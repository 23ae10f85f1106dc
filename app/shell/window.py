"""The main window: makes the panels, and connects them to the experiment and the runs."""

from pathlib import Path

from PySide6.QtCore import QByteArray, QSettings, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QShowEvent
from PySide6.QtWidgets import QMainWindow

from app.panels.data.audit_panel import AuditPanel
from app.panels.data.augment_panel import AugmentPanel
from app.panels.data.data_panel import DataPanel
from app.panels.data.loader_panel import RacePanel
from app.panels.data.report_panel import Inquiry
from app.panels.editor.controller import Desk
from app.panels.lessons.lesson_page import Classroom
from app.panels.monitor.curves import CurvesView
from app.panels.monitor.histograms import HistogramsView
from app.panels.monitor.images import ImagesView
from app.panels.monitor.memory import MemoryView
from app.panels.monitor.reports import ReportsView
from app.panels.runs.predict_panel import PredictPanel
from app.panels.runs.run_list import RunList
from app.panels.settings.train_panel import TrainPanel
from app.panels.settings.trick_panel import TrickPanel
from app.panels.start.page import StartPage
from app.shell.appearance import Appearance
from app.shell.banner import Banner
from app.shell.bench import Bench
from app.shell.docks import Docks
from app.shell.menus import Menus
from app.shell.prompts import ask_for_trust
from app.shell.status_bar import StatusStrip
from app.shell.welcome import Welcome
from app.state.analysis import Asking
from app.state.autosave import Drafts
from app.state.document import Document
from app.state.exports import Exporting
from app.state.files import Files
from app.state.playback import Showing
from app.state.redraws import Pacer
from app.state.runs import RunController
from app.state.service import ServiceThread
from app.widgets.option_form import OptionForm
from workbench_core.errors import InputError
from workbench_core.locations import user_folder
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import experiment_of
from workbench_core.spec.experiment.remedies import Remedy


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        ini = user_folder("config") / "window.ini"
        self.settings = QSettings(str(ini), QSettings.Format.IniFormat, self)
        self.appearance = Appearance(self)
        self.document = Document(self)
        self.files = Files(self.document, self.settings, self)
        self.drafts = Drafts(self.document, self)
        self.runs = RunController(user_folder("runs"), self)
        self.service = ServiceThread(self)
        self.pacer = Pacer(self)
        self.exporting = Exporting(self.runs, self.service, self)
        self.asking = Asking(self)
        self._make_panels()
        self.welcome = Welcome(self)
        self.menus = Menus(self)
        self.addToolBarBreak()
        self.addToolBar(self.banner)
        self.statusBar().addWidget(self.status, 1)
        self._showing = Showing(self)
        self._connect()
        self.appearance.paint()
        self._show_title()
        self.menus.follow_runs()
        self._state = "new"
        self.setAcceptDrops(True)
        self._restore_layout()

    def _make_panels(self) -> None:
        shared = self.document, self.service
        self.data, self.augment = DataPanel(*shared), AugmentPanel(*shared)
        self.audit, self.race = AuditPanel(*shared), RacePanel(*shared)
        self.desk = Desk(*shared, self)
        self.model, self.predict, self.reports = (
            self.desk.model,
            PredictPanel(self.service),
            ReportsView(),
        )
        self.training, self.tricks = TrainPanel(self.document), TrickPanel(self.document)
        self.curves, self.histograms = CurvesView(), HistogramsView()
        self.images, self.memory = ImagesView(), MemoryView()
        self.views = (self.curves, self.histograms, self.images, self.memory, self.reports)
        self.run_list = RunList(self.runs.folder)
        self.banner, self.status = Banner(), StatusStrip()
        self.bench = Bench(self)
        self.start, self.classroom = StartPage(self.settings), Classroom(self)
        for view in (self.curves, self.histograms, self.images):
            view.setProperty("presented", True)
        self.docks = Docks(
            self,
            {
                "Data": self.data,
                "Training": self.training,
                "Tricks": self.tricks,
                "Model": self.model,
                "Runs": self.run_list,
                "Curves": self.curves,
                "Audit": self.audit,
                "Augmentation": self.augment,
                "Loaders": self.race,
                "Histograms": self.histograms,
                "Batch": self.images,
                "Memory": self.memory,
                "Reports": self.reports,
                "Predict": self.predict,
                "Layers": self.desk.palette,
                "Node": self.desk.inspector,
                "Code": self.desk.code,
                **self.bench.panels,
                "Start": self.start,
                "Lesson": self.classroom.page,
            },
            self.settings,
        )

    def _connect(self) -> None:
        self.document.changed.connect(self._show_title)
        self.document.history.cleanChanged.connect(self._show_title)
        self.files.failed.connect(self.banner.say)
        self.files.lesson_chosen.connect(self.classroom.open)
        self.run_list.chosen.connect(self.runs.open)
        self.runs.started.connect(self.run_list.refresh)
        self.banner.resume_clicked.connect(self.resume)
        self.data.check.clicked.connect(self.check_data)
        self.data.augment.clicked.connect(lambda: self.docks.bring_forward("Augmentation"))
        self.audit.requested.connect(self.check_data)
        self.race.requested.connect(self.race_loaders)
        self.model.graph.selectionChanged.connect(self._show_histograms)
        self.banner.remedy_chosen.connect(self._apply_remedy)
        self.tricks.failed.connect(self.banner.say)
        self.exporting.said.connect(self.banner.say)
        self.predict.asked.connect(self.exporting.ask_about_run)
        self.desk.code.save.clicked.connect(self.save_script)
        self.docks.switched.connect(self._on_workspace)

    # What the menus do.

    def train(self, single_step: bool = False) -> None:
        if self.can_train() and self.is_ready():
            self.runs.train(self.document.experiment, single_step)
            self.docks.switch("Monitor")
            if self.docks.by_title["Curves"].toggleViewAction().isChecked():
                self.docks.bring_forward("Curves")

    def resume(self) -> None:
        experiment = self._experiment_on_show()
        if experiment and self.can_train() and ask_for_trust(self, experiment):
            self.runs.resume()

    def check_installation(self) -> None:
        from app.shell.doctor_dialog import DoctorDialog

        dialog = DoctorDialog(self)
        dialog.exec()
        dialog.deleteLater()

    def check_data(self) -> None:
        self._inquire("Audit", self.audit)

    def race_loaders(self) -> None:
        self._inquire("Loaders", self.race)

    def _inquire(self, title: str, panel: Inquiry) -> None:
        if self.is_ready():
            self.docks.bring_forward(title)
            panel.ask()

    def step(self) -> None:
        if self.runs.steered is None:
            self.train(single_step=True)
        else:
            self.runs.send("step")

    def toggle_pause(self) -> None:
        self.runs.send("continue" if self.runs.steered and self.runs.steered.paused else "pause")

    def can_train(self) -> bool:
        """Whether a run may start."""
        player = self.classroom.player
        race = player is not None and player.racing and player.round.timed
        if timing := "A study" if self.bench.verdicts.busy else "A lesson" * race:
            self.banner.say(
                f"{timing} is taking timings, and a run would spoil them. Wait, or cancel it."
            )
        return not timing

    def can_benchmark(self) -> bool:
        """Whether timings may be taken."""
        queued = any(row["state"] == "running" for row in self.bench.queue.rows)
        if busy := queued or self.classroom.racing or self.runs.training is not None:
            self.banner.say(
                "A run is training, which would spoil the timings. Wait for it, or stop it."
            )
        return not busy

    def is_ready(self) -> bool:
        """Whether the experiment in the forms may be run."""
        return self.take_in_forms() and ask_for_trust(self, self.document.experiment)

    def take_in_forms(self) -> bool:
        """False if a field shows a refused value: nothing may then act on the older one."""
        complaints = [form.commit() for form in self.findChildren(OptionForm)]
        if complaint := next(filter(None, complaints), None):
            self.banner.say(complaint)
        return complaint is None

    def reuse_experiment(self) -> None:
        if experiment := self._experiment_on_show():
            self.files.adopt(experiment, None)

    def _experiment_on_show(self) -> Experiment | None:
        if self.runs.shown is None:
            return None
        try:
            return experiment_of(self.runs.shown.contents.facts)
        except InputError as error:
            self.banner.say(str(error))
            return None

    def save_script(self) -> None:
        if self.take_in_forms():
            self.exporting.save_script(self.document.experiment)

    def _apply_remedy(self, remedy: Remedy) -> None:
        """To the forms; first those take the run's experiment, if they hold another."""
        experiment = self._experiment_on_show()
        if experiment and (
            experiment == self.document.experiment or self.files.adopt(experiment, None)
        ):
            self.document.edit(remedy.values, remedy.title.lower())
            self.banner.say(f"{remedy.title}: done. Press Train to try again.")

    def _on_workspace(self, workspace: str) -> None:
        self.menus.follow_workspace()
        self.classroom.follow_workspace()
        self.appearance.follow_workspace()
        if workspace == "Design":
            self.desk.begin_editing()
        elif workspace in ("Compare", "Start"):
            self.run_list.refresh()

    def _show_histograms(self) -> None:
        if (box := self.desk.inspector.box) and box.layer:
            self.histograms.select(box.layer.replace("*", "0"))

    def _show_title(self) -> None:
        path = self.document.path
        name = self.document.experiment.name + (f" ({path.name})" if path else "")
        self.setWindowTitle(f"{name.replace('[*]', '[*][*]')}[*] – Trickbench")
        self.setWindowModified(not self.document.history.isClean())

    # Opening and closing.

    def _restore_layout(self) -> None:
        geometry = self.settings.value("geometry")
        if not (isinstance(geometry, QByteArray) and self.restoreGeometry(geometry)):
            room = self.screen().availableSize()
            self.resize(min(room.width(), 1920), min(room.height(), 1080))
        self.docks.restore()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if self._state == "new":
            self._state = "shown"
            self.docks.restore()  # Again: sizes count only once the window has its own.
            QTimer.singleShot(100, self, self._start_background_work)

    def _start_background_work(self) -> None:
        """After the first paint, which must not compete with two imports of torch."""
        if self._state == "shown":
            self.runs.warm_up()
            self.service.ask("devices", self.document.experiment)
            self.asking.ask()
            self.service.start()
            self.run_list.refresh()
            self.bench.queue.refresh()
            for view in self.views:
                self.pacer.request(view.prepare)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.setDropAction(Qt.DropAction.CopyAction)  # Never a move: the files stay put.
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        if paths and self.files.take_dropped(paths):
            self.docks.bring_forward("Data")
            if not self.document.experiment.python_files():
                self.check_data()

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._state != "closed" and not self.files.may_discard():
            event.ignore()
            return
        self.document.history.setClean()  # Saved or discarded, so no draft is due.
        self.shut_down()

    def shut_down(self) -> None:
        """A run in training saves a checkpoint and stops; it resumes from the run list."""
        if self._state == "closed":
            return
        self._state = "closed"
        self.settings.setValue("geometry", self.appearance.geometry)
        self.docks.remember()
        self.settings.sync()
        self.hide()
        self.document.history.blockSignals(True)
        for part in (
            self.drafts,
            self.classroom,
            self.asking,
            self.runs,
            self.service,
            self.desk,
            self.bench,
            self.run_list,
        ):
            part.shut_down()
        self.pacer.stop()
