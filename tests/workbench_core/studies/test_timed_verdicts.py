"""Verdicts with a target or with equal time, on real runs whose clock a plugin sets."""

import json

import numpy as np
import pytest

from tests.support.verdicts import ask_verdict, verdict_on
from workbench_core import InputError, open_run
from workbench_core.spec.experiment.user_code import trust
from workbench_core.store.run import read_contents
from workbench_core.studies import figures
from workbench_core.studies.conduct import add_seeds
from workbench_core.studies.verdicts import equal_time
from workbench_core.studies.verdicts.equal_time import Pace, check_equal_time, with_steps
from workbench_core.studies.verdicts.wording import describe_verdict

CLOCK = """\
from dataclasses import dataclass
from types import SimpleNamespace
import torch
from workbench_core.backend.engine import setup, training_clock

@dataclass
class Clock:
    step: float = 1.0
    warm_up: float = 0.0
    later_seeds: float = 1.0

    def setup(self, model):
        self._now = 0.0
        training_clock.time = SimpleNamespace(perf_counter=lambda: self._now)
        setup.time = SimpleNamespace(perf_counter=lambda: 0.0)

    def after_step(self, model, step):
        self._now += self.step * (self.later_seeds if torch.initial_seed() else 1)
        if step == 1:
            self._now += self.warm_up
"""
QUALITY = {"only": "quality", "seeds": 2}


@pytest.fixture
def clocked(table, tmp_path):
    """Its steps take a second each by the training clock, however busy the machine is."""
    (tmp_path / "clock.py").write_text(CLOCK)
    trust([tmp_path / "clock.py"])
    return table.with_values(
        {"plugins": [tmp_path / "clock.py"], "tricks.clock": True, "train.steps": 40}
    )


def runs_by_start(study):
    def start(run):
        return read_contents(run.path).tables["events"]["time"][0]

    return sorted(map(open_run, study.run_files()), key=start)


@pytest.mark.slow
def test_slower_steps_reach_a_target_later_within_a_single_epoch(clocked):
    one_epoch = clocked.with_values(
        {"train.steps": "auto", "train.epochs": 1, "task": "regression"}
        | {"data.source": "friedman", "train.batch_size": 32, "train.lr": 0.003}
    )
    study = ask_verdict(one_epoch, {"tricks.clock.step": 3}, target=2.5, **QUALITY)
    (row,) = study.rows
    result = json.loads(json.dumps(row.to_json(), allow_nan=False))["time_to_target"]
    assert result["verdict"] == "worse"
    assert [result[name] for name in ("low", "estimate", "high")] == pytest.approx([3, 3, 3])
    assert describe_verdict(row)[0].startswith("The arm with tricks.clock.step=3 reaches MAE 2.5 l")
    assert study.title.startswith("tricks.clock.step=3, target 2.5 (")
    assert not row.time_to_target.timed_apart
    costs = [run.experiment.tricks["clock"].step for run in runs_by_start(study)]
    assert costs == [1, 3, 3, 1]
    assert figures.study_figure(study).axes[0].get_xlabel() == "Training time (s)"

    second = verdict_on(one_epoch, {"train.lr": 0}, target=2.5, **QUALITY)
    assert (second.reused, second.time_to_target.verdict) == (2, "worse")
    text = " ".join(describe_verdict(second))
    assert "the arm with train.lr=0 never reaches it" in text and "did not take turns" in text


@pytest.mark.slow
def test_a_costly_change_that_wins_at_equal_steps_loses_at_equal_time(clocked):
    experiment = clocked.with_values(
        {"task": "regression", "data.source": "friedman", "tricks.schedule": True, "train.lr": 1e-4}
    )
    costly = {"train.lr": 2e-4, "tricks.clock": {"step": 4, "warm_up": 8}}
    settings = QUALITY | {"seeds": 3}
    assert verdict_on(experiment, costly, **settings).quality.verdict == "better"

    study = ask_verdict(experiment, costly, equal="time", **settings)
    (row,) = study.rows
    assert row.quality.verdict == "worse"
    times = {"old_steps": 40, "new_steps": 8, "old_seconds": 40, "new_seconds": 40}
    assert row.to_json()["equal_time"] == times
    assert "40 steps in 40 s, and the new arm 8 in 40 s" in " ".join(describe_verdict(row))
    _, rates = runs_by_start(study)[-1].curve("train/lr")
    assert len(rates) == 8 and rates[-1] < 0.01 * np.max(rates)


@pytest.mark.slow
def test_a_length_is_fitted_again_if_the_seconds_are_off_and_is_kept_for_more_seeds(clocked):
    """The first seed, which the length is fitted on, is three times as fast as the others."""
    study = ask_verdict(clocked, {"tricks.clock.later_seeds": 3}, equal="time", **QUALITY)
    first = study.rows[0].equal_time
    assert (first.new_steps, first.new_seconds) == (20, 40)
    assert study.rows[0].reused == 0
    assert not any("steps" in run.experiment.name for run in runs_by_start(study))

    (row,) = add_seeds(study.id, 1).rows
    assert (row.equal_time.new_steps, row.reused) == (20, 4)
    assert "The times are not equal" in " ".join(describe_verdict(row))


@pytest.mark.slow
def test_an_arm_that_cannot_fit_says_so(clocked):
    row = verdict_on(clocked, {"tricks.clock.warm_up": 100}, equal="time", **QUALITY)
    assert (row.equal_time.new_steps, row.equal_time.new_seconds) == (1, 101)
    assert "its first step alone" in " ".join(describe_verdict(row))
    assert "and 2.52 times the training time," in describe_verdict(row)[0]
    assert "2.52 times" in figures.verdict_figure(row).get_supxlabel().replace("\n", " ")


def test_of_lengths_that_all_miss_the_time_the_closest_is_kept(mlp, monkeypatch):
    """As on a noisy machine, the new arm takes 2, 1.2 and then 0.4 times the old arm's time."""
    old = Pace(steps=100, seconds=100, first_step_seconds=1)
    attempts = [Pace(100, 200, 2), Pace(50, 120, 2), Pace(42, 40, 1)]
    paces = iter([pace for new in attempts for pace in (old, new)])
    monkeypatch.setattr(equal_time, "train_in_turns", lambda *_: ([], []))
    monkeypatch.setattr(Pace, "of", lambda runs: next(paces))
    arm = mlp.with_values({"train.steps": 100})
    *_, times = equal_time.train_for_equal_time(None, [arm], [arm], 100, may_refit=True)
    assert (times.new_steps, times.ratio) == (50, 1.2)


def test_what_happens_at_a_step_moves_with_the_length(mlp, runner):
    arm = mlp.with_values(
        {
            "train.steps": 100,
            "tricks.freeze.thaw": {"head": 50},
            "changes": [{"step": 80, "set": {"train.lr": 0.0001}}],
        }
    )
    shorter = with_steps(runner, arm, 10)
    assert (shorter.tricks["freeze"].thaw, shorter.changes[0].step) == ({"head": 5}, 8)
    with pytest.raises(InputError, match=r"Take the length out of its \[\[changes\]\]"):
        check_equal_time(arm.with_values({"changes": [{"step": 5, "set": {"train.steps": 9}}]}), ())


def test_two_lengths_show_a_cost_that_comes_once_but_after_the_first_step():
    def pace(steps):
        return Pace(steps, seconds=30 + steps, first_step_seconds=1)

    assert pace(20).steps_within(100) < 40
    assert pace(50).steps_within(100, earlier=pace(20)) == 70
