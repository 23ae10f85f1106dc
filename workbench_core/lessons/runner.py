"""Runs a round of a lesson: trains both arms, each in its own process, and takes the measures."""

import difflib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import psutil

from workbench_core.errors import InputError, RunFailed, first_line, suggest
from workbench_core.lessons.lesson_options import SIDES
from workbench_core.lessons.measures import measure
from workbench_core.lessons.result import Figures, Result
from workbench_core.lessons.rounds import Round
from workbench_core.lessons.service_pair import ServicePair
from workbench_core.lessons.setup import Setup, fetch_setup
from workbench_core.lessons.views.base import view_of
from workbench_core.lessons.words import ENGLISH, Words
from workbench_core.locations import user_folder
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.formatting import describe_evidence
from workbench_core.spec.experiment.records import Record
from workbench_core.spec.protocol.base import Request
from workbench_core.spec.protocol.demonstrations import DemonstrationRequest, Frame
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
    is_reused: bool = False
    """Whether an earlier race trained it."""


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

    def setup(self, round: Round) -> Setup:
        """The arms' networks, and a few samples of their data."""
        return fetch_setup(round, self._services)

    def opening_code(self, round: Round) -> str:
        """The code on a demonstration's first page, without what it prints."""
        return self._demonstrate(round, ENGLISH).frames[0].code

    def run(
        self,
        round: Round,
        title: str,
        watch: Watcher = lambda *_: None,
        words: Words = ENGLISH,
        earlier: Result | None = None,
    ) -> Result:
        """Raises `InputError` if an arm cannot start. An arm that fails later only loses.

        An arm that the `earlier` race has already trained is not trained again, unless it is timed.
        """
        if round.options.demonstration:
            return self._demonstrate(round, words)
        runs = _plan_runs(round, title)
        if round.timed:
            if self._has_used_cuda:  # cuDNN would keep the kernels that an earlier arm chose.
                self._services.renew()
            for run in runs:
                self._train([run], watch)
        else:
            if earlier is not None:
                runs = [_reused(run, round, earlier, watch) or run for run in runs]
            self._train([run for run in runs if not run.is_reused], watch)
        devices = [run.contents.facts["environment"]["device"] for run in runs]
        self._has_used_cuda |= any(device.startswith("cuda") for device in devices)
        errors = tuple(run.contents.facts.get("error", "") for run in runs)
        replies = self._replies_for_view(round, runs, earlier)
        layer = round.options.layer
        figures = {name: self._figures(name, layer, runs, replies) for name in round.measures}
        notes = []
        for arm, run in zip(round.arms, runs, strict=True):
            texts = list(_notes(run.contents, round, words))
            reply = replies.get(run.side)
            if isinstance(reply, Exception):
                del replies[run.side]
                if not errors[run.side]:  # Otherwise the arm's own failure is the reason.
                    texts.append(words.say("figure_incomplete", reason=first_line(reply)))
            notes += [words.say("about_arm", arm=arm.name, note=text) for text in texts]
        return Result(
            round,
            figures,
            errors=errors,
            notes=notes,
            device=devices[0],
            paths=tuple(run.path for run in runs),
            replies=(replies.get(0), replies.get(1)),
            diverged=tuple(_has_diverged(run.contents) for run in runs),
        )

    def _replies_for_view(
        self, round: Round, runs: Sequence[_ArmRun], earlier: Result | None
    ) -> dict[int, Any]:
        """The reply to the view's request for each arm that has one, or else the error."""
        replies: dict[int, Any] = {}
        requests = {}
        for run in runs:
            try:
                request = _request_of_view(round, run)
                has_reply = run.is_reused and earlier and earlier.replies[run.side] is not None
                if earlier and has_reply and request == _request_of_view(earlier.round, run):
                    replies[run.side] = earlier.replies[run.side]
                elif request is not None:
                    requests[run.side] = request
            except Exception as error:  # No fault of a view may lose the race.
                replies[run.side] = error
        if round.timed:  # The requests may take timings too.
            for side, request in requests.items():
                replies |= self._services.attempt({side: request})
        else:
            replies |= self._services.attempt(requests)
        return replies

    def _demonstrate(self, round: Round, words: Words) -> Result:
        has_rate = round.knob is not None and round.knob.key == "train.lr"
        rate = round.arms[1].experiment.train.lr if has_rate else None
        request = DemonstrationRequest(round.options.demonstration, round.seed, lr=rate)
        (shown,) = self._services.ask({0: request})
        frames = [
            _translated(frame, f"{round.options.demonstration}_page_{number}", words)
            for number, frame in enumerate(shown.frames, 1)
        ]
        return Result(round, {round.options.measure: shown.figures}, frames=frames)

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

    def _figures(
        self, name: str, layer: str, runs: Sequence[_ArmRun], replies: dict[int, Any]
    ) -> Figures:
        if measure(name).view:
            return tuple(measure(name).value_in_reply(replies.get(run.side)) for run in runs)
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


def _translated(frame: Frame, key: str, words: Words) -> Frame:
    title = words.own.get(f"{key}_title") or frame.title
    text = words.own.get(f"{key}_text") or frame.text
    return frame.model_copy(update={"title": title, "text": text})


def _lines_to_compare(script: str) -> list[str]:
    """Leaves out what differs between two scripts only because other lines do."""
    script = re.sub(r", no_singles=(True|False)", "", script)  # This follows from BatchNorm.
    return [line for line in script.splitlines() if not line.startswith(("import ", "from "))]


def _plan_runs(round: Round, title: str) -> list[_ArmRun]:
    runs = []
    for side, arm in enumerate(round.arms):
        for trick in arm.experiment.tricks:  # Without its trick, the arm would prove nothing.
            if missing := arm.experiment.catalog.get(trick).missing_extra():
                raise InputError(missing)
        name = f"{title}: {arm.name}" if title else "Lesson"
        experiment = arm.experiment.with_values({"name": name})
        if not round.timed:
            experiment = _on_half_the_cores(experiment)
        path = new_run_path(user_folder("runs") / "lessons", f"{SIDES[side]} {title}")
        runs.append(_ArmRun(side, experiment, path))
    return runs


def _reused(run: _ArmRun, round: Round, earlier: Result, watch: Watcher) -> _ArmRun | None:
    """The earlier race's run of this arm, if it is the same experiment and ran to its end."""
    if round.arms[run.side].experiment != earlier.round.arms[run.side].experiment:
        return None
    path = earlier.paths[run.side]
    try:
        records = Follower(path).poll()
    except (OSError, InputError):  # The file has been deleted or damaged since.
        return None
    contents = RunContents(records)
    if contents.facts.get("status") not in ("finished", "failed"):
        return None
    watch(run.side, records)
    return replace(run, path=path, contents=contents, is_reused=True)


def _request_of_view(round: Round, run: _ArmRun) -> Request[Any] | None:
    view = view_of(round)
    return view.request(round, run.experiment, run.path) if view else None


def _has_diverged(run: RunContents) -> bool:
    losses = run.tables.get("metrics/train/loss")
    if run.facts["status"] != "failed" or losses is None:
        return False
    return not np.isfinite(losses["value"]).all()


def _on_half_the_cores(experiment: Experiment) -> Experiment:
    """Arms that train side by side share the cores, or their threads would wait for each other."""
    if experiment.train.threads != "auto":
        return experiment
    cores = psutil.cpu_count(logical=False) or 1
    if hasattr(os, "sched_getaffinity"):
        cores = min(cores, len(os.sched_getaffinity(0)))
    return experiment.with_values({"train.threads": min(max(cores // 2, 1), 4)})


def _notes(run: RunContents, round: Round, words: Words) -> Iterator[str]:
    """Sentences on anything that kept a run from showing what the round is about."""
    status = run.facts["status"]
    if status == "finished":
        for name, trick in run.facts["tricks"].items():
            if trick["requested"] and not trick["effective"]:
                evidence = describe_evidence(trick["evidence"])
                yield words.say("no_effect", trick=name, evidence=evidence)
        metrics = run.under("metrics")
        for name in round.measures:
            if "/" in name and name not in metrics:
                yield words.say("no_metric", metric=name, suggestion=suggest(name, metrics))
    elif status != "failed":
        yield words.say("ended_early", step=f"{run.facts['progress']['step']:,}")
    layer = round.options.layer
    layers = run.facts.get("layers", ())
    if layer and layers and layer not in layers:
        yield words.say("no_layer", layer=layer, suggestion=suggest(layer, layers, 12))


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
