"""The step slider, and what can be done from a step: branch, or change a paused run's rate."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHBoxLayout, QInputDialog, QLabel, QSizePolicy, QSlider, QWidget

from app.shell.branch_dialog import BranchDialog
from app.shell.prompts import ask_for_trust
from app.state.background import Errands
from app.state.runs import RunController
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.spec.experiment.changes import Change
from workbench_core.spec.experiment.files import parse_value
from workbench_core.store.commands import rate_command
from workbench_core.store.contents import RunContents
from workbench_core.store.run import new_run_path
from workbench_core.studies.branch import make_branch


class Timeline(QWidget):
    moved = Signal()
    failed = Signal(str)

    def __init__(
        self, runs: RunController, errands: Errands, can_train: Callable[[], bool]
    ) -> None:
        super().__init__()
        self._runs, self._errands, self._is_free = runs, errands, can_train
        self.dialog: QWidget | None = None
        self.slider, self.label = QSlider(Qt.Orientation.Horizontal), QLabel()
        self.slider.setAccessibleName("Step on show")
        self.slider.setToolTip("Rewind every view to an earlier step")
        self.slider.setMaximum(0)
        self.slider.setEnabled(False)
        self.slider.valueChanged.connect(self._on_move)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        line = QHBoxLayout(self)
        line.setContentsMargins(8, 0, 4, 0)
        line.addWidget(self.slider, 1)
        line.addWidget(self.label)

    @property
    def rewound(self) -> bool:
        return self.slider.value() < self.slider.maximum()

    def follow(self, contents: RunContents, reset: bool) -> None:
        """At its end, the slider stays with the newest step."""
        last, stays = contents.facts.get("progress", {}).get("step", 0), self.rewound and not reset
        if not self.slider.isSliderDown():
            self.slider.blockSignals(True)
            self.slider.setMaximum(last)
            self.slider.setPageStep(max(last // 20, 1))
            self.slider.setValue(self.slider.value() if stays else last)
            self.slider.blockSignals(False)
        self.slider.setEnabled(last > 0)
        self.label.setMinimumWidth(self.fontMetrics().horizontalAdvance(f"Step {last:,}0"))
        self.label.setText(f"Step {self.slider.value():,}")

    def shown(self, contents: RunContents) -> RunContents:
        return contents.until(self.slider.value()) if self.rewound else contents

    def branch(self) -> None:
        feed, step = self._runs.shown, self.slider.value()
        if feed and feed.experiment and self._is_free() and ask_for_trust(self, feed.experiment):
            dialog = self._open(BranchDialog(feed.experiment, step, self.window()))
            out = new_run_path(self._runs.folder, f"{feed.experiment.name} branch")
            dialog.accepted.connect(lambda: self._make(feed.path, step, dialog.values, out))

    def change_rate(self) -> None:
        dialog = QInputDialog(self.window())
        dialog.setWindowTitle("Change the learning rate")
        dialog.setLabelText(
            "The new train.lr; with a schedule, its peak.\n"
            "The change is recorded, so the run still reproduces."
        )
        if (feed := self._runs.steered) and feed.experiment:
            dialog.setTextValue(str(feed.experiment.after(len(feed.experiment.changes)).train.lr))
        self._open(dialog).textValueSelected.connect(self._send_rate)

    def _open(self, dialog: Any) -> Any:
        self.dialog = dialog
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()
        return dialog

    def _send_rate(self, text: str) -> None:
        if (feed := self._runs.steered) and feed.experiment:
            try:
                rate = parse_value(text.strip())
                feed.experiment.with_change(
                    Change(feed.contents.facts["progress"]["step"], {"train.lr": rate})
                )
                self._runs.send(rate_command(float(rate)))
            except InputError as error:
                self.failed.emit(str(error))

    def _make(self, parent: Path, step: int, values: dict[str, Any], out: Path) -> None:
        self._errands.do(
            out, partial(make_branch, parent, step, values, out), partial(self._begin, out)
        )

    def _begin(self, out: Path, result: object) -> None:
        if isinstance(result, TrickbenchError):
            self.failed.emit(str(result))
        else:
            self._runs.open(out)
            self._runs.resume()

    def _on_move(self) -> None:
        self.label.setText(f"Step {self.slider.value():,}")
        self.moved.emit()
