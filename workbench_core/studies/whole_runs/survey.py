"""Asks the service, once for each study, where runs come from and what they cost."""

from functools import cached_property
from typing import Protocol

from workbench_core.errors import RunFailed
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.base import ReplyT, Request
from workbench_core.spec.protocol.whole_runs import (
    THIS_MACHINE,
    DataIdentity,
    DataIdentityRequest,
    Placement,
    PlacementRequest,
    RunEstimate,
    RunEstimateRequest,
    SoftwareRequest,
)
from workbench_core.studies.saved.origin import Origin, Present


class Ask(Protocol):
    def __call__(self, request: Request[ReplyT]) -> ReplyT: ...


class Survey:
    """Keeps its first answers, so that one study never mixes runs of two origins."""

    def __init__(self, ask: Ask, host: str = THIS_MACHINE) -> None:
        """`ask` reaches a service on `host`."""
        self._ask = ask
        self._host = host
        self._data: dict[str, DataIdentity] = {}
        self._placements: dict[str, Placement] = {}
        self._origins: dict[str, Origin] = {}

    def data(self, experiment: Experiment) -> DataIdentity:
        key = repr((experiment.data, experiment.task))
        if key not in self._data:
            self._data[key] = self._ask(DataIdentityRequest(experiment))
        return self._data[key]

    def placement(self, experiment: Experiment) -> Placement:
        key = repr((experiment.train.device, experiment.train.threads, experiment.distribution))
        if key not in self._placements:
            self._placements[key] = self._ask(PlacementRequest(experiment))
        return self._placements[key]

    def origin(self, experiment: Experiment) -> Origin:
        hardware = self.placement(experiment).hardware
        if self._host != THIS_MACHINE:
            on_host = {"host": self._host, "host_software": self._software}
            hardware = hardware.model_copy(update=on_host)
        fingerprint = self.data(experiment).fingerprint
        weights = [(model.weights, model.folder) for model in experiment.models.values()]
        files = (experiment.python_files(), weights, experiment.earlier_runs())
        key = repr((fingerprint, hardware, files, experiment.data.corrections_file))
        if key not in self._origins:
            self._origins[key] = Present().origin(experiment, fingerprint, hardware)
        return self._origins[key]

    @cached_property
    def _software(self) -> str:
        return self._ask(SoftwareRequest())

    def estimate(self, experiment: Experiment) -> RunEstimate | None:
        """None if the experiment cannot train."""
        try:
            return self._ask(RunEstimateRequest(experiment))
        except RunFailed:
            return None
