"""Verdicts, from real trials and runs."""

from contextlib import suppress
from statistics import fmean

import numpy as np
import pytest

from tests.support.predictions import predicted_rows
from tests.support.runs import SGD
from tests.support.tasks import OTHER_TASKS, tiny
from tests.support.verdicts import ask_verdict, on_table, verdict_on, write_table
from tests.support.waiting import steps_of, wait_for
from workbench_core import InputError, open_run
from workbench_core.spec.protocol.verdicts import Verdict
from workbench_core.store.run import read_contents
from workbench_core.store.sample_scores import read_sample_scores
from workbench_core.studies import queue
from workbench_core.studies.conduct import add_seeds
from workbench_core.studies.jobs import JobFolder
from workbench_core.studies.listener import Listener
from workbench_core.studies.saved.files import list_studies
from workbench_core.studies.verdicts.arms import arms_for_change, comparison_of_change
from workbench_core.studies.verdicts.method import describe_method
from workbench_core.studies.verdicts.table import verdict_table
from workbench_core.studies.verdicts.wording import describe_briefly, describe_verdict

pytestmark = pytest.mark.usefixtures("short_timings")

TASKS_BY_TIER = [
    pytest.param(task, marks=pytest.mark.slow if task == "regression" else pytest.mark.exhaustive)
    for task in OTHER_TASKS
]


def runs_of(study):
    return [open_run(path) for path in study.run_files()]


@pytest.mark.slow
def test_accumulation_is_judged_at_the_same_batch_on_paired_seeds(mlp):
    experiment = mlp.with_values(SGD | {"tricks.histograms": True})
    study = ask_verdict(experiment, {"tricks.accumulation": True}, seeds=2)
    (verdict,) = study.rows
    assert verdict.notes == ["A micro-batch of 8 holds the effective batch at 32."]
    quality = verdict.quality
    assert quality.old == quality.new and quality.verdict == "unclear"
    assert quality.low < -1 / 50 and quality.high > 1 / 50
    assert (quality.seeds, quality.samples, quality.held_back) == ([0, 1], 50, False)
    runs = runs_of(study)
    assert sorted(run.experiment.seed for run in runs) == [0, 0, 1, 1]
    assert {run.steps for run in runs} == {14}
    assert not any("histograms" in run.experiment.tricks for run in runs)
    assert Verdict.model_validate(verdict.to_json()) == verdict


def test_a_smaller_batch_gets_more_steps_to_see_as_many_samples(runner, mlp):
    arms = arms_for_change(runner, mlp.with_values({"train.steps": 10}), {"train.batch_size": 16})
    assert (arms.new.train.batch_size, arms.new.train.steps) == (16, 20)


def test_equal_memory_is_the_same_in_the_sentence_the_table_and_the_json(table):
    verdict = verdict_on(table, {"train.lr": 0.01}, only="speed")
    assert "peak memory is the same" in describe_verdict(verdict)[0]
    assert "the same peak memory" in describe_briefly(verdict)
    assert dict(zip(*verdict_table([verdict]), strict=True))["memory verdict"] == "same"
    assert verdict.to_json()["memory"]["verdict"] == "same"
    assert verdict.runs is None and verdict.quality.old is None


@pytest.mark.slow
def test_a_second_verdict_trains_only_its_new_arm(table):
    first = verdict_on(table, "label_smoothing", seeds=2, only="quality")
    costs = []
    listener = Listener(on_cost=lambda cost: costs.append(cost) is None)
    # This one is scored on other samples, and the plain arm's runs still serve.
    study = ask_verdict(table, "best_weights", listener, seeds=2, only="quality")
    (second,) = study.rows
    assert (first.reused, second.reused) == (0, 2)
    assert [(cost.runs, cost.reused) for cost in costs] == [(2, 2)]
    plain = [run for run in runs_of(study) if not run.experiment.tricks]
    plain.sort(key=lambda run: run.experiment.seed)
    assert [run.metrics["val/accuracy"] for run in plain] == pytest.approx(first.quality.old)
    held_back = [read_sample_scores(read_contents(run.path), "held_back") for run in plain]
    assert second.quality.held_back and second.quality.old == [each.score for each in held_back]
    assert second.speed.estimate is None and second.warm_up.old is None


@pytest.mark.slow
def test_best_weights_is_seldom_called_better_on_coin_flips(tmp_path):
    qualities = []
    gains_where_chosen = []
    for seed in range(6):
        path = tmp_path / f"coins-{seed}.csv"
        write_table(path, rows=500, seed=seed, signal=0)
        experiment = on_table(path, epochs=8, batch_size=128, lr=0.01)
        study = ask_verdict(experiment, "best_weights", only="quality")
        qualities.append(study.rows[0].quality)
        choosing = {False: [], True: []}
        for run in runs_of(study):
            scores = read_sample_scores(read_contents(run.path), "choosing")
            choosing[bool(run.experiment.tricks)].append(scores.score)
        gains_where_chosen.append(fmean(choosing[True]) - fmean(choosing[False]))
    assert [quality.verdict for quality in qualities].count("better") <= 1
    assert min(gains_where_chosen) > 0.02  # The samples that chose would flatter it every time.
    assert all(quality.held_back for quality in qualities)


@pytest.mark.slow
def test_the_interval_for_best_weights_holds_the_change_on_fresh_rows(tmp_path):
    write_table(tmp_path / "churn.csv", rows=800, seed=0, signal=1)
    labels = write_table(tmp_path / "fresh.csv", rows=4000, seed=1, signal=1)
    experiment = on_table(tmp_path / "churn.csv", epochs=12, lr=0.003)
    study = ask_verdict(experiment, "best_weights", only="quality")
    fresh = {False: [], True: []}
    for run in runs_of(study):
        predictions = [row["label"] for row in predicted_rows(run, tmp_path / "fresh.csv")]
        fresh[bool(run.experiment.tricks)].append(np.mean(predictions == labels))
    quality = study.rows[0].quality
    assert quality.low < fmean(fresh[True]) - fmean(fresh[False]) < quality.high
    assert quality.old_score.low < fmean(fresh[False]) < quality.old_score.high
    assert quality.new_score.low < fmean(fresh[True]) < quality.new_score.high


@pytest.mark.slow
def test_quality_goes_ahead_while_the_queue_trains_and_timing_waits(cli, table, small_file):
    folder = JobFolder()
    endless = ("--set=train.epochs=100000", "--set=model.source=mlp", "--set=train.threads=1")
    cli("sweep", small_file, *endless, "--grid=train.lr=0.001", "--detach").wait()
    (job,) = folder.jobs()
    while_busy = []

    def on_update(study):
        if study.rows and not while_busy:
            while_busy.append((study.rows[0], folder.state(folder.read(job.id))))
            queue.cancel(folder, [job.id])

    try:
        wait_for(lambda: steps_of(job.out) > 0)
        study = ask_verdict(table, "label_smoothing", Listener(on_update=on_update), seeds=2)
    finally:
        if not while_busy:
            queue.cancel(folder, [job.id])
    ((early, state),) = while_busy
    assert state == "running" and len(early.quality.new) == 2 and early.speed.estimate is None
    assert "wait until the machine is quiet" in early.notes[0]
    (final,) = study.rows
    assert final.quality == early.quality and final.speed.estimate > 0 and final.notes == []


@pytest.mark.slow
def test_groups_that_a_later_seed_cannot_halve_are_refused_before_any_training(tmp_path, runner):
    rows = [f"{number % 7},{number % 20},{number % 3 == 0}" for number in range(200)]
    (tmp_path / "visits.csv").write_text("\n".join(["x,patient,label", *rows]))
    grouped = on_table(tmp_path / "visits.csv").with_values({"data.group_by": "patient"})

    def can_be_halved(seed):
        with suppress(InputError):
            values = {"seed": seed, "data.hold_back": True}
            return runner.validation_samples(grouped.with_values(values))

    first = next(seed for seed in range(30) if can_be_halved(seed) and not can_be_halved(seed + 1))
    costs = []
    listener = Listener(on_cost=costs.append)
    with pytest.raises(InputError, match="too few samples or groups"):
        ask_verdict(grouped.with_values({"seed": first}), "best_weights", listener, seeds=2)
    assert not costs


@pytest.mark.slow
def test_an_arm_that_diverges_on_every_seed_is_worse(mlp):
    verdict = verdict_on(mlp.with_values(SGD), {"train.lr": 1e20}, seeds=2)
    assert verdict.quality.verdict == "worse"
    assert "2 of 2 runs of the new arm failed" in verdict.notes[0]
    assert "every run failed" in describe_verdict(verdict)[0]


@pytest.mark.slow
def test_a_trick_that_cannot_work_is_named_and_not_trained(table):
    study = ask_verdict(table, "tf32", seeds=2, only="quality")
    (verdict,) = study.rows
    assert "'tf32' has no effect" in verdict.notes[0] and "NVIDIA GPU" in verdict.notes[0]
    assert verdict.same_run and verdict.quality.limit is None
    assert len(study.run_files()) == 2 and verdict.reused == 0


@pytest.mark.slow
def test_whole_runs_decide_whether_a_trick_had_an_effect(table):
    verdict = verdict_on(table, {"tricks.clipping.limit": 1000}, seeds=1, only="quality")
    assert "'clipping' has no effect" in verdict.notes[0] and not verdict.same_run


@pytest.mark.slow
def test_trying_the_seed_says_that_the_arms_are_not_paired(table):
    study = ask_verdict(table, {"seed": 100}, seeds=3, only="quality")
    (verdict,) = study.rows
    quality = verdict.quality
    assert (quality.seeds, quality.new_seeds) == ([0, 1, 2], [100, 101, 102])
    assert quality.verdict == "unclear" and quality.same_samples is False
    assert verdict.notes[0] == "The arms are scored on different validation samples."
    method = describe_method(study.rows, study.question.settings)
    assert "same for both" not in method and "differ between the arms" in method


@pytest.mark.slow
def test_tuning_shrinks_an_unfair_gain_and_its_rates_hold_when_seeds_are_added(mlp):
    experiment = mlp.with_values({"train.optimizer": "sgd", "train.lr": 0.002})
    tried = {"train.optimizer": "adam"}
    plain = verdict_on(experiment, tried, seeds=2, only="quality").quality
    study = ask_verdict(experiment, tried, seeds=2, only="quality", tune_rate=True)
    tuned = study.rows[0].quality
    assert plain.estimate > tuned.estimate + 0.1 and tuned.held_back
    tuning_runs = [run for run in runs_of(study) if run.experiment.name.startswith("tuning")]
    assert {run.experiment.seed for run in tuning_runs} == {2**30}
    adams = [
        run.experiment.train for run in tuning_runs if run.experiment.train.optimizer == "adam"
    ]
    assert 0.001 in {train.lr for train in adams}  # Its search starts at its own usual rate.

    further = add_seeds(study.id, 1)
    (row,) = further.rows
    assert row.quality.rates == tuned.rates and row.quality.new[:2] == tuned.new
    assert (row.quality.look, row.reused, further.cost.runs) == (2, 4, 2)


@pytest.mark.slow
def test_folds_score_every_sample_once_in_each_arm(table):
    study = ask_verdict(table, "label_smoothing", folds=3, only="quality")
    quality = study.rows[0].quality
    assert (quality.folds, len(quality.new), quality.samples) == (3, 3, 300)
    assert sorted(run.experiment.data.fold for run in runs_of(study)) == [1, 1, 2, 2, 3, 3]
    assert quality.low < quality.estimate < quality.high


@pytest.mark.parametrize(
    ("tried", "settings", "words"),
    [
        ({"train.lr": 0.1}, {"tune_rate": True}, "cannot be tuned too"),
        ({"data.validation": 0.3}, {"folds": 3}, "cannot be tried with --folds"),
        ({"data.validation": 0}, {}, "needs a validation split"),
        ({"train.epochs": 3}, {"equal": "time"}, "cannot be tried too"),
        ({"train.lr": 0.1}, {"target": 90}, "Did you mean 0.9"),
    ],
)
@pytest.mark.slow
def test_a_question_that_cannot_be_answered_is_refused_and_not_saved(table, tried, settings, words):
    with pytest.raises(InputError, match=words):
        ask_verdict(table, tried, **settings)
    assert list_studies() == []


@pytest.mark.slow
def test_two_ranks_are_tried_at_the_same_effective_batch(mlp):
    verdict = verdict_on(mlp, "ddp", quick=True)
    assert verdict.notes[0] == "A micro-batch of 16 holds the effective batch at 32."
    assert len(verdict.speed.new) == 2 and min(verdict.speed.new) > 0


@pytest.mark.parametrize("task", TASKS_BY_TIER)
def test_every_task_gets_a_verdict_on_its_runs_own_scores(task, task_data):
    study = ask_verdict(tiny(task, task_data), {"train.lr": 0.0002}, seeds=2, only="quality")
    quality = study.rows[0].quality
    scores = [run.metrics[quality.metric] for run in runs_of(study)]
    assert sorted(quality.old + quality.new) == pytest.approx(sorted(scores), rel=1e-5)
    assert quality.low <= quality.estimate <= quality.high
    assert "95% interval" in describe_verdict(study.rows[0])[0]


def test_the_old_arm_is_named_by_the_key_that_was_tried(runner, small):
    mlp = small.with_values({"model.source": "mlp"})
    comparison = comparison_of_change(runner, mlp, {"model.source": "small-cnn"})
    assert comparison.instead_of == "model.source=mlp"
