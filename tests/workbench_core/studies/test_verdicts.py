"""Verdicts and ablations, from real trials and runs."""

import pytest

from tests.support.runs import SGD
from workbench_core import Experiment, InputError, open_run
from workbench_core.spec.experiment.user_code import trust
from workbench_core.spec.protocol.verdict_settings import VerdictSettings
from workbench_core.spec.protocol.verdicts import Quality, Speed, Unanswered, Verdict
from workbench_core.studies.verdicts.ablation import ablate
from workbench_core.studies.verdicts.arms import arms_for_change
from workbench_core.studies.verdicts.compare import verdict_on_change, verdict_on_trick
from workbench_core.studies.verdicts.wording import (
    describe_quality,
    describe_speed,
    describe_verdict,
)

QUICK = VerdictSettings(quick=True)
TWO_SEEDS = VerdictSettings(seeds=2)
FINDING_KEYS = ["estimate", "low", "high", "verdict"]
MODEL_FOR_SMALL_BATCHES = """
import torch

class Net(torch.nn.Linear):
    def __init__(self):
        super().__init__(784, 10)

    def forward(self, x):
        if self.training and len(x) > 8:
            raise MemoryError("The batch is too large.")
        return super().forward(x.flatten(1))
"""


@pytest.mark.parametrize(
    ("low", "high", "verdict", "words"),
    [
        (-0.002, 0.001, "unclear", "accuracy: no difference beyond 0.2 points"),
        (-0.012, 0.013, "unclear", "accuracy unclear (-1.2 to +1.3 points)"),
        (-0.0024, 0.001, "unclear", "accuracy: no difference beyond 0.3 points"),
        (0.004, 0.012, "better", "accuracy +0.8 points (+0.4 to +1.2)"),
    ],
)
def test_quality_is_worded_with_its_bounds_rounded_outwards(low, high, verdict, words):
    finding = {"estimate": (low + high) / 2, "low": low, "high": high, "verdict": verdict}
    assert describe_quality(Quality(**finding, metric="val/accuracy", old=[])) == words


def test_speed_is_worded_as_a_ratio():
    speed = Speed(estimate=1.31, low=1.27, high=1.36, verdict="better", old=[], new=[])
    assert describe_speed(speed) == "1.31 times as fast (1.27 to 1.36)"


def test_accumulation_is_judged_at_the_same_batch_on_paired_seeds(runner, mlp):
    experiment = mlp.with_values(SGD | {"tricks.histograms": True})
    verdict = verdict_on_change(runner, experiment, {"tricks.accumulation": True}, TWO_SEEDS)
    assert verdict.notes == ["A micro-batch of 8 holds the effective batch at 32."]
    assert verdict.quality.old == verdict.quality.new
    assert verdict.quality.verdict == "unclear"
    runs = [open_run(path) for path in runner.folder.glob("*.h5")]
    assert sorted(run.experiment.seed for run in runs) == [0, 0, 1, 1]
    assert {run.steps for run in runs} == {14}
    assert not any("histograms" in run.experiment.tricks for run in runs)
    assert Verdict.model_validate(verdict.to_json()) == verdict


def test_a_smaller_batch_gets_more_steps_to_see_as_many_samples(runner, mlp):
    arms = arms_for_change(runner, mlp.with_values({"train.steps": 10}), {"train.batch_size": 16})
    assert (arms.new.train.batch_size, arms.new.train.steps) == (16, 20)


@pytest.mark.slow
def test_an_arm_that_diverges_on_every_seed_is_worse(runner, mlp):
    verdict = verdict_on_change(runner, mlp.with_values(SGD), {"train.lr": 1e20}, TWO_SEEDS)
    assert verdict.quality.verdict == "worse"
    assert "2 of 2 runs of the new arm failed" in verdict.notes[0]


@pytest.mark.slow
def test_an_ablation_measures_memory_and_names_tricks_without_effect(runner, small):
    tricks = {"checkpointing": True, "tf32": True}
    experiment = small.with_values({"model.source": "resnet", "tricks": tricks})
    tf32, checkpointing = ablate(runner, experiment, QUICK)
    assert checkpointing.memory.verdict == "better" and checkpointing.memory.high < 0.5
    assert tf32.memory.estimate == 1
    assert "'tf32' has no effect" in tf32.notes[0] and "NVIDIA GPU" in tf32.notes[0]


@pytest.mark.slow
def test_tuning_each_arms_rate_shrinks_an_unfair_gain(runner, mlp):
    experiment = mlp.with_values({"train.optimizer": "sgd"})
    tried = {"train.optimizer": "adam"}
    plain = verdict_on_change(runner, experiment, tried, TWO_SEEDS)
    tuned = verdict_on_change(runner, experiment, tried, VerdictSettings(seeds=2, tune_rate=True))
    assert plain.quality.estimate > tuned.quality.estimate + 0.1


def test_the_rate_cannot_be_both_tried_and_tuned(runner, mlp):
    with pytest.raises(InputError, match="cannot be tuned too"):
        verdict_on_change(runner, mlp, {"train.lr": 0.1}, VerdictSettings(tune_rate=True))


@pytest.mark.slow
def test_two_ranks_are_tried_at_the_same_effective_batch(runner, mlp):
    verdict = verdict_on_trick(runner, mlp, "ddp", QUICK)
    assert verdict.notes[0] == "A micro-batch of 16 holds the effective batch at 32."
    assert runner.compared[1].is_distributed and runner.compared[1].train.batch_size == 16
    assert len(verdict.speed.new) == 2 and min(verdict.speed.new) > 0


def test_an_arm_that_cannot_train_costs_an_ablation_only_its_row(runner, mlp, tmp_path):
    file = tmp_path / "net.py"
    file.write_text(MODEL_FOR_SMALL_BATCHES)
    trust([file])
    table = mlp.with_values({"train.batch_size": 8}).to_table()
    table["model"] = {"source": f"{file}:Net"}
    table["tricks"] = {"accumulation": {"steps": 2}, "label_smoothing": True}
    failed, measured = ablate(runner, Experiment.from_table(table), QUICK)
    assert isinstance(failed, Unanswered) and failed.trick == "accumulation"
    assert describe_verdict(failed)[0].startswith("No answer")
    nothing = {"estimate": None, "low": None, "high": None, "verdict": "unclear"}
    unmeasured_quality = nothing | {"metric": "val/accuracy"}
    assert failed.to_json() == {
        "tried": "accumulation",
        "trick": "accumulation",
        "speed": nothing,
        "memory": nothing,
        "quality": unmeasured_quality,
        "notes": [],
        "runs": None,
        "error": failed.error,
    }
    assert measured.trick == "label_smoothing" and measured.speed.estimate > 0
    assert measured.to_json()["quality"] == unmeasured_quality


def test_the_command_prints_its_json_and_saves_a_table_and_a_figure(cli, small_file, tmp_path):
    table, figure = tmp_path / "verdict.tex", tmp_path / "verdict.pdf"
    arguments = ["--set=model.source=mlp", "--set=train.threads=1", "--try=train.lr=0", "--seeds=3"]
    verdict = cli(
        "verdict", small_file, *arguments, "--json", "--out", table, "--out", figure
    ).json()
    assert " ".join(verdict) == "tried speed memory quality warm_up notes runs summary"
    assert list(verdict["speed"]) == list(verdict["memory"]) == [*FINDING_KEYS, "old", "new"]
    assert list(verdict["quality"]) == [*FINDING_KEYS, "old", "new", "failed", "metric"]
    assert list(verdict["warm_up"]) == ["old", "new", "pays_off_at_step", "total_steps"]
    for part in ("speed", "memory", "quality"):
        assert verdict[part]["low"] <= verdict[part]["estimate"] <= verdict[part]["high"]
    assert verdict["quality"]["estimate"] < -0.1
    assert "train.lr=0 &" in table.read_text()
    assert figure.read_bytes().startswith(b"%PDF")
    assert "Did you mean 'amp'" in cli("verdict", "--try", "tricks.ampp=true").wait(2).err
