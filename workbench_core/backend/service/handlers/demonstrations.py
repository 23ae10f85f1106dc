"""Answers a lesson's request for a demonstration."""

from workbench_core.backend.service.registry import handles
from workbench_core.spec.catalog.demonstrations import DEMONSTRATIONS
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.demonstrations import Demonstration, DemonstrationRequest


@handles(DemonstrationRequest)
def demonstrate(request: DemonstrationRequest, progress: Progress) -> Demonstration:
    return DEMONSTRATIONS.get(request.name).load()(request.seed)
