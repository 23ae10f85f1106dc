"""The status line changes several times a second, while training needs every core."""

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QApplication

from app.shell.status_bar import RunStatus
from app.shell.timeline import Timeline


class LayoutCounter(QObject):
    count = 0

    def eventFilter(self, watched, event):
        self.count += event.type() == QEvent.Type.LayoutRequest
        return False


def test_a_new_text_fills_its_room_and_lays_nothing_out_again(qtbot, headless):
    status = RunStatus(headless)
    qtbot.addWidget(status)
    status.resize(1200, 60)
    status.show()
    QApplication.processEvents()
    layouts = LayoutCounter()
    status.installEventFilter(layouts)
    status.text.setText("Training  ·  step 7 of 480")
    QApplication.processEvents()
    assert layouts.count == 0
    assert status.text.isVisible() and status.text.width() > 400
    assert status.text.height() >= status.text.fontMetrics().height()

    status.text.setStyleSheet("font-size: 14pt")
    qtbot.waitUntil(lambda: status.text.height() >= status.text.fontMetrics().height())


def test_the_timelines_label_has_room_for_its_step(qtbot, headless):
    timeline = Timeline(headless)
    qtbot.addWidget(timeline)
    timeline.resize(600, 30)
    timeline.show()
    headless.playback.changed.emit(None)
    QApplication.processEvents()
    assert timeline.label.text() == "Step 0"
    visible_width = timeline.label.visibleRegion().boundingRect().width()
    assert visible_width >= timeline.fontMetrics().horizontalAdvance("Step 0")
