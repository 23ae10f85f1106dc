"""Predicting prepares new samples as training did, and reports those that it cannot read."""

import numpy as np
import pytest
import torch

from tests.support.datasets import write_classes
from workbench_core import InputError
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.inference.evaluate import evaluate
from workbench_core.backend.inference.predict import predict
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.spec.protocol.base import ignore_progress


def predictions_for(trained, path):
    problems = []
    return list(predict(trained, [path], problems, ignore_progress)), problems


@pytest.fixture
def table_model(tmp_path, fit):
    """A classifier that has learned whether the column `left` exceeds the column `right`."""
    points = np.random.default_rng(0).normal(500, 100, size=(200, 2))
    rows = [f"{left},{right},{'left' if left > right else 'right'}" for left, right in points]
    (tmp_path / "train.csv").write_text("\n".join(["left,right,label", *rows]))
    run = fit({"data.source": tmp_path / "train.csv", "model.source": "mlp", "train.epochs": 3})
    (tmp_path / "train.csv").unlink()
    return TrainedModel.load(run.path)


def test_a_new_table_is_read_by_column_name_or_else_by_position(table_model, tmp_path):
    layouts = {
        "reordered": "note,right,left\na,300,700\nb,700,300\n",
        "headless": "700,300\n300,700\n",
        "decimal commas": "left;right\n700,5;300,5\n300,5;700,5\n",
    }
    for layout, text in layouts.items():
        (tmp_path / "new.csv").write_text(text)
        predictions, problems = predictions_for(table_model, tmp_path / "new.csv")
        assert [each.answer.rows[0][0] for each in predictions] == ["left", "right"], layout
        assert problems == [] and predictions[0].picture is None


def test_gaps_missing_columns_and_images_are_explained_to_a_table_model(table_model, tmp_path):
    table = tmp_path / "new.csv"
    table.write_text("left,right\n700,300\nNA,300\n")
    predictions, problems = predictions_for(table_model, table)
    assert [each.answer.rows[0][0] for each in predictions] == ["left", "left"] and not problems
    table.write_text("left,other\n700,300\n")
    with pytest.raises(InputError, match=r"lacks columns that the model needs: .*right"):
        predictions_for(table_model, table)
    with pytest.raises(InputError, match=r"nothing to predict.*takes rows of 2 numbers"):
        predictions_for(table_model, write_classes(tmp_path / "images", {"a": 1}))


def test_new_images_are_normalised_and_get_the_confidence_of_evaluation(tmp_path, fit):
    folder = write_classes(tmp_path / "d", {"a": 4, "b": 4}, ".jpg", (90, 70))
    settings = {"data.source": folder, "data.image_size": 16, "data.validation": 0}
    run = fit(settings | {"data.augment": ["flip", "normalise"], "model.source": "mlp"})
    trained = TrainedModel.load(run.path)
    evaluation = evaluate(trained, dataset_of(trained.experiment), "train", ignore_progress)
    predictions, _ = predictions_for(trained, folder)
    confidences = [float(each.answer.rows[0][1]) for each in predictions]
    expected = [outcome.confidence for outcome in sorted(evaluation.each)]
    assert confidences == pytest.approx(expected, abs=1e-5)
    pictures = np.stack([each.picture for each in predictions])
    std, mean = torch.std_mean(trained.inputs.to_tensor(pictures, trained.scaling))
    assert abs(mean) < 0.05 and abs(std - 1) < 0.05
