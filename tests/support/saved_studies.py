"""A tiny experiment for studies, and a way to halt one of its runs at a known step."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil

from tests.support.waiting import wait_for
from workbench_core import Experiment
from workbench_core.spec.experiment import user_code

STEPS = 6
HALTS_AT = 4
_GATE = '''
import os
import time
from pathlib import Path


class Gate:
    """Waits in one step, once there are as many run files as `closed` says."""

    def before_update(self, model, step):
        here = Path(__file__).parent
        closed = here / "closed"
        if step == {step} and closed.exists():
            runs = list((here / "home" / "runs" / "studies").glob("*/*.h5"))
            if len(runs) >= int(closed.read_text()):
                (here / "pid").write_text(str(os.getpid()))
                (here / "reached").touch()
                while closed.exists():
                    time.sleep(0.02)
        return {{"step": step}}
'''


def write_table(path, seed=0, rows=120):
    """Two features, whose noisy sum decides the class."""
    draws = np.random.default_rng(seed)
    features = draws.normal(size=(rows, 2))
    labels = features.sum(axis=1) + draws.normal(size=rows) > 0
    lines = [
        f"{a:.4f},{b:.4f},{'ny'[int(label)]}"
        for (a, b), label in zip(features, labels, strict=True)
    ]
    path.write_text("\n".join(["a,b,label", *lines]) + "\n")
    return path


def tiny_experiment(folder):
    """A linear model that takes `STEPS` steps on a table in `folder`."""
    return Experiment.from_table(
        {
            "name": "Tiny",
            "data": {"source": str(write_table(folder / "table.csv")), "validation": 0.25},
            "model": {"nodes": [{"id": "head", "op": "linear"}]},
            "train": {"epochs": 2, "batch_size": 32, "lr": 0.05, "device": "cpu", "threads": 1},
        }
    )


class Gate:
    """Halts the run with a given number, inside its step `HALTS_AT`. `folder` holds `home`."""

    def __init__(self, folder, experiment):
        self._folder = folder
        plugin = folder / "gate.py"
        plugin.write_text(_GATE.format(step=HALTS_AT))
        user_code.trust([plugin])
        self.experiment = experiment.with_values(
            {"plugins": [str(plugin)], "tricks.gate": True, "train.checkpoint_seconds": 0}
        )

    def close(self, run_number):
        (self._folder / "closed").write_text(str(run_number))

    @property
    def is_reached(self):
        return (self._folder / "reached").exists()

    def wait(self, explain=lambda: "no run reached the gate"):
        wait_for(lambda: self.is_reached, explain=explain)

    def kill_the_halted_process(self):
        psutil.Process(int((self._folder / "pid").read_text())).kill()

    def open(self):
        (self._folder / "closed").unlink(missing_ok=True)
        (self._folder / "reached").unlink(missing_ok=True)


def in_a_thread(work):
    """Starts `work`, and returns a function that waits for its result or its error."""
    threads = ThreadPoolExecutor(1)
    future = threads.submit(work)
    threads.shutdown(wait=False)
    return lambda: future.exception(120) or future.result()
