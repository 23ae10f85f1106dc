"""Runs trials and whole runs, one at a time, in a process that may die without harm."""

import math
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, cast

from workbench_core.client.service import Service
from workbench_core.errors import RunFailed
from workbench_core.locations import user_folder
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.store.run import new_run_path, read_contents
from workbench_core.store.summary import final_score

Progress = Callable[[str, int, int], None]
Trial = dict[str, Any]
"""See `engine/trial.py`."""
_PASS_SECONDS, _LONGEST_PASS_SECONDS = 0.25, 1.5
_FEWEST_PAIRS = 4


@dataclass
class Race:
    """Both arms' first trials, which met cold caches, and then each pair's samples a second."""

    first: tuple[Trial, Trial]
    speeds: tuple[list[float], list[float]] = field(default_factory=lambda: ([], []))
    steps: int = 0
    """That each trial of the new arm timed."""


class TrialRunner:
    def __init__(
        self, progress: Progress = lambda *_: None, cancelled: Callable[[], bool] = lambda: False
    ) -> None:
        self.progress, self._cancelled = progress, cancelled
        self.folder: Path | None = None
        """Where its whole runs are, once there are any."""
        self.compared: tuple[Experiment, Experiment] | None = None
        """The arms of the latest verdict."""
        self._service = Service()
        self._scores: dict[str, float | RunFailed] = {}
        self._first: dict[str, Trial] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._service.close()

    def ask(self, question: str, experiment: Experiment, **details: Any) -> Any:
        return self._service.ask(question, experiment, cancelled=self._cancelled, details=details)

    def first_trial(self, experiment: Experiment) -> Trial:
        """With its peak memory. Raises `RunFailed` if it cannot train, as when memory runs out."""
        if not self._first:  # So that no arm pays for what the process does once.
            self._first[""] = {}
            self.ask("warm_up", experiment)
        if (key := experiment.to_toml()) not in self._first:
            self._first[key] = self.ask("trial", experiment, samples=0, memory=True)
        return self._first[key]

    def race(
        self,
        old: Experiment,
        new: Experiment,
        pairs: int,
        seconds: float,
        doing: str = "Timing",
        period: int = 1,
        hopeless: float = math.inf,
    ) -> Race:
        """The arms take turns, as old, new, new, old, so that a drift of the machine hits both.

        Each trial starts afresh and sees the same samples, in at least `period` steps if there
        is time. The clock ends it early, as does a first pair that is `hopeless` times as slow.
        """
        start = time.monotonic()
        self.progress(doing, 0, pairs)
        race = Race((self.first_trial(old), self.first_trial(new)))
        start += sum(trial["warm_up_seconds"] for trial in race.first)
        sizes = [trial["samples_per_step"] for trial in race.first]
        unit = math.lcm(*sizes) if math.lcm(*sizes) <= 8 * max(sizes) else max(sizes)
        slowest = max(trial["seconds_per_sample"] for trial in race.first)
        samples = min(_PASS_SECONDS / slowest, race.first[0]["samples"])
        if period * sizes[1] * slowest <= _LONGEST_PASS_SECONDS and period > 1:
            unit = period * sizes[1]
        samples = unit * max(round(samples / unit), 1)
        race.steps = 2 * samples // sizes[1]
        for pair in range(pairs):
            began = time.monotonic()
            for arm in (0, 1) if pair % 2 == 0 else (1, 0):
                trial = self.ask("trial", (old, new)[arm], samples=samples, memory=False)
                race.speeds[arm].append(1 / trial["seconds_per_sample"])
            self.progress(doing, pair + 1, pairs)
            if race.speeds[0][0] > hopeless * race.speeds[1][0]:
                break
            if (
                pair + 1 >= min(_FEWEST_PAIRS, pairs)
                and 2 * time.monotonic() - began - start > seconds
            ):
                break
        return race

    def score(self, experiment: Experiment) -> float | RunFailed:
        """Trains it whole. The run is kept, in a folder of its own below the runs folder."""
        if (key := experiment.with_values({"name": ""}).to_toml()) not in self._scores:
            self.folder = self.folder or new_run_path(
                user_folder("runs") / "verdicts", "verdict"
            ).with_suffix("")
            path = new_run_path(self.folder, experiment.name)
            try:
                self.ask("train", experiment, out=str(path))
                self._scores[key] = cast(float, final_score(read_contents(path)))
            except RunFailed as error:
                self._scores[key] = error
        return self._scores[key]


def unwatched(experiment: Experiment, but: Collection[str] = ()) -> Experiment:
    """Without the tricks that only look, since they cost time and change nothing."""
    off = [n for n in experiment.tricks if experiment.catalog.get(n).watches and n not in but]
    return experiment.with_values({f"tricks.{name}": False for name in off})


def for_timing(experiment: Experiment, but: Collection[str] = ()) -> Experiment:
    finder = {"tricks.lr_finder": False}
    return unwatched(experiment.after(0), but).with_values(finder)
