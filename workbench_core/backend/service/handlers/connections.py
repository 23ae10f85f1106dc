"""Answers the request for which channels a model's convolutions connect."""

from workbench_core.backend.demonstrations.connections import connections_from
from workbench_core.backend.service.dataset_cache import task_for
from workbench_core.backend.service.registry import handles
from workbench_core.backend.training.builders import make_models
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.connections import Connections, ConnectionsRequest


@handles(ConnectionsRequest)
def connections(request: ConnectionsRequest, progress: Progress) -> list[Connections]:
    built = make_models(task_for(request.experiment, progress), load=False)
    return connections_from({name: each.model for name, each in built.items()}, request.layer)
