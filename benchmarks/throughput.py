"""The starter's speed beside two plain PyTorch loops: python throughput.py [ROUNDS].

Needs a display of 1920x1080, so that the window shows every view.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import h5py
from rounds import alternate, python, report, report_ratio

from workbench_core import load_experiment, open_run

HERE = Path(__file__).parent
EPOCHS = load_experiment().train.epochs
seconds, accuracies = [], []


def command_line() -> float:
    with tempfile.TemporaryDirectory() as folder:
        out, start = Path(folder, "run.h5"), time.perf_counter()
        python("-m", "workbench_core", "run", "--set", f"seed={len(seconds)}", "--out", out)
        seconds.append(time.perf_counter() - start)
        accuracies.append(100 * open_run(out).metrics["val/accuracy"])
        with h5py.File(out) as file:
            return 10_000 * EPOCHS / json.loads(file["progress"][()])["seconds"]


results = alternate(
    {
        "textbook": lambda: float(python(HERE / "plain_loops.py", "textbook", EPOCHS // 3)),
        "command line": command_line,
        "hand-tuned": lambda: float(python(HERE / "plain_loops.py", "tuned", EPOCHS)),
        "window": lambda: json.loads(python(HERE / "window_probe.py", EPOCHS))["speed"],
    },
    int(sys.argv[1]) if len(sys.argv) > 1 else 7,
)
for name, speeds in results.items():
    report(f"{name}, samples/s", speeds, 0)
report_ratio(results, "hand-tuned", "textbook")
report_ratio(results, "command line", "textbook")
report_ratio(results, "command line", "hand-tuned")
report_ratio(results, "window", "hand-tuned")
report("trickbench run, seconds from launch to exit", seconds, 1)
report("validation accuracy, %, a new seed each round", accuracies)
