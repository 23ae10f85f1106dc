"""The progress of some background work, with a button to cancel it."""

from collections.abc import Callable

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QGridLayout, QProgressBar, QPushButton, QWidget

from app.widgets.basic import Line
from workbench_core.spec.experiment.formatting import describe_progress

_DELAY_MS = 200


class ProgressRow(QWidget):
    """Appears shortly after the first `report`, so that quick work causes no flicker."""

    def __init__(self, on_cancel: Callable[[], None]) -> None:
        super().__init__()
        self.text = Line("muted")
        self.bar = QProgressBar()
        self.bar.setAccessibleName("Progress")
        self.bar.setTextVisible(False)
        self.bar.setFixedHeight(6)
        self.cancel = QPushButton("Cancel")
        self.cancel.clicked.connect(on_cancel)
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(2)
        grid.addWidget(self.text, 0, 0)
        grid.addWidget(self.bar, 1, 0)
        grid.addWidget(self.cancel, 0, 1, 2, 1)
        grid.setColumnStretch(0, 1)
        self._delay = QTimer(self, singleShot=True, interval=_DELAY_MS)
        self._delay.timeout.connect(self.show)
        self.hide()

    def begin(self) -> None:
        """Appear at once, for work that is known to be slow."""
        self.report("Starting", 0, 0)
        self.show()

    def report(self, doing: str, done: int, total: int) -> None:
        self.text.setText(describe_progress(doing, done, total) + "…")
        self.bar.setValue(100 * done // total if total else 0)
        if not self._delay.isActive():
            self._delay.start()

    def end(self) -> None:
        self._delay.stop()
        self.hide()
