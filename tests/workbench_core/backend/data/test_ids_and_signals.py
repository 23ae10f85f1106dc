"""Integer ids and signals, from training to predicting and export."""

import numpy as np
import pytest
import torch

from tests.support.predictions import predicted_rows
from tests.support.scripts import export_script, run_script
from workbench_core import Experiment, InputError, RunFailed
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.export.kinds import export
from workbench_core.spec.experiment import user_code
from workbench_core.spec.protocol.base import ignore_progress

IDS = np.random.default_rng(0).integers(100, 108, (400, 5))
EMBEDDING = [
    {"id": "embed", "op": "embedding", "count": 200, "width": 8},
    {"id": "flat", "op": "flatten"},
    {"id": "head", "op": "linear"},
]
OWN_MODEL = """
from torch import nn


def make(num_classes):
    return nn.Sequential(nn.Embedding(200, 4), nn.Flatten(), nn.Linear(20, num_classes))
"""


def experiment_on(source, model):
    train = {"steps": 60, "batch_size": 40, "lr": 0.05, "device": "cpu", "threads": 1}
    return Experiment.from_table({"data": {"source": str(source)}, "model": model, "train": train})


def write_ids(path, ids=IDS):
    """The label of a row is its last id."""
    if path.suffix == ".npz":
        np.savez(path, x=ids, y=ids[:, -1])
    else:
        rows = np.column_stack([ids, ids[:, -1]])
        np.savetxt(path, rows, "%d", ",", header="a,b,c,d,e,label", comments="")
    return path


def assert_script_repeats(run, folder):
    losses, _ = run_script(export_script(run, folder)[0])
    np.testing.assert_allclose(losses, run.curve("train/loss")[1], atol=1e-5)


@pytest.mark.parametrize("name", ["ids.npz", "ids.csv"])
def test_ids_reach_an_embedding_unchanged(tmp_path, fit, name):
    source = write_ids(tmp_path / name)
    run = fit(base=experiment_on(source, {"nodes": EMBEDDING}))
    assert run.metrics["val/accuracy"] == 1
    assert [int(row["label"]) for row in predicted_rows(run, source)] == IDS[:, -1].tolist()


@pytest.mark.slow
def test_a_model_of_ids_is_exported(tmp_path, fit):
    run = fit(base=experiment_on(write_ids(tmp_path / "ids.npz"), {"nodes": EMBEDDING}))
    assert_script_repeats(run, tmp_path)
    export(run.path, "pt2", tmp_path / "model.pt2", ignore_progress)
    logits = torch.export.load(tmp_path / "model.pt2").module()(torch.from_numpy(IDS))
    assert (logits.argmax(dim=1) + 100).tolist() == IDS[:, -1].tolist()


@pytest.mark.slow
def test_an_imported_model_is_told_how_to_get_ids(tmp_path, fit):
    (tmp_path / "net.py").write_text(OWN_MODEL)
    user_code.trust([tmp_path / "net.py"])
    base = experiment_on(write_ids(tmp_path / "ids.npz"), {"source": f"{tmp_path}/net.py:make"})
    with pytest.raises(RunFailed, match=r"Set data.array_kind to ids"):
        fit(base=base)
    assert fit({"data.array_kind": "ids"}, base).metrics["val/accuracy"] == 1


@pytest.mark.parametrize(
    ("ids", "message"),
    [(IDS + 100, "Set its count to 208"), (IDS - 101, "whole numbers from 0")],
)
def test_numbers_that_an_embedding_cannot_look_up_are_refused(tmp_path, ids, message):
    with pytest.raises(InputError, match=message):
        dataset_of(experiment_on(write_ids(tmp_path / "a.npz", ids), {"nodes": EMBEDDING}))


@pytest.mark.parametrize(
    ("kind", "model", "advised"), [("ids", "mlp", "embedding-mlp"), ("auto", "small-cnn", "mlp")]
)
def test_a_model_for_other_data_is_refused_with_one_that_learns(
    tmp_path, fit, kind, model, advised
):
    base = experiment_on(write_ids(tmp_path / "a.npz"), {"source": model})
    base = base.with_values({"data.array_kind": kind, "train.lr": 0.01})
    with pytest.raises(InputError, match=f"Set model.source to {advised}"):
        fit(base=base)
    assert fit({"model.source": advised}, base).metrics["val/accuracy"] > 0.7


def test_other_models_and_runs_of_the_first_release_take_whole_numbers_as_features(tmp_path):
    source = write_ids(tmp_path / "a.npz")
    first = experiment_on(source, {"nodes": EMBEDDING}).with_values({"data.rules": 1})
    for experiment in (first, experiment_on(source, {"source": "mlp"})):
        assert dataset_of(experiment).inputs.batch_dtype == torch.float32


@pytest.mark.slow
def test_signals_train_predict_without_labels_and_export(tmp_path, fit):
    generator = np.random.default_rng(0)
    labels = generator.integers(0, 2, 200)
    signals = generator.normal(-300, 50, (200, 40, 3))
    signals[..., 1] = generator.normal(labels[:, None] * 2e-3, 1e-3, (200, 40))
    np.savez(tmp_path / "ecg.npz", x=signals, y=labels)
    run = fit(base=experiment_on(tmp_path / "ecg.npz", {"source": "mlp"}))
    np.save(tmp_path / "new.npy", signals[:30])
    rows = predicted_rows(run, tmp_path / "new.npy")
    assert [int(row["label"]) for row in rows] == labels[:30].tolist()
    assert_script_repeats(run, tmp_path)
