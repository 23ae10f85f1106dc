"""Ablations, from real trials and runs."""

from itertools import pairwise

import pytest

from tests.support.verdicts import ask_ablation, verdict_on
from workbench_core import Experiment, InputError, open_run
from workbench_core.spec.experiment.user_code import trust
from workbench_core.spec.protocol.verdicts import Unanswered
from workbench_core.studies.conduct import add_seeds, resume
from workbench_core.studies.listener import Listener
from workbench_core.studies.statistics import paired_ratio
from workbench_core.studies.verdicts.ablation import cumulative_order
from workbench_core.studies.verdicts.table import verdict_table
from workbench_core.studies.verdicts.wording import describe_ablation, describe_verdict

pytestmark = pytest.mark.usefixtures("short_timings")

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


def with_tricks(experiment, *names):
    return experiment.with_values({f"tricks.{name}": True for name in names})


def test_tricks_are_added_by_group_after_those_that_the_user_names(small):
    experiment = with_tricks(small, "histograms", "mixup", "accumulation", "ema", "channels_last")
    usual = ["accumulation", "channels_last", "mixup", "ema", "histograms"]
    assert cumulative_order(experiment) == usual
    assert cumulative_order(experiment, ["ema", "mixup"])[:3] == ["ema", "mixup", "accumulation"]
    with pytest.raises(InputError, match="Did you mean 'mixup'"):
        cumulative_order(experiment, ["mixap"])
    with pytest.raises(InputError, match="more than once"):
        cumulative_order(experiment, ["ema", "ema"])


def test_an_arm_that_cannot_train_costs_an_ablation_only_its_row(mlp, tmp_path):
    file = tmp_path / "net.py"
    file.write_text(MODEL_FOR_SMALL_BATCHES)
    trust([file])
    table = mlp.with_values({"train.batch_size": 8}).to_table()
    table["model"] = {"source": f"{file}:Net"}
    table["tricks"] = {"accumulation": {"steps": 2}, "label_smoothing": True}
    failed, measured = ask_ablation(Experiment.from_table(table), quick=True).rows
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
        "reused": 0,
        "error": failed.error,
    }
    assert measured.trick == "label_smoothing" and measured.speed.estimate > 0
    assert measured.to_json()["quality"] == unmeasured_quality


@pytest.mark.slow
def test_an_ablation_measures_memory_and_names_tricks_without_effect(small):
    tricks = {"checkpointing": True, "tf32": True}
    experiment = small.with_values({"model.source": "resnet", "tricks": tricks})
    tf32, checkpointing = ask_ablation(experiment, quick=True).rows
    assert checkpointing.memory.verdict == "better" and checkpointing.memory.high < 0.5
    assert tf32.memory.verdict == "same"
    assert "'tf32' has no effect" in tf32.notes[0] and "NVIDIA GPU" in tf32.notes[0]


@pytest.mark.slow
def test_an_ablation_states_one_cost_corrects_for_its_rows_and_trains_no_run_twice(table):
    experiment = with_tricks(table, "tf32", "label_smoothing", "histograms")
    costs = []
    listener = Listener(on_cost=lambda cost: costs.append(cost) is None)
    study = ask_ablation(experiment, listener, seeds=2)
    tf32, smoothing, histograms = study.rows
    assert [cost.runs for cost in costs] == [4] and len(study.run_files()) == 4
    assert tf32.same_run and histograms.same_run and not smoothing.same_run
    assert tf32.quality.old == histograms.quality.new == smoothing.quality.new

    alone = verdict_on(experiment, "label_smoothing", seeds=2, only="quality").quality
    assert alone.estimate == smoothing.quality.estimate and alone.high < smoothing.quality.high
    assert paired_ratio(smoothing.speed.old, smoothing.speed.new).high < smoothing.speed.high


@pytest.mark.slow
def test_an_ablation_of_tricks_that_only_observe_trains_nothing(table):
    study = ask_ablation(with_tricks(table, "histograms"))
    (row,) = study.rows
    assert study.run_files() == [] and row.runs is None and row.speed.estimate > 0
    assert "the very same run" in describe_verdict(row)[0]


@pytest.mark.slow
def test_ctrl_c_in_the_second_trick_keeps_the_first_and_its_runs(table):
    def progress(doing, done, total):
        if doing.startswith("ema (2 of 2): Training"):
            raise KeyboardInterrupt

    experiment = with_tricks(table, "label_smoothing", "ema")
    stopped = ask_ablation(experiment, Listener(progress), seeds=2, only="quality")
    assert stopped.status == "stopped" and "the first 1 of 2 tricks" in stopped.summary
    (first,) = stopped.rows
    assert first.quality.comparisons == 2

    finished = resume(stopped.id)
    assert (finished.cost.runs, finished.cost.reused) == (2, 4)
    assert [row.tried for row in finished.rows] == ["label_smoothing", "ema"]
    assert finished.rows[0].quality == first.quality


@pytest.mark.slow
def test_a_staircase_joins_up_even_if_only_its_last_trick_chooses(table):
    experiment = with_tricks(table, "accumulation", "tf32", "label_smoothing", "best_weights")
    study = ask_ablation(experiment, cumulative=True, seeds=2, only="quality")
    rows = study.rows
    assert [*rows[-1].on_top_of, rows[-1].tried] == [row.tried for row in rows]
    assert [row.tried for row in rows] == cumulative_order(experiment)
    assert all(row.quality.held_back for row in rows)
    for below, above in pairwise(rows):
        assert below.quality.new_score == above.quality.old_score
    trained = [open_run(path).experiment for path in study.run_files()]
    assert len(trained) == 8 == study.cost.runs  # Four levels, since tf32 does nothing on a CPU.
    assert {each.train.batch_size * each.micro_batches for each in trained} == {256}
    assert min(len(each.tricks) for each in trained) == 0


@pytest.mark.slow
def test_a_staircase_joins_up_with_equal_time_tuned_rates_a_target_and_added_seeds(table):
    experiment = with_tricks(table, "label_smoothing", "ema")
    everything = {"equal": "time", "tune_rate": True, "target": 0.6, "only": "quality"}
    study = ask_ablation(experiment, cumulative=True, seeds=1, **everything)
    further = add_seeds(study.id, 1)
    below, above = further.rows
    assert below.quality.new == above.quality.old and len(below.quality.new) == 2
    assert below.quality.rates[1] == above.quality.rates[0]
    assert below.equal_time.new_steps == above.equal_time.old_steps
    assert below.time_to_target.new == above.time_to_target.old
    assert above.equal_time.new_steps == study.rows[1].equal_time.new_steps
    assert (further.cost.runs, further.cost.reused) == (3, 3)
    cells = dict(zip(*verdict_table([above]), strict=True))
    assert cells["new steps"] == above.equal_time.new_steps and "time to target" in cells
    assert "60% accuracy" in describe_verdict(above)[0]
    assert "the time to 60% accuracy" in describe_ablation([above])
