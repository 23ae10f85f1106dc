"""The focal loss, against its formula and against torchvision's."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torchvision.ops import sigmoid_focal_loss

from tests.support.scripts import export_script, run_script
from tests.support.tasks import tiny
from workbench_core.backend.tasks.focal import focal_cross_entropy
from workbench_core.backend.tasks.multilabel import binary_cross_entropy


@settings(max_examples=20)
@given(
    seed=st.integers(0, 999),
    kind=st.sampled_from(["labels", "mixed", "pixels"]),
    weighted=st.booleans(),
    smoothing=st.sampled_from([0, 0.2]),
    reduction=st.sampled_from(["sum", "mean"]),
)
def test_a_gamma_of_zero_is_torchs_cross_entropy(seed, kind, weighted, smoothing, reduction):
    torch.manual_seed(seed)
    logits = torch.randn((5, 4, 3, 2) if kind == "pixels" else (5, 4))
    targets = torch.randint(4, logits[:, 0].shape)
    targets[0] = -100
    if kind == "mixed":
        targets = torch.randn(5, 4).softmax(dim=1)
    weight = torch.rand(4) + 0.1 if weighted else None
    options = {"weight": weight, "label_smoothing": smoothing, "reduction": reduction}
    expected = F.cross_entropy(logits, targets, **options)
    torch.testing.assert_close(focal_cross_entropy(logits, targets, 0, **options), expected)


def test_a_sample_that_is_90_percent_right_counts_a_hundredth():
    logits = torch.tensor([[0.9, 0.1]]).log()
    loss = focal_cross_entropy(logits, torch.tensor([0]), 2)
    assert float(loss) == pytest.approx(-np.log(0.9) / 100, rel=1e-4)
    mixed = focal_cross_entropy(logits, torch.tensor([[0.75, 0.25]]), 2)
    assert float(mixed) == pytest.approx(0.75 * float(loss) - 0.25 * 0.81 * np.log(0.1), rel=1e-4)


def test_certain_answers_have_finite_gradients():
    logits = torch.tensor([[200.0, -200.0]] * 2, requires_grad=True)
    labels = torch.tensor([0, 1])
    focal_cross_entropy(logits, labels, 0.5).backward()
    binary_cross_entropy(logits, F.one_hot(labels).float(), gamma=0.5).sum().backward()
    assert logits.grad.isfinite().all()


def test_the_multilabel_loss_is_torchvisions():
    torch.manual_seed(0)
    logits, targets = 3 * torch.randn(8, 5), torch.randint(2, (8, 5)).float()
    plain = sigmoid_focal_loss(logits, targets, alpha=-1, gamma=1.5).mean(dim=1)
    torch.testing.assert_close(binary_cross_entropy(logits, targets, gamma=1.5), plain)
    # Its alpha of 0.75 weighs positives three times as much as negatives.
    weighted = 4 * sigmoid_focal_loss(logits, targets, alpha=0.75, gamma=2).mean(dim=1)
    ours = binary_cross_entropy(logits, targets, torch.full((5,), 3.0), gamma=2)
    torch.testing.assert_close(ours, weighted)


def test_it_lowers_the_training_loss_and_leaves_the_validation_loss_alone(fit):
    still = {"model.source": "mlp", "train.steps": 1, "train.optimizer": "sgd", "train.lr": 1e-8}
    plain, focal = fit(still).metrics, fit(still | {"tricks.focal_loss": True}).metrics
    assert focal["train/loss"] < 0.9 * plain["train/loss"]
    assert focal["val/loss"] == pytest.approx(plain["val/loss"], abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("task", ["segmentation", "multilabel", "translation"])
def test_scripts_repeat_it_with_sam_and_swa_on_other_tasks(fit, task_data, tmp_path, task):
    tricks = dict.fromkeys(["focal_loss", "class_weights", "label_smoothing", "sam"], True)
    tricks["swa"] = {"start": 0.0}
    settings = {"tricks": tricks, "train.steps": 3, "train.optimizer": "sgd", "train.lr": 0.01}
    run = fit(settings, tiny(task, task_data))
    losses, weights = run_script(export_script(run, tmp_path / "exact")[0])
    np.testing.assert_allclose(losses, run.curve("train/loss")[1], atol=1e-4)
    for key, values in run.weights().items():
        np.testing.assert_allclose(weights[key], values, atol=1e-3, err_msg=key)
    export_script(run, tmp_path / "short", "short-script")
