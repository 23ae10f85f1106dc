"""Looks for leaks in the real window: python soak.py [MINUTES] [RUNS].

One run of MINUTES with every view showing, then RUNS short ones in a row. Needs a display of
1920x1080. Exits with 1 if a thread, a process or a file handle has leaked.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from window_probe import wait_until

from app.shell.launch import make_application
from app.shell.window import MainWindow


def own_mib(process: psutil.Process) -> float:
    """Without pages of libraries, which the system takes and gives back as it likes."""
    memory = process.memory_info()
    return round((memory.rss - memory.shared) / 2**20, 1)


def reading() -> dict[str, float]:
    process = psutil.Process()
    return {
        "MiB": own_mib(process),
        "threads": process.num_threads(),
        "processes": len(process.children(recursive=True)),
        "handles": process.num_fds(),
    }


def rest(seconds: float) -> None:
    end = time.monotonic() + seconds
    wait_until(lambda: time.monotonic() > end)


def long_run(window: MainWindow, minutes: int) -> list[dict[str, float]]:
    window.document.edit({"train.epochs": 10**6, "tricks.schedule": False, "train.lr": 0.001}, "")
    window.train()
    feed, readings = window.runs.shown, []
    for minute in range(1, minutes + 1):
        rest(60)
        assert feed.live and all(
            v.currentIndex() and not v.visibleRegion().isEmpty()
            for v in (window.curves, window.histograms, window.images, window.memory)
        )
        readings.append(reading())
        held = sum(c.nbytes for t in feed.contents.tables.values() for c in t.columns().values())
        worker = own_mib(psutil.Process(feed.worker.pid))
        print(
            f"Minute {minute}: step {feed.contents.facts['progress']['step']:,}, records "
            f"{held / 2**20:.1f} MiB, worker {worker:.0f} MiB, window {readings[-1]}",
            flush=True,
        )
    window.runs.send("stop")
    wait_until(lambda: not feed.live)
    print(f"The run file: {Path(feed.path).stat().st_size / 2**20:.1f} MiB")
    return readings


def many_runs(window: MainWindow, count: int) -> list[dict[str, float]]:
    readings = []
    for number in range(1, count + 1):
        window.document.edit({"train.steps": 60, "seed": number}, "")
        window.train()
        wait_until(lambda: window.runs.training is None and window.pacer.idle)
        assert window.runs.shown.status == "finished"
        rest(1)
        readings.append(reading())
        print(f"Run {number}: {readings[-1]}", flush=True)
    return readings


def has_leaked(readings: list[dict[str, float]]) -> bool:
    """By the lowest of each fifth, since a reading may catch a thread or a file at work."""
    _, early, *_, late = np.array_split(np.array(readings), 5)
    counts = ("threads", "processes", "handles")
    return any(min(r[name] for r in late) > min(r[name] for r in early) for name in counts)


if __name__ == "__main__":
    minutes, count = (*map(int, sys.argv[1:]), *(30, 50)[len(sys.argv) - 1 :])
    with tempfile.TemporaryDirectory() as home:
        os.environ["TRICKBENCH_HOME"] = home
        application, window = make_application(), MainWindow()
        window.show()
        parts = ((long_run, minutes), (many_runs, count))
        leaks = [has_leaked(part(window, size)) for part, size in parts if size]
        window.document.history.setClean()
        window.shut_down()
    sys.exit(any(leaks))
