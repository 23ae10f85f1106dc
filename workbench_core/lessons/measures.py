"""The figures that a lesson can ask about, each read from a run's records."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from workbench_core.errors import InputError, suggest
from workbench_core.spec.experiment.formatting import describe_bytes, metric_title
from workbench_core.spec.experiment.records import STEP_PARTS
from workbench_core.store.contents import RunContents

_ERRORS = ("loss", "mae", "rmse", "distance", "checkerboard")
_SPLITS = {"train": "training", "val": "validation", "test": "test"}


@dataclass(frozen=True)
class Measure:
    title: str
    words: Callable[[float], str]
    read: Callable[[RunContents, str], float] | None
    """From a run and a layer's name. None where the race must measure it by other means."""
    timed: bool = False
    """The arms then run one after the other, so that neither slows the other."""
    better: str = "lower"
    partway: bool = False
    """It means something even in a run that did not finish."""

    def of(self, contents: RunContents, layer: str) -> float | None:
        """None if the run does not hold it."""
        if contents.facts["status"] != "finished" and not self.partway:
            return None
        try:
            value = float(self.read(contents, layer)) if self.read else math.nan
        except KeyError:
            return None
        return value if math.isfinite(value) else None


def _metric(name: str, contents: RunContents, layer: str = "") -> float:
    """Training metrics are of single batches, so their last tenth is averaged."""
    values = contents.tables[f"metrics/{name}"]["value"]
    return values[-max(len(values) // 10, 1) :].mean() if name.startswith("train/") else values[-1]


def _gap(contents: RunContents, layer: str) -> float:
    return _metric("train/accuracy", contents) - _metric("val/accuracy", contents)


def _sound_steps(contents: RunContents, layer: str) -> float:
    losses = contents.tables.get("metrics/train/loss")
    if contents.facts["status"] not in ("finished", "failed"):
        return math.nan
    if losses is None or contents.facts["status"] == "finished":
        return contents.facts["progress"]["step"]
    return np.isfinite(losses["value"]).sum()


def _step_seconds(contents: RunContents) -> np.ndarray:
    return np.sum([contents.tables["timing"][part] for part in STEP_PARTS], axis=0)


def _waiting(contents: RunContents, layer: str) -> float:
    return float(np.median(contents.tables["timing"]["data"] / _step_seconds(contents)))


def _speed(contents: RunContents, layer: str) -> float:
    return float(np.median(contents.tables["timing"]["samples_per_second"]))


def _probed(kind: str, column: str, row: int, contents: RunContents, layer: str) -> float:
    return contents.tables[f"histograms/{kind}/{layer}"][column][row]


def _gradient(contents: RunContents, layer: str) -> float:
    return max(abs(_probed("gradients", end, 0, contents, layer)) for end in ("low", "high"))


_SHARE, _NUMBER = "{:.1%}".format, "{:.3g}".format
MEASURES = {
    "gap": Measure("training accuracy less validation accuracy", _SHARE, _gap),
    "steps": Measure(
        "steps with a finite loss", "{:,.0f}".format, _sound_steps, better="higher", partway=True
    ),
    "speed": Measure("samples a second", "{:,.0f}".format, _speed, timed=True, better="higher"),
    "seconds": Measure(
        "time taken", "{:.3g} s".format, lambda run, _: run.facts["progress"]["seconds"], timed=True
    ),
    "waiting": Measure("share of a step spent waiting for data", _SHARE, _waiting, timed=True),
    "dead": Measure("share of dead units", _SHARE, partial(_probed, "activations", "dead", -1)),
    "gradient": Measure(
        "largest gradient at the first step", _NUMBER, _gradient, better="higher", partway=True
    ),
    "zero_gradients": Measure(
        "share of gradients that are 0",
        _SHARE,
        partial(_probed, "gradients", "zero", 0),
        partway=True,
    ),
    "memory": Measure("peak tensor memory", describe_bytes, None),
    "parameters": Measure("number of weights", "{:,.0f}".format, None),
    "weights": Measure("largest difference between the final weights", _NUMBER, None),
}
OF_A_LAYER = ("dead", "gradient", "zero_gradients")


def measure(name: str) -> Measure:
    """One of `MEASURES`, or any metric, such as `val/accuracy`."""
    split, _, metric = name.partition("/")
    if split in _SPLITS and metric:
        title = metric_title(metric)
        title = title.lower() if title[1:].islower() and title[1:2].isalpha() else title
        words = _SHARE if metric.endswith("accuracy") else _NUMBER
        return Measure(
            f"{_SPLITS[split]} {title}",
            words,
            partial(_metric, name),
            better="lower" if metric.endswith(_ERRORS) else "higher",
        )
    if name not in MEASURES:
        known = [*MEASURES, "val/accuracy", "val/loss", "train/loss"]
        raise InputError(f"Unknown measure '{name}'. {suggest(name, known)}")
    return MEASURES[name]
