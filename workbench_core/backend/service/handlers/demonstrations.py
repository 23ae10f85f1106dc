"""Answers a lesson's request for a demonstration."""

from workbench_core.backend.service.registry import handles
from workbench_core.errors import InputError
from workbench_core.spec.catalog.demonstrations import DEMONSTRATIONS
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.demonstrations import Demonstration, DemonstrationRequest


@handles(DemonstrationRequest)
def demonstrate(request: DemonstrationRequest, progress: Progress) -> Demonstration:
    entry = DEMONSTRATIONS.get(request.name)
    if request.lr is None:
        return entry.load()(request.seed)
    if not entry.takes_rate:
        raise InputError(f"The demonstration '{entry.name}' has no learning rate. Remove the knob.")
    return entry.load()(request.seed, request.lr)
