"""Wrong labels are found out of fold, and a layer's embeddings are mapped."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file
from scipy.spatial.distance import cdist, pdist

import workbench_core as tb
from tests.support import own_datasets
from tests.support.datasets import fashion, write_classes, write_idx
from tests.support.tasks import tiny
from workbench_core import Experiment, InputError
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.engine.session import Session
from workbench_core.backend.inference.embeddings.out_of_fold import FoldClassifiers, draw_folds
from workbench_core.backend.service.dispatch import handle
from workbench_core.spec.experiment import user_code
from workbench_core.spec.protocol.embeddings import (
    BEFORE_HEAD,
    MODEL_INPUT,
    MODEL_OUTPUT,
    EmbeddingMapRequest,
)
from workbench_core.spec.protocol.inference import EvaluateRequest
from workbench_core.spec.protocol.labels import RunSampleViewsRequest, SuspectsRequest

FIXTURES = Path(__file__).parents[3] / "fixtures"
CHANGED_ROWS = [3, 40, 77, 118, 151, 199]


def train(path, source, **train):
    table = {"data": {"source": str(source)}, "model": {"source": "mlp"}}
    Session(path).start(Experiment.from_table(table | {"train": {"threads": 1, **train}}))
    return path


@pytest.fixture(scope="module")
def table_run(tmp_path_factory):
    """Three classes that lie far apart, with the labels of `CHANGED_ROWS` changed."""
    folder = tmp_path_factory.mktemp("table")
    labels = np.arange(240) % 3
    rows = np.random.default_rng(0).normal(size=(240, 4)) + 6 * np.eye(3, 4)[labels]
    labels[CHANGED_ROWS] += 1
    lines = [
        ",".join([*(f"{value:.3f}" for value in row), "xyzx"[label]])
        for row, label in zip(rows, labels, strict=True)
    ]
    (folder / "table.csv").write_text("\n".join(["a,b,c,d,label", *lines]))
    return train(folder / "run.h5", folder / "table.csv", steps=20, device="cpu")


def test_changed_labels_are_found_although_the_model_has_memorised_them(tmp_path):
    images, labels = (each[:800] for each in fashion("train"))
    draws = np.random.default_rng(0)
    changed = draws.permutation(800) < 40
    true_labels = labels.copy()
    labels[changed] = (labels[changed] + draws.integers(1, 10, 40)) % 10
    write_idx(tmp_path / "data", "train", images[:650], labels[:650])
    write_idx(tmp_path / "data", "val", images[650:], labels[650:])
    run = train(tmp_path / "run.h5", tmp_path / "data", epochs=70, lr=0.003, device="cpu")
    assert handle(EvaluateRequest(run, "train")).accuracy > 0.98

    found = handle(SuspectsRequest(run))
    first = [each for each in found.suspects[:30] if changed[each.index]]
    assert len(first) >= 18  # Chance would give 1 or 2. `benchmarks/labels.py` has the full size.
    assert sum(each.suggested == str(true_labels[each.index]) for each in first) > 0.8 * len(first)
    assert "learnt the training labels" in found.notes[0]


def test_the_command_and_python_name_a_tables_changed_rows(table_run, cli):
    printed = cli("suspects", table_run, "--json").json()
    table = table_run.with_name("table.csv")
    assert {(each["path"], each["label"], each["suggested"]) for each in printed} == {
        (f"{table}, line {row + 2}", "xyzx"[row % 3 + 1], "xyz"[row % 3]) for row in CHANGED_ROWS
    }
    found = tb.suspects(table_run, progress=False)
    assert [each.path for each in found] == [each["path"] for each in printed]
    assert found[0].sample in found._repr_html_() and found.examined == 240
    (view,) = handle(RunSampleViewsRequest(table_run, [0]))
    assert [cell.text for cell in view.cells] == table.read_text().split("\n")[1].split(",")[:4]


def test_no_classifier_sees_the_label_that_it_judges_nor_those_of_its_group():
    draws = np.random.default_rng(0)
    groups = np.arange(300) // 3
    embeddings = draws.normal(size=(100, 8)).astype(np.float32)[groups]
    labels = draws.integers(0, 4, 100)[groups]

    def agreement(groups):
        classifiers = FoldClassifiers(embeddings, labels, draw_folds(labels, groups), 4)
        return np.mean(classifiers.scores(np.arange(300)).argmax(dim=1).numpy() == labels)

    assert agreement(groups) < 0.4 and agreement(np.arange(300)) > 0.8


def test_held_back_samples_are_not_shown_as_suspects(table_run, fit):
    settings = {"data.validation": 0.8, "data.hold_back": True}
    run = fit(settings, tb.open_run(table_run).experiment)
    dataset = dataset_of(run.experiment)
    held_back = set(dataset.val) - set(dataset.validated)
    assert held_back & set(CHANGED_ROWS)
    found = handle(SuspectsRequest(run.path))
    assert {each.index for each in found.suspects} == set(CHANGED_ROWS) - held_back
    assert found.examined == 240 - len(held_back)


def test_a_class_that_one_group_has_to_itself_is_not_judged(table_run, fit, tmp_path):
    """No classifier could learn it, since the whole group is left out together."""
    header, *rows = table_run.with_name("table.csv").read_text().splitlines()
    rows = [f"{row},patient {number // 4}" for number, row in enumerate(rows)]
    rows += [f"5.{number},0.1,-0.2,8,rare,patient 99" for number in range(8)]
    (tmp_path / "grouped.csv").write_text("\n".join([f"{header},patient", *rows]))
    data = {"source": tmp_path / "grouped.csv", "label_column": "label", "group_by": "patient"}
    found = handle(SuspectsRequest(fit({"data": data}, tb.open_run(table_run).experiment).path))
    assert {each.index for each in found.suspects} == set(CHANGED_ROWS)
    assert found.notes == ["A class in fewer than 3 groups is not judged: 'rare'."]


@pytest.mark.slow
def test_an_old_run_has_suspects_and_a_watched_one_and_a_regression_are_declined(
    fit, task_data, tmp_path
):
    old = handle(SuspectsRequest(Path(shutil.copy(FIXTURES / "format-1" / "run.h5", tmp_path))))
    assert old.suspects and all(each.label != each.suggested for each in old.suspects)
    with pytest.raises(InputError, match="watch"):
        handle(SuspectsRequest(Path(shutil.copy(FIXTURES / "watched.h5", tmp_path))))
    regression = fit({"train.steps": 1}, tiny("regression", task_data))
    for request in (SuspectsRequest, EmbeddingMapRequest):
        with pytest.raises(InputError, match="needs one class for each sample"):
            handle(request(regression.path))


def test_the_pca_map_is_that_of_the_layers_own_output(fit, small):
    run = fit({"model.source": "mlp", "train.steps": 3})
    drawn = handle(EmbeddingMapRequest(run.path, "hidden1", projection="pca"))
    weights = run.weights()
    pixels = fashion("train")[0][1000:1050].reshape(50, -1) / 255
    outputs = pixels @ weights["hidden1.weight"].T + weights["hidden1.bias"]
    left, sizes, _ = np.linalg.svd(outputs - outputs.mean(axis=0), full_matrices=False)
    places = [(point.x, point.y) for point in drawn.points]
    np.testing.assert_allclose(pdist(places), pdist(left[:, :2] * sizes[:2]), atol=1e-3)
    outcomes = handle(EvaluateRequest(run.path, "val")).each
    assert {(p.sample, p.label, p.prediction) for p in drawn.points} == {o[:3] for o in outcomes}
    assert drawn.layers[:3] == [MODEL_INPUT, "flatten", "hidden1"]
    with pytest.raises(InputError, match="Did you mean 'hidden1'"):
        handle(EmbeddingMapRequest(run.path, "hiden1"))


def test_a_tsne_map_keeps_classes_together_repeats_and_reports_progress(table_run, capsys):
    reports = []
    request = EmbeddingMapRequest(table_run, split="train", most=60)
    drawn = handle(request, lambda *report: reports.append(report))
    places = [(point.x, point.y) for point in drawn.points]
    nearest = (cdist(places, places) + 1e9 * np.eye(60)).argmin(axis=1)
    true_classes = np.array([point.sample % 3 for point in drawn.points])
    assert (true_classes[nearest] == true_classes).mean() > 0.95 and drawn.split_size == 216
    assert handle(request) == drawn
    assert ("Laying out the map", 300, 750) in reports and not capsys.readouterr().out


def test_the_model_runs_on_the_gpu(table_run, stand_in_gpu):
    on_cpu = handle(EmbeddingMapRequest(table_run, projection="pca", device="cpu"))
    with stand_in_gpu.measure() as cost:
        assert handle(EmbeddingMapRequest(table_run, projection="pca")) == on_cpu
    assert cost.operations
    found = handle(SuspectsRequest(table_run, device="cuda:1"))
    assert len(found.suspects) == len(CHANGED_ROWS) and not found.notes


def test_pretrained_weights_are_used_as_they_were_and_may_be_gone(table_run, fit, tmp_path):
    first = tb.open_run(table_run)
    save_file(first.weights(), tmp_path / "start.safetensors")
    run = fit({"model.pretrained": tmp_path / "start.safetensors"}, first.experiment)
    reports = []
    found = handle(SuspectsRequest(run.path), lambda *report: reports.append(report[0]))
    assert {each.index for each in found.suspects} == set(CHANGED_ROWS) and not found.notes
    assert "Running the model" in reports[reports.index("Loading the pretrained weights") :]
    (tmp_path / "start.safetensors").unlink()
    without = handle(SuspectsRequest(run.path))
    assert {each.index for each in without.suspects} == set(CHANGED_ROWS)
    assert "start.safetensors" in without.notes[0]


def test_a_model_of_ids_without_a_head_is_read_at_its_output(fit, tmp_path, monkeypatch):
    monkeypatch.setattr(user_code, "trusted", set())
    file = Path(shutil.copy(own_datasets.__file__, tmp_path / "mine.py"))
    user_code.trust([file])
    data = {"source": f"{file}:sentences", "collate": f"{file}:pad", "workers": 0}
    run = fit({"data": data, "model.source": f"{file}:MeanOfTokens", "train.steps": 2})
    assert handle(SuspectsRequest(run.path)).examined == 14
    drawn = handle(EmbeddingMapRequest(run.path, split="train", projection="pca"))
    assert drawn.layer == MODEL_OUTPUT
    # Sentences five apart are equal, although the collate function would reorder their batch.
    places = {(point.sample % 5, round(point.x, 4)) for point in drawn.points}
    assert len(places) == 5


@pytest.mark.slow
def test_an_imported_transformer_is_mapped_at_its_class_token(fit, tmp_path):
    pytest.importorskip("timm")
    folder = write_classes(tmp_path / "pets", {"cat": 10, "dog": 10}, size=(32, 32))
    values = {"data.source": folder, "train.steps": 1, "model.source": "timm:test_vit"}
    run = fit(values | {"model.arguments": {"img_size": 32}})
    drawn = handle(EmbeddingMapRequest(run.path, split="train", projection="pca"))
    assert drawn.layer == BEFORE_HEAD and "blocks.0" in drawn.layers
    same = handle(EmbeddingMapRequest(run.path, "head_drop", "train", "pca"))
    assert same.points == drawn.points
    assert len(handle(EmbeddingMapRequest(run.path, "blocks.0", "train", "pca")).points) == 18
    assert handle(SuspectsRequest(run.path)).examined == 20
