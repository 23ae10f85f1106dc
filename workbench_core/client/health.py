"""Checks an installation. Torch runs in a child process, so that its crash can be reported."""

import math
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from importlib import metadata
from pathlib import Path

from workbench_core.client import machine_checks as machine
from workbench_core.client.machine_checks import Check
from workbench_core.client.service import Service
from workbench_core.errors import Cancelled, TrickbenchError
from workbench_core.spec.catalog import bundled
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import load_experiment
from workbench_core.spec.protocol.base import ReplyT, Request
from workbench_core.spec.protocol.machine import CudaRequest
from workbench_core.spec.protocol.training import TrainRequest
from workbench_core.spec.protocol.tricks import TricksRequest
from workbench_core.store.run import Run, open_run

_REINSTALL = "Install Trickbench again, into a fresh folder."


def check_installation(cancelled: Callable[[], bool] = lambda: False) -> Iterator[Check]:
    """Yields the result of each check as soon as it is known."""
    basics = [_check_packages(), machine.check_site()]
    yield from basics
    if any(check.status == "failed" for check in basics):  # The other checks need these to pass.
        return
    with closing(Service()) as service:
        yield from _TorchChecks(service, cancelled).run()
    yield machine.check_compiler()
    yield machine.check_qt()
    yield machine.check_display()
    yield machine.check_shared_memory()
    yield machine.check_folder("runs")
    yield machine.check_folder("cache")
    yield machine.check_disk()


def _check_packages() -> Check:
    names = ("torch", "torchvision", "h5py", "shiboken6", "pyqtgraph")
    try:
        found = ", ".join(f"{name} {metadata.version(name)}" for name in names)
    except metadata.PackageNotFoundError as error:
        return Check("packages", "failed", f"{error.name} is not installed.", _REINSTALL)
    # PySide6 is published under several names, but each comes with shiboken6 of the same version.
    found = found.replace("shiboken6", "PySide6")
    return Check("packages", "ok", f"{found}. {_describe_hugging_face()}")


def _describe_hugging_face() -> str:
    names = ("transformers", "tokenizers", "peft")
    try:
        found = ", ".join(f"{name} {metadata.version(name)}" for name in names)
    except metadata.PackageNotFoundError as error:
        return f"Hugging Face models need the 'hf' extra: {error.name} is not installed."
    return f"For Hugging Face models: {found}."


class _TorchChecks:
    """The checks that need torch. They run in the service, on the starter experiment."""

    def __init__(self, service: Service, cancelled: Callable[[], bool]) -> None:
        self._service = service
        self._cancelled = cancelled
        self._starter = load_experiment(bundled.templates()["starter"])

    def run(self) -> Iterator[Check]:
        checks = {
            "training": self._check_training,
            "GPU driver": self._check_driver,
            "DALI": self._check_dali,
            "tricks": self._check_tricks,
        }
        for name, check in checks.items():
            try:
                yield check()
            except Cancelled:
                raise
            except TrickbenchError as error:
                yield Check(name, "failed", str(error), _REINSTALL)

    def _check_training(self) -> Check:
        run = self._train(self._starter.with_values({"train.steps": 30}))
        _, losses = run.curve("train/loss")
        device = f"{run.environment['device']} ({run.environment['device_name']})"
        fall = f"the loss went from {losses[0]:.2f} to {losses[-1]:.2f}"
        detail = f"It trained for {run.steps} steps on {device}, and {fall}."
        if math.isfinite(losses[-1]) and losses[-1] < losses[0]:
            return Check("training", "ok", detail)
        return Check("training", "failed", detail, _REINSTALL)

    def _check_driver(self) -> Check:
        cuda = self._ask(CudaRequest())
        return machine.check_driver(machine.nvidia_driver(), cuda.build, cuda.usable)

    def _check_dali(self) -> Check:
        if sys.platform != "linux":
            return Check("DALI", "ok", "DALI exists only for Linux. Use the 'fast' loader here.")
        cuda = self._ask(CudaRequest())
        if mismatch := machine.check_dali_build(machine.installed_dali(), cuda.build, cuda.usable):
            return mismatch
        try:
            run = self._train(self._starter.with_values({"train.steps": 2, "data.loader": "dali"}))
        except Cancelled:
            raise
        except TrickbenchError as error:
            return Check("DALI", "warning", str(error), "Until then, use the 'fast' loader.")
        return Check("DALI", "ok", f"It loaded {run.steps} steps for {run.environment['device']}.")

    def _check_tricks(self) -> Check:
        tricks = self._ask(TricksRequest(self._starter))
        unavailable = [trick.name for trick in tricks if not trick.available]
        detail = f"{len(tricks) - len(unavailable)} of {len(tricks)} can run here."
        if unavailable:
            detail += f" These cannot: {', '.join(unavailable)}. 'trickbench tricks' says why."
        return Check("tricks", "ok", detail)

    def _train(self, experiment: Experiment) -> Run:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "doctor.h5")
            self._ask(TrainRequest(experiment, path))
            return open_run(path)

    def _ask(self, request: Request[ReplyT]) -> ReplyT:
        return self._service.ask(request, cancelled=self._cancelled)
