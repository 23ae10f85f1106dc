"""A scrolling column that holds still while the user works in it."""

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QMoveEvent
from PySide6.QtWidgets import QApplication, QWidget

from app.widgets.basic import ScrollingPanel
from app.widgets.tab_order import order_tabs


class SteadyPanel(ScrollingPanel):
    """It tells its owner when rows may be moved, and scrolls so that the focus stays in place."""

    left = Signal()
    """Neither the pointer nor the keyboard focus is in it any more."""

    def __init__(self) -> None:
        super().__init__()
        body = self.widget()
        assert body is not None
        self._body = body
        self._anchors: list[QWidget] = []
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._has_focus = False
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._on_focus_changed)

    @property
    def is_in_use(self) -> bool:
        # A row's menu takes the pointer away from the panel for as long as it is open.
        return self._has_focus or self.underMouse() or self._holds(QApplication.activePopupWidget())

    def hold_in_place(self, widget: QWidget) -> None:
        """Until `release`, keep it where it is on the screen, whatever grows or shrinks."""
        self.release()
        self._make_room(self.verticalScrollBar().value())
        around = [each for each in self._body.findChildren(QWidget) if each.isAncestorOf(widget)]
        self._anchors = [widget, *(each for each in around if each is not widget)]
        for anchor in self._anchors:
            anchor.installEventFilter(self)

    def release(self) -> None:
        for anchor in self._anchors:
            anchor.removeEventFilter(self)
        self._anchors.clear()
        self._body.setMinimumHeight(0)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        # QScrollArea filters its body's events through here too, starting in its constructor.
        is_ours = watched is not self.widget()
        if is_ours and isinstance(event, QMoveEvent) and watched in self._anchors:
            self._scroll_by(event.pos().y() - event.oldPos().y())
        return super().eventFilter(watched, event)

    def leaveEvent(self, event: QEvent) -> None:
        if not self.is_in_use:
            self.left.emit()

    def focusNextPrevChild(self, forwards: bool) -> bool:
        order_tabs(self.column)
        return super().focusNextPrevChild(forwards)

    def _scroll_by(self, pixels: int) -> None:
        bar = self.verticalScrollBar()
        position = bar.value() + pixels
        self._make_room(position)
        bar.setMaximum(max(bar.maximum(), position))
        bar.setValue(position)

    def _make_room(self, position: int) -> None:
        """A column that became too short for this scroll position would slide down."""
        self._body.setMinimumHeight(max(position, 0) + self.viewport().height())

    def _holds(self, widget: QWidget | None) -> bool:
        return widget is not None and widget in self._body.findChildren(QWidget)

    def _on_focus_changed(self, old: QWidget | None, new: QWidget | None) -> None:
        if new is None:  # Another program has come to the front.
            return
        had_focus, self._has_focus = self._has_focus, self._holds(new)
        if had_focus and not self.is_in_use:
            self.left.emit()
