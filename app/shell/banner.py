"""A strip below the toolbar for what the user must not miss: a failure, a crash, a warning."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QHBoxLayout, QMenu, QPushButton, QToolBar, QWidget

from app.state.feed import Feed
from app.widgets.basic import Note
from workbench_core.spec.experiment.remedies import is_out_of_memory, memory_remedies


class Banner(QToolBar):
    resume_clicked = Signal()
    remedy_chosen = Signal(object)
    """A `Remedy`, to apply to the experiment of the run on show."""

    def __init__(self) -> None:
        super().__init__("Messages")
        self.setObjectName("banner")
        self.setMovable(False)
        self.toggleViewAction().setVisible(False)
        self.message = Note(tone="")
        self.resume = QPushButton("Resume")
        self.resume.clicked.connect(self.resume_clicked)
        dismiss = QPushButton("Dismiss")
        dismiss.clicked.connect(self.hide)
        self.remedies = QPushButton("Remedies")
        self.remedies.setMenu(QMenu(self.remedies))
        body = QWidget()
        line = QHBoxLayout(body)
        line.setContentsMargins(8, 2, 8, 2)
        line.addWidget(self.message, 1)
        line.addWidget(self.remedies)
        line.addWidget(self.resume)
        line.addWidget(dismiss)
        self.addWidget(body)
        self._about_run: tuple[object, ...] = ()
        self.hide()

    def say(self, text: str, resumable: bool = False) -> None:
        self.message.say(text)
        self.resume.setVisible(resumable)
        self.remedies.hide()
        self.setVisible(bool(text))
        self._fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def _fit(self) -> None:
        """A toolbar does not ask wrapped text how tall it is at the width that it gets."""
        if window := self.parentWidget():
            room = max(window.width() - 4 * self.resume.sizeHint().width(), 100)
            self.message.setMaximumHeight(16_000)
            self.message.setMinimumHeight(0)
            self.message.setFixedHeight(max(self.message.heightForWidth(room), 0))

    def report(self, feed: Feed, can_resume: bool) -> None:
        """Speak of the run on show, but only when there is something new to say."""
        text, failure = _news(feed)
        if self._about_run != (feed, text, failure and can_resume):
            self._about_run = (feed, text, failure and can_resume)
            self.say(text, failure and can_resume)
            if failure and feed.experiment and is_out_of_memory(text):
                self.remedies.menu().clear()
                for remedy in memory_remedies(
                    feed.experiment, feed.contents.facts["environment"]["device"]
                ):
                    self.remedies.menu().addAction(
                        remedy.title, partial(self.remedy_chosen.emit, remedy)
                    )
                    self.remedies.show()


def _news(feed: Feed) -> tuple[str, bool]:
    """What to say, and whether it is that the run broke off."""
    if not feed.live:
        kept = " The records and the last checkpoint are kept." if feed.resumable else ""
        if feed.error is not None:
            return f"{feed.error}{kept}", True
        if feed.status == "failed":
            return f"{feed.contents.facts.get('error', 'The run failed.')}{kept}", True
        if feed.status == "interrupted":
            return f"This run was interrupted: its process ended without warning.{kept}", True
    warnings = feed.contents.events("warning")
    more = [f"… and {len(warnings) - 3} more; 'trickbench show' lists them."] * (len(warnings) > 3)
    return "\n".join(warnings[:3] + more), False
