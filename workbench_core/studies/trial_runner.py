"""Runs a study's short trials and whole runs, in processes of their own.

Such a process may die, as when it runs out of memory. The study then gets a `RunFailed`.
"""

from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Self

from workbench_core.errors import Cancelled, RunFailed
from workbench_core.spec.catalog.trick_queries import tricks_with
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.experiment.batch_plan import BatchPlan, batch_plan_of
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.base import ReplyT, Request, ignore_progress
from workbench_core.spec.protocol.data import DataSummaryRequest
from workbench_core.spec.protocol.machine import DevicesRequest, RankCountRequest
from workbench_core.spec.protocol.training import TrialRequest, TrialResult, WarmUpRequest
from workbench_core.spec.protocol.whole_runs import THIS_MACHINE, Cost, RunEstimate
from workbench_core.studies.arm_processes import ArmProcesses
from workbench_core.studies.hosts import Connections, on_host
from workbench_core.studies.listener import Declined, Listener
from workbench_core.studies.saved.files import new_id
from workbench_core.studies.saved.study import study_folder
from workbench_core.studies.whole_runs.assignment import Assignment
from workbench_core.studies.whole_runs.cost import add_up, refuse_if_too_large
from workbench_core.studies.whole_runs.pool import DeviceLocks, DevicePool
from workbench_core.studies.whole_runs.quiet import Machine
from workbench_core.studies.whole_runs.quiet_host import HostMachine
from workbench_core.studies.whole_runs.shelf import WantedRun, WholeRun
from workbench_core.studies.whole_runs.survey import Survey
from workbench_core.studies.whole_runs.training import Services, Training


class _Disturbed(Exception):
    """Other work has begun on the machine, during a run that is timed."""


class TrialRunner:
    """Measures experiments for one study, and remembers what it has already measured."""

    def __init__(self, listener: Listener | None = None, hosts: Sequence[str] = ()) -> None:
        """Whole runs are spread over all `hosts`, and all else is done on the first."""
        self._listener = listener or Listener()
        self.hosts = list(hosts) or [THIS_MACHINE]
        first = self.hosts[0]
        self._connections = Connections()
        self._new_service = self._connections.new_service
        self._services = {host: self._new_service(host) for host in self.hosts}
        self.progress = self._listener.progress
        self.cancelled = self._listener.cancelled
        self.folder = study_folder(new_id())
        """The folder of the whole runs. It is made when the first is needed."""
        self.surveys = {host: Survey(partial(self.ask, host=host), host) for host in self.hosts}
        self.survey = self.surveys[first]
        self.reused_in_last_call = 0
        """How many runs `whole_runs` did not have to train, counting those that had diverged."""
        self.trained: set[Path] = set()
        """The whole runs that this runner has trained so far."""
        self.arms = ArmProcesses(self._listener.cancelled, partial(self._new_service, first))
        """The processes that timings are taken in. The study's own service does all else."""
        self._assignment = Assignment(self.surveys)
        self._machines = [self._new_machine(host) for host in self.hosts]
        self._machine = self._machines[0]
        self._warmed_up = False
        self._first_trials: dict[tuple[str, bool], TrialResult] = {}
        self._untimed_trials: dict[str, TrialResult] = {}
        self._failures: dict[str, RunFailed] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.arms.close()
        for service in self._services.values():
            service.close()
        for machine in self._machines:
            machine.close()
        self._connections.close()

    def _new_machine(self, host: str) -> Machine:
        share = (lambda: self.folder, lambda: self.devices, self._listener)
        if host == THIS_MACHINE:
            return Machine(*share)
        return HostMachine(*share, self._new_service(host))

    def ask(self, request: Request[ReplyT], host: str = "") -> ReplyT:
        """Asks the study's own service on `host`, by default its first."""
        host = host or self.hosts[0]
        # Copying the data to a host, or waiting for one that is lost, may take very long.
        progress = ignore_progress if host == THIS_MACHINE else self.progress
        return self._services[host].ask(request, progress, self._listener.cancelled)

    def validation_samples(self, experiment: Experiment) -> int:
        return self.ask(DataSummaryRequest(experiment)).samples["val"]

    def batch_plan(self, experiment: Experiment) -> BatchPlan:
        """The size of the experiment's steps, with as many ranks as this machine would start."""
        ranks = self.ask(RankCountRequest(experiment)) if experiment.is_distributed else 1
        return batch_plan_of(experiment, ranks)

    def device_name(self, experiment: Experiment) -> str:
        """The model of the device that the experiment trains on, and its host if it has one."""
        name = self.survey.placement(experiment).hardware.device_name
        return name if self.hosts[0] == THIS_MACHINE else f"{name} (host {self.hosts[0]})"

    # Timings.

    @cached_property
    def devices(self) -> list[str]:
        """The devices that timings keep from the queue. Setting them saves starting torch."""
        return on_host(self.ask(DevicesRequest()), self.hosts[0])

    def is_quiet(self) -> bool:
        """Whether timings could be taken now, without waiting for other work."""
        return not self._machine.disturbance()

    def wait_until_quiet(self) -> None:
        """Holds the machine for timings, until the next whole runs that are not timed."""
        self._machine.hold()

    def first_trial(self, experiment: Experiment) -> TrialResult:
        """The experiment's first trial, which meets cold caches and also measures peak memory.

        It does not wait for a quiet machine, but is taken again once the machine is held.
        Raises `RunFailed` if the experiment cannot train.
        """
        text = experiment.to_toml()
        for key in ((text, True), (text, self._machine.is_held)):
            if key in self._first_trials:
                return self._first_trials[key]
        with self._machine.shared():
            trial = self.arms.trial(TrialRequest(experiment, samples=0, memory=True))
        self._first_trials[text, self._machine.is_held] = trial
        self._untimed_trials[text] = trial
        return trial

    def untimed_trial(self, experiment: Experiment) -> TrialResult:
        """Like `first_trial`, but it starts no process, so its speed is only a rough guide."""
        text = experiment.to_toml()
        if text not in self._untimed_trials:
            with self._machine.shared():
                self._warm_up(experiment)
                request = TrialRequest(experiment, samples=0, memory=True)
                self._untimed_trials[text] = self.ask(request)
        return self._untimed_trials[text]

    def samples_per_second(self, experiment: Experiment, samples: int) -> float:
        """Times a fresh trial over about that many samples, again if other work began during it."""
        while True:
            self.wait_until_quiet()
            trial = self.arms.trial(TrialRequest(experiment, samples=samples, memory=False))
            if self.is_quiet():
                return 1 / trial.seconds_per_sample

    def _warm_up(self, experiment: Experiment) -> None:
        """No arm should pay for what the process does only once."""
        if not self._warmed_up:
            self._warmed_up = True
            self.ask(WarmUpRequest(experiment))

    # Whole runs.

    def train_on_first_host_only(self) -> None:
        del self.hosts[1:], self._machines[1:]
        self._assignment = Assignment({self.hosts[0]: self.survey})

    def announce_cost(
        self,
        experiments: Sequence[Experiment],
        timed: Sequence[Experiment] = (),
        unknown: Sequence[Experiment] = (),
        timing_seconds: float = 0,
    ) -> Cost:
        """States what the whole study will take. Raises `Declined` if the user says no.

        `unknown` stand in for runs that depend on results to come, such as those of a search.
        """
        self.progress("Estimating the cost", 0, 0)
        wanted = self._wanted(experiments, timed=False) + self._wanted(timed, timed=True)
        stand_ins = self._wanted(unknown, timed=False)
        cost = add_up(wanted, stand_ins, self._estimate, self._free_devices, timing_seconds)
        refuse_if_too_large(cost, self.folder)
        self._machine.release()  # The answer may be a long time coming.
        if not self._listener.on_cost(cost):
            raise Declined("The study was not started.")
        return cost

    def _estimate(self, experiment: Experiment) -> RunEstimate | None:
        with self._machine.shared():
            self._warm_up(experiment)
            return self.survey.estimate(for_timing(experiment))

    def _free_devices(self, experiment: Experiment) -> int:
        if experiment.is_distributed:
            return len(self.hosts)
        (options,) = self._assignment.options([experiment], False, self.folder)
        devices = [device for option in options.values() for device in option.devices]
        return max(sum(map(DeviceLocks().is_free, devices)), 1)

    def whole_runs(
        self, experiments: Sequence[Experiment], doing: str, timed: bool = False
    ) -> list[WholeRun | RunFailed]:
        """Reuses, resumes or trains a run of each experiment, on all free devices at once.

        With `timed` they are trained in order on a quiet machine, and only such runs are reused.
        """
        self.progress(doing, 0, len(experiments))
        every = self._assignment.options(experiments, timed, self.folder)
        wanted = [self._assignment.allowed(options)[0].wanted for options in every]
        self.arms.release()
        services = Services(self._services, self._new_service)
        outcomes: dict[str, WholeRun | RunFailed] = {}
        missing: dict[str, Training] = {}
        for run, options in zip(wanted, every, strict=True):
            if run.key in outcomes or run.key in missing:
                continue
            if outcome := self._failures.get(run.key) or run.take():
                outcomes[run.key] = outcome
            else:
                missing[run.key] = Training(options, self._assignment, services.on)
        try:
            self._train(list(missing.values()), services, doing, len(wanted))
        finally:
            services.free_all()
        for key, training in missing.items():
            assert training.outcome is not None
            outcomes[key] = training.outcome
            if isinstance(training.outcome, RunFailed):
                self._failures[training.wanted.key] = training.outcome
        trained = [training.wanted.path for training in missing.values() if training.was_trained]
        self.trained.update(trained)
        self.reused_in_last_call = len(wanted) - len(trained)
        return [outcomes[run.key] for run in wanted]

    def _wanted(self, experiments: Sequence[Experiment], timed: bool) -> list[WantedRun]:
        every = self._assignment.options(experiments, timed, self.folder)
        return [self._assignment.allowed(options)[0].wanted for options in every]

    def _train(self, missing: list[Training], services: Services, doing: str, total: int) -> None:
        shown = None

        def tick() -> None:
            nonlocal shown
            if self._listener.cancelled():
                raise Cancelled("Cancelled.")
            if self._machine.is_held and not self.is_quiet():
                raise _Disturbed
            done = total - sum(training.outcome is None for training in missing)
            if done != shown:
                shown = done
                self.progress(doing, done, total)

        if untimed := [training for training in missing if not training.wanted.timed]:
            self._machine.release()
            with ExitStack() as shares:
                for machine in self._machines:
                    shares.enter_context(machine.shared())
                DevicePool(services.free).run(untimed, tick)
        for training in missing:
            while training.outcome is None:
                shown = None
                self._machine.own_runs = [training.wanted.path.name]
                self.wait_until_quiet()
                if any(device.startswith("cuda") for device in training.devices):
                    # cuDNN would keep the kernels that another run chose.
                    self._services[self.hosts[0]].close()
                self.ask(WarmUpRequest(training.wanted.experiment))  # The process may be new.
                with suppress(_Disturbed):
                    DevicePool().run([training], tick)


def without_observers(experiment: Experiment, keep: Collection[str] = ()) -> Experiment:
    """Switches off the tricks that only observe, since they cost time and change no result."""
    observers = tricks_with(Trait.ONLY_OBSERVES, experiment.tricks)
    return experiment.with_values(
        {trick.key: False for trick in observers if trick.name not in keep}
    )


def for_timing(experiment: Experiment, keep: Collection[str] = ()) -> Experiment:
    """The experiment as a trial times it: as it starts, and without work before the first step.

    `keep` names the observing tricks that must stay on.
    """
    at_start = without_observers(experiment.after(0), keep)
    return at_start.with_values(
        {trick.key: False for trick in tricks_with(Trait.TRAINS_BEFORE_RUN)}
    )
