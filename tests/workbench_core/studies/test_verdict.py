import numpy as np
import pytest
from scipy import stats

from tests.support.runs import SGD
from workbench_core import InputError, RunFailed, load_experiment, open_run
from workbench_core.spec.experiment.user_code import trust
from workbench_core.studies import verdict as judging
from workbench_core.studies.sentences import describe_quality, describe_speed, describe_verdict
from workbench_core.studies.statistics import paired_difference, paired_ratio
from workbench_core.studies.trial_runner import TrialRunner, for_timing
from workbench_core.studies.tuner import make_it_fit, parse_budget


@pytest.fixture
def lab(monkeypatch):
    monkeypatch.setattr(judging, "_PAIRS", 2)  # These tests ask nothing of the timings.
    with TrialRunner() as lab:
        yield lab


@pytest.mark.parametrize("pairs", [3, 5, 16])
def test_intervals_cover_the_truth_95_times_in_100(pairs):
    draws, covered = np.random.default_rng(pairs), np.zeros(2)
    for _ in range(2000):
        luck = draws.normal(0.85, 0.02, pairs)  # What a seed does to both arms.
        old, new = (draws.binomial(2000, luck + gain) / 2000 for gain in (0, 0.01))
        drift = np.exp(np.cumsum(draws.normal(0, 0.1, pairs)))
        slow, fast = (drift * factor * draws.lognormal(0, 0.08, pairs) for factor in (1, 1.3))
        found = (paired_difference(old, new), 0.01), (paired_ratio(slow, fast), 1.3)
        covered += [interval.low <= truth <= interval.high for interval, truth in found]
    assert all(0.93 <= share <= 0.97 for share in covered / 2000)


def test_the_interval_is_scipys_paired_one():
    old, new = np.random.default_rng(0).normal(size=(2, 6))
    ours = paired_difference(old, new)
    assert (ours.low, ours.high) == pytest.approx(stats.ttest_rel(new, old).confidence_interval())


@pytest.mark.parametrize(
    ("low", "high", "verdict", "words"),
    [
        (-0.002, 0.001, "unclear", "accuracy: no difference beyond 0.2 points"),
        (-0.012, 0.013, "unclear", "accuracy unclear (-1.2 to +1.3 points)"),
        (-0.0024, 0.001, "unclear", "accuracy: no difference beyond 0.3 points"),
        (0.004, 0.012, "better", "accuracy +0.8 points (+0.4 to +1.2)"),
    ],
)
def test_wording(low, high, verdict, words):
    found = {"estimate": (low + high) / 2, "low": low, "high": high, "verdict": verdict}
    assert describe_quality(found | {"metric": "val/accuracy", "old": []}) == words
    speed = {"estimate": 1.31, "low": 1.27, "high": 1.36, "verdict": "better"}
    assert describe_speed(speed) == "1.31 times as fast (1.27 to 1.36)"


@pytest.mark.slow
def test_accumulation_is_judged_at_the_same_batch_on_paired_seeds(lab, small):
    experiment = small.with_values(SGD | {"model.source": "mlp", "tricks.histograms": True})
    result = judging.verdict(lab, experiment, {"tricks.accumulation": True}, seeds=2)
    assert result["notes"] == ["A micro-batch of 8 holds the effective batch at 32."]
    assert (
        result["quality"]["old"] == result["quality"]["new"]
        and result["quality"]["verdict"] == "unclear"
    )
    runs = [open_run(path) for path in lab.folder.glob("*.h5")]
    assert sorted((run.experiment.seed, run.steps) for run in runs) == [
        (0, 14),
        (0, 14),
        (1, 14),
        (1, 14),
    ]
    by_steps = experiment.with_values({"train.steps": 10})
    assert judging.held_equal(lab, by_steps, {"train.batch_size": 16})[0].train.steps == 20
    worse = judging.verdict(lab, experiment, {"train.lr": 1e20}, seeds=2)
    assert (
        worse["quality"]["verdict"] == "worse"
        and "2 of 2 runs of the new arm failed" in worse["notes"][0]
    )


@pytest.mark.slow
def test_an_ablation_measures_memory_and_names_idle_tricks(lab, small):
    experiment = small.with_values(
        {"model.source": "resnet", "tricks": {"checkpointing": True, "tf32": True}}
    )
    idle, saving = judging.ablate(lab, experiment, quick=True)
    assert saving["memory"]["verdict"] == "better" and saving["memory"]["high"] < 0.5
    assert idle["memory"]["estimate"] == 1 and "needs an NVIDIA GPU" in idle["notes"][0]


@pytest.mark.slow
def test_each_arm_can_get_its_own_rate(lab, small):
    experiment = small.with_values({"model.source": "mlp", "train.optimizer": "sgd"})
    plain, tuned = (
        judging.verdict(lab, experiment, {"train.optimizer": "adam"}, 2, tune_rate=t)
        for t in (False, True)
    )
    assert plain["quality"]["estimate"] > tuned["quality"]["estimate"] + 0.1


def test_the_command_keeps_the_contract(cli, small_file, tmp_path):
    outs = [word for name in ("v.tex", "v.pdf") for word in ("--out", tmp_path / name)]
    result = cli("verdict", small_file, "--try", "train.lr=0", "--seeds", 3, "--json", *outs).json()
    for part in ("speed", "memory", "quality"):
        assert result[part]["low"] <= result[part]["estimate"] <= result[part]["high"]
    assert result["quality"]["estimate"] < -0.1 and (tmp_path / "v.pdf").read_bytes().startswith(
        b"%PDF"
    )
    assert "Did you mean 'amp'" in cli("verdict", "--try", "tricks.ampp=true").wait(2).err


@pytest.mark.slow
def test_a_fitted_experiment_stays_under_its_budget_at_the_same_batch(cli, small, tmp_path):
    (file := tmp_path / "e.toml").write_text(
        small.with_values({"model.source": "resnet"}).to_toml()
    )
    cli("tune", file, "--for", "memory", "--budget", "10MiB", "--out", tmp_path / "fit.toml").wait()
    tuned = load_experiment(tmp_path / "fit.toml")
    assert tuned.train.batch_size * tuned.tricks["accumulation"].steps == 32
    with TrialRunner() as lab:
        assert 4 * 2**20 < lab.first_trial(for_timing(tuned))["peak_bytes"] <= 10 * 2**20


@pytest.mark.slow
def test_a_trial_that_is_killed_is_only_a_result(lab, small, tmp_path):
    (file := tmp_path / "hog.py").write_text(
        "import os\nclass Hog:\n  def change_batch(self, x, y, step):\n"
        "    return os.kill(os.getpid(), 9) if len(x) > 16 else (x, y)"
    )
    trust([file])
    experiment = small.with_values({"plugins": [file], "tricks.hog": True, "model.source": "mlp"})
    tuned = make_it_fit(lab, experiment, 2**30)
    assert tuned.trials[0][1] == "Out of memory." and tuned.values["train.batch_size"] <= 16
    with pytest.raises(RunFailed, match="Nothing fits into 1 KiB"):
        make_it_fit(lab, small.with_values({"train.batch_size": 2}), 1024)


def test_budgets():
    assert [parse_budget(text) for text in ("500", "2GiB", "1.5 gb", "64k", "9B")] == [
        500 * 2**20,
        2**31,
        1.5e9,
        2**16,
        9,
    ]
    with pytest.raises(InputError, match="no amount of memory"):
        parse_budget("lots")


@pytest.mark.slow
def test_two_ranks_are_tried_at_the_same_effective_batch(lab, small):
    result = judging.trick_verdict(lab, small, "ddp", quick=True)
    assert "A micro-batch of 16" in result["notes"][0] and result["speed"]["estimate"] > 0


@pytest.mark.slow
def test_an_arm_that_cannot_train_costs_an_ablation_only_its_row(lab, small, tmp_path):
    (path := tmp_path / "vital.py").write_text(
        "import torch\n\n"
        "class Net(torch.nn.Linear):\n"
        "    def __init__(self):\n"
        "        super().__init__(784, 10)\n\n"
        "    def forward(self, x):\n"
        "        if self.training and len(x) > 8:\n"
        "            raise MemoryError('too many')\n"
        "        return super().forward(x.flatten(1))\n"
    )
    trust([path])
    table = small.to_table() | {"model": {"source": f"{path}:Net"}}
    table["tricks"] = {"accumulation": {"steps": 2}, "label_smoothing": True}
    experiment = type(small).from_table(table).with_values({"train.batch_size": 8})
    rows = {row["trick"]: row for row in judging.ablate(lab, experiment, quick=True)}
    assert describe_verdict(rows["accumulation"])[0].startswith("No answer")
    assert rows["label_smoothing"]["speed"]["estimate"] > 0
