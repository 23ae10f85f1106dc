"""Runs a round: both arms, each in a process of its own, and whatever else it measures."""

import difflib
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
import psutil

from workbench_core.client.service import Service
from workbench_core.errors import Cancelled, InputError, RunFailed, suggest
from workbench_core.lessons.lesson import Round
from workbench_core.lessons.measures import measure
from workbench_core.lessons.result import Result
from workbench_core.locations import user_folder
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.formatting import describe_evidence
from workbench_core.spec.experiment.records import Record
from workbench_core.store.commands import send_command
from workbench_core.store.contents import RunContents
from workbench_core.store.follower import Follower
from workbench_core.store.run import new_run_path, open_run

Watcher = Callable[[int, list[Record]], None]
"""Gets an arm's number and its new records."""
_POLL_SECONDS, _PARTING_SECONDS = 0.05, 3
_BOOKKEEPING = ("import ", "from ", "NO_SINGLES")
"""Lines of a script that differ only because others do."""


class LessonRunner:
    """Two lanes that stay warm from round to round. For use by one thread at a time."""

    def __init__(self, cancelled: Callable[[], bool] = lambda: False) -> None:
        self._lanes = Service(), Service()
        self._pool = ThreadPoolExecutor(2, "lane")
        self._cancelled, self._abandoned = cancelled, False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._abandoned = True
        self._pool.shutdown()
        for lane in self._lanes:
            lane.close()

    def code(self, round: Round) -> str:
        """The lines in which the arms' plain PyTorch scripts differ, each after a - or a +."""
        a, b = (
            [line for line in text.splitlines() if not line.startswith(_BOOKKEEPING)]
            for text in self._ask_both("code", _named(round, ""))
        )
        lines = list(difflib.unified_diff(a, b, n=1, lineterm=""))[3:]
        return "\n".join(" ..." if line.startswith("@@") else line for line in lines)

    def run(self, round: Round, title: str, watch: Watcher = lambda *_: None) -> Result:
        """Raises `InputError` if an arm cannot start. One that breaks off has merely lost."""
        if name := round.asks.demonstration:
            (shown,) = self._wait(
                [self._ask(0, "demonstration", round.arms[0].experiment, name=name)]
            )
            return Result(
                round, {round.asks.measure: tuple(shown["figures"])}, frames=shown["frames"]
            )
        experiments = _named(round, title)
        if not round.timed:
            experiments = [_on_half_the_cores(each) for each in experiments]
        folder = user_folder("runs") / "lessons"
        paths = [new_run_path(folder, f"{side} {title}") for side in "ab"]
        runs = RunContents(), RunContents()

        def follow(side: int, records: list[Record]) -> None:
            runs[side].add(records)
            watch(side, records)

        for sides in ((0,), (1,)) if round.timed else ((0, 1),):
            self._train({side: (experiments[side], paths[side]) for side in sides}, follow)
        return Result(
            round,
            {name: self._figures(name, round, experiments, runs, paths) for name in round.measures},
            errors=tuple(run.facts.get("error", "") for run in runs),
            notes=[
                f"{arm.name}: {note}"
                for arm, run in zip(round.arms, runs, strict=True)
                for note in _notes(run, round)
            ],
            device=runs[0].facts["environment"]["device"],
            paths=tuple(paths),
        )

    def _train(self, jobs: dict[int, tuple[Experiment, Path]], watch: Watcher) -> None:
        followers = {side: Follower(path) for side, (_, path) in jobs.items()}
        asked = [
            self._ask(side, "train", each, out=str(path)) for side, (each, path) in jobs.items()
        ]

        def relay() -> None:
            for side, follower in followers.items():
                if follower.path.exists() and (records := follower.poll()):
                    watch(side, records)

        try:
            self._wait(asked, relay, [path for _, path in jobs.values()])
        except RunFailed:
            relay()
            if not all(path.exists() for _, path in jobs.values()):
                raise
        else:
            relay()

    def _figures(
        self,
        name: str,
        round: Round,
        experiments: list[Experiment],
        runs: tuple[RunContents, RunContents],
        paths: list[Path],
    ) -> tuple[float | None, ...]:
        if name == "memory":
            trials = self._ask_both("trial", experiments, samples=0, memory=True)
            return tuple(trial["peak_bytes"] for trial in trials)
        if name == "parameters":
            return tuple(self._ask_both("parameters", experiments))
        if name == "weights":
            whole = all(run.facts["status"] == "finished" for run in runs)
            return (_distance(*paths) if whole else None,)
        return tuple(measure(name).of(run, round.asks.layer) for run in runs)

    def _ask_both(self, question: str, experiments: list[Experiment], **details: Any) -> list[Any]:
        return self._wait([self._ask(n, question, e, **details) for n, e in enumerate(experiments)])

    def _ask(self, side: int, question: str, experiment: Experiment, **details: Any) -> Future[Any]:
        self._abandoned = False
        lane = self._lanes[side]
        return self._pool.submit(
            lane.ask, question, experiment, cancelled=lambda: self._abandoned, details=details
        )

    def _wait(
        self,
        asked: list[Future[Any]],
        meanwhile: Callable[[], None] = lambda: None,
        runs: list[Path] | None = None,
    ) -> list[Any]:
        try:
            while wait(asked, _POLL_SECONDS).not_done:
                meanwhile()
                if self._cancelled():
                    raise Cancelled("Cancelled.")
        except BaseException:  # Ctrl-C too. The runs get a moment to save, and stay resumable.
            stopping = [send_command(path, "stop") for path in runs or ()]
            wait(asked, _PARTING_SECONDS * any(stopping))
            self._abandoned = True
            wait(asked)
            raise
        return [each.result() for each in asked]


def _notes(run: RunContents, round: Round) -> Iterator[str]:
    if (status := run.facts["status"]) not in ("finished", "failed"):
        yield f"It was {status} at step {run.facts['progress']['step']:,}."
    for name, report in run.facts["tricks"].items():
        if report["requested"] and not report["effective"] and status == "finished":
            yield f"The trick '{name}' had no effect. {describe_evidence(report['evidence'])}"
    metrics, layers = run.under("metrics"), run.facts.get("layers", ())
    for name in round.measures if status == "finished" else ():
        if "/" in name and name not in metrics:
            yield f"It has no metric '{name}'. {suggest(name, metrics)}"
    if round.asks.layer and layers and round.asks.layer not in layers:
        yield f"It has no layer '{round.asks.layer}'. {suggest(round.asks.layer, layers, 12)}"


def _named(round: Round, title: str) -> list[Experiment]:
    return [
        arm.experiment.with_values({"name": f"{title}: {arm.name}" if title else "Lesson"})
        for arm in round.arms
    ]


def _on_half_the_cores(experiment: Experiment) -> Experiment:
    """Or the two arms' threads would wait for each other."""
    if experiment.train.threads != "auto":
        return experiment
    cores = psutil.cpu_count(logical=False) or 1
    if hasattr(os, "sched_getaffinity"):
        cores = min(cores, len(os.sched_getaffinity(0)))
    return experiment.with_values({"train.threads": min(max(cores // 2, 1), 4)})


def _distance(first: Path, second: Path) -> float | None:
    """None if the two models have no weights to compare."""
    a, b = (open_run(path) for path in (first, second))
    with suppress(LookupError, ValueError, InputError):
        return max(
            float(np.abs(values.astype(float) - others[key]).max())
            for model in a.experiment.models
            for others in [b.weights(model)]
            for key, values in a.weights(model).items()
        )
    return None
