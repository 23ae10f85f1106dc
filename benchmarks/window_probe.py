"""Trains in the real window with every view showing: python window_probe.py EPOCHS [POINTS].

Prints JSON: samples a second, and how late a 5 ms timer fired. POINTS more points are put
on the loss and accuracy curves once the run has started.
"""

import json
import sys
import time
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import psutil
from PySide6.QtCore import QEventLoop, Qt, QTimer

from app.shell.launch import make_application
from app.shell.window import MainWindow
from workbench_core.store.contents import RunContents, Table

TICK = 0.005


def all_views_show_data(window: MainWindow) -> bool:
    views = [window.panels[title] for title in ("Curves", "Histograms", "Batch", "Memory")]
    return all(view.shows_data and not view.visibleRegion().isEmpty() for view in views)


def wait_until(done: Callable[[], object]) -> None:
    loop = QEventLoop()

    def check() -> None:
        if done():
            loop.quit()

    timer = QTimer()
    timer.timeout.connect(check)
    timer.start(100)
    loop.exec()


def children_are_idle() -> bool:
    children = psutil.Process().children()
    return len(children) == 2 and all(child.cpu_percent(0.1) < 5 for child in children)


def lengthen_curves(contents: RunContents, points: int) -> None:
    for name in ("metrics/train/loss", "metrics/train/accuracy"):
        table = Table()
        values = np.random.default_rng(0).random(points)
        table.append({"step": np.arange(-points, 0), "value": values})
        table.append(contents.tables[name].columns())
        contents.tables[name] = table


def main(epochs: int, points: int | None) -> None:
    application = make_application()
    window = MainWindow()
    window.show()
    wait_until(children_are_idle)
    window.workbench.document.edit({"train.epochs": epochs}, "epochs")
    wait_until(children_are_idle)
    ticks = []
    timer = QTimer(timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    window.menus.run.train.trigger()
    feed = window.workbench.runs.shown
    if points is not None:  # The timer itself takes CPU, so it runs only when delays are wanted.
        wait_until(lambda: "metrics/train/loss" in feed.contents.tables)
        lengthen_curves(feed.contents, points)
        timer.start(round(TICK * 1000))
    wait_until(lambda: not feed.live)
    assert feed.status == "finished", feed.error
    assert all_views_show_data(window)
    delays = [1000 * (after - before - TICK) for before, after in pairwise(ticks)] or [0]
    speed = 10_000 * epochs / feed.contents.facts["progress"]["seconds"]
    print(json.dumps({"speed": speed, "p99": np.percentile(delays, 99), "worst": max(delays)}))
    window.shut_down()
    application.quit()


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else None)
