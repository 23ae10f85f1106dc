"""Makes a lesson from a comparison, and attaches runs from elsewhere to one."""

from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from workbench_core.client.series import smoothed
from workbench_core.errors import InputError
from workbench_core.lessons.lesson import Arm, Lesson, Recording, settings
from workbench_core.lessons.measures import measure
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.changes import describe_values
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import experiment_of
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.store.contents import RunContents

_OF_THE_MACHINE = ("name", "train.device", "train.threads")
_LONGEST_NAME = 40


def arm_names(a: Experiment, b: Experiment) -> tuple[str, str]:
    """By what differs, where that is short; else by their own names."""
    b = _seeded_like(a, b)
    first, second = (describe_values(_unlike(old, new)) for old, new in ((b, a), (a, b)))
    if first != second and max(len(first), len(second)) <= _LONGEST_NAME:
        return first or "As it was", second or "As it was"
    return (a.name, b.name) if a.name != b.name else ("A", "B")


def lesson_of(
    a: Experiment,
    b: Experiment,
    title: str,
    text: str = "",
    names: tuple[str, str] | None = None,
    **question: Any,
) -> Lesson:
    """`question` holds keys of a round; those that are empty get a default that suits."""
    task, question = TASKS.get(a.task), {key: value for key, value in question.items() if value}
    name = question.setdefault("measure", task.main_metric)
    wins = question.setdefault("wins", measure(name).better)
    asked = f"{measure(name).title[0].upper()}{measure(name).title[1:]}: for which is it {wins}?"
    question.setdefault(
        "question", "Are the final weights the same?" if name == "weights" else asked
    )
    question.setdefault(
        "margin", 1e-5 if name == "weights" else 0.1 if measure(name).timed else 0.01
    )
    a, b = (each.with_values({"train.device": "auto"}) for each in (a, _seeded_like(a, b)))
    first, second = names or arm_names(a, b)
    arms = {"a": {"name": first}, "b": {"name": second, "set": settings(a, b)}}
    return Lesson.from_table(
        {"title": title, "text": text, "experiment": a.to_table(), "rounds": [question | arms]}
    )


def attach(lesson: Lesson, number: int, side: int, run: RunContents) -> Lesson:
    """With the run's loss curve and figures, on that arm of that round. Both count from 0."""
    if not 0 <= number < len(lesson.rounds):
        raise InputError(f"This lesson has {len(lesson.rounds)} rounds. Name one of them.")
    round = lesson.rounds[number]
    steps, seconds, losses = loss_curve(run)
    if round.asks.demonstration or not len(steps):
        raise InputError("Only a race can show a run, and only a run that has taken a step.")
    figures = {name: measure(name).of(run, round.asks.layer) for name in round.measures}
    environment, sound = run.facts["environment"], np.isfinite(losses)
    pair = round.arms[side].experiment, experiment_of(run.facts)
    # Another machine keeps the same data in another place.
    moved = len({tuple(Path(name).name for name in each.data.sources) for each in pair}) == 1
    differing = [key for key in _unlike(*pair) if not (moved and key == "data.source")]
    recording = Recording(
        where=f"{environment['device_name']}, torch {environment['torch']}",
        when=date.fromtimestamp(run.tables["events"]["time"][0]).isoformat(),
        differs=list_names(differing, 4) if differing else "",
        figures={name: value for name, value in figures.items() if value is not None},
        steps=_brief(steps[sound]),
        seconds=_brief(seconds[sound]),
        losses=_brief(losses[sound]),
    )
    arms: list[Arm] = list(round.arms)
    arms[side] = replace(arms[side], recorded=recording)
    rounds = list(lesson.rounds)
    rounds[number] = replace(round, arms=(arms[0], arms[1]))
    return replace(lesson, rounds=tuple(rounds))


def loss_curve(run: RunContents) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Steps, seconds and the smoothed loss, in a few hundred points. For a GAN, the generator's."""
    tables = run.under("metrics/train")
    if (table := tables.get("loss") or tables.get("generator_loss")) is None:
        return np.empty(0), np.empty(0), np.empty(0)
    steps, losses = smoothed(table["step"], table["value"], 0.8, 200)
    clock = run.tables.get("clock")
    marks = [np.r_[0, clock[name] if clock else []] for name in ("step", "seconds")]
    progress = run.facts.get("progress", {})
    if progress.get("step", 0) > marks[0][-1]:
        marks = [np.r_[marks[0], progress["step"]], np.r_[marks[1], progress.get("seconds", 0)]]
    return steps, np.interp(steps, *marks), losses


def _seeded_like(a: Experiment, b: Experiment) -> Experiment:
    """A race has one seed, unless the seed is what it is about."""
    return b if list(_unlike(a, b)) == ["seed"] else b.with_values({"seed": a.seed})


def _unlike(old: Experiment, new: Experiment) -> dict[str, Any]:
    return {key: value for key, value in settings(old, new).items() if key not in _OF_THE_MACHINE}


def _brief(values: np.ndarray) -> tuple[float, ...]:
    return tuple(float(f"{value:.6g}") for value in values)
