"""The step slider, and the dialogs that branch from a step or change a paused run's rate."""

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import (
    QDialog,
    QHBoxLayout,
    QInputDialog,
    QSizePolicy,
    QSlider,
    QWidget,
)

from app.state.workbench import Workbench
from app.widgets.basic import Line, LineHolder


class Timeline(QWidget):
    """The toolbar's slider, which rewinds `Workbench.playback`."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self.dialog: QDialog | None = None
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setAccessibleName("Step on show")
        self.slider.setToolTip("Rewind every view to an earlier step")
        self.slider.setMaximum(0)
        self.slider.setEnabled(False)
        self.label = Line()
        self._label_holder = LineHolder(self.label)
        self._label_holder.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        line = QHBoxLayout(self)
        line.setContentsMargins(8, 0, 4, 0)
        line.addWidget(self.slider, 1)
        line.addWidget(self._label_holder)
        self.slider.valueChanged.connect(self._on_move)
        workbench.playback.changed.connect(self._follow)

    def ask_for_branch(self) -> None:
        from app.shell.branch_dialog import BranchDialog

        workbench = self._workbench
        feed = workbench.runs.shown
        step = self.slider.value()
        if feed is None or (experiment := workbench.commands.read_shown_experiment()) is None:
            return
        if workbench.check_can_train() and workbench.checks.trusted_run_path(
            reads_data=True, trains=True
        ):
            dialog = BranchDialog(experiment, step, self.window())
            dialog.accepted.connect(
                lambda: workbench.commands.branch(feed.path, experiment.name, step, dialog.values)
            )
            self._open(dialog)

    def ask_for_rate(self) -> None:
        dialog = QInputDialog(self.window())
        dialog.setWindowTitle("Change the learning rate")
        dialog.setLabelText(
            "The new train.lr; with a schedule, its peak.\n"
            "The change is recorded, so the run still reproduces."
        )
        feed = self._workbench.runs.controlled
        if feed and feed.experiment:
            current = feed.experiment.after(len(feed.experiment.changes))
            dialog.setTextValue(str(current.train.lr))
        dialog.textValueSelected.connect(self._workbench.commands.change_rate)
        self._open(dialog)

    def _open(self, dialog: QDialog) -> None:
        self.dialog = dialog
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _on_move(self, step: int) -> None:
        """At its right end, the slider follows the newest step."""
        self._workbench.playback.rewind(step if step < self.slider.maximum() else None)

    def _follow(self) -> None:
        playback = self._workbench.playback
        last = playback.last_step
        if not self.slider.isSliderDown():
            with QSignalBlocker(self.slider):
                self.slider.setMaximum(last)
                self.slider.setPageStep(max(last // 20, 1))
                self.slider.setValue(playback.step)
        self.slider.setEnabled(last > 0)
        self._label_holder.setFixedWidth(self.fontMetrics().horizontalAdvance(f"Step {last:,}0"))
        self.label.setText(f"Step {self.slider.value():,}")
