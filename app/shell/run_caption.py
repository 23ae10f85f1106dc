"""Names the run on show in the title bar of a dock, where it takes no room from the panel."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import QAbstractButton, QDockWidget, QLabel

from app.state.shown_run import ShownRun
from app.widgets.basic import plain_tooltip

_GAP = 8
_SEPARATOR = " · "
_SHORTEST_NAME = 50
"""With fewer pixels than this for the run's name, the remark shrinks to a sign."""


class RunCaptionLabel(QLabel):
    """Lies between a dock's title and its buttons. Dragging it drags the dock.

    The dock's own title stays as it is, because its tab and its menu entry show that too.
    """

    def __init__(
        self, dock: QDockWidget, shown_run: ShownRun, applies: bool | Callable[[ShownRun], bool]
    ) -> None:
        super().__init__(dock)
        self._applies = applies
        self._dock = dock
        self._shown_run = shown_run
        self.setObjectName("run")
        self.setAccessibleName("Run on show")
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.hide()
        shown_run.changed.connect(self._show_caption)
        dock.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.Show):
            self._show_caption()
        return False

    def _show_caption(self) -> None:
        caption = self._shown_run.caption
        applies = self._applies(self._shown_run) if callable(self._applies) else self._applies
        if not (caption.title and applies):
            self.hide()
            return
        tone = "moved_on" if caption.remark else "muted"
        if tone != self.property("tone"):
            self.setProperty("tone", tone)
            self.style().polish(self)
        self.setToolTip(plain_tooltip(caption.details))
        self._take_place()
        self.setText(self._fitted(caption.title, caption.remark))
        self.show()

    def _take_place(self) -> None:
        dock = self._dock
        bold = dock.font()
        bold.setBold(True)
        left = QFontMetrics(bold).horizontalAdvance(dock.windowTitle()) + 2 * _GAP
        buttons = dock.findChildren(
            QAbstractButton, options=Qt.FindChildOption.FindDirectChildrenOnly
        )
        right = min((each.x() for each in buttons if not each.isHidden()), default=dock.width())
        # A floating dock may have the system's own title bar, and then has no height here.
        self.setGeometry(left, 0, max(right - left - _GAP // 2, 0), dock.widget().y())

    def _fitted(self, title: str, remark: str) -> str:
        """Shortens the name in its middle, since runs often differ only at its end."""
        metrics = self.fontMetrics()
        ending = _SEPARATOR + remark if remark else ""
        if remark and self.width() - metrics.horizontalAdvance(ending) < _SHORTEST_NAME:
            ending = " ≠"
        room = self.width() - metrics.horizontalAdvance(ending)
        return metrics.elidedText(title, Qt.TextElideMode.ElideMiddle, room) + ending
