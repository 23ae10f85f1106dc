"""Every task trains on the stand-in GPU, within a budget for each step."""

import numpy as np
import pytest
import torch

from workbench_core.backend.data.tokens import PADDING
from workbench_core.backend.models.zoo import Seq2Seq
from workbench_core.spec.catalog.tasks import TASKS

MOST_OPERATIONS = {
    "classification": 62,
    "multilabel": 165,
    "regression": 58,
    "autoencoder": 72,
    "gan": 210,
    "segmentation": 200,
    "detection": 1800,
    "instances": 1100,
    "translation": 1550,
    "language_model": 210,
    "text_classification": 205,
}
"""For one step of the template's model on four samples, with about a tenth to spare."""

MOST_WAITS = {"detection": 45, "instances": 90}
"""torchvision's detectors wait as they match boxes to anchors. No other task may wait at all."""

USUAL_TRICKS = {
    "amp": {"dtype": "bf16"},
    "ema": {"decay": 0.5},
    "clipping": {"limit": 0.01},
    "schedule": True,
    "mixup": True,
    "cutmix": True,
    "class_weights": True,
    "label_smoothing": True,
    "channels_last": True,
    "fused_optimizer": True,
    "set_to_none": True,
    "no_decay": True,
    "best_weights": True,
    "inference_mode": True,
    "histograms": True,
    "gradient_hooks": True,
    "per_sample_gradients": True,
    "memory_summary": True,
}
"""A task passes over those whose needs it does not meet."""

FOR_DETECTORS = {name: USUAL_TRICKS[name] for name in ("ema", "clipping", "fused_optimizer")}
"""All of them would take a minute on these models."""

TASK_NAMES = [
    name if name in ("classification", "gan") else pytest.param(name, marks=pytest.mark.slow)
    for name in TASKS.names()
]


@pytest.mark.parametrize("task", TASK_NAMES)
def test_a_step_of_each_task_keeps_to_its_budget(train, experiment_for, task):
    _, cost = train(base=experiment_for(task))
    assert cost.waits.total() <= MOST_WAITS.get(task, 0), cost
    assert cost.operations.total() <= MOST_OPERATIONS[task], cost
    assert not cost.pageable_copies, cost


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS.names())
def test_the_usual_tricks_add_no_wait_and_the_run_resumes_exactly(train, experiment_for, task):
    settings = {"tricks": FOR_DETECTORS if task in MOST_WAITS else USUAL_TRICKS}
    if task in ("multilabel", "autoencoder", "segmentation"):
        settings["data.image_size"] = 16  # Most CPUs are slow at convolutions in bf16.
    # Detection's model is slow to save, and it shares its training code with `instances`.
    run, cost = train(settings, experiment_for(task), resume=task != "detection")
    assert run.tricks["ema"]["effective"]
    assert cost.waits.total() <= MOST_WAITS.get(task, 0), cost


def test_a_gradient_penalty_adds_no_wait(train, experiment_for):
    _, cost = train({"task_options.loss": "wgan_gp"}, experiment_for("gan"))
    assert not cost.waits, cost


@pytest.mark.slow
def test_translation_learns_the_same_as_on_a_cpu(train, fit, experiment_for):
    run, _ = train({"model.arguments": {"dropout": 0.0}}, experiment_for("translation"))
    on_cpu = fit({"train.device": "cpu"}, run.experiment)
    for name in ("train/loss", "val/loss"):
        np.testing.assert_allclose(run.curve(name), on_cpu.curve(name), rtol=1e-4)


def test_the_translator_reads_from_both_ends_what_it_reads_packed():
    torch.manual_seed(0)
    model = Seq2Seq(sources=9, targets=9, longest=5, width=4)
    lengths = torch.tensor([3, 5, 1, 4])
    is_token = torch.arange(5) < lengths[:, None]
    embedded = model.source_embedding(torch.randint(3, 9, (4, 5)).where(is_token, PADDING))
    packed_outputs, packed_states = model.read_packed(embedded, lengths)
    outputs, states = model.read_from_both_ends(embedded, lengths)
    torch.testing.assert_close(outputs[is_token], packed_outputs[is_token])
    torch.testing.assert_close(states, packed_states)
