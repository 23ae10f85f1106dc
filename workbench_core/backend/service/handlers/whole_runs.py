"""Answers the requests of a study that another machine conducts."""

from functools import cache

from workbench_core.backend.engine.hardware import list_devices
from workbench_core.backend.service.registry import handles
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.whole_runs import QuietRequest, SoftwareRequest
from workbench_core.studies.listener import Listener
from workbench_core.studies.saved.files import new_id
from workbench_core.studies.saved.origin import Present
from workbench_core.studies.saved.study import study_folder
from workbench_core.studies.whole_runs.quiet import Machine


@handles(SoftwareRequest)
def software(request: SoftwareRequest, progress: Progress) -> str:
    return Present().software()


@handles(QuietRequest)
def keep_quiet(request: QuietRequest, progress: Progress) -> str:
    machine = _machine()
    if request.action == "release":
        machine.release()
        return ""
    machine.own_runs = list(request.own_runs)
    disturbance = machine.disturbance()
    if request.action == "look" or disturbance or machine.is_held:
        return disturbance
    if machine.try_to_hold():
        return ""
    machine.release()
    return "training"


@cache
def _machine() -> Machine:
    """It lasts as long as this process, and so do the locks that it holds."""
    folder = study_folder(new_id())
    devices = list(list_devices())
    return Machine(lambda: folder, lambda: devices, Listener())
