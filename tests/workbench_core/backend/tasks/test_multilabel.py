"""The multi-label task's loss, scores, predictions and files, against PyTorch and scikit-learn."""

import json

import h5py
import numpy as np
import pytest
import torch
from safetensors import safe_open
from sklearn.datasets import make_multilabel_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.multiclass import OneVsRestClassifier
from torch.nn import functional

from tests.support.predictions import predicted_rows
from tests.support.runs import SGD, assert_same_weights
from tests.support.tasks import tiny
from workbench_core import load_experiment, open_run
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.engine.session import Session
from workbench_core.backend.service.dispatch import handle
from workbench_core.backend.tasks.multilabel import binary_cross_entropy
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.exports import ExportRequest
from workbench_core.spec.protocol.inference import EvaluateRequest, PredictionPreviewRequest
from workbench_core.studies.evaluation.wording import readable_table, score_notes, score_table

LABELS = ["sea", "<b>sky</b>", "tags", "only in training"]
FEATURES, TAGS = make_multilabel_classification(400, 10, n_classes=4, random_state=0)
TAGS[300:, 3] = 0


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("multilabel")
    features = FEATURES + 0.5
    splits = {"x_train": features[:300], "y_train": TAGS[:300]}
    splits |= {"x_val": features[300:], "y_val": TAGS[300:]}
    np.savez(folder / "data.npz", classes=LABELS, **splits)
    values = {"task": "multilabel", "data.source": folder / "data.npz", "model.source": "mlp"}
    values |= {"tricks": {}, "train.steps": 40, "train.lr": 0.003, "train.device": "cpu"}
    Session(folder / "run.h5").start(load_experiment("mlp").with_values(values))
    return open_run(folder / "run.h5")


def ask(request):
    return handle(request, ignore_progress)


def test_the_loss_is_pytorchs():
    generator = torch.Generator().manual_seed(0)
    logits = 30 * torch.randn(8, 3, generator=generator)
    targets = torch.rand(8, 3, generator=generator)
    weights = torch.tensor([0.5, 1, 20])
    theirs = functional.binary_cross_entropy_with_logits
    torch.testing.assert_close(
        binary_cross_entropy(logits, targets, weights).mean(),
        theirs(logits, targets, pos_weight=weights),
    )
    torch.testing.assert_close(
        binary_cross_entropy(logits, targets, label_smoothing=0.2).mean(),
        theirs(logits, 0.8 * targets + 0.1),
    )


def test_a_large_weight_does_not_turn_a_smoothed_negative_positive():
    logits = torch.logit(torch.tensor([[0.05]])).requires_grad_()
    binary_cross_entropy(logits, torch.zeros(1, 1), torch.tensor([100.0]), 0.1).backward()
    assert logits.grad.item() == pytest.approx(0, abs=1e-6)


def test_predictions_and_scores_agree_with_scikit_learn(run):
    rows = predicted_rows(run, run.path.with_name("data.npz"))
    first_tags, rows = rows[0]["tags"], rows[300:]
    columns = ["sea", "<b>sky</b>", "tags (probability)", "only in training"]
    probabilities = np.array([[float(row[name]) for name in columns] for row in rows])
    predicted = probabilities > 0.5
    assert [row["tags"] for row in rows] == ["|".join(np.array(LABELS)[each]) for each in predicted]
    true = TAGS[300:]
    each_ap = average_precision_score(true[:, :3], probabilities[:, :3], average=None)
    expected = {
        "map": each_ap.mean(),
        "macro_f1": f1_score(true[:, :3], predicted[:, :3], average="macro"),
        "micro_f1": f1_score(true, predicted, average="micro"),
    }
    evaluation = ask(EvaluateRequest(run.path, "val"))
    for name, value in expected.items():
        assert evaluation.metrics[name] == pytest.approx(value) == run.metrics[f"val/{name}"]
    assert [label.ap for label in evaluation.labels] == pytest.approx([*each_ap, None])
    table = readable_table(evaluation)
    assert table[0] == ["Label", "AP", "Precision", "Recall", "F1", "Samples"]
    assert table[1][1].startswith(f"{each_ap[0]:.3f} (") and table[4][1] == "undefined"
    assert score_table(evaluation)[1][:2] == ["sea", pytest.approx(each_ap[0])]
    assert any("leave out" in note and LABELS[3] in note for note in score_notes(evaluation))
    assert any("left out" in warning and LABELS[3] in warning for warning in run.warnings)
    preview = ask(PredictionPreviewRequest(run.path, [run.path.with_name("data.npz")]))
    assert preview.titles == ["Tags", "Likeliest labels"]
    assert preview.shown[0].lines[0] == (first_tags.replace("|", ", ") or "no tags")


def test_it_learns_as_well_as_one_logistic_regression_for_each_label(run):
    theirs = OneVsRestClassifier(LogisticRegression()).fit(FEATURES[:300], TAGS[:300])
    scores = theirs.decision_function(FEATURES[300:])
    assert run.metrics["val/map"] > average_precision_score(TAGS[300:, :3], scores[:, :3]) - 0.05


def test_a_model_file_says_that_its_outputs_need_a_sigmoid(run, tmp_path):
    ask(ExportRequest(run.path, "safetensors", tmp_path / "model"))
    with safe_open(tmp_path / "model", "pt") as file:
        metadata = file.metadata()
    assert json.loads(metadata["activation"]) == "sigmoid"
    assert json.loads(metadata["classes"]) == LABELS


def test_class_weights_balance_each_labels_positives_against_its_negatives(run, fit):
    tricks = {"class_weights": True}
    evidence = fit({"tricks": tricks, "train.steps": 1}, run.experiment).tricks["class_weights"]
    positives = TAGS[:300].sum(axis=0)
    rarest = positives.argmin()
    expected = {LABELS[rarest]: pytest.approx(300 / positives[rarest] - 1, rel=1e-5)}
    assert evidence["evidence"]["heaviest"] == expected


def test_equal_class_weights_still_count_unless_they_are_one(run, fit):
    for weight, effective in ((3, True), (1, False)):
        values = {"tricks.class_weights.weights": [weight] * 4, "train.steps": 1}
        assert fit(values, run.experiment).tricks["class_weights"]["effective"] == effective


def test_label_smoothing_aims_at_both_sides(run, fit):
    status = fit({"tricks.label_smoothing.amount": 0.2, "train.steps": 1}, run.experiment).tricks
    expected = {"target_of_the_label": 0.9, "target_of_the_others": 0.1}
    assert status["label_smoothing"]["evidence"] == pytest.approx(expected)


@pytest.mark.parametrize(
    "in_parts",
    [
        {"train.batch_size": 16, "tricks.accumulation.steps": 4},
        pytest.param({"train.batch_size": 32, "tricks.ddp": True}, marks=pytest.mark.slow),
    ],
    ids=["accumulation", "ddp"],
)
def test_a_step_in_parts_equals_one_batch(in_parts, run, fit):
    tricks = {"class_weights": True, "label_smoothing": True}
    base = run.experiment.with_values(SGD | {"tricks": tricks, "train.steps": 6})
    whole, parted = fit({"train.batch_size": 64}, base), fit(in_parts, base)
    assert_same_weights(whole, parted, within=1e-5)
    assert parted.metrics["val/map"] == pytest.approx(whole.metrics["val/map"], abs=1e-3)


def test_the_monitor_gets_the_true_and_the_predicted_tags(fit, task_data):
    run = fit({"train.steps": 1, "train.batch_size": 20}, tiny("multilabel", task_data))
    dataset = dataset_of(run.experiment)
    with h5py.File(run.path) as file:
        captions = [each.decode().split("\n") for each in file["images/batch/caption"]]
    assert len(captions) == 16
    assert {true for true, _ in captions} <= {
        dataset.targets.view(i).caption for i in dataset.train
    }
    assert all((predicted[0] == "✓") == (predicted[2:] == true) for true, predicted in captions)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["torchvision:resnet18", "timm:mobilenetv3_small_050"])
def test_an_imported_model_gets_an_output_for_each_label(model, fit, task_data):
    run = fit({"model.source": model, "train.steps": 1}, tiny("multilabel", task_data))
    row = predicted_rows(run, task_data / "tags/images/0001.png")[0]
    assert all(0 <= float(row[label]) <= 1 for label in run.classes) and len(run.classes) == 6
