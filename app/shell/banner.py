"""The card that shows the Workbench's notices. It floats over the panels, and so moves none."""

from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel, QMenu, QPushButton, QWidget

from app.state.notices import Notice, NoticeAction
from app.state.workbench import Workbench
from app.widgets.basic import Note, escape_mnemonics

_SIGNS = {"warning": "!", "info": "i", "success": "✓"}
"""Each tone has a sign as well as a colour."""
_WIDEST_TEXT = 620
_SIDE_MARGIN = 24
_BOTTOM_MARGIN = 64
"""Keeps the status bar, and the tabs above it, clear."""
_SHORTEST_STAY_MS = 5000
_READING_MS_PER_LETTER = 60


class Banner(QFrame):
    """Shows the latest notice, with buttons for what the user can do about it."""

    def __init__(self, workbench: Workbench, window: QWidget) -> None:
        super().__init__(window)
        self._workbench = workbench
        self._window = window
        self.setObjectName("banner")
        self.setAccessibleName("Messages")
        self._sign = QLabel()
        self._sign.setObjectName("sign")
        self._sign.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._sign.setFixedSize(20, 20)
        self.message = Note(tone="")
        self.remedies = QPushButton("Remedies")
        self.remedies.setMenu(QMenu(self.remedies))
        self.resume = QPushButton("Resume")
        self.resume.clicked.connect(workbench.resume)
        self.resume_elsewhere = QPushButton("Resume on another device")
        self.resume_elsewhere.clicked.connect(workbench.resume_on_another_device)
        self.dismiss = QPushButton("Dismiss")
        self.dismiss.clicked.connect(self.hide)
        self.action_buttons: list[QPushButton] = []
        self._buttons = QHBoxLayout()
        for button in (self.remedies, self.resume, self.resume_elsewhere, self.dismiss):
            self._buttons.addWidget(button)
        self._row = QHBoxLayout(self)
        self._row.setContentsMargins(12, 8, 10, 8)
        self._row.setSpacing(10)
        self._row.addWidget(self._sign)
        self._row.addWidget(self.message, 1)
        self._row.addLayout(self._buttons)
        self.fading = QTimer(self, singleShot=True)
        self.fading.timeout.connect(self._fade)
        self.hide()
        window.installEventFilter(self)
        workbench.notices.posted.connect(self._show_notice)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.Show) and not self.isHidden():
            self._take_place()
        elif event.type() == QEvent.Type.UpdateRequest and self._is_covered():
            self.raise_()
        return False

    def _is_covered(self) -> bool:
        """A dock that is brought to the front of its tabs also comes in front of the banner."""
        if self.isHidden():
            return False
        siblings = self._window.children()  # They are listed from the back to the front.
        in_front = siblings[siblings.index(self) + 1 :]
        return any(isinstance(each, QWidget) and not each.isWindow() for each in in_front)

    def _show_notice(self, notice: Notice) -> None:
        self.fading.stop()
        self.message.say(notice.text)
        self._set_tone(notice.tone)
        self.resume.setVisible(notice.offers_resume and not notice.lacks_device)
        self.resume_elsewhere.setVisible(notice.offers_resume and notice.lacks_device)
        self.remedies.setVisible(bool(notice.remedies))
        if notice.remedies:
            menu = self.remedies.menu()
            menu.clear()
            for remedy in notice.remedies:
                menu.addAction(remedy.title, partial(self._workbench.commands.apply_remedy, remedy))
        self._offer(notice.actions)
        self.setVisible(bool(notice.text))
        if notice.text:
            self._take_place()
        if notice.fades:
            self.fading.start(_SHORTEST_STAY_MS + _READING_MS_PER_LETTER * len(notice.text))

    def _set_tone(self, tone: str) -> None:
        self._sign.setText(_SIGNS[tone])
        for widget in (self, self._sign):
            widget.setProperty("notice", tone)
            widget.style().polish(widget)

    def _offer(self, actions: tuple[NoticeAction, ...]) -> None:
        for button in self.action_buttons:
            self._buttons.removeWidget(button)
            button.hide()
            button.deleteLater()
        self.action_buttons = []
        for index, action in enumerate(actions):
            button = QPushButton(escape_mnemonics(action.title))
            button.clicked.connect(partial(self._carry_out, action))
            self._buttons.insertWidget(index, button)
            button.show()
            self.action_buttons.append(button)

    def _carry_out(self, action: NoticeAction, checked: bool = False) -> None:
        self.hide()  # First, since the action may post a notice of its own.
        action.carry_out()

    def _fade(self) -> None:
        if self.underMouse():  # The user is reading it, or copying a path from it.
            self.fading.start(_SHORTEST_STAY_MS)
        else:
            self.hide()

    def _take_place(self) -> None:
        """Be as small as the text allows, near the middle of the window's lower edge."""
        window, margins = self._window, self._row.contentsMargins()
        self._buttons.invalidate()
        buttons = self._buttons.sizeHint()
        beside_text = (
            margins.left() + margins.right() + 2 * (self._row.spacing() + self.frameWidth())
        )
        beside_text += self._sign.width() + buttons.width()
        room = max(window.width() - 2 * _SIDE_MARGIN - beside_text, 100)
        unwrapped = self.message.fontMetrics().size(0, self.message.text()).width() + 8
        text_width = min(unwrapped, _WIDEST_TEXT, room)
        height = max(self.message.heightForWidth(text_width), buttons.height())
        height += margins.top() + margins.bottom() + 2 * self.frameWidth()
        height = min(height, window.height() - 2 * _BOTTOM_MARGIN)
        width = text_width + beside_text
        left = (window.width() - width) // 2
        self.setGeometry(left, window.height() - _BOTTOM_MARGIN - height, width, height)
        self.raise_()
