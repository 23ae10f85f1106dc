"""The list of saved studies, with the buttons that continue and delete one."""

from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtGui import QAction, QHideEvent, QKeySequence, QShowEvent
from PySide6.QtWidgets import (
    QFrame,
    QHBoxLayout,
    QListWidget,
    QListWidgetItem,
    QMessageBox,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from app.panels.studies.result_text import describe_state
from app.state.saved_studies import ListedStudy
from app.state.workbench import Workbench
from app.widgets.basic import Note, plain_tooltip
from app.widgets.list_entries import EntryDelegate
from workbench_core.studies.saved.study import Study

_HINT = "Verdicts, ablations, sweeps and all other studies are saved, and listed here."
_POLL_MS = 5000
_POLL_MS_PER_STUDY = 100
"""A long list is read less often, so that reading it stays a small share of a core."""


class StudyList(QWidget):
    """Shows `Workbench.saved_studies`. While it can be seen, it looks out for those of commands."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self._saved = workbench.saved_studies
        self._hint = Note(_HINT)
        self._hint.setMargin(8)
        self.list = QListWidget()
        self.list.setAccessibleName("Saved studies")
        self.list.setFrameShape(QFrame.Shape.NoFrame)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.list.setItemDelegate(EntryDelegate(self.list))
        self.list.currentRowChanged.connect(self._show_selected)
        self.list.itemActivated.connect(self._show_selected)
        self.list.itemClicked.connect(self._show_selected)
        self.resume = QPushButton("Continue")
        self.resume.clicked.connect(self._resume)
        self.open_runs = QPushButton("Open its runs")
        self.open_runs.clicked.connect(self._open_runs)
        self.delete = QPushButton("Delete…")
        self.delete.clicked.connect(self._delete)
        delete_key = QAction("Delete the study", self.list)
        delete_key.setShortcut(QKeySequence.StandardKey.Delete)
        delete_key.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        delete_key.triggered.connect(self.delete.click)
        self.list.addAction(delete_key)
        buttons = QHBoxLayout()
        buttons.setContentsMargins(8, 4, 8, 4)
        for button in (self.resume, self.open_runs, self.delete):
            buttons.addWidget(button)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(self._hint)
        column.addWidget(self.list, 1)
        column.addLayout(buttons)
        self._poll = QTimer(self, interval=_POLL_MS)
        self._poll.timeout.connect(self._refresh)
        self._saved.changed.connect(self._show_studies)
        workbench.studies.changed.connect(self._enable_buttons)
        self._enable_buttons()

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()
        self._poll.start()

    def hideEvent(self, event: QHideEvent) -> None:
        self._poll.stop()

    def _refresh(self) -> None:
        if self._workbench.can_train:  # Otherwise even this could disturb the timings.
            self._saved.refresh()

    def _show_studies(self) -> None:
        """The items are kept and rewritten, so that the list does not scroll away."""
        studies = self._saved.studies
        with QSignalBlocker(self.list):
            while self.list.count() > len(studies):
                self.list.takeItem(self.list.count() - 1)
            for row, study in enumerate(studies):
                item = self.list.item(row) or QListWidgetItem(self.list)
                text = _describe(study)
                item.setText(text)
                item.setToolTip(plain_tooltip(f"{text}\nIts id is {study.id}."))
            ids = [study.id for study in studies]
            shown_id = self._saved.shown_id
            self.list.setCurrentRow(ids.index(shown_id) if shown_id in ids else -1)
        self._hint.setVisible(not studies)
        self._poll.setInterval(max(_POLL_MS, _POLL_MS_PER_STUDY * len(studies)))
        self._enable_buttons()

    def _enable_buttons(self) -> None:
        study = self._saved.shown
        can_continue = isinstance(study, Study) and study.can_continue
        is_running = isinstance(study, Study) and study.status == "running"
        self.resume.setEnabled(can_continue and not self._workbench.studies.busy)
        self.open_runs.setEnabled(isinstance(study, Study) and _has_runs(study))
        self.delete.setEnabled(study is not None and not is_running)

    def _show_selected(self) -> None:
        if (row := self.list.currentRow()) >= 0:
            self._saved.show(self._saved.studies[row].id)

    def _resume(self) -> None:
        if isinstance(self._saved.shown, Study):
            self._workbench.continue_study(self._saved.shown)

    def _open_runs(self) -> None:
        if isinstance(self._saved.shown, Study):
            self._workbench.open_runs_of(self._saved.shown)

    def _delete(self) -> None:
        study = self._saved.shown
        if study is None:
            return
        text = (
            f"Delete '{_title(study)}' and the runs in its folder? Other studies keep the runs "
            "that they share with it. This cannot be undone."
        )
        box = QMessageBox(QMessageBox.Icon.Question, "Delete the study", text, parent=self)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setStandardButtons(QMessageBox.StandardButton.Yes | QMessageBox.StandardButton.No)
        box.setDefaultButton(QMessageBox.StandardButton.No)
        if box.exec() == QMessageBox.StandardButton.Yes:
            self._saved.delete(study.id)
        box.deleteLater()


def _has_runs(study: Study) -> bool:
    return study.question.kind == "sweep" or bool(study.run_files())


def _title(study: ListedStudy) -> str:
    return study.title if isinstance(study, Study) else f"Unreadable study {study.id}"


def _describe(study: ListedStudy) -> str:
    result = (study.error or study.summary) if isinstance(study, Study) else study.problem
    result = result.partition("\n")[0]  # A command's error goes on with its last output.
    return f"{_title(study)}\n{describe_state(study)}\n{result or 'No answer yet.'}"
