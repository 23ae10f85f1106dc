"""Predicting and evaluating use the GPU, and keep their answer when it is absent or full."""

import numpy as np
import pytest
import torch
from torch import nn

from tests.support.tasks import OTHER_TASKS, TABLES, tiny
from workbench_core import InputError
from workbench_core.backend.export.kinds import export
from workbench_core.backend.inference.device import InferenceDevice
from workbench_core.backend.service.dispatch import handle
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.inference import EvaluateRequest, PredictionPreviewRequest

MLP = {"model.source": "mlp", "train.threads": 1, "train.steps": 3}
QUICK_TASKS = ("regression",)


def evaluate(run, device):
    return handle(EvaluateRequest(run.path, "val", device=device), ignore_progress)


def preview(run, source, device):
    return handle(PredictionPreviewRequest(run.path, [source], device), ignore_progress)


def without_device(evaluation):
    return evaluation.model_dump(exclude={"device", "device_warning"})


def new_samples(task, folder):
    if task in TABLES:
        return folder / TABLES[task]
    return min(path for path in (folder / "scenes" / "images").rglob("*") if path.is_file())


@pytest.fixture
def classifier(fit):
    return fit(MLP)


@pytest.fixture
def image(task_data):
    return new_samples("classification", task_data)


def test_a_classifier_is_used_on_the_first_gpu_unless_told_otherwise(
    classifier, image, stand_in_gpu
):
    with stand_in_gpu.measure() as cost:
        on_cpu = evaluate(classifier, "cpu"), preview(classifier, image, "cpu")
    assert not cost.operations
    for wanted, used in {"auto": "cuda:0", "cuda:1": "cuda:1"}.items():
        scores = evaluate(classifier, wanted)
        assert (scores.device, scores.device_warning) == (used, None)
        assert without_device(scores) == without_device(on_cpu[0])
        with stand_in_gpu.measure() as cost:
            assert preview(classifier, image, wanted) == on_cpu[1]
        assert any("addmm" in line or "linear" in line for line in cost.operations), cost


@pytest.mark.parametrize(
    "task",
    [t if t in QUICK_TASKS else pytest.param(t, marks=pytest.mark.slow) for t in OTHER_TASKS],
)
def test_every_task_gives_the_cpus_answers_on_the_stand_in(task, fit, task_data, request):
    run = fit({"train.steps": 1}, tiny(task, task_data))
    source = new_samples(task, task_data)
    scores, predictions = evaluate(run, "cpu"), preview(run, source, "cpu")
    request.getfixturevalue("stand_in_gpu")
    on_gpu = evaluate(run, "auto")
    assert (on_gpu.device, on_gpu.device_warning) == ("cuda:0", None)
    if task == "text_classification":
        assert without_device(on_gpu) == without_device(scores)
    else:
        for name in scores.metrics.keys() - {"loss"}:  # A detector's loss draws random numbers.
            assert on_gpu.metrics[name] == pytest.approx(scores.metrics[name], rel=1e-4)
    assert preview(run, source, "auto") == predictions


def test_the_cpu_finishes_the_work_of_a_gpu_that_fills_up(
    classifier, image, stand_in_gpu, monkeypatch
):
    expected = evaluate(classifier, "cpu"), preview(classifier, image, "cpu")
    forward = nn.Flatten.forward
    batches_that_fit = [None]

    def fill_up(layer, x):
        if x.is_cuda:
            if not batches_that_fit:
                raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 MiB.")
            batches_that_fit.pop()
        return forward(layer, x)

    monkeypatch.setattr(nn.Flatten, "forward", fill_up)
    scores = evaluate(classifier, "auto")
    assert not batches_that_fit and without_device(scores) == without_device(expected[0])
    assert scores.device == "cpu" and "too little free memory" in scores.device_warning
    predictions = preview(classifier, image, "auto")
    assert predictions.shown == expected[1].shown
    assert predictions.warnings[-1] == scores.device_warning


def test_a_model_that_needs_the_cpu_gets_it_and_a_broken_one_still_raises(stand_in_gpu):
    model = nn.Linear(2, 2)
    offset = torch.ones(2)  # It is no buffer, so it stays behind.
    device = InferenceDevice("auto", [model])
    assert model.weight.is_cuda
    outputs = device.call(lambda x: model(x) + offset, torch.zeros(1, 2))
    assert torch.equal(outputs[0], model.bias + 1) and "cannot run on cuda:0" in device.warning
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        InferenceDevice("auto", [model]).call(model, torch.zeros(1, 3))


def test_an_absent_gpu_costs_a_warning_and_a_misspelt_one_is_refused(classifier):
    scores = evaluate(classifier, "cuda:99")
    assert scores.device == "cpu" and "has no cuda:99" in scores.device_warning
    with pytest.raises(InputError, match="'cdua' is not on this machine"):
        evaluate(classifier, "cdua")


@pytest.mark.slow
def test_the_commands_take_a_device(classifier, image, cli, tmp_path):
    scores = cli("evaluate", classifier.path, "--device", "cuda:99", "--json").json()
    assert scores["device"] == "cpu" and "has no cuda:99" in scores["notes"][0]
    out = tmp_path / "labels.csv"
    command = cli("predict", classifier.path, image, "--out", out, "--device", "cuda:99").wait(0)
    assert "has no cuda:99" in command.err and out.exists()


@pytest.mark.gpu
@pytest.mark.parametrize("task", ["classification", *OTHER_TASKS])
def test_every_task_evaluates_and_predicts_on_a_gpu(task, fit, small, task_data):
    run = fit(MLP) if task == "classification" else fit({"train.steps": 1}, tiny(task, task_data))
    on_gpu, on_cpu = evaluate(run, "auto"), evaluate(run, "cpu")
    assert (on_gpu.device, on_gpu.device_warning) == ("cuda:0", None)
    assert on_gpu.samples == on_cpu.samples
    if task == "classification":
        confidences = [[each.confidence for each in sorted(e.each)] for e in (on_gpu, on_cpu)]
        np.testing.assert_allclose(*confidences, atol=1e-4)
    source = new_samples(task, task_data)
    on_gpu, on_cpu = preview(run, source, "auto"), preview(run, source, "cpu")
    assert on_gpu.warnings == on_cpu.warnings and len(on_gpu.shown) == len(on_cpu.shown)


@pytest.mark.gpu
def test_a_full_gpu_does_not_lose_the_answer():
    model = nn.Linear(4096, 4096)  # Its 64 MiB fit into no gap that earlier tests have left.
    inputs = torch.ones(1, 4096)
    expected = model(inputs)
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-6, 0)
    try:
        device = InferenceDevice("cuda:0", [model])
        outputs = device.call(model, torch.ones(16384, 4096))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0, 0)
    assert "too little free memory" in device.warning
    torch.testing.assert_close(outputs[:1], expected, rtol=1e-3, atol=1e-3)


@pytest.mark.gpu
def test_an_export_of_a_gpus_run_holds_cpu_tensors(fit, tmp_path):
    run = fit(MLP | {"train.device": "cuda"})
    export(run.path, "pt2", tmp_path / "model.pt2", ignore_progress)
    program = torch.export.load(tmp_path / "model.pt2")
    assert {tensor.device.type for tensor in program.state_dict.values()} == {"cpu"}
