"""Make it fast and Make it fit."""

from types import SimpleNamespace

import pytest

from workbench_core import InputError, RunFailed, load_experiment
from workbench_core.spec.experiment.user_code import trust
from workbench_core.spec.protocol.machine import DevicesRequest, Resources, ResourcesRequest
from workbench_core.spec.protocol.training import TrialRequest, TrialResult
from workbench_core.spec.protocol.tricks import TrickAvailability, TricksRequest
from workbench_core.studies.trial_runner import TrialRunner, for_timing
from workbench_core.studies.tuning.memory import make_it_fit, parse_budget
from workbench_core.studies.tuning.speed import make_it_fast

MODEL_THAT_WANTS_CHANNELS_LAST = """
import time
import torch
from torch import nn

class Net(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Conv2d(1, 2, 7, 7), nn.Conv2d(2, 10, 4), nn.Flatten())

    def forward(self, x):
        if not self[1].weight.is_contiguous(memory_format=torch.channels_last):
            time.sleep(0.02)
        return super().forward(x)
"""
TRICK_THAT_DIES_ON_LARGE_BATCHES = """
import os

class Hog:
    def change_batch(self, inputs, targets, step):
        if len(inputs) > 16:
            os.kill(os.getpid(), 9)  # As the kernel does when memory runs out.
        return inputs, targets
"""


class SimulatedRunner(TrialRunner):
    """Trains nothing. A trial's time is multiplied by the factor of each trick that is on."""

    def __init__(self, factors, warm_ups=None, run_seconds=100):
        super().__init__()
        self.factors = factors
        self.warm_ups = warm_ups or {}
        self.run_seconds = run_seconds
        self.arms = SimpleNamespace(trial=self.ask, prepare=lambda *_: None, close=lambda: None)

    def ask(self, request):
        match request:
            case DevicesRequest():
                return {"cpu": "A processor"}
            case ResourcesRequest():
                return Resources(loader="fast", cores=4, free_bytes=2**30, needs_pairs=False)
            case TricksRequest(experiment):
                return [
                    TrickAvailability(
                        name=trick.name, available=True, reason="", code={}, layers=[]
                    )
                    for trick in experiment.catalog
                ]
            case TrialRequest(experiment):
                return self._trial(experiment.tricks)

    def _trial(self, tricks):
        seconds_per_sample = 0.001
        for name in tricks:
            seconds_per_sample *= self.factors.get(name, 1)
        return TrialResult(
            seconds_per_sample=seconds_per_sample,
            warm_up_seconds=sum(self.warm_ups.get(name, 0) for name in tricks),
            samples_per_step=100,
            total_steps=10 * self.run_seconds,
            samples=1000,
            peak_bytes=None,
            idle={},
        )


@pytest.mark.slow
def test_make_it_fast_finds_a_planted_gain_with_real_trials(runner, small, tmp_path):
    file = tmp_path / "net.py"
    file.write_text(MODEL_THAT_WANTS_CHANNELS_LAST)
    trust([file])
    experiment = small.with_values({"model.source": f"{file}:Net", "train.threads": 1})
    tuned = make_it_fast(runner, experiment)
    outcomes = dict(tuned.trials)
    assert tuned.values["tricks.channels_last"] is True
    assert outcomes["tricks.channels_last=true"].startswith("Kept")
    assert outcomes["tricks.tf32=true"].startswith("Not tried")
    assert outcomes["tricks.compile=true"].startswith("Not tried")
    assert tuned.trials[-1].outcome == f"Kept: {tuned.summary}"
    assert float(tuned.summary.split()[0]) > 1.5
    faster = experiment.with_values(tuned.values)
    assert runner.samples_per_second(faster, 256) > 1.5 * runner.samples_per_second(experiment, 256)


def test_only_gains_are_kept_and_a_trick_that_costs_time_is_switched_off(small):
    runner = SimulatedRunner({"channels_last": 0.5, "amp": 20, "tf32": 1.2, "set_to_none": 1.25})
    tuned = make_it_fast(runner, small.with_values({"tricks.set_to_none": True}))
    assert tuned.values == {"tricks.channels_last": True, "tricks.set_to_none": False}
    assert tuned.summary == "2.50 times as fast (2.50 to 2.50)."
    outcomes = dict(tuned.trials)
    assert outcomes["tricks.amp=true"] == "Dropped: about 20 times as slow in a first trial."
    assert outcomes["tricks.tf32=true"].startswith("Dropped: 0.83 times as fast")


@pytest.mark.parametrize(
    ("run_seconds", "outcome"),
    [(100, "Not tried. The whole run is too short"), (150, "90 s of warm-up"), (500, "Kept")],
)
def test_compiling_is_proposed_only_if_its_warm_up_pays_off(small, run_seconds, outcome):
    tuned = make_it_fast(SimulatedRunner({"compile": 0.5}, {"compile": 90}, run_seconds), small)
    assert outcome in dict(tuned.trials)["tricks.compile=true"]
    assert list(tuned.values) == (["tricks.compile"] if outcome == "Kept" else [])


def test_a_gain_that_does_not_repeat_is_not_proposed(small):
    runner = SimulatedRunner({"channels_last": 0.5})

    def lose_the_gain_for_the_last_measurement(doing, done, total):
        if "together" in doing:
            runner.factors.clear()

    runner.progress = lose_the_gain_for_the_last_measurement
    tuned = make_it_fast(runner, small)
    assert dict(tuned.trials)["tricks.channels_last=true"].startswith("Kept")
    assert tuned.values == {} and tuned.summary.startswith("Nothing was clearly faster")


@pytest.mark.slow
def test_a_fitted_experiment_stays_under_its_budget_at_the_same_batch(
    cli, runner, small_file, tmp_path
):
    out = tmp_path / "fits.toml"
    arguments = ["--set=model.source=resnet", "--for=memory", "--budget=10MiB", "--json"]
    printed = cli("tune", small_file, *arguments, "--out", out).json()
    tuned = load_experiment(out)
    assert list(printed) == ["values", "summary", "trials", "study"]
    assert printed["values"]["train.batch_size"] == tuned.train.batch_size
    assert printed["trials"][0][0] == "The experiment as it is"
    assert tuned.train.batch_size * tuned.tricks["accumulation"].steps == 32
    assert 4 * 2**20 < runner.first_trial(for_timing(tuned)).peak_bytes <= 10 * 2**20


def test_a_trial_that_is_killed_counts_as_out_of_memory(runner, mlp, tmp_path):
    file = tmp_path / "hog.py"
    file.write_text(TRICK_THAT_DIES_ON_LARGE_BATCHES)
    trust([file])
    tuned = make_it_fit(runner, mlp.with_values({"plugins": [file], "tricks.hog": True}), 2**30)
    assert tuned.trials[0].outcome == "Out of memory."
    assert tuned.values["train.batch_size"] <= 16
    with pytest.raises(RunFailed, match="Nothing fits into 1 KiB"):
        make_it_fit(runner, mlp.with_values({"train.batch_size": 2}), 1024)


@pytest.mark.parametrize(
    ("text", "size"),
    [("500", 500 * 2**20), ("2GiB", 2**31), ("1.5 gb", 1.5e9), ("64k", 2**16), ("9B", 9)],
)
def test_a_budget_is_read_in_its_unit(text, size):
    assert parse_budget(text) == size


@pytest.mark.parametrize("text", ["lots", "0", "-1GiB"])
def test_a_budget_must_be_an_amount(text):
    with pytest.raises(InputError, match="not an amount of memory"):
        parse_budget(text)
