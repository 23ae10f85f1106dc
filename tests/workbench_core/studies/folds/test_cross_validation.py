"""Cross-validation as a saved study, and the command `run --folds`."""

import csv
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.support.tasks import OTHER_TASKS, tiny
from workbench_core import Experiment, InputError, RunFailed, open_run
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.cli.run import run as run_command
from workbench_core.spec.experiment import user_code
from workbench_core.spec.protocol.verdict_settings import VerdictSettings
from workbench_core.studies.conduct import add_seeds, conduct
from workbench_core.studies.folds.wording import describe_folds, folds_method, folds_table
from workbench_core.studies.saved.question import Question

PLUGIN = """
from dataclasses import dataclass

import torch

@dataclass
class Unlucky:
    always: bool = False

    def setup(self, model):
        self.diverges = self.always or torch.initial_seed() == 1

    def after_step(self, model, step):
        if self.diverges:
            next(model.parameters()).fill_(torch.nan)
"""


def on_table(path, columns, settings=None):
    """An MLP's experiment on a table with those columns."""
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    train = {"steps": 20, "batch_size": 64, "threads": 1, "device": "cpu"}
    table = {"data": {"source": str(path)}, "model": {"source": "mlp"}, "train": train}
    return Experiment.from_table(table).with_values(settings or {})


@pytest.fixture
def noisy(tmp_path):
    """90 rows, whose label follows their one feature only roughly."""
    rng = np.random.default_rng(0)
    labels = np.arange(90) % 2
    return on_table(tmp_path / "noisy.csv", {"x": labels + rng.normal(size=90), "label": labels})


def cross_validate(experiment, folds):
    settings = VerdictSettings(folds=folds)
    return conduct(Question(kind="folds", experiment=experiment, settings=settings))


def runs_of(result):
    return [open_run(Path(result.runs, each.run)) for each in result.each]


def test_runs_that_choose_are_scored_on_held_back_samples(noisy):
    study = cross_validate(noisy.with_values({"tricks.best_weights": True}), 2)
    result = study.cross_validation
    scores = [run.metrics["held_back/accuracy"] for run in runs_of(result)]
    assert [each.score for each in result.each] == pytest.approx(scores)
    assert result.score.low < result.score.estimate == pytest.approx(np.mean(scores))
    assert 30 < result.samples == sum(each.samples for each in result.each) < 60
    assert f"over 2 folds, on {result.samples} held-back samples" in study.summary


@pytest.mark.slow
def test_a_repeat_can_be_added_and_trains_only_its_own_folds(noisy):
    study = cross_validate(noisy, 2)
    result = study.cross_validation
    again = add_seeds(study.id, 1).cross_validation
    assert again.each[:2] == result.each and (again.reused, again.samples) == (2, result.samples)
    assert [row[:3] for row in folds_table(again)[1:]] == [
        [1, 1, 0],
        [1, 2, 1],
        [2, 1, 2],
        [2, 2, 3],
    ]
    assert "stratified 2-fold cross-validation, done 2 times" in folds_method(again)


@pytest.mark.slow
def test_the_scores_on_a_real_table_are_those_of_scikit_learn(tmp_path):
    features, labels = load_breast_cancer(return_X_y=True)
    columns = {f"x{number}": values for number, values in enumerate(features.T)}
    settings = {"model": {"nodes": [{"id": "head", "op": "linear"}]}, "train.lr": 0.03}
    experiment = on_table(tmp_path / "cancer.csv", columns | {"label": labels}, settings)
    result = cross_validate(experiment.with_values({"train.steps": 150}), 5).cross_validation
    datasets = [dataset_of(run.experiment) for run in runs_of(result)]
    theirs = cross_val_score(
        make_pipeline(StandardScaler(), LogisticRegression()),
        features,
        labels,
        cv=[(dataset.train, dataset.val) for dataset in datasets],
    )
    assert [each.score for each in result.each] == pytest.approx(theirs, abs=0.02)
    assert result.score.estimate == pytest.approx(theirs.mean(), abs=0.01)
    assert 0.93 < result.score.low < theirs.mean() < result.score.high < 1 and result.samples == 569


@pytest.mark.slow
def test_grouped_folds_remove_the_leak_between_a_patients_visits(tmp_path):
    """The features tell only who the patient is, and each patient's label is a coin flip."""
    rng = np.random.default_rng(0)
    patients = np.repeat(np.arange(60), 6)
    features = rng.normal(size=(60, 12))[patients] + 0.05 * rng.normal(size=(360, 12))
    columns = {f"x{number}": values for number, values in enumerate(features.T)}
    columns |= {"patient": patients, "label": rng.integers(2, size=60)[patients]}
    settings = {"data.ignore_columns": ["patient"], "train.steps": 100, "train.lr": 0.01}
    experiment = on_table(tmp_path / "visits.csv", columns, settings)
    leaky = cross_validate(experiment, 3).cross_validation
    study = cross_validate(experiment.with_values({"data.group_by": "patient"}), 3)
    grouped = study.cross_validation
    assert leaky.score.low > 0.9 and grouped.score.low < 0.5 < grouped.score.high < 0.8
    assert "360 samples in 60 groups" in study.summary


@pytest.mark.slow
def test_failed_folds_are_reported_and_left_out(noisy, tmp_path):
    plugin = tmp_path / "unlucky.py"
    plugin.write_text(PLUGIN)
    user_code.trust([plugin])
    unlucky = noisy.with_values({"plugins": [str(plugin)], "tricks.unlucky": True})
    result = cross_validate(unlucky, 3).cross_validation
    first, failed, third = result.each
    assert (failed.score, result.failed, result.samples) == (None, 1, 60)
    assert result.score.estimate == pytest.approx((first.score + third.score) / 2)
    headline, caveat, *_ = describe_folds(result)
    assert "leaving out 1 run that failed" in headline and failed.error in caveat
    assert folds_table(result, readable=True)[2][-1] == "failed"
    with pytest.raises(RunFailed, match="Every fold failed"):
        cross_validate(unlucky.with_values({"tricks.unlucky.always": True}), 2)


@pytest.mark.parametrize(
    "task",
    [
        pytest.param(
            task, marks=pytest.mark.slow if task == "translation" else pytest.mark.exhaustive
        )
        for task in OTHER_TASKS
    ],
)
def test_other_tasks_are_cross_validated_on_their_main_metric(task, task_data):
    result = cross_validate(tiny(task, task_data), 2).cross_validation
    scores = [run.metrics[result.metric] for run in runs_of(result)]
    assert result.score.estimate == pytest.approx(np.mean(scores))
    assert result.score.low <= result.score.estimate < result.score.high
    has_classes = task in ("multilabel", "text_classification")
    assert ("stratified" in folds_method(result)) == has_classes


@pytest.mark.slow
def test_the_command_prints_saves_and_reuses_the_folds(cli, small_file, tmp_path, home):
    command = ("run", small_file, "--folds", "2", "--set", "model.source=mlp")
    command += ("--set", "data.validation=0.3")
    cli(*command, "--dry-run").wait()
    assert not list(home.rglob("*.h5"))
    printed = cli(*command, "--out", tmp_path / "f.csv", "--out", tmp_path / "f.svg").wait().out
    assert "(50 samples) is pooled" in printed and "data.validation has no effect" in printed
    result = cli(*command, "--json").json()
    assert (result["reused"], result["samples"]) == (2, 250) and result["summary"] in printed
    scores = [each["score"] for each in result["each"]]
    assert all(f"{score:.2%}" in printed for score in scores)
    rows = csv.DictReader((tmp_path / "f.csv").read_text().splitlines())
    assert [float(row["Accuracy"]) for row in rows] == scores
    assert "95% interval" in (tmp_path / "f.svg").read_text()
    assert cli("studies", "show", result["study"], "--json").json() == result


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seeds": 3}, "Add --folds"),
        ({"as_json": True}, "Add --folds"),
        ({"dry_run": True}, "Add --folds"),
        ({"outs": [Path("a.h5"), Path("b.h5")]}, "only once"),
        ({"folds": 3, "outs": [Path("a.h5")]}, "a figure or a table"),
        ({"folds": 3, "settings": ["data.folds=5"]}, "take out data.folds"),
    ],
)
def test_flags_that_do_not_go_together_are_refused(arguments, message, small_file):
    with pytest.raises(InputError, match=message):
        run_command(str(small_file), **arguments)
