"""Gives each arm that is timed a process of its own.

A process remembers what it has run. cuDNN keeps the kernel that it first chose for a shape,
whatever `benchmark` says later, and the compiler and the allocator keep caches too. Two arms in one
process would be timed with each other's choices.
"""

from collections.abc import Callable

from workbench_core.client.service import Service
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.machine import DevicesRequest
from workbench_core.spec.protocol.training import TrialRequest, TrialResult, WarmUpRequest

_ARMS = 2
"""How many arms keep their process. On a GPU, each holds a CUDA context while it waits its turn."""


class ArmProcesses:
    """The processes of the two arms that were tried last. No process ever serves a second arm."""

    def __init__(
        self, cancelled: Callable[[], bool], new_service: Callable[[], Service] = Service
    ) -> None:
        self._new_service = new_service
        self._cancelled = cancelled
        self._unused: list[Service] = []
        self._by_arm: dict[str, Service] = {}
        """By the experiment's text. The arm that has waited longest comes first."""

    def start(self) -> None:
        """Starts processes for the next two arms. If they are not forked, both import torch now."""
        if not self._unused:
            self._unused = [self._new_service() for _ in range(_ARMS)]
            for service in self._unused:
                service.start()

    def close(self) -> None:
        for service in [*self._unused, *self._by_arm.values()]:
            service.close()
        self._unused = []
        self._by_arm = {}

    def trial(self, request: TrialRequest) -> TrialResult:
        """Runs the trial in its arm's process, which is started if the arm has none."""
        arm = request.experiment.to_toml()
        service = self._by_arm.pop(arm, None)
        if service is None:
            if len(self._by_arm) == _ARMS:
                self._by_arm.pop(next(iter(self._by_arm))).close()
            service = self._new_process(request.experiment)
        try:
            result = service.ask(request, cancelled=self._cancelled)
        except BaseException:
            service.close()
            raise
        self._by_arm[arm] = service
        return result

    def prepare(self, *experiments: Experiment) -> None:
        """Keeps only these arms' processes. A new one takes a trial, to warm its caches."""
        arms = {experiment.to_toml(): experiment for experiment in experiments}
        for other in self._by_arm.keys() - arms.keys():
            self._by_arm.pop(other).close()
        for arm, experiment in arms.items():
            if arm not in self._by_arm:
                self.trial(TrialRequest(experiment, samples=0, memory=False))

    def release(self) -> None:
        """Ends the arms' processes, which frees all that they hold on the device."""
        self.prepare()

    def _new_process(self, experiment: Experiment) -> Service:
        self.start()
        for service in self._unused:  # None may still be importing torch while another is timed.
            service.ask(DevicesRequest(), cancelled=self._cancelled)
        # No arm should pay for what a process does only once.
        self._unused[-1].ask(WarmUpRequest(experiment), cancelled=self._cancelled)
        return self._unused.pop()
