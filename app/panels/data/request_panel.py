"""The base of the panels whose button sends one slow request about the data to the service."""

from collections.abc import Callable
from typing import Generic

from PySide6.QtWidgets import QHBoxLayout, QPushButton

from app.state.service import ServiceClient
from app.state.workbench import Workbench
from app.widgets.bar_chart import BarChart
from app.widgets.basic import Note, ScrollingPanel
from app.widgets.progress import ProgressRow
from app.widgets.theme import Theme
from workbench_core.errors import TrickbenchError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.base import ReplyT, Request

_STALE = "The data's settings have changed since this was measured."


class DataRequestPanel(ScrollingPanel, Generic[ReplyT]):
    """A button with a progress row. A subclass lays out `message` and `chart`, and fills them."""

    def __init__(
        self,
        workbench: Workbench,
        service: ServiceClient,
        make_request: Callable[[Experiment], Request[ReplyT]],
        title: str,
        hint: str,
    ) -> None:
        super().__init__()
        self._workbench = workbench
        self._service = service
        self._make_request = make_request
        self._requested_for: tuple[DataOptions, str] | None = None
        self._was_refused = False
        self.is_owed = False
        """Whether the last request was refused, and its settings have been changed since."""
        self._hint = hint
        self.button = QPushButton(title)
        self.progress = ProgressRow(service.cancel)
        self.message = Note(hint)
        self.stale = Note(tone="error")
        self.chart = BarChart(title)
        head = QHBoxLayout()
        head.addWidget(self.button)
        head.addWidget(self.progress, 9)
        head.addWidget(self.stale, 9)
        head.addStretch(1)
        self.column.addLayout(head)
        workbench.document.changed.connect(self._mark_stale)

    def show_reply(self, reply: ReplyT) -> None:
        raise NotImplementedError

    def clear(self) -> None:
        """Remove what `show_reply` has shown."""
        self.chart.show_bars([], ())

    def show_stale(self, is_stale: bool) -> None:
        """Grey out a result that is about earlier settings."""
        self.stale.say(_STALE if is_stale else "")
        self.message.setEnabled(not is_stale)

    def set_theme(self, theme: Theme) -> None:
        self.chart.theme = theme

    def send_request(self) -> None:
        experiment = self._workbench.document.experiment
        self._requested_for = (experiment.data, experiment.task)
        self._was_refused = self.is_owed = False
        self._mark_stale()
        self.button.setEnabled(False)
        self.progress.begin()
        self._service.ask(
            self._make_request(experiment), self._on_reply, self.progress.report, interruptible=True
        )

    def _mark_stale(self) -> None:
        experiment = self._workbench.document.experiment
        is_stale = self._requested_for not in (None, (experiment.data, experiment.task))
        if is_stale and self._is_of_no_more_use():
            self.is_owed = self._was_refused
            self._requested_for, self._was_refused, is_stale = None, False, False
            self.clear()
            self.message.say(self._hint, "muted")
        self.show_stale(is_stale)

    def _is_of_no_more_use(self) -> bool:
        """Whether a stale reply is a refusal that is being corrected, or is about other data."""
        if self._requested_for is None or not self.button.isEnabled():
            return False
        source = self._workbench.document.experiment.data.source
        return self._was_refused or self._requested_for[0].source != source

    def _on_reply(self, reply: ReplyT | TrickbenchError) -> None:
        self.progress.end()
        self.button.setEnabled(True)
        self._was_refused = isinstance(reply, TrickbenchError)
        if isinstance(reply, TrickbenchError):
            self.clear()
            self.message.say(str(reply), "error")
            if not self.stale.text():
                self._workbench.document.fault_found.emit(reply)
        else:
            self.show_reply(reply)
        self._mark_stale()
