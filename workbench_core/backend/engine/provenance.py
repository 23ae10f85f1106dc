"""What a new run records about its origins, and what a resumed run checks against that."""

import os

import numpy as np

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.engine.live_facts import live_facts
from workbench_core.backend.engine.planning import make_plan
from workbench_core.backend.engine.setup import Setup
from workbench_core.backend.probes.machine import describe_machine
from workbench_core.backend.tricks.base import RecordSink
from workbench_core.errors import InputError
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.live import OTHER_DATA
from workbench_core.spec.experiment.live_sources import live_sources
from workbench_core.spec.experiment.own_code.record import code_facts
from workbench_core.spec.experiment.records import Rows
from workbench_core.spec.experiment.user_code import sources_of
from workbench_core.spec.protocol.facts import RunEnvironment
from workbench_core.store.contents import RunContents


def first_contents(experiment: Experiment, setup: Setup) -> RunContents:
    """What a new run's file holds before the first step."""
    contents = RunContents([_split_rows(setup.dataset)])
    contents.facts = {
        "experiment": experiment.to_toml(),
        "environment": _environment(setup),
        "plan": make_plan(setup).to_json(),
        **code_facts(sources_of(experiment.python_files())),
    }
    contents.facts |= live_facts(experiment)
    return contents


def check_environment(original: RunEnvironment, setup: Setup, sink: RecordSink) -> None:
    """Refuse to resume on other data, and warn of versions or hardware that round differently."""
    current = _environment(setup)
    if original["data_fingerprint"] != current["data_fingerprint"]:
        if "data" in live_sources(setup.experiment):
            raise InputError(OTHER_DATA, "data.source")
        raise InputError(
            f"The data ({setup.experiment.data.source}) has changed since this run began, so it "
            "cannot be resumed. Put the data back as it was, name a copy of it as it was with "
            "--data, or start a new run.",
            "data.source",
        )
    for key in ("trickbench", "torch", "instruction_set", "device_name"):
        if original[key] != current[key]:
            sink.warn(
                f"Resumed with {key} {current[key]}, not {original[key]}: the last bits may "
                "differ from those of an uninterrupted run."
            )


def _environment(setup: Setup) -> RunEnvironment:
    machine = describe_machine(setup.train_state.device)
    return {**machine, "data_fingerprint": setup.dataset.fingerprint}


def _split_rows(dataset: SplitDataset) -> Rows:
    """The table that says which sample went into which split."""
    splits = list(dataset.splits.values())
    samples = np.concatenate(splits)
    split_numbers = np.arange(len(splits), dtype=np.int8)
    columns = {
        "step": np.zeros(len(samples), np.int8),
        "sample": samples,
        "split": np.repeat(split_numbers, [len(split) for split in splits]),
        "label": dataset.labels[samples],
    }
    files = [dataset.store.file(index) or "" for index in samples.tolist()]
    if any(files):
        columns["file"] = np.array([os.fsencode(file) for file in files])
    return Rows("splits", columns)
