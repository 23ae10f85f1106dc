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
from window_probe import all_views_show_data, wait_until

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
    window.workbench.document.edit(
        {"train.epochs": 10**6, "tricks.schedule": False, "train.lr": 0.001}, ""
    )
    window.workbench.train()
    feed = window.workbench.runs.shown
    readings = []
    for minute in range(1, minutes + 1):
        rest(60)
        assert feed.live and all_views_show_data(window)
        readings.append(reading())
        tables = feed.contents.tables.values()
        held = sum(column.nbytes for table in tables for column in table.columns().values())
        worker = own_mib(psutil.Process(feed.worker.pid))
        print(
            f"Minute {minute}: step {feed.step:,}, records "
            f"{held / 2**20:.1f} MiB, worker {worker:.0f} MiB, window {readings[-1]}",
            flush=True,
        )
    window.workbench.runs.send("stop")
    wait_until(lambda: not feed.live)
    print(f"The run file: {Path(feed.path).stat().st_size / 2**20:.1f} MiB")
    return readings


def many_runs(window: MainWindow, count: int) -> list[dict[str, float]]:
    readings = []
    for number in range(1, count + 1):
        window.workbench.document.edit({"train.steps": 60, "seed": number}, "")
        window.workbench.train()
        wait_until(lambda: window.workbench.runs.training is None and window.workbench.redraws.idle)
        assert window.workbench.runs.shown.status == "finished"
        rest(1)
        readings.append(reading())
        print(f"Run {number}: {readings[-1]}", flush=True)
    return readings


def has_leaked(readings: list[dict[str, float]]) -> bool:
    """Compare the lowest early and late counts, since a reading may catch a thread at work."""
    _, early, *_, late = np.array_split(np.array(readings), 5)
    counts = ("threads", "processes", "handles")
    return any(min(r[name] for r in late) > min(r[name] for r in early) for name in counts)


if __name__ == "__main__":
    minutes = int(sys.argv[1]) if len(sys.argv) > 1 else 30
    count = int(sys.argv[2]) if len(sys.argv) > 2 else 50
    with tempfile.TemporaryDirectory() as home:
        os.environ["TRICKBENCH_HOME"] = home
        application, window = make_application(), MainWindow()
        window.show()
        parts = ((long_run, minutes), (many_runs, count))
        leaks = [has_leaked(part(window, size)) for part, size in parts if size]
        window.workbench.document.history.setClean()
        window.shut_down()
    sys.exit(any(leaks))
