"""Which samples an evaluation scores, and what it says about them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import r2_score

from tests.support.tasks import tiny
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.service.dispatch import handle
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.inference import EvaluateRequest
from workbench_core.studies.evaluation.wording import describe_scores, score_notes, score_table

MLP = {"model.source": "mlp", "train.threads": 1}


def evaluate(path, split="val"):
    return handle(EvaluateRequest(path, split), ignore_progress)


def test_scores_on_the_samples_that_chose_the_weights_say_so(fit):
    assert not evaluate(fit(MLP).path).chose_weights
    run = fit(MLP | {"tricks.best_weights": True})
    assert "data.hold_back" in score_notes(evaluate(run.path))[0]
    on_training = " ".join(score_notes(evaluate(run.path, "train")))
    assert "trained on these" in on_training and "hold_back" not in on_training


@pytest.mark.parametrize("metric", ["accuracy", "mae"])
def test_only_the_held_back_half_is_scored(metric, fit, small, task_data):
    base = small if metric == "accuracy" else tiny("regression", task_data)
    values = {"tricks.best_weights": True, "data.hold_back": True, "data.validation": 0.4}
    run = fit(MLP | values, base)
    evaluation = evaluate(run.path)
    dataset = dataset_of(run.experiment)
    assert 0 < evaluation.samples == len(dataset.val) - len(dataset.validated)
    score = evaluation.accuracy if metric == "accuracy" else evaluation.metrics[metric]
    assert score == pytest.approx(run.metrics[f"held_back/{metric}"])
    assert "held-back samples" in describe_scores(evaluation) and not evaluation.chose_weights


@pytest.mark.slow
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_copies_of_a_row_in_its_group_do_not_narrow_the_interval(task, fit, small, tmp_path):
    rng = np.random.default_rng(0)
    rows = [f"p{i},{rng.normal()},{rng.integers(2)},{('train', 'val')[i % 2]}" for i in range(160)]
    widths = {}
    for copies, group_by in ((1, ""), (8, ""), (8, "patient")):
        table = tmp_path / f"{copies}.csv"
        table.write_text("\n".join(["patient,x,label,split", *rows * copies]))
        data = {"source": str(table), "group_by": group_by, "ignore_columns": ["patient"]}
        untrained = {"train.steps": 1, "train.lr": 1e-8}
        run = fit(MLP | untrained | {"task": task, "data": data}, small)
        evaluation = evaluate(run.path)
        bounds = evaluation.intervals["accuracy" if task == "classification" else "mae"]
        widths[copies, group_by] = bounds.high - bounds.low
    assert widths[8, "patient"] == pytest.approx(widths[1, ""], rel=0.15)
    assert widths[8, ""] < 0.4 * widths[1, ""]
    assert "640 validation samples in 80 groups" in describe_scores(evaluation)


@pytest.mark.slow
def test_a_regressions_intervals_are_near_those_of_scipys_bootstrap(fit, task_data):
    values = {"data.source": "friedman", "data.validation": 0.3, "train.steps": 100}
    run = fit(values, tiny("regression", task_data))
    dataset, trained = dataset_of(run.experiment), TrainedModel.load(run.path)
    rows = np.stack([dataset.read(index) for index in dataset.val])
    answers = trained.answers(trained.inputs.to_tensor(rows, trained.scaling), [])
    pairs = (dataset.targets.values[dataset.val], np.ravel([answer.rows for answer in answers]))
    references = {"mae": lambda true, ours: np.abs(true - ours).mean(), "r2": r2_score}
    evaluation = evaluate(run.path)
    for name, statistic in references.items():
        theirs = stats.bootstrap(
            pairs, statistic, n_resamples=1000, paired=True, method="percentile", rng=0
        ).confidence_interval
        ours = evaluation.intervals[name]
        assert (ours.low, ours.high) == pytest.approx(theirs, abs=0.1 * (theirs.high - theirs.low))
    r2 = evaluation.intervals["r2"]
    assert ["R²", evaluation.metrics["r2"], r2.low, r2.high] in score_table(evaluation)


def test_a_run_of_the_first_release_gets_intervals(tmp_path):
    fixture = Path(__file__).parents[3] / "fixtures" / "format-1" / "run.h5"
    evaluation = evaluate(Path(shutil.copy(fixture, tmp_path)))
    hits = int(np.trace(evaluation.confusion))
    wilson = stats.binomtest(hits, evaluation.samples).proportion_ci(method="wilson")
    bounds = evaluation.intervals["accuracy"]
    assert (bounds.low, bounds.high) == pytest.approx(wilson)
