"""Makes a lesson from two experiments, and attaches runs from other machines to a lesson."""

from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import JsonValue

from workbench_core.client.series import smoothed
from workbench_core.errors import InputError
from workbench_core.lessons.lesson import Lesson, values_between
from workbench_core.lessons.lesson_options import Recording
from workbench_core.lessons.measures import measure
from workbench_core.lessons.rounds import Arm, Round
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.changes import describe_values
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import experiment_of
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.store.contents import RunContents

_INCIDENTAL_KEYS = ("name", "train.device", "train.threads")
"""The keys that may differ between two runs of what is still the same experiment."""
_LONGEST_NAME = 40


class Comparison(NamedTuple):
    """The two experiments that become a round's arms."""

    first: Experiment
    second: Experiment
    runs: list[RunContents]
    """A run of each, or nothing if the comparison comes from a verdict."""


def arm_names(a: Experiment, b: Experiment) -> tuple[str, str]:
    """Names the arms by the keys that differ if that is short, and otherwise by their own names."""
    b = _with_same_seed(a, b)
    first = _describe_difference(b, a)
    second = _describe_difference(a, b)
    if first != second and max(len(first), len(second)) <= _LONGEST_NAME:
        return first or "As it was", second or "As it was"
    if a.name != b.name:
        return a.name, b.name
    return "A", "B"


def default_question(measure_name: str, wins: str) -> str:
    if measure_name == "weights":
        return "Are the final weights the same?"
    return f"{measure(measure_name).capitalised_title}: for which is it {wins}?"


def default_margin(measure_name: str) -> float:
    if measure_name == "weights":
        return 1e-5
    return 0.1 if measure(measure_name).timed else 0.01


def lesson_of(
    a: Experiment,
    b: Experiment,
    title: str,
    text: str = "",
    names: tuple[str, str] | None = None,
    **options: JsonValue,
) -> Lesson:
    """A lesson of one round, in which `a` races `b`.

    `options` are keys of `RoundOptions`. Those that are empty get a default that suits the measure.
    """
    round = {key: value for key, value in options.items() if value}
    name = str(round.setdefault("measure", TASKS.get(a.task).main_metric))
    wins = round.setdefault("wins", measure(name).better)
    round.setdefault("question", default_question(name, str(wins)))
    round.setdefault("margin", default_margin(name))
    b = _with_same_seed(a, b).with_values({"train.device": "auto"})
    a = a.with_values({"train.device": "auto"})
    first, second = names or arm_names(a, b)
    round["a"] = {"name": first}
    round["b"] = {"name": second, "set": values_between(a, b)}
    return Lesson.from_table(
        {"title": title, "text": text, "experiment": a.to_table(), "rounds": [round]}
    )


def attach(lesson: Lesson, number: int, side: int, run: RunContents) -> Lesson:
    """A copy of the lesson that holds the run's loss curve and figures.

    `number` is the round and `side` is the arm that the run stands for. Both count from 0.
    """
    if not 0 <= number < len(lesson.rounds):
        raise InputError(f"This lesson has {len(lesson.rounds)} rounds. Name one of them.")
    round = lesson.rounds[number]
    arms = list(round.arms)
    arms[side] = replace(arms[side], recorded=recording_of(run, round, arms[side]))
    rounds = list(lesson.rounds)
    rounds[number] = replace(round, arms=(arms[0], arms[1]))
    return replace(lesson, rounds=tuple(rounds))


def recording_of(run: RunContents, round: Round, arm: Arm) -> Recording:
    """What a lesson keeps of a run that stands for this arm."""
    if round.options.demonstration:
        raise InputError("This round is a demonstration, and only a race can show a run.")
    steps, seconds, losses = loss_curve(run)
    if not len(steps):
        raise InputError("This run has not taken a step yet. Resume it, and then attach it.")
    recorded = experiment_of(run.facts)
    differing = _real_differences(arm.experiment, recorded)
    if _source_names(arm.experiment) == _source_names(recorded):
        differing.pop("data.source", None)  # Another machine keeps the same data in another place.
    figures = {name: measure(name).value_in(run, round.options.layer) for name in round.measures}
    environment = run.facts["environment"]
    finite = np.isfinite(losses)
    return Recording(
        where=f"{environment['device_name']}, torch {environment['torch']}",
        when=date.fromtimestamp(run.tables["events"]["time"][0]).isoformat(),
        differs=list_names(list(differing), 4) if differing else "",
        figures={name: value for name, value in figures.items() if value is not None},
        steps=_rounded(steps[finite]),
        seconds=_rounded(seconds[finite]),
        losses=_rounded(losses[finite]),
    )


def loss_curve(run: RunContents) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The steps, the seconds and the smoothed training loss, in a few hundred points.

    For a GAN, it is the generator's loss.
    """
    tables = run.under("metrics/train")
    table = tables.get("loss") or tables.get("generator_loss")
    if table is None:
        return np.empty(0), np.empty(0), np.empty(0)
    steps, losses = smoothed(table["step"], table["value"], 0.8, 200)
    known_steps = [0]
    known_seconds = [0.0]
    if clock := run.tables.get("clock"):
        known_steps += clock["step"].tolist()
        known_seconds += clock["seconds"].tolist()
    progress = run.facts.get("progress", {})
    if progress.get("step", 0) > known_steps[-1]:
        known_steps.append(progress["step"])
        known_seconds.append(progress.get("seconds", 0))
    return steps, np.interp(steps, known_steps, known_seconds), losses


def _with_same_seed(a: Experiment, b: Experiment) -> Experiment:
    """Returns `b` with the seed of `a`, unless the seed is all that the two differ in."""
    if list(_real_differences(a, b)) == ["seed"]:
        return b
    return b.with_values({"seed": a.seed})


def _real_differences(old: Experiment, new: Experiment) -> dict[str, JsonValue]:
    values = values_between(old, new)
    return {key: value for key, value in values.items() if key not in _INCIDENTAL_KEYS}


def _describe_difference(old: Experiment, new: Experiment) -> str:
    values = _real_differences(old, new)
    values.pop("plugins", None)  # Their tricks say more than their paths do.
    return describe_values(values)


def _source_names(experiment: Experiment) -> list[str]:
    return [Path(source).name for source in experiment.data.sources]


def _rounded(values: np.ndarray) -> tuple[float, ...]:
    """Six significant digits, which keeps the lesson file small."""
    return tuple(float(f"{value:.6g}") for value in values)
