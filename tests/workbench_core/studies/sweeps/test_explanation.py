"""A sweep's table, winner, axes and figure, on simulated runs."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.sweeps import EXPERIMENT, finish, plan_of, planned_jobs, sample_scores
from workbench_core import RunFailed
from workbench_core.spec.protocol.sweeps import Range
from workbench_core.studies import figures
from workbench_core.studies.sweeps.axes import setting_axis
from workbench_core.studies.sweeps.charts import lay_out
from workbench_core.studies.sweeps.confirmation import judge_winner, new_seeds
from workbench_core.studies.sweeps.explanation import explain_jobs
from workbench_core.studies.sweeps.wording import describe_caveats, describe_result, settings_table

PLAN = plan_of(["train.lr=0.001,0.01,0.1,1"], seeds=2)
SCORES = {0.001: [0.9, 0.5], 0.01: [0.8, 0.7], 0.1: [0.95, None], 1: [None, None]}


@pytest.fixture
def jobs():
    return finish(planned_jobs(PLAN), lambda values: SCORES[values["train.lr"]][values["seed"]])


def test_the_winner_has_the_best_mean_on_all_seeds_and_failed_runs_are_shown(jobs):
    sweep = explain_jobs(jobs, PLAN)
    assert settings_table(sweep, as_text=True) == [
        ["train.lr", "Accuracy, choosing half", "SD", "Seeds", "Other runs"],
        ["0.01", "75.00%", "7.07%", 2, ""],
        ["0.001", "70.00%", "28.28%", 2, ""],
        ["0.1", "95.00%", None, 1, "1 failed"],
        ["1", None, None, 0, "2 failed"],
    ]
    assert settings_table(sweep)[1][:2] == [0.01, 0.75]
    assert describe_result(sweep).startswith("The winner, unconfirmed, is train.lr=0.01.")
    assert "3 runs failed. The first said: The loss is NaN." in describe_caveats(sweep)
    charts = lay_out(sweep)
    worst, partly_failed, *_ = charts.marks
    assert charts.height_of(worst) < 0 and worst.places == [1] and partly_failed.has_failed


def test_the_lowest_error_wins_and_different_tasks_have_no_winner():
    plan = plan_of(["train.lr=0.1,0.2"])
    jobs = planned_jobs(plan, EXPERIMENT.with_values({"task": "regression"}))
    sweep = explain_jobs(finish(jobs, lambda values: values["train.lr"]), plan)
    assert sweep.winner.values == {"train.lr": 0.1}
    charts = lay_out(sweep)
    worse, best = charts.marks
    assert charts.opacity_of(best) > charts.opacity_of(worse) and charts.failed_at > 1
    plan = plan_of(["task=classification,regression"])
    sweep = explain_jobs(finish(planned_jobs(plan), lambda values: 0.5), plan)
    assert sweep.winner is None and "cannot be compared" in describe_result(sweep)


def test_a_sweep_that_is_still_running_has_only_a_best_so_far(jobs):
    sweep = explain_jobs([*jobs[:2], *planned_jobs(PLAN)[2:]], PLAN)
    assert describe_result(sweep).startswith("2 of 8 runs ended. The best so far, unconfirmed,")
    assert not sweep.awaits_confirmation
    assert settings_table(sweep)[-1][-1] == "2 to come"


def test_a_confirmation_names_failures_and_holds_only_for_its_own_winner(jobs):
    sweep = explain_jobs(jobs, PLAN)
    assert new_seeds(sweep) == [2, 3, 4]
    right = sample_scores(np.arange(40) < 30)
    confirmation = judge_winner(sweep.winner, {2: right, 3: RunFailed("It diverged."), 4: right})
    sentence = describe_result(explain_jobs(jobs, PLAN, confirmation))
    assert "on 2 new seeds and 40 held-back samples is 75.00% (95% interval " in sentence
    assert sentence.endswith("It failed on 1 other new seed: It diverged.")
    jobs[5] = replace(jobs[4], values=jobs[5].values)  # The failed seed of 0.1 is retried.
    assert explain_jobs(jobs, PLAN, confirmation).awaits_confirmation


def test_the_best_of_20_rates_on_coin_flips_is_not_reported_without_a_caveat():
    random = np.random.default_rng(0)
    plan = plan_of(["train.lr=" + ",".join(f"{rate:.3g}" for rate in np.logspace(-4, -1, 20))])
    jobs = planned_jobs(plan)
    chosen_with, confirmed = [], []
    for _ in range(200):
        ended = finish(jobs, lambda values: random.random(50) < 0.5)
        sweep = explain_jobs(ended, plan)
        assert "unconfirmed" in describe_result(sweep) and "luck" in describe_result(sweep)
        shared = random.random(50) < 0.5  # The seeds of one rate mostly agree on a sample.
        held_back = {s: sample_scores(shared ^ (random.random(50) < 0.1)) for s in new_seeds(sweep)}
        chosen_with.append(sweep.winner.mean)
        confirmed.append(judge_winner(sweep.winner, held_back))
    assert np.mean(chosen_with) > 0.6
    assert np.mean([each.score.estimate for each in confirmed]) == pytest.approx(0.5, abs=0.01)
    assert np.mean([each.score.low <= 0.5 <= each.score.high for each in confirmed]) >= 0.93
    sentence = describe_result(explain_jobs(ended, plan, confirmed[-1]))
    assert f"held-back samples is {confirmed[-1].score.estimate:.2%} (95% interval" in sentence


@pytest.mark.parametrize(
    ("choices", "scale", "labels"),
    [
        ([0.1, 0.001, 0.01], "log", ["0.001", "0.01", "0.1"]),
        ([0.1, 0.5, 0.9], "linear", ["0.1", "0.5", "0.9"]),
        ([0.01, 0, 0.0001], "categories", ["0", "0.0001", "0.01"]),
        ([True, False], "categories", ["true", "false"]),
        (["auto", 1], "categories", ["auto", "1"]),
        ([[8, 8], {"alpha": 0.2}], "categories", ["[8, 8]", "{alpha=0.2}"]),
        (Range(1e-5, 0.1, log=True), "log", ["1e-5", "0.0001", "0.001", "0.01", "0.1"]),
    ],
)
def test_each_kind_of_value_gets_an_axis_that_suits_it(choices, scale, labels):
    axis = setting_axis("key", choices)
    assert (axis.scale, [label for _, label in axis.ticks]) == (scale, labels)


@given(st.floats(1e-9, 1e6), st.floats(1.01, 1e9), st.booleans())
def test_every_tick_of_a_range_stands_where_its_label_says(low, ratio, log):
    axis = setting_axis("key", Range(low, low * ratio, log))
    assert 1 <= len(axis.ticks) <= 6
    for place, label in axis.ticks:
        assert -1e-6 <= place <= 1 + 1e-6
        assert axis.place(float(label)) == pytest.approx(place, abs=1e-3)


def test_the_figure_keeps_a_users_text_and_says_that_the_winner_is_unconfirmed():
    plan = plan_of(["name=$a$,_b", "train.lr=0.1,0.2"], seeds=2)
    jobs = finish(planned_jobs(plan), lambda values: values["train.lr"] + values["seed"] / 100)
    figure = figures.sweep_figure(explain_jobs(jobs, plan))
    drawn = figures.figure_bytes(figure, "svg").decode()
    assert figure.get_figwidth() == 7
    for text in ("$a$", "unconfirmed", "train.lr: 99%", "name: within chance", "choosing half"):
        assert text in drawn
