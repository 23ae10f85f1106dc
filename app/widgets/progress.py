"""The progress of one question to the service, with a button to cancel it."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QGridLayout, QProgressBar, QPushButton, QWidget

from app.state.service import ServiceThread
from app.widgets.basic import Line
from workbench_core.spec.experiment.formatting import describe_progress


class Waiting(QWidget):
    """Appears by itself once the question has been making progress for a moment."""

    def __init__(self, service: ServiceThread, question: str) -> None:
        super().__init__()
        self._question = question
        self.text = Line("muted")
        self.bar = QProgressBar()
        self.bar.setAccessibleName("Progress")
        self.bar.setTextVisible(False)
        self.bar.setFixedHeight(6)
        self.cancel = QPushButton("Cancel")
        self.cancel.clicked.connect(lambda: service.cancel())
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(2)
        grid.addWidget(self.text, 0, 0)
        grid.addWidget(self.bar, 1, 0)
        grid.addWidget(self.cancel, 0, 1, 2, 1)
        grid.setColumnStretch(0, 1)
        self._delay = QTimer(self, singleShot=True, interval=200)
        self._delay.timeout.connect(self.show)
        service.progressed.connect(self._on_progress)
        service.answered.connect(self._on_answer)
        self.hide()

    def begin(self) -> None:
        self._on_progress(self._question, "Starting", 0, 0)
        self.show()

    def _on_progress(self, question: str, doing: str, done: int, total: int) -> None:
        if question == self._question:
            self.text.setText(describe_progress(doing, done, total) + "…")
            self.bar.setValue(100 * done // total if total else 0)
            if not self._delay.isActive():
                self._delay.start()

    def _on_answer(self, question: str, answer: object) -> None:
        if question == self._question:
            self._delay.stop()
            self.hide()
