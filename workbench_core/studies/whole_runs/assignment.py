"""Decides which of a study's machines may train each run, and whose earlier run may be reused."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from workbench_core.errors import InputError
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.studies.hosts import on_host
from workbench_core.studies.whole_runs.shelf import WantedRun
from workbench_core.studies.whole_runs.survey import Survey


@dataclass(frozen=True)
class Option:
    """A run as one machine would train it. Its key is another on each machine."""

    wanted: WantedRun
    devices: list[str]
    """By the queue's names for them."""


class Assignment:
    """Keeps all runs of a seed and a fold on one machine, so that no pair compares two machines."""

    def __init__(self, surveys: Mapping[str, Survey]) -> None:
        """`surveys` has one for each machine. The first machine takes the timings."""
        self._surveys = surveys
        self._hosts: dict[str, str] = {}

    def options(
        self, experiments: Sequence[Experiment], timed: bool, folder: Path
    ) -> list[dict[str, Option]]:
        """Each experiment's options by machine. Runs that exist already settle their seed's."""
        every = [self._options_of(experiment, timed, folder) for experiment in experiments]
        undecided = [option for each in every if len(each) > 1 for option in each.values()]
        for option in undecided:
            if option.wanted.path.exists():
                self.settle(option)
        for option in undecided:
            if _pair_of(option) not in self._hosts and option.wanted.find():
                self.settle(option)
        return every

    def allowed(self, options: Mapping[str, Option]) -> list[Option]:
        """The options that remain. There is only one once the seed has its machine."""
        host = self._hosts.get(_pair_of(next(iter(options.values()))), "")
        return [options[host]] if host in options else list(options.values())

    def settle(self, option: Option) -> None:
        """Gives the run's seed to that machine, unless it has one."""
        self._hosts.setdefault(_pair_of(option), option.wanted.origin.hardware.host)

    def _options_of(self, experiment: Experiment, timed: bool, folder: Path) -> dict[str, Option]:
        first, *others = self._surveys
        hosts = [first] if timed else [first, *others]
        options = {}
        for host in hosts:
            survey = self._surveys[host]
            self._refuse_if_unlike(experiment, first, host)
            wanted = WantedRun(experiment, survey.origin(experiment), timed, folder)
            options[host] = Option(wanted, on_host(survey.placement(experiment).devices, host))
        return options

    def _refuse_if_unlike(self, experiment: Experiment, first: str, other: str) -> None:
        surveys = self._surveys[first], self._surveys[other]
        kinds = [each.placement(experiment).devices[0].partition(":")[0] for each in surveys]
        if kinds[0] != kinds[1]:
            raise InputError(
                f"This would train on {kinds[0]} on {first}, and on {kinds[1]} on {other}, where "
                "a trick may act differently. Leave out one of the two, or set train.device.",
                "train.device",
            )
        refuse_other_data(experiment, {first: surveys[0], other: surveys[1]})


def refuse_other_data(experiment: Experiment, surveys: Mapping[str, Survey]) -> None:
    """Data that lies on the hosts has the same path on each, but may not be the same."""
    first, *others = surveys
    for other in others:
        if surveys[other].data(experiment).contents != surveys[first].data(experiment).contents:
            raise InputError(
                f"The data on {other} is not the same as on {first}. Copy it again, or leave out "
                "one of the two.",
                "data.source",
            )


def _pair_of(option: Option) -> str:
    experiment = option.wanted.experiment
    return repr((experiment.seed, experiment.data.fold))
