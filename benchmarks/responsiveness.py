"""Time to the first window, and event-loop delays while training: python responsiveness.py.

Needs a display of 1920x1080, so that the window shows every view.
"""

import json
import time
from pathlib import Path

from rounds import alternate, python, report, report_ratio

# Prints the time once the first paint has run its course, and leaves.
UNTIL_PAINTED = """
import os, time
from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtWidgets import QApplication
class Watch(QObject):
    def eventFilter(self, target, event):
        if event.type() == QEvent.Type.Paint:
            QTimer.singleShot(0, lambda: (print(time.time(), flush=True), os._exit(0)))
        return False
watch, run = Watch(), QApplication.exec
QApplication.exec = lambda *_: (QApplication.instance().installEventFilter(watch), run())
"""
BARE = """
import pyqtgraph as pg
application = QApplication([])
window = pg.GraphicsLayoutWidget(size=(1920, 1080))
for i in range(4):
    window.addPlot(i // 2, i % 2).plot([1, 3, 2])
window.show()
application.exec()
"""
# The panels are built after the first paint. This prints the time once the last one is.
UNTIL_BUILT = """
import os, time
from app.shell.staging import StagedBuild
StagedBuild.cancel = lambda _: (print(time.time(), flush=True), os._exit(0))
"""
OURS = "from app.main import main; main()"


def seconds_to_window(program: str, until: str = UNTIL_PAINTED) -> float:
    start = time.time()
    return float(python("-c", until + program)) - start


starts = alternate(
    {"Trickbench": lambda: seconds_to_window(OURS), "bare": lambda: seconds_to_window(BARE)}, 7
)
for name, values in starts.items():
    report(f"{name}, seconds to the first paint", values)
report_ratio(starts, "Trickbench", "bare")
built = [seconds_to_window(OURS, UNTIL_BUILT) for _ in range(3)]
report("Trickbench, seconds until every panel is built", built)
for points in (0, 1_000_000):
    probe = Path(__file__).with_name("window_probe.py")
    runs = [json.loads(python(probe, 24, points)) for _ in range(3)]
    report(f"{points:,} extra points: 99th percentile delay, ms", [r["p99"] for r in runs], 1)
    report(f"{points:,} extra points: worst delay, ms", [r["worst"] for r in runs], 1)
