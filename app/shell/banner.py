"""The strip below the toolbar that shows the Workbench's notices."""

from functools import partial

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QHBoxLayout, QMenu, QPushButton, QToolBar, QWidget

from app.state.notices import Notice
from app.state.workbench import Workbench
from app.widgets.basic import Note


class Banner(QToolBar):
    """Shows the latest notice, with buttons to resume the run or to apply a remedy."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__("Messages")
        self._workbench = workbench
        self.setObjectName("banner")
        self.setMovable(False)
        self.toggleViewAction().setVisible(False)
        self.message = Note(tone="")
        self.remedies = QPushButton("Remedies")
        self.remedies.setMenu(QMenu(self.remedies))
        self.resume = QPushButton("Resume")
        self.resume.clicked.connect(workbench.resume)
        self.resume_elsewhere = QPushButton("Resume on another device")
        self.resume_elsewhere.clicked.connect(workbench.resume_on_another_device)
        dismiss = QPushButton("Dismiss")
        dismiss.clicked.connect(self.hide)
        body = QWidget()
        line = QHBoxLayout(body)
        line.setContentsMargins(8, 2, 8, 2)
        line.addWidget(self.message, 1)
        for button in (self.remedies, self.resume, self.resume_elsewhere, dismiss):
            line.addWidget(button)
        self.addWidget(body)
        self.hide()
        workbench.notices.posted.connect(self._show_notice)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def _show_notice(self, notice: Notice) -> None:
        self.message.say(notice.text)
        self.resume.setVisible(notice.offers_resume and not notice.lacks_device)
        self.resume_elsewhere.setVisible(notice.offers_resume and notice.lacks_device)
        self.remedies.setVisible(bool(notice.remedies))
        if notice.remedies:
            menu = self.remedies.menu()
            menu.clear()
            for remedy in notice.remedies:
                menu.addAction(remedy.title, partial(self._workbench.commands.apply_remedy, remedy))
        self.setVisible(bool(notice.text))
        self._fit()

    def _fit(self) -> None:
        """A toolbar does not ask wrapped text how tall it is at the width that it gets."""
        if window := self.parentWidget():
            room = max(window.width() - 4 * self.resume.sizeHint().width(), 100)
            self.message.setMaximumHeight(16_000)
            self.message.setMinimumHeight(0)
            self.message.setFixedHeight(max(self.message.heightForWidth(room), 0))
