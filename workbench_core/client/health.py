"""Checks an installation. Torch runs in child processes, so a broken one is only a finding."""

import math
import shutil
import tempfile
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Literal

from workbench_core.client.display import window_obstacle
from workbench_core.client.service import Service
from workbench_core.client.worker import Worker
from workbench_core.errors import TrickbenchError
from workbench_core.experiment.files import load_experiment
from workbench_core.locations import user_folder
from workbench_core.store.disk import explain
from workbench_core.store.run import open_run

_REINSTALL = "Install Trickbench again, into a fresh environment."


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    fix: str = ""


def check_installation() -> list[Check]:
    return [_packages(), _training(), *_tricks(), _runs_folder(), _window()]


def _packages() -> Check:
    names = ("torch", "torchvision", "h5py", "PySide6-Essentials", "pyqtgraph")
    try:
        return Check("packages", "ok", ", ".join(f"{n} {metadata.version(n)}" for n in names))
    except metadata.PackageNotFoundError as error:
        return Check("packages", "failed", f"{error.name} is not installed.", _REINSTALL)


def _training() -> Check:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "doctor.h5")
        try:
            Worker().work(path, load_experiment().with_values({"train.steps": 30}))
            run = open_run(path)
        except TrickbenchError as error:
            return Check("training", "failed", str(error), _REINSTALL)
    _, losses = run.curve("train/loss")
    detail = (
        f"{run.steps} steps on {run.environment['device']} ({run.environment['device_name']}); "
        f"the loss went from {losses[0]:.2f} to {losses[-1]:.2f}."
    )
    if math.isfinite(losses[-1]) and losses[-1] < losses[0]:
        return Check("training", "ok", detail)
    return Check("training", "failed", detail, _REINSTALL)


def _tricks() -> list[Check]:
    service = Service()
    try:
        answers = service.ask("tricks", load_experiment())
    except TrickbenchError as error:
        return [Check("tricks", "failed", str(error), _REINSTALL)]
    finally:
        service.close()
    blocked = [
        Check(f"trick {a['name']}", "warning", a["reason"]) for a in answers if not a["available"]
    ]
    return blocked or [Check("tricks", "ok", f"All {len(answers)} can run here.")]


def _runs_folder() -> Check:
    folder = user_folder("runs")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"x")
    except OSError as error:
        return Check("runs folder", "failed", explain(error, folder), "TRICKBENCH_HOME moves it.")
    free = shutil.disk_usage(folder).free / 2**30
    detail = f"{folder} has {free:.1f} GiB free."
    if free < 1:
        return Check("runs folder", "warning", detail, "Free some space.")
    return Check("runs folder", "ok", detail)


def _window() -> Check:
    if obstacle := window_obstacle():
        return Check("window", "warning", obstacle)
    return Check("window", "ok", "A window can open.")
