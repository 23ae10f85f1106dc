"""Runs a round of a lesson: trains both arms, each in its own process, and takes the measures."""

import difflib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import psutil

from workbench_core.errors import InputError, RunFailed, suggest
from workbench_core.lessons.lesson import SIDES, Round
from workbench_core.lessons.measures import measure
from workbench_core.lessons.result import Figures, Result
from workbench_core.lessons.service_pair import ServicePair
from workbench_core.lessons.views.base import view_of
from workbench_core.locations import user_folder
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.formatting import describe_evidence
from workbench_core.spec.experiment.records import Record
from workbench_core.spec.protocol.demonstrations import DemonstrationRequest
from workbench_core.spec.protocol.exports import ScriptTextRequest
from workbench_core.spec.protocol.models import ParameterCountRequest
from workbench_core.spec.protocol.training import TrainRequest, TrialRequest
from workbench_core.store.contents import RunContents
from workbench_core.store.follower import Follower
from workbench_core.store.run import new_run_path, open_run

Watcher = Callable[[int, list[Record]], None]
"""Is called with an arm's number, 0 or 1, and the records that its run has just written."""


@dataclass(frozen=True)
class _ArmRun:
    """One arm's run, and the records that have been read from it so far."""

    side: int
    experiment: Experiment
    path: Path
    contents: RunContents = field(default_factory=RunContents)


class LessonRunner:
    """Runs rounds one after another. Only one thread at a time may use it."""

    def __init__(self, cancelled: Callable[[], bool] = lambda: False) -> None:
        self._services = ServicePair(cancelled)
        self._has_used_cuda = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._services.close()

    def code(self, round: Round) -> str:
        """The lines in which the arms' plain PyTorch scripts differ, each after a - or a +."""
        experiments = [arm.experiment.with_values({"name": "Lesson"}) for arm in round.arms]
        scripts = self._services.ask_both([ScriptTextRequest(each) for each in experiments])
        first, second = (_lines_to_compare(script) for script in scripts)
        # A unified diff begins with two file names and the first hunk's header.
        lines = list(difflib.unified_diff(first, second, n=1, lineterm=""))[3:]
        return "\n".join(" ..." if line.startswith("@@") else line for line in lines)

    def run(self, round: Round, title: str, watch: Watcher = lambda *_: None) -> Result:
        """Raises `InputError` if an arm cannot start. An arm that fails later only loses."""
        if round.options.demonstration:
            return self._demonstrate(round)
        runs = _plan_runs(round, title)
        if round.timed:
            if self._has_used_cuda:  # cuDNN would keep the kernels that an earlier arm chose.
                self._services.renew()
            for run in runs:
                self._train([run], watch)
        else:
            self._train(runs, watch)
        devices = [run.contents.facts["environment"]["device"] for run in runs]
        self._has_used_cuda |= any(device.startswith("cuda") for device in devices)
        notes = []
        for arm, run in zip(round.arms, runs, strict=True):
            notes += [f"{arm.name}: {note}" for note in _notes(run.contents, round)]
        return Result(
            round,
            {name: self._figures(name, round.options.layer, runs) for name in round.measures},
            errors=tuple(run.contents.facts.get("error", "") for run in runs),
            notes=notes,
            device=devices[0],
            paths=tuple(run.path for run in runs),
            replies=self._replies_for_view(round, runs),
        )

    def _replies_for_view(self, round: Round, runs: Sequence[_ArmRun]) -> tuple[Any, ...]:
        view = view_of(round)
        requests = {}
        for run in runs:
            if view and (request := view.request(round, run.experiment, run.path)):
                requests[run.side] = request
        if round.timed:  # The requests may take timings too.
            replies = [self._services.ask({side: each})[0] for side, each in requests.items()]
        else:
            replies = list(self._services.ask(requests)) if requests else []
        by_side = dict(zip(requests, replies, strict=True))
        return by_side.get(0), by_side.get(1)

    def _demonstrate(self, round: Round) -> Result:
        request = DemonstrationRequest(round.options.demonstration, round.seed)
        (shown,) = self._services.ask({0: request})
        return Result(round, {round.options.measure: shown.figures}, frames=shown.frames)

    def _train(self, runs: Sequence[_ArmRun], watch: Watcher) -> None:
        """Trains the runs side by side, and passes their records to `watch` as they come."""
        followers = [Follower(run.path) for run in runs]

        def read_new_records() -> None:
            for run, follower in zip(runs, followers, strict=True):
                if run.path.exists() and (records := follower.poll()):
                    run.contents.add(records)
                    watch(run.side, records)

        requests = {run.side: TrainRequest(run.experiment, run.path) for run in runs}
        try:
            self._services.ask(requests, read_new_records, [run.path for run in runs])
        except RunFailed:
            read_new_records()
            if not all(run.path.exists() for run in runs):
                raise
        else:
            read_new_records()

    def _figures(self, name: str, layer: str, runs: Sequence[_ArmRun]) -> Figures:
        if name == "memory":
            trials = [TrialRequest(run.experiment, samples=0, memory=True) for run in runs]
            return tuple(trial.peak_bytes for trial in self._services.ask_both(trials))
        if name == "parameters":
            counts = [ParameterCountRequest(run.experiment) for run in runs]
            return tuple(self._services.ask_both(counts))
        if name == "weights":
            if any(run.contents.facts["status"] != "finished" for run in runs):
                return (None,)
            return (_largest_weight_difference(runs[0].path, runs[1].path),)
        return tuple(measure(name).value_in(run.contents, layer) for run in runs)


def _lines_to_compare(script: str) -> list[str]:
    """Leaves out what differs between two scripts only because other lines do."""
    script = re.sub(r", no_singles=(True|False)", "", script)  # This follows from BatchNorm.
    return [line for line in script.splitlines() if not line.startswith(("import ", "from "))]


def _plan_runs(round: Round, title: str) -> list[_ArmRun]:
    runs = []
    for side, arm in enumerate(round.arms):
        name = f"{title}: {arm.name}" if title else "Lesson"
        experiment = arm.experiment.with_values({"name": name})
        if not round.timed:
            experiment = _on_half_the_cores(experiment)
        path = new_run_path(user_folder("runs") / "lessons", f"{SIDES[side]} {title}")
        runs.append(_ArmRun(side, experiment, path))
    return runs


def _on_half_the_cores(experiment: Experiment) -> Experiment:
    """Arms that train side by side share the cores, or their threads would wait for each other."""
    if experiment.train.threads != "auto":
        return experiment
    cores = psutil.cpu_count(logical=False) or 1
    if hasattr(os, "sched_getaffinity"):
        cores = min(cores, len(os.sched_getaffinity(0)))
    return experiment.with_values({"train.threads": min(max(cores // 2, 1), 4)})


def _notes(run: RunContents, round: Round) -> Iterator[str]:
    """Sentences on anything that kept a run from showing what the round is about."""
    status = run.facts["status"]
    if status == "finished":
        for name, trick in run.facts["tricks"].items():
            if trick["requested"] and not trick["effective"]:
                yield f"The trick '{name}' had no effect. {describe_evidence(trick['evidence'])}"
        metrics = run.under("metrics")
        for name in round.measures:
            if "/" in name and name not in metrics:
                yield f"It has no metric '{name}'. {suggest(name, metrics)}"
    elif status != "failed":
        yield f"It was {status} at step {run.facts['progress']['step']:,}."
    layer = round.options.layer
    layers = run.facts.get("layers", ())
    if layer and layers and layer not in layers:
        yield f"It has no layer '{layer}'. {suggest(layer, layers, 12)}"


def _largest_weight_difference(first_path: Path, second_path: Path) -> float | None:
    """Returns None if the two runs' weights differ in their names or shapes, or are missing."""
    first = open_run(first_path)
    second = open_run(second_path)
    differences = []
    try:
        for model in first.experiment.models:
            others = second.weights(model)
            for key, values in first.weights(model).items():
                differences.append(float(np.abs(values.astype(float) - others[key]).max()))
    except (LookupError, ValueError, InputError):
        return None
    return max(differences, default=None)
