"""Checks an installation. Torch runs in a child process, so a broken one is only a finding."""

import math
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

from workbench_core.client import machine_checks as machine
from workbench_core.client.machine_checks import Check
from workbench_core.client.service import Service
from workbench_core.errors import Cancelled, TrickbenchError
from workbench_core.spec.catalog import bundled
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import load_experiment
from workbench_core.store.run import Run, open_run

_REINSTALL = "Install Trickbench again, into a fresh folder."
Ask = Callable[..., Any]


def check_installation(cancelled: Callable[[], bool] = lambda: False) -> Iterator[Check]:
    yield from (basics := (_packages(), machine.check_site()))
    if any(check.status == "failed" for check in basics):  # All the rest needs these.
        return
    starter = load_experiment(bundled.templates()["starter"])
    with closing(Service()) as service:
        ask = partial(service.ask, cancelled=cancelled)
        for name, check in (
            ("training", _training),
            ("GPU driver", _driver),
            ("DALI", _dali),
            ("tricks", _tricks),
        ):
            try:
                yield check(ask, starter)
            except Cancelled:
                raise
            except TrickbenchError as error:
                yield Check(name, "failed", str(error), _REINSTALL)
    for more in (
        machine.check_compiler,
        machine.check_qt,
        machine.check_display,
        machine.check_shared_memory,
    ):
        yield more()
    yield from map(machine.check_folder, ("runs", "cache"))
    yield machine.check_disk()


def _packages() -> Check:
    names = ("torch", "torchvision", "h5py", "shiboken6", "pyqtgraph")
    try:
        found = ", ".join(f"{name} {metadata.version(name)}" for name in names)
    except metadata.PackageNotFoundError as error:
        return Check("packages", "failed", f"{error.name} is not installed.", _REINSTALL)
    return Check("packages", "ok", found.replace("shiboken6", "PySide6"))


def _trained(ask: Ask, experiment: Experiment) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "doctor.h5")
        ask("train", experiment, details={"out": str(path)})
        return open_run(path)


def _training(ask: Ask, starter: Experiment) -> Check:
    run = _trained(ask, starter.with_values({"train.steps": 30}))
    _, losses = run.curve("train/loss")
    detail = (
        f"{run.steps} steps on {run.environment['device']} ({run.environment['device_name']}); "
        f"the loss went from {losses[0]:.2f} to {losses[-1]:.2f}."
    )
    if math.isfinite(losses[-1]) and losses[-1] < losses[0]:
        return Check("training", "ok", detail)
    return Check("training", "failed", detail, _REINSTALL)


def _driver(ask: Ask, starter: Experiment) -> Check:
    return machine.check_driver(machine.nvidia_driver(), **ask("cuda", starter))


def _dali(ask: Ask, starter: Experiment) -> Check:
    if sys.platform != "linux":
        return Check("DALI", "ok", "It exists only for Linux. The 'fast' loader stands in.")
    try:
        run = _trained(ask, starter.with_values({"train.steps": 2, "data.loader": "dali"}))
    except Cancelled:
        raise
    except TrickbenchError as error:
        return Check("DALI", "warning", str(error), "Until then, use the 'fast' loader.")
    return Check("DALI", "ok", f"It loaded {run.steps} steps for {run.environment['device']}.")


def _tricks(ask: Ask, starter: Experiment) -> Check:
    answers = ask("tricks", starter)
    blocked = [each["name"] for each in answers if not each["available"]]
    detail = f"{len(answers) - len(blocked)} of {len(answers)} can run here"
    rest = f"; not {', '.join(blocked)}. 'trickbench tricks' says why" * bool(blocked)
    return Check("tricks", "ok", f"{detail}{rest}.")
