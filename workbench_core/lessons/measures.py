"""The figures that a lesson can ask about, and how each is read from a run's records."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from workbench_core.errors import InputError, suggest
from workbench_core.lessons.layer_records import typical_gradient, typical_output
from workbench_core.spec.experiment.formatting import describe_bytes, metric_title
from workbench_core.spec.experiment.records import STEP_PARTS
from workbench_core.spec.protocol.next_token import NextToken
from workbench_core.spec.protocol.replays import SeedScores
from workbench_core.store.contents import RunContents, Table

_LOWER_IS_BETTER = ("loss", "mae", "rmse", "distance", "checkerboard")
"""The endings of the names of metrics that measure an error."""
_SPLIT_TITLES = {"train": "training", "val": "validation", "test": "test"}


@dataclass(frozen=True)
class Measure:
    """A figure by which a round compares its arms."""

    title: str
    format: Callable[[float], str]
    read: Callable[[RunContents, str], float] | None
    """Takes a run and a layer's name. None if no run records it, so that the runner measures it."""
    timed: bool = False
    """Whether the arms must run one after the other, so that neither slows the other."""
    better: Literal["lower", "higher"] = "lower"
    needs_finished_run: bool = True
    view: str = ""
    """The view that measures it, if one does. The round must then name that view."""
    read_reply: Callable[[object], float | None] | None = None
    """Takes the reply to that view's request."""

    @property
    def capitalised_title(self) -> str:
        """The title for the start of a sentence. Unlike `str.capitalize`, this keeps "mIoU"."""
        return self.title[0].upper() + self.title[1:]

    def value_in(self, run: RunContents, layer: str) -> float | None:
        """The run's figure, or None if the run holds no finite one."""
        if self.read is None or (self.needs_finished_run and run.facts["status"] != "finished"):
            return None
        try:
            value = float(self.read(run, layer))
        except KeyError:
            return None
        return value if math.isfinite(value) else None

    def value_in_reply(self, reply: object) -> float | None:
        """The figure in the reply to the view's request, or None if that does not hold it."""
        return self.read_reply(reply) if self.read_reply else None


def _over_seeds(summarise: Callable[[list[float]], float], reply: object) -> float | None:
    """None unless every seed has an accuracy."""
    if not isinstance(reply, SeedScores):
        return None
    accuracies = reply.of("val/accuracy")
    if len(accuracies) < len(reply.seeds):
        return None
    return float(summarise(accuracies))


def _answer_probability(reply: object) -> float | None:
    return reply.answer_probability if isinstance(reply, NextToken) else None


def _metric(name: str, run: RunContents, layer: str = "") -> float:
    values = run.tables[f"metrics/{name}"]["value"]
    if name.startswith("train/"):  # Each value is of a single batch, so average the last tenth.
        return values[-max(len(values) // 10, 1) :].mean()
    return values[-1]


def _accuracy_gap(run: RunContents, layer: str) -> float:
    return _metric("train/accuracy", run) - _metric("val/accuracy", run)


def _steps_with_finite_loss(run: RunContents, layer: str) -> float:
    losses = run.tables.get("metrics/train/loss")
    if run.facts["status"] not in ("finished", "failed"):
        return math.nan
    if losses is None or run.facts["status"] == "finished":
        return run.facts["progress"]["step"]
    return np.isfinite(losses["value"]).sum()


def _samples_per_second(run: RunContents, layer: str) -> float:
    """The median over steps. A run's last reading may cover little but its final validation."""
    timing = run.tables["timing"]
    steps_in_each = np.diff(timing["step"], prepend=0).clip(min=1)
    return float(np.median(np.repeat(timing["samples_per_second"], steps_in_each)))


def _seconds_taken(run: RunContents, layer: str) -> float:
    return run.facts["progress"]["seconds"]


def _share_waiting_for_data(run: RunContents, layer: str) -> float:
    timing = run.tables["timing"]
    step_seconds = np.sum([timing[part] for part in STEP_PARTS], axis=0)
    return float(np.median(timing["data"] / step_seconds))


def _histograms(run: RunContents, kind: str, layer: str) -> Table:
    return run.tables[f"histograms/{kind}/{layer}"]


def _share_dead_at_the_end(run: RunContents, layer: str) -> float:
    return _histograms(run, "activations", layer)["dead"][-1]


def _largest_first_gradient(run: RunContents, layer: str) -> float:
    gradients = _histograms(run, "gradients", layer)
    return max(abs(gradients["low"][0]), abs(gradients["high"][0]))


def _share_of_first_gradients_at_zero(run: RunContents, layer: str) -> float:
    return _histograms(run, "gradients", layer)["zero"][0]


_PERCENT = "{:.1%}".format
_NUMBER = "{:.3g}".format
_COUNT = "{:,.0f}".format
MEASURES = {
    "gap": Measure("training accuracy minus validation accuracy", _PERCENT, _accuracy_gap),
    "steps": Measure(
        "steps with a finite loss",
        _COUNT,
        _steps_with_finite_loss,
        better="higher",
        needs_finished_run=False,
    ),
    "speed": Measure("samples a second", _COUNT, _samples_per_second, timed=True, better="higher"),
    "seconds": Measure("time taken", "{:.3g} s".format, _seconds_taken, timed=True),
    "waiting": Measure(
        "share of a step spent waiting for data", _PERCENT, _share_waiting_for_data, timed=True
    ),
    "dead": Measure("share of dead units", _PERCENT, _share_dead_at_the_end),
    "gradient": Measure(
        "largest gradient at the first step",
        _NUMBER,
        _largest_first_gradient,
        better="higher",
        needs_finished_run=False,
    ),
    "typical_gradient": Measure(
        "typical gradient at the first step",
        _NUMBER,
        typical_gradient,
        better="higher",
        needs_finished_run=False,
    ),
    "typical_output": Measure(
        "typical output at the first step", _NUMBER, typical_output, needs_finished_run=False
    ),
    "zero_gradients": Measure(
        "share of gradients that are 0",
        _PERCENT,
        _share_of_first_gradients_at_zero,
        needs_finished_run=False,
    ),
    "mean_accuracy": Measure(
        "mean accuracy over the seeds",
        _PERCENT,
        None,
        better="higher",
        view="seeds",
        read_reply=partial(_over_seeds, statistics.fmean),
    ),
    "accuracy_range": Measure(
        "best seed minus worst seed",
        _PERCENT,
        None,
        view="seeds",
        read_reply=partial(_over_seeds, np.ptp),
    ),
    "answer_probability": Measure(
        "probability given to the true next token",
        _PERCENT,
        None,
        better="higher",
        view="next_token",
        read_reply=_answer_probability,
    ),
    "memory": Measure("peak tensor memory", describe_bytes, None),
    "parameters": Measure("number of weights", _COUNT, None),
    "weights": Measure("largest difference between the final weights", _NUMBER, None),
}
LAYER_MEASURES = ("dead", "gradient", "typical_gradient", "typical_output", "zero_gradients")
"""The measures that are read from the histograms of one layer."""


def measure(name: str) -> Measure:
    """Looks up one of `MEASURES`, or makes a measure of any metric, such as `val/accuracy`."""
    split, _, metric = name.partition("/")
    if split in _SPLIT_TITLES and metric:
        title = metric_title(metric)
        is_plain_word = title[1:].islower() and title[1:2].isalpha()  # Unlike "BLEU" or "F1".
        if is_plain_word:
            title = title.lower()
        return Measure(
            f"{_SPLIT_TITLES[split]} {title}",
            _PERCENT if metric.endswith("accuracy") else _NUMBER,
            partial(_metric, name),
            better="lower" if metric.endswith(_LOWER_IS_BETTER) else "higher",
        )
    if name not in MEASURES:
        known = [*MEASURES, "val/accuracy", "val/loss", "train/loss"]
        raise InputError(f"Unknown measure '{name}'. {suggest(name, known)}")
    return MEASURES[name]
