"""Runs short trials and whole runs for a study, one at a time, in a process of its own.

That process may die, as when it runs out of memory. The study then gets a `RunFailed`.
"""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Self

from workbench_core.client.service import Service
from workbench_core.errors import RunFailed
from workbench_core.locations import user_folder
from workbench_core.spec.catalog.trick_queries import tricks_with
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.experiment.batch_plan import BatchPlan, batch_plan_of
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.base import Progress, ReplyT, Request, ignore_progress
from workbench_core.spec.protocol.data import DataSummaryRequest
from workbench_core.spec.protocol.machine import RankCountRequest
from workbench_core.spec.protocol.training import (
    TrainRequest,
    TrialRequest,
    TrialResult,
    WarmUpRequest,
)
from workbench_core.store.run import new_run_path, read_contents
from workbench_core.store.summary import final_score


class TrialRunner:
    """Measures experiments for one study, and remembers what it has already measured."""

    def __init__(
        self, progress: Progress = ignore_progress, cancelled: Callable[[], bool] = lambda: False
    ) -> None:
        self.progress = progress
        self.folder: Path | None = None
        """The folder that holds the whole runs, once there are any."""
        self.compared: tuple[Experiment, Experiment] | None = None
        """The old and the new arm of the latest verdict."""
        self._cancelled = cancelled
        self._service = Service()
        self._warmed_up = False
        self._first_trials: dict[str, TrialResult] = {}
        self._scores: dict[str, float | RunFailed] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._service.close()

    def ask(self, request: Request[ReplyT]) -> ReplyT:
        return self._service.ask(request, cancelled=self._cancelled)

    def validation_samples(self, experiment: Experiment) -> int:
        return self.ask(DataSummaryRequest(experiment)).samples["val"]

    def batch_plan(self, experiment: Experiment) -> BatchPlan:
        """The size of the experiment's steps, with as many ranks as this machine would start."""
        ranks = self.ask(RankCountRequest(experiment)) if experiment.is_distributed else 1
        return batch_plan_of(experiment, ranks)

    def first_trial(self, experiment: Experiment) -> TrialResult:
        """The experiment's first trial, which meets cold caches and also measures peak memory.

        Raises `RunFailed` if the experiment cannot train.
        """
        if not self._warmed_up:  # No arm should pay for what the process does only once.
            self._warmed_up = True
            self.ask(WarmUpRequest(experiment))
        key = experiment.to_toml()
        if key not in self._first_trials:
            self._first_trials[key] = self.ask(TrialRequest(experiment, samples=0, memory=True))
        return self._first_trials[key]

    def samples_per_second(self, experiment: Experiment, samples: int) -> float:
        """Times a fresh trial over about that many samples."""
        trial = self.ask(TrialRequest(experiment, samples=samples, memory=False))
        return 1 / trial.seconds_per_sample

    def score(self, experiment: Experiment) -> float | RunFailed:
        """Trains a whole run and returns its main metric, or the error that ended it."""
        key = experiment.with_values({"name": ""}).to_toml()
        if key not in self._scores:
            try:
                self._scores[key] = self._train(experiment)
            except RunFailed as error:
                self._scores[key] = error
        return self._scores[key]

    def _train(self, experiment: Experiment) -> float:
        if self.folder is None:
            self.folder = new_run_path(user_folder("runs") / "verdicts", "verdict").with_suffix("")
        path = new_run_path(self.folder, experiment.name)
        self.ask(TrainRequest(experiment, path))
        score = final_score(read_contents(path))
        if score is None:
            raise RunFailed("The run ended without a validation score.")
        return score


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
