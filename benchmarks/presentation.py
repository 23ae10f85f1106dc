"""Frames a second in presentation mode, while training: python presentation.py.

Needs a display of 1280x720. A frame redraws every curve from its records and paints the whole
window. The baseline is the same window, not presenting.
"""

import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QApplication
from rounds import alternate, report, report_ratio
from window_probe import lengthen_curves, wait_until

from app.shell.launch import make_application
from app.shell.window import MainWindow
from workbench_core.spec.catalog import bundled


def frame_rate(window: MainWindow, redraw: Callable[[], None], presenting: bool) -> float:
    window.appearance.present(presenting)
    QApplication.processEvents()
    start, frames = time.perf_counter(), 0
    while (spent := time.perf_counter() - start) < 2:
        redraw()
        window.update()
        QApplication.processEvents()
        frames += 1
    return frames / spent


def compare(title: str, window: MainWindow, redraw: Callable[[], None]) -> None:
    modes = {"presenting": True, "plain": False}
    rates = alternate({n: partial(frame_rate, window, redraw, on) for n, on in modes.items()}, 3)
    for name, values in rates.items():
        report(f"{title}, {name}, frames a second", values, 0)
    report_ratio(rates, "presenting", "plain")


def monitor(window: MainWindow) -> None:
    window.workbench.document.edit({"train.epochs": 10**4, "tricks.schedule": False}, "")
    window.workbench.train()
    feed = window.workbench.runs.shown
    wait_until(lambda: feed.step > 400)
    lengthen_curves(feed.contents, 100_000)
    compare("The monitor", window, window.panels["Curves"].refresh)
    window.workbench.runs.send("stop")
    wait_until(lambda: not feed.live)


def lesson(window: MainWindow) -> None:
    window.panels["Lesson"].open(bundled.lessons()["dead-and-vanishing"])
    player = window.panels["Lesson"].player
    player.open(replace(player.lesson, rounds=(player.round.varied(steps=10**6),)))
    player.go_on()
    wait_until(
        lambda: all(
            r.facts.get("progress", {}).get("step", 0) > 600 for r in player.display.race.runs
        )
    )
    compare("A race", window, player.display.race.draw)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["TRICKBENCH_HOME"] = home
        application, window = make_application(), MainWindow()
        window.show()
        monitor(window)
        lesson(window)
        window.workbench.document.history.setClean()
        window.shut_down()
