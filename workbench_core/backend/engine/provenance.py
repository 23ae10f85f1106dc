"""What a run records of where it came from, and what a resumed run checks against that."""

import os
from typing import Any

import numpy as np

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.engine.hardware import describe_environment
from workbench_core.backend.engine.setup import Setup
from workbench_core.backend.tricks.base import RecordSink
from workbench_core.errors import InputError
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.records import Rows
from workbench_core.spec.experiment.user_code import read_source
from workbench_core.store.contents import RunContents

_DECIDES_THE_BITS = ("trickbench", "torch", "instruction_set", "device_name")


def first_contents(experiment: Experiment, setup: Setup) -> RunContents:
    contents = RunContents([_split_rows(setup.dataset)])
    contents.facts = {
        "experiment": experiment.to_toml(),
        "environment": _environment(setup),
        "plan": setup.plan().to_json(),
        "files": _files(setup.experiment),
    }
    return contents


def compare(facts: dict[str, Any], setup: Setup, sink: RecordSink) -> None:
    """Refuses other data, and warns of whatever else may change the result."""
    then, now = facts["environment"], _environment(setup)
    if then["data_fingerprint"] != now["data_fingerprint"]:
        raise InputError(
            f"The data ({setup.experiment.data.source}) has changed since this run began, so it "
            "cannot be resumed. Put the data back as it was, or start a new run.",
            "data.source",
        )
    for key in _DECIDES_THE_BITS:
        if then[key] != now[key]:
            sink.warn(
                f"Resumed with {key} {now[key]}, not {then[key]}: the last bits may differ from "
                "an unbroken run's."
            )
    for file, text in _files(setup.experiment).items():
        if text != facts.get("files", {}).get(file, text):
            sink.warn(f"{file} has changed since this run began. The run keeps its first text.")


def _files(experiment: Experiment) -> dict[str, str]:
    return {str(f): read_source(f).decode("utf-8", "replace") for f in experiment.python_files()}


def _environment(setup: Setup) -> dict[str, Any]:
    return describe_environment(setup.train_state.device) | {
        "data_fingerprint": setup.dataset.fingerprint
    }


def _split_rows(dataset: SplitDataset) -> Rows:
    """Which sample went into which split."""
    parts = list(dataset.splits.values())
    samples = np.concatenate(parts)
    columns = {
        "step": np.zeros(len(samples), np.int8),
        "sample": samples,
        "split": np.repeat(np.arange(3, dtype=np.int8), list(map(len, parts))),
        "label": dataset.labels[samples],
    }
    files = [dataset.store.file(index) or "" for index in samples.tolist()]
    if any(files):
        columns["file"] = np.array([os.fsencode(file) for file in files])
    return Rows("splits", columns)
