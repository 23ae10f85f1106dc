"""Runs on a user's Datasets: each task trains, evaluates, predicts and exports its script."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open

import workbench_core as tb
from tests.support import own_datasets
from tests.support.runs import SGD, assert_same_run, assert_same_weights
from tests.support.scripts import export_script, run_script
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.export.kinds import export
from workbench_core.backend.inference.evaluate import evaluate
from workbench_core.backend.inference.in_memory import predict_in_memory
from workbench_core.backend.inference.predict import predict
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.service.handlers.samples import show_page
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.samples import SamplePageRequest

HEAD = [{"id": "flat", "op": "flatten"}, {"id": "head", "op": "linear", "out_features": "outputs"}]
MAP = [{"id": "head", "op": "conv2d", "out_channels": "outputs", "kernel_size": 1}]
DETECTOR = {
    "source": "torchvision:ssdlite320_mobilenet_v3_large",
    "arguments": {"width_mult": 0.25, "topk_candidates": 5, "detections_per_img": 5},
}


def case(task, source, model, slow=True, **data):
    marks = [pytest.mark.slow] if slow else []
    name = f"{task}-{source}-{data.get('arguments', {}).get('form', '')}"
    return pytest.param(task, source, model, data, marks=marks, id=name)


def predictions(trained, path, problems):
    return list(predict(trained, [Path(path)], problems, ignore_progress))


@pytest.mark.parametrize(
    ("task", "source", "model", "data"),
    [
        case("classification", "splits", "MeanOfTokens", False, arguments={"kind": "padded"}),
        case("classification", "Noisy", HEAD),
        case("multilabel", "Items", HEAD, arguments={"form": "tags"}),
        case("regression", "Items", HEAD, arguments={"form": "amount"}),
        case("regression", "Items", "Recommender", arguments={"form": "rating"}),
        case("segmentation", "Items", MAP, arguments={"form": "mask"}),
        case("segmentation", "Pixels", MAP, arguments={"form": "mask"}),
        case("autoencoder", "Items", MAP, arguments={"form": "alone"}),
        case("autoencoder", "Items", MAP, arguments={"form": "denoising"}),
        case("detection", "Scenes", DETECTOR, arguments={"count": 6}),
    ],
)
def test_a_run_is_evaluated_shown_predicted_with_and_exported(
    own, fit, file, tmp_path, task, source, model, data
):
    run = fit(base=own(source, model, task, **data))
    assert run.status == "finished"
    trained = TrainedModel.load(run.path)
    dataset = dataset_of(trained.experiment)
    scores = evaluate(trained, dataset, "val", ignore_progress)
    name = trained.task.entry.main_metric
    score = scores.accuracy if task == "classification" else scores.metrics[name.split("/")[1]]
    assert score == pytest.approx(run.metrics[name], abs=1e-6)

    page = show_page(SamplePageRequest(run.experiment, 0, 4), ignore_progress)
    assert all((each.image or each.cells) and not each.problem for each in page.samples)
    problems = []
    assert len(predictions(trained, f"{file}:{source}", problems)) == len(dataset.store)
    assert not problems

    losses, _ = run_script(export_script(run, tmp_path / "script")[0])
    np.testing.assert_allclose(losses, run.curve("train/loss")[1], rtol=1e-5)


def test_arrays_are_predicted_as_the_model_itself_would(own, fit, tmp_path):
    trained = TrainedModel.load(fit(base=own("Items", HEAD, arguments={"form": "dict"})).path)
    new = own_datasets.values(99, (3, 5, 6, 6))
    np.save(tmp_path / "new.npy", new.numpy())
    found = [float(p.answer.rows[0][1]) for p in predictions(trained, tmp_path / "new.npy", [])]
    assert found == pytest.approx(trained.model(new).softmax(1).amax(1).tolist(), abs=1e-5)
    held = tmp_path / "held.pickle"
    held.write_bytes(b"".join(pickle.dumps({"scan": each.numpy(), "label": 0}) for each in new))
    in_memory = predict_in_memory(trained, held, False, ignore_progress, [])
    assert [float(each.answer.rows[0][1]) for each in in_memory] == found
    np.save(tmp_path / "other.npy", new.numpy()[:, :3])
    with pytest.raises(tb.InputError, match=r"the model takes \(5, 6, 6\)"):
        predictions(trained, tmp_path / "other.npy", [])
    with pytest.raises(tb.InputError, match="as your Dataset prepared them"):
        predictions(trained, tmp_path, [])


def test_regression_learns_the_numbers_in_their_own_units(own, load):
    experiment = own("Items", HEAD, "regression", arguments={"form": "amount"}, validation=0)
    [batch], _ = load(dataset_of(experiment))
    assert torch.equal(batch.data["targets"], torch.tensor([[100 + n / 7] for n in range(12)]))


@pytest.mark.slow
def test_workers_and_resuming_replay_the_random_transforms(own, fit):
    experiment = own("Noisy", HEAD)
    whole, stopped = fit(base=experiment), fit({"data.workers": 1}, experiment, stop_at=3)
    assert_same_run(tb.resume(stopped.path, trust=True), whole)


@pytest.mark.slow
def test_batches_whose_samples_do_not_come_first_train_and_predict(own, fit, file):
    run = fit(base=own("sentences", "StepsFirst", collate=f"{file}:pad_steps_first"))
    trained = TrainedModel.load(run.path)
    found = [float(p.answer.rows[0][1]) for p in predictions(trained, f"{file}:sentences", [])]
    tokens, _ = own_datasets.pad_steps_first(own_datasets.sentences())
    assert found == pytest.approx(trained.model(tokens).softmax(1).amax(1).tolist(), abs=1e-5)


@pytest.mark.slow
def test_padded_micro_batches_and_ranks_add_up_to_the_whole_batch(own, fit):
    experiment = own("splits", "MeanOfTokens", arguments={"kind": "padded"}).with_values(SGD)
    whole = fit(base=experiment)
    accumulated = fit({"train.batch_size": 2, "tricks.accumulation.steps": 2}, experiment)
    assert_same_weights(accumulated, whole, within=1e-6)
    ranks = tb.train(experiment, {"train.batch_size": 2, "tricks.ddp.ranks": 2}, trust=True)
    assert_same_weights(ranks, whole, within=1e-6)


def test_a_model_of_one_input_gets_it_without_the_ids_beside_it(own, fit):
    run = fit(base=own("Items", arguments={"form": "patient"}))
    assert_same_weights(run, fit(base=own("Items")))
    assert "other inputs (patient_id) are left out" in " ".join(run.warnings)


def test_the_weights_of_a_model_with_one_logit_ask_for_a_sigmoid(own, fit, tmp_path):
    run = fit({"train.epochs": 1}, own("Items", "OneLogit"))
    export(run.path, "safetensors", tmp_path / "model.safetensors", ignore_progress)
    with safe_open(tmp_path / "model.safetensors", "pt") as file:
        assert file.metadata()["activation"] == '"sigmoid"'
