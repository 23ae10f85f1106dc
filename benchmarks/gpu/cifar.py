"""Races the `cifar-speedrun` template against airbench's published record."""

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING

from gpu.findings import Recorder

if TYPE_CHECKING:
    from workbench_core import Experiment

VARIABLE = "TRICKBENCH_CIFAR10"
"""Carries the value of `--cifar` to the part's process."""
PUBLISHED = "airbench reaches 94.0% in 2.6 s on an A100, after its warm-up."
_WARM_UP_STEPS = 30
"""A little over an epoch, so that the short last batch and validation have been seen too."""


def race_cifar(device: str, recorder: Recorder) -> None:
    """Trains the template as it is, and then compiled if there is time."""
    from workbench_core import load_experiment

    source = os.environ.get(VARIABLE)
    if source is None:
        recorder.record(
            "CIFAR-10", "skipped", "Give --cifar a folder of its .bin files to run this race."
        )
        return
    settings = {"data.source": source, "train.device": device, "train.score_test": True}
    experiment = load_experiment("cifar-speedrun").with_values(settings)
    if device == "cpu":
        rehearsal = {"train.steps": 2, "train.batch_size": 4, "tricks.amp": False}
        _race("rehearsal", experiment.with_values(rehearsal), recorder)
        return
    began = time.monotonic()
    _race("as it is", experiment, recorder)
    if recorder.deadline - time.monotonic() > 5 * (time.monotonic() - began):
        _race("compiled", experiment.with_values({"tricks.compile": True}), recorder)


def _race(name: str, experiment: "Experiment", recorder: Recorder) -> None:
    if experiment.train.steps == "auto":
        warm_up = experiment.with_values({"train.steps": _WARM_UP_STEPS})
        _train(warm_up, recorder.folder / f"{name} warm-up.h5")
    accuracy, seconds = _train(experiment, recorder.folder / f"{name}.h5")
    text = f"{accuracy:.2%} of the test images are right after {seconds:.2f} s. {PUBLISHED}"
    recorder.record(name, "measured", text)


def _train(experiment: "Experiment", file: Path) -> tuple[float, float]:
    """The test accuracy, and the seconds from the first step to the last score."""
    from workbench_core import open_run
    from workbench_core.backend.engine.session import Session
    from workbench_core.store.run import read_contents

    Session(file).start(experiment)
    return open_run(file).metrics["test/accuracy"], read_contents(file).facts["progress"]["seconds"]
