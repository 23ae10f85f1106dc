"""Times the listing of 1,000 runs and the overlay of 20 long ones, in the real window.

python benchmarks/many_runs.py, under a display or xvfb-run.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from editor import until
from PySide6.QtWidgets import QApplication

import workbench_core as tb
from app.shell.window import MainWindow
from workbench_core.spec.experiment.records import Rows
from workbench_core.store.run import read_contents
from workbench_core.store.writer import RunWriter


def write_runs(folder: Path) -> list[Path]:
    """Copies of one real run; the long ones have made-up curves."""
    first = tb.train(
        "starter", {"train.steps": 5, "train.keep_checkpoints": 1}, out=folder / "0.h5"
    ).path
    for number in range(1, 980):
        shutil.copy(first, folder / f"{number}.h5")
    long = [folder / f"long-{number}.h5" for number in range(20)]
    for number, path in enumerate(long):
        contents, steps = read_contents(first), np.arange(6, 100_001)
        values = 2 / steps**0.2 + np.random.default_rng(number).normal(0, 0.05, len(steps))
        contents.add([Rows("metrics/train/loss", {"step": steps, "value": values})])
        with RunWriter(path, new=True) as writer:
            writer.create(contents, [])
    return long


def timed(title: str, start: Callable[[], object], done: Callable[[], object]) -> None:
    began = time.perf_counter()
    start()
    until(done)
    window.repaint()
    print(f"{title}: {time.perf_counter() - began:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["TRICKBENCH_HOME"] = home
        long = write_runs(Path(home, "written"))
        application = QApplication([])
        window = MainWindow()
        window.show()
        window.workbench.navigation.switch("Compare")
        until(
            lambda: (
                "samples" in window.panels["Data"].summary.text()
                and window.panels["Tricks"].toggles["amp"].availability
            )
        )
        Path(home, "written").rename(Path(home, "runs"))
        table = window.panels["All runs"]
        overlay = window.panels["Overlay"]
        paths = [Path(home, "runs", path.name) for path in long]
        timed(
            "1,000 runs listed",
            window.workbench.library.refresh,
            lambda: len(table.runs) == 1000,
        )
        overlay.curve.setItemText(0, "train/loss")
        timed(
            "20 runs of 100,000 steps overlaid",
            lambda: window.workbench.library.select(paths),
            lambda: len(overlay.lines) == 20,
        )
        window.shut_down()
