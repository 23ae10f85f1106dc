"""How a round's measure develops during a race, for the plot beside the training loss."""

from typing import NamedTuple

import numpy as np

from workbench_core.client.series import smoothed
from workbench_core.lessons.rounds import Round
from workbench_core.lessons.words import Words
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.records import STEP_PARTS
from workbench_core.store.contents import RunContents

_SHARES = ("gap", "waiting", "dead", "zero_gradients")
_WITH_A_CURVE = (*_SHARES, "speed")


class Curve(NamedTuple):
    steps: np.ndarray
    values: np.ndarray


def plotted_measure(round: Round) -> str:
    """The first of the round's measures that has a curve, or else the task's main metric.

    The training loss has a plot of its own, and a test metric is measured only once.
    """
    for name in round.measures:
        is_metric = name.startswith(("train/", "val/")) and name != "train/loss"
        if is_metric or name in _WITH_A_CURVE:
            return name
    return TASKS.get(round.arms[0].experiment.task).main_metric


def axis_title(name: str, words: Words) -> str:
    title = words.measure_title(name)
    return f"{title} (%)" if _is_share(name) else title


def measure_curve(name: str, run: RunContents, layer: str = "") -> Curve | None:
    """The curve in the units of `axis_title`, or None until the run has a point of it."""
    try:
        steps, values = _read(name, run, layer)
    except KeyError:
        return None
    return Curve(steps, values * 100 if _is_share(name) else values)


def _is_share(name: str) -> bool:
    return name in _SHARES or name.endswith("accuracy")


def _read(name: str, run: RunContents, layer: str) -> tuple[np.ndarray, np.ndarray]:
    if name == "gap":
        steps, validation = _read("val/accuracy", run, layer)
        return steps, np.interp(steps, *_read("train/accuracy", run, layer)) - validation
    if name == "speed":
        timing = run.tables["timing"]
        return timing["step"], timing["samples_per_second"]
    if name == "waiting":
        timing = run.tables["timing"]
        step_seconds = np.sum([timing[part] for part in STEP_PARTS], axis=0)
        return timing["step"], timing["data"] / step_seconds
    if name == "dead":
        activations = run.tables[f"histograms/activations/{layer}"]
        return activations["step"], activations["dead"]
    if name == "zero_gradients":
        gradients = run.tables[f"histograms/gradients/{layer}"]
        return gradients["step"], gradients["zero"]
    table = run.tables[f"metrics/{name}"]
    if name.startswith("train/"):  # Each value is of a single batch.
        return smoothed(table["step"], table["value"], 0.8, 200)
    return table["step"], table["value"]
