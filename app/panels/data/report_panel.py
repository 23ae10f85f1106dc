"""A panel that puts one slow question about the data to the service, when its button is pressed."""

from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QHBoxLayout, QPushButton

from app.state.document import Document
from app.state.service import ServiceThread
from app.widgets.bar_chart import BarChart
from app.widgets.basic import Note, ScrollingPanel
from app.widgets.progress import Waiting
from app.widgets.theme import Theme
from workbench_core.errors import TrickbenchError


class Inquiry(ScrollingPanel):
    requested = Signal()
    """The button was pressed. The window checks the forms and the trust, then calls `ask`."""

    def __init__(
        self, document: Document, service: ServiceThread, question: str, title: str, hint: str
    ) -> None:
        super().__init__()
        self._document, self._service, self._question = document, service, question
        self._asked_about: object = None
        self.button = QPushButton(title)
        self.button.clicked.connect(self.requested)
        self.waiting = Waiting(service, question)
        self.message, self.stale = Note(hint), Note(tone="error")
        self.chart = BarChart(title)
        head = QHBoxLayout()
        for widget, stretch in ((self.button, 0), (self.waiting, 9), (self.stale, 9)):
            head.addWidget(widget, stretch)
        head.addStretch(1)
        self.column.addLayout(head)
        service.answered.connect(self._on_answer)
        document.changed.connect(self._mark_stale)

    def show_answer(self, answer: Any) -> None:
        """None clears what was shown."""
        raise NotImplementedError

    def set_theme(self, theme: Theme) -> None:
        self.chart.theme = theme

    def ask(self) -> None:
        self._asked_about = self._document.experiment.data
        self._mark_stale()
        self.button.setEnabled(False)
        self.waiting.begin()
        self._service.ask(self._question, self._document.experiment, slow=True)

    def _mark_stale(self) -> None:
        changed = self._asked_about not in (None, self._document.experiment.data)
        self.stale.say("The data's settings have changed since." if changed else "")

    def _on_answer(self, question: str, answer: Any) -> None:
        if question == self._question:
            self.button.setEnabled(True)
            failed = isinstance(answer, TrickbenchError)
            self.show_answer(None if failed else answer)
            if failed:
                self.message.say(str(answer), "error")
